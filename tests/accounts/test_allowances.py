import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from uuid import uuid4

import pytest
from fastapi.routing import iter_route_contexts
from redis import Redis

from events.domain.access import Allowance, Caller
from events.domain.model import MEMFOLD
from events.errors import AllowanceUsed
from events.identity.allowances import Meter, bounds
from events.store.database import Database
from events.store.server import Server
from tests.harness import eventually
from tests.memories.support import code
from tests.timeline.support import put, say, set_policy

RETRIEVALS = {
    "GET /v1/search",
    "POST /v1/memory/files/grep",
    "POST /v1/search",
    "POST /v1/context",
    "POST /v1/ask",
    "POST /api/v2/memory/search",
    "POST /api/v2/memory/recall",
    "POST /api/v2/procedures/search",
    "POST /api/v2/search",
    "POST /api/v2/memory/profile",
    "POST /api/v2/files/grep",
}
V2_WRITES = (
    "memory/add",
    "memory/update",
    "procedures/create",
    "procedures/update",
    "history/restore",
    "memory/pin",
    "memory/unpin",
    "memory/relearn",
    "expiry/set",
    "files/write",
    "files/merge",
)


@pytest.fixture
def api(workerless):
    return workerless.workspace()


def append(api):
    return api.patch_file("a.md", op="append", content="one")


def test_every_route_that_stores_or_searches_is_marked():
    from api.app import ROUTER_MODULES
    from api.metering import METERED

    uses = {
        f"{method} {route.path}": METERED.get(route.endpoint)
        for module in ROUTER_MODULES
        if not module.endswith((".absent", ".unsupported"))
        for route in iter_route_contexts(import_module(module).router.routes)
        if route.path.startswith(("/v1/", "/api/v2/"))
        for method in route.methods
    }
    assert {route for route, use in uses.items() if use == "retrievals"} == RETRIEVALS
    stores = {route for route in uses if route.startswith(("POST /v1", "PUT /v1", "PATCH /v1"))} - RETRIEVALS
    stores |= {f"POST /api/v2/{route}" for route in (*V2_WRITES, "workspace/import")}
    assert {route for route, use in uses.items() if use == "writes"} == stores


def test_usage_counts_what_succeeded_and_the_bytes_of_every_version(workerless, api):
    unused = {"allowances": [], "language_model": {"calls": 0, "input_tokens": 0, "output_tokens": 0}}
    assert api.v2("workspace/usage") == {"writes": 0, "retrievals": 0, "stored_bytes": 0, **unused}
    api.put_file("a.md", "12345", "ann")
    api.put_file("a.md", "1234ü", "ann", version=1)
    put(api, "/b.md", "123", "bob")
    say(api, "1234567", "bob")
    assert api.patch_file("a.md", "ann", op="nonsense").status_code == 400
    assert api.post("/v1/memory/files/grep", json={"pattern": "1"}).is_success
    assert api.read_file("a.md", "ann").is_success

    assert api.v2("workspace/usage") == {"writes": 4, "retrievals": 1, "stored_bytes": 21, **unused}
    assert workerless.key(api.workspace, subject="user:bob").v2("workspace/usage")["stored_bytes"] == 10
    api.v2("subjects/erase", user_id="ann")
    assert api.v2("workspace/usage")["stored_bytes"] == 10


def test_totals_reach_the_database_unasked(workerless, api):
    append(api)
    eventually(lambda: workerless.sql("SELECT FROM usage WHERE workspace = %s AND writes = 1", (api.workspace,)))


def test_a_used_allowance_is_refused_in_each_api_s_way_and_blocks_nothing_else(workerless, api):
    set_policy(workerless, api, write_allowance=2, retrieval_allowance=1)
    assert api.patch_file("a.md", op="nonsense").status_code == 400  # costs nothing
    assert append(api).is_success
    put(api, "/b.md", "text")

    refused = append(api)
    assert (refused.status_code, refused.json()["code"]) == (402, "free_limit_exceeded")
    by_path = api.put("/v1/files", json={"path": "/c.md", "text": "text"})
    assert (by_path.status_code, by_path.json()["error"]["code"]) == (402, "allowance_used")
    assert code(api, "memory/add", mode="chat", user_id="ann", messages=[]) == (429, "rate_limited")
    assert api.read_file("a.md").json()["version"] == 1

    assert [api.post("/v1/memory/files/grep", json={"pattern": "o"}).status_code for _ in "12"] == [200, 402]
    assert code(api, "procedures/search", query="x") == (429, "rate_limited")
    writes, retrievals = api.v2("workspace/usage")["allowances"]
    assert (writes["used"], writes["limit"], retrievals["used"]) == (2, 2, 1)
    assert int(refused.headers["retry-after"]) == pytest.approx(writes["resets_at"] / 1000 - time.time(), abs=60)

    assert api.post("/api/v2/workspace/export").is_success
    assert api.v2("subjects/erase", user_id="acme")["erased"]
    assert append(workerless.workspace()).is_success


