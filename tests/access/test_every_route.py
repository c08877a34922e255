"""Every kind of caller through every route, on planted items. The rows are in `routes.py`."""

import re
from collections import defaultdict
from functools import partial
from itertools import repeat
from types import SimpleNamespace

import psycopg
import pytest
from fastapi.routing import iter_route_contexts

from api.app import create_app
from api.dashboard.forms import TOKEN_FIELD
from api.v2.sessions import CSRF_HEADER
from tests.access.callers import CALLERS, ROLES
from tests.access.routes import BY_MODULE, TABLE, Counts, Opens, Page, Reads, Writes
from tests.access.world import LEARNED, PROCEDURES, World, places_of, sign_up, tokens_in
from tests.harness import Deployment
from tests.receiver import ALLOWED

READ_KINDS = ("memory file", "document", "path file", "note", "key", "pinned memory", *LEARNED, *PROCEDURES)
SPARES = 60  # of each learned kind in each place


def entries():
    """The application's routes, under the names that the table must have for them."""
    found = defaultdict(list)
    for context in iter_route_contexts(create_app(None).routes):
        module = getattr(context.endpoint, "__module__", "")
        for method in sorted((context.methods or {"ANY"}) - {"HEAD"}):
            route = f"{method} {context.path_format}"
            shared = (name for name in BY_MODULE if module.startswith(name) and route not in TABLE)
            found[next(shared, route)].append(route)
    return found


ENTRIES = entries()


@pytest.fixture(scope="module")
def worlds(servers, tmp_path_factory, request):
    """Reads, writes and sweeping writes have a world each, so that no row depends on another.

    The worker is stopped once all is planted. From then on, whatever changes was changed by a request.
    """
    deployment = Deployment(servers, tmp_path_factory.mktemp("access"), open_signup=True, **ALLOWED)
    request.addfinalizer(deployment.close)  # even if the planting fails
    worker = deployment.start_worker()
    deployment.start_api()
    with psycopg.connect(deployment.database_url, autocommit=True) as conn:

        def sql(query, parameters=None):
            cursor = conn.execute(query, parameters)
            return cursor.description and cursor.fetchall()

        people = sign_up(deployment), sign_up(deployment), deployment.person()  # the last is the operator
        reading, writing, sweeping = (World(deployment, sql, person) for person in people)
        for kind in READ_KINDS:
            for place in places_of(kind):
                reading.plant(kind, place)
        reading.plant_withheld()
        writing.stock(SPARES)
        writing.guarded = writing.plant_withheld()
        reading.settle()
        worker.stop()
        yield SimpleNamespace(reading=reading, writing=writing, sweeping=sweeping)


def send(client, route, path=None, **request):
    method, pattern = route.split()
    parts = iter(path) if isinstance(path, tuple) else repeat(path or "x")
    return client.request(method, re.sub(r"\{\w+\}", lambda _: str(next(parts)), pattern), **request)


def lacks_role(who, role):
    return who.role is not None and ROLES.index(who.role) < ROLES.index(role)


def refusal_for(who, row):
    """The status with which the caller is turned away at the door, if it is."""
    if row.takes is None:
        return None
    if who.credential == "void" or (who.credential == "person" and "person" not in row.takes):
        return 401
    if who.credential not in row.takes or lacks_role(who, getattr(row, "role", "viewer")):
        return 403
    return None if set(row.verbs) <= set(who.verbs) else getattr(row, "without_verb", 403)


def leaks(world, who, shown):
    """The items that a reply speaks of, though the caller may not see them or, without the verb, read their text."""
    for item, token in world.named_by(shown):
        if not who.may_see(item) or ("read" not in who.verbs and token == item.word):
            yield f"is shown {token} of the {item}"


def answered(reply, *statuses):
    if reply.status_code not in statuses:
        yield f"is answered {reply.status_code}, not {statuses}: {reply.text[:200]}"


def told_apart(reply, ghosts_reply):
    """What a caller may not see or change must answer as if it did not exist."""

    def outcome(reply):
        said = re.sub(r'"request_id":"\w+"|name\d+x', "", reply.text) if reply.is_error else "success"
        return reply.status_code, said

    if outcome(reply) != outcome(ghosts_reply):
        yield f"can tell it from nothing: {outcome(reply)} against {outcome(ghosts_reply)}"


def check_reads(worlds, route, row, name):
    world, who = worlds.reading, CALLERS[name]
    items, replies = [item for item in world.items if item.kind in row.kinds], {}
    assert items

    def ask(item):
        request = row.request(item)
        if repr(request) not in replies:
            replies[repr(request)] = send(world.clients[name], route, **request)
        return replies[repr(request)]

    if status := refusal_for(who, row):
        yield from answered(ask(items[0]), status)
    ghosts = {item.kind: item.ghost() for item in items}
    for item in (item for item in items if item.place in who.tries and not status):
        reply = ask(item)
        if who.may_see(item):
            shown = reply.is_success and row.sign(item) & tokens_in(reply.text)
            if not item.withheld and row.reach(who, item) and not shown:
                yield f"is not shown the {item}: {reply.status_code} {reply.text[:200]}"
        elif reply.is_error:
            ghost = ghosts[item.kind]
            ghost.place = item.place
            yield from (f"{fault}, the {item}" for fault in told_apart(reply, ask(ghost)))
    for request, reply in replies.items():
        echo = tokens_in(request) if reply.is_error else set()
        yield from leaks(world, who, tokens_in(reply.text) - echo)
        if reply.is_server_error:
            yield f"is answered {reply.status_code} for {request}"