def test_parallel_writes_get_exactly_the_allowance(workerless, api):
    set_policy(workerless, api, write_allowance=7)
    with ThreadPoolExecutor(20) as threads:
        statuses = [reply.status_code for reply in threads.map(append, [api] * 20)]
    assert (statuses.count(402), api.read_file("a.md").json()["version"]) == (13, 7)


def test_a_person_sets_and_lifts_an_allowance_and_is_not_bound_by_it(workerless, api):
    person = workerless.person(api.workspace)
    person.v2("workspace/policy", retrieval_allowance=0, allowance_period="hour")
    assert code(api, "procedures/search", query="x") == (429, "rate_limited")
    assert code(api, "workspace/policy", retrieval_allowance=None) == (403, "forbidden")
    assert code(person, "workspace/policy", retrieval_allowance=-1) == (400, "validation_error")
    person.v2("procedures/search", query="x", method="lexical")
    person.v2("workspace/policy", retrieval_allowance=None)
    eventually(lambda: api.post("/v1/memory/files/grep", json={"pattern": "x"}).is_success)


def granted(deployment, workspace, redis_url, *, processes=1, requests, limit):
    """How many parallel requests go ahead, on processes that start with an empty Redis and then stop."""

    async def configure(conn):
        pass

    async def request(meter, caller):
        meter.count(caller, "writes", await meter.take(caller, "writes"))

    async def run():
        db, installation = Database(Server(deployment.database_url), size=4, configure=configure), uuid4()
        await db.open()
        meters = [Meter(db, redis_url, installation) for _ in range(processes)]
        allowances = (Allowance(workspace, "writes", limit, "month"),)
        caller = Caller(account=uuid4(), workspaces=(workspace,), actor=MEMFOLD, allowances=allowances)
        takes = (request(meter, caller) for meter in meters for _ in range(requests))
        results = await asyncio.gather(*takes, return_exceptions=True)
        (stopped := asyncio.Event()).set()
        await asyncio.gather(*(meter.run(stopped) for meter in meters))
        await db.close()
        assert all(result is None or isinstance(result, AllowanceUsed) for result in results), results
        return results.count(None)

    return asyncio.run(run())


def test_processes_share_one_count_even_in_a_burst_and_it_outlives_them(workerless, api):
    burst = partial(granted, workerless, api.workspace, workerless.redis_url, processes=2, requests=150)
    assert [burst(limit=200), burst(limit=200), burst(limit=230)] == [200, 0, 30]


def test_the_count_survives_the_loss_of_redis(workerless, api):
    set_policy(workerless, api, write_allowance=3, allowance_period="day")
    assert append(api).is_success and append(api).is_success
    with Redis.from_url(workerless.redis_url) as redis:
        for used, status in ((2, 200), (3, 402)):
            assert redis.delete(*redis.keys(f"*{api.workspace.hex}*")) == 1
            assert append(api).status_code == status
            assert api.v2("workspace/usage")["allowances"][0]["used"] == min(used + 1, 3)


def test_while_redis_is_out_requests_go_ahead_until_the_saved_count_is_at_the_limit(workerless, api):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        out = partial(granted, workerless, api.workspace, f"redis://127.0.0.1:{unheard.getsockname()[1]}", limit=3)
        assert [out(requests=2), out(requests=1), out(requests=1)] == [2, 1, 0]


def test_a_new_period_starts_from_nothing(workerless, api):
    spend = partial(granted, workerless, api.workspace, workerless.redis_url, requests=3, limit=2)
    assert spend() == 2
    last_month = "UPDATE allowance_counts SET starts_at = starts_at - interval '1 month' WHERE workspace = %s"
    workerless.sql(last_month, (api.workspace,))
    assert [spend(), spend()] == [2, 0]


@pytest.mark.parametrize(
    ("period", "start", "end"),
    [
        ("minute", "2027-12-31 23:59", "2028-01-01"),
        ("hour", "2027-12-31 23:00", "2028-01-01"),
        ("day", "2027-12-31", "2028-01-01"),
        ("month", "2027-12-01", "2028-01-01"),
    ],
)
def test_periods_follow_the_calendar(period, start, end):
    expected = tuple(datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (start, end))
    assert bounds(period, datetime(2027, 12, 31, 23, 59, 59, 5, UTC)) == expected