def check_counts(worlds, route, row, name):
    world, who = worlds.reading, CALLERS[name]
    reply = send(world.clients[name], route)
    if status := refusal_for(who, row):
        yield from answered(reply, status)
        return
    expected = sum(item.kind in row.kinds and who.may_see(item) and bool(row.reach(who, item)) for item in world.items)
    if row.total(reply.json()) != expected:
        yield f"should count {expected}: {reply.text}"


def check_writes(worlds, route, row, name, targets):
    world, who = worlds.sweeping if row.sweeps else worlds.writing, CALLERS[name]
    client, status = world.clients[name], refusal_for(who, row)
    before = world.census(*row.watch)

    def aim_at(item):
        nonlocal before
        request = row.request(item)
        reply, after = send(client, route, **request), world.census(*row.watch)
        changed = {place for place in before.keys() | after.keys() if before.get(place) != after.get(place)}
        before = after
        faults = [
            f"changed {place} by way of the {item}"
            for place in changed
            if status or not who.may_change(item.kind, place)
        ]
        # A name that it sent may since have been given to an item of its own.
        faults += leaks(
            world,
            who,
            {token for token in tokens_in(reply.text) - tokens_in(repr(request)) if "name" not in token or status},
        )
        if reply.is_server_error:
            faults.append(f"is answered {reply.status_code} for the {item}")
        return reply, changed, faults

    spots = [(kind, place) for kind in row.kinds for place in places_of(kind)]
    for kind, place in spots[:1] if status else [spot for spot in spots if spot[1] in who.tries]:
        if (kind, place) not in targets:
            targets[kind, place] = world.plant(kind, place)
            before = world.census(*row.watch)
        item = targets[kind, place]
        reply, changed, faults = aim_at(item)
        yield from faults
        if status:
            yield from answered(reply, status)
        elif not who.may_change(kind, place):
            if reply.is_error:
                yield from (f"{fault}, the {item}" for fault in told_apart(reply, aim_at(item.ghost())[0]))
        elif row.reach(who, item) and not (reply.is_success and place in changed):
            yield f"did not change the {item}: {reply.status_code} {reply.text[:200]}"
        for spot in list(targets):
            if spot[1] in changed and (row.sweeps or spot == (kind, place)):
                del targets[spot]
    if not status and not row.sweeps and who.credential != "person":
        for item in world.guarded:
            if item.kind in row.kinds and who.may_change(item.kind, item.place):
                item.version = world.version_of(item)
                yield from aim_at(item)[2]


def check_opens(worlds, route, row, name):
    world, who = worlds.sweeping, CALLERS[name]
    client, status = world.clients[name], refusal_for(who, row)
    if row.unlimited and not status and (who.owns.subject or who.owns.partition):
        status = 403
    if row.effect and who.role and not status:  # whom signing out, for one, uses up
        client = sign_up(world.deployment) if who.role == "owner" else world.member(who.role)
    before = row.effect and world.sql(row.effect)
    reply = send(client, route, **row.request())
    if who.credential != "person":
        client.cookies.clear()
    yield from answered(reply, *[status] if status else row.answers)
    yield from leaks(world, who, tokens_in(reply.text))
    if row.effect and (world.sql(row.effect) != before) == bool(status):
        yield "had an effect" if status else "had no effect"
    if row.undo:
        world.sql(row.undo)


def check_page(worlds, route, row, name):
    world, who = worlds.reading, CALLERS[name]
    client, is_form = world.clients[name], route.startswith("POST")
    home, foreign = (route.replace("{workspace}", world.workspaces[one]) for one in ("home", "foreign"))
    reply = send(client, home, data={TOKEN_FIELD: "wrong"} if is_form else None)
    yield from leaks(world, who, tokens_in(reply.text))
    if name == "no credential":
        yield from answered(reply, 401 if is_form else 303)
    elif who.credential != "person" or is_form or lacks_role(who, row.role_for(route)):
        yield from answered(reply, 403)
    else:
        yield from answered(reply, 200, 303, 400, 404)  # the last two where the address lacks an item
    if who.role and is_form and foreign != home:  # an empty form changes nothing
        reply = send(client, home, data={TOKEN_FIELD: client.headers[CSRF_HEADER]})
        yield from answered(reply, *[403] if lacks_role(who, row.role_for(route)) else (200, 303, 400, 404, 409))
    if who.credential == "person" and foreign != home:
        form = {TOKEN_FIELD: client.headers[CSRF_HEADER]} if is_form else None
        yield from answered(send(client, foreign, data=form), 404)


def faults_of(worlds, route, row):
    check = {
        Reads: check_reads,
        Counts: check_counts,
        Writes: partial(check_writes, targets={}),
        Opens: check_opens,
        Page: check_page,
    }[type(row)]
    for name in getattr(row, "callers", CALLERS):
        yield from (f"{route} [{name}] {fault}" for fault in check(worlds, route, row, name))


@pytest.mark.parametrize("entry", ENTRIES)
def test_each_caller_sees_and_changes_its_share_and_no_more(worlds, entry):
    rows = (TABLE | BY_MODULE).get(entry)
    assert rows, f"{entry} needs a row in tests/access/routes.py"
    rows = rows if isinstance(rows, list) else [rows]
    faults = [fault for route in ENTRIES[entry] for row in rows for fault in faults_of(worlds, route, row)]
    assert not faults, "\n".join(dict.fromkeys(faults))


def test_the_table_has_no_row_for_a_route_that_is_gone():
    assert (TABLE | BY_MODULE).keys() <= ENTRIES.keys()
