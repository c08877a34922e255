"""A rollback, an undo and a directory's move are all or nothing, and hold only a batch of their items at a time."""

import gc
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pytest

from events.commands import reversals
from events.commands.path_files import PathFiles
from events.commands.rollback import roll_back
from events.commands.space import Space
from events.commands.undo import undo
from events.domain.model import State
from events.errors import Busy
from events.identity.keys import Authenticator
from events.store import log, tasks, transaction
from events.store.scope import Scope
from events.store.transaction import DRAFTS_A_STATEMENT
from events.store.writes import Writes
from tests.fairness.conftest import Stepping
from tests.fairness.test_steps import counts_step_by_step, live, put
from tests.pipeline.rows_read import rows_read
from tests.timeline import support
from tests.timeline.support import files, mark, move

ITEMS = 10 * DRAFTS_A_STATEMENT
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
COMMANDS = {
    "rollback": lambda log, caller: roll_back(log, caller, Scope("user:ann"), LONG_AGO),
    "undo": lambda log, caller: undo(log, caller, Writes(key_id=caller.actor.key_id, since=LONG_AGO)),
}


def run(stepped, api, command):
    log = stepped.worker.log
    return stepped.worker.run(command(log, stepped.worker.run(Authenticator(log.db).caller(api.key))))


def states_in_memory():
    gc.collect()
    return sum(issubclass(type(one), State) for one in gc.get_objects())


def before_each_append(monkeypatch, act):
    append = transaction.append

    async def watched(*arguments):
        act()
        return await append(*arguments)

    monkeypatch.setattr(transaction, "append", watched)


def fails_at_the_third(calls):
    calls.append(None)
    if len(calls) == 3:
        raise Busy("Cut short.")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_rollback_or_an_undo_holds_a_batch_at_a_time_and_is_whole(stepped, monkeypatch, name):
    api, counts = stepped.workspace(), []
    counts_step_by_step(stepped, api, put(api, range(ITEMS)))
    with monkeypatch.context() as patch, pytest.raises(Busy):
        before_each_append(patch, partial(fails_at_the_third, []))
        run(stepped, api, COMMANDS[name])
    assert live(stepped, api) == ITEMS

    monkeypatch.setattr(log, "TWIN_CACHE_BYTES", 2**16)
    before_each_append(monkeypatch, lambda: counts.append(states_in_memory()))
    before = states_in_memory()
    done = run(stepped, api, COMMANDS[name])
    assert (len(done.changes), live(stepped, api)) == (ITEMS + 1, 0)
    assert max(counts) - before < 5 * DRAFTS_A_STATEMENT


def test_a_look_at_a_large_task_costs_in_proportion_though_the_queue_was_empty_when_it_was_planned(deploy):
    alone = deploy()
    alone.start_api()
    alone.sql("UPDATE read_models SET model = NULL")
    alone.sql("ALTER TABLE pending SET (autovacuum_enabled = false)")
    with closing(Stepping(alone)) as alone.worker:
        api, worker = alone.workspace(), alone.worker
        counts_step_by_step(alone, api, put(api, range(ITEMS)))
        [(small,)] = alone.sql("SELECT id FROM tasks WHERE workspace = %s LIMIT 1", (api.workspace,))
        alone.sql("DELETE FROM pending")
        before = rows_read(alone, worker, "pending")
        alone.sql("VACUUM ANALYZE pending")
        caller = worker.run(Authenticator(worker.log.db).caller(api.key))
        for _ in range(40):  # so that each connection keeps a plan
            worker.run(tasks.get(worker.log.db, caller, small))

        large = run(alone, api, COMMANDS["rollback"]).task
        assert worker.run(tasks.get(worker.log.db, caller, large)).parts > ITEMS
        assert rows_read(alone, worker, "pending") - before < 20 * ITEMS


def test_a_directory_moves_whole_a_batch_at_a_time(stepped, monkeypatch):
    api, counts, names = stepped.workspace(), [], range(5 * DRAFTS_A_STATEMENT)
    for name in names:
        support.put(api, f"/old/{name}", "x")

    async def command(log, caller):
        return await PathFiles(Space.named(log, caller, "ann")).move("/old", "/new")

    def paths():
        return {name for (name,) in stepped.sql("SELECT name FROM streams WHERE workspace = %s", (api.workspace,))}

    with monkeypatch.context() as patch, pytest.raises(Busy):
        before_each_append(patch, partial(fails_at_the_third, []))
        run(stepped, api, command)
    assert paths() == {f"/old/{name}" for name in names}

    before_each_append(monkeypatch, lambda: counts.append(states_in_memory()))
    before = states_in_memory()
    assert run(stepped, api, command).count == len(names)
    assert paths() == {f"/new/{name}" for name in names}
    assert max(counts) - before < 3 * DRAFTS_A_STATEMENT


@pytest.mark.parametrize("route", ["rollback", "undo"])
def test_files_take_their_names_back_across_batches(stepped, route):
    api = stepped.workspace()
    for name in range(DRAFTS_A_STATEMENT * 3 // 4):
        support.put(api, f"/left/{name}", "left")
        support.put(api, f"/right/{name}", "right")
    good, at, made = files(api), mark(), api.v2("keys/create", name="mover")
    for origin, target in (("/left", "/spare"), ("/right", "/left"), ("/spare", "/right")):
        move(stepped.client(made["key"]), origin, target)
    asked = {"at": at} if route == "rollback" else {"key_id": made["key_id"], "since": at}
    assert len(api.v2(f"history/{route}", user_id="ann", **asked)["changes"]) == len(good)
    assert files(api) == good


def test_the_diffs_that_are_listed_first_keep_their_text(stepped, monkeypatch):
    api = stepped.workspace()
    for name in range(10):
        support.put(api, f"/{name}", "A line.\n")
    whole = [change.diff.text for change in run(stepped, api, dry_run).changes]
    monkeypatch.setattr(reversals, "ALL_DIFFS_BYTES", 4 * len(whole[0]) - 2)
    cut = [change.diff for change in run(stepped, api, dry_run).changes]
    assert [diff.text for diff in cut[:3] + cut[4:]] == whole[:3] + [""] * 6
    assert cut[3].text and cut[3].text != whole[3] and whole[3].startswith(cut[3].text)
    assert [(diff.truncated, diff.removed_lines) for diff in cut] == [(False, 1)] * 3 + [(True, 1)] * 7


def dry_run(log, caller):
    return roll_back(log, caller, Scope("user:ann"), LONG_AGO, dry_run=True)


def test_a_reply_that_is_sent_in_pieces_is_whole(stepped):
    api = stepped.workspace()
    counts_step_by_step(stepped, api, put(api, range(1100)))
    reply = api.post("/api/v2/history/rollback", json={"user_id": "ann", "at": 1_600_000_000_000}).raise_for_status()
    data = reply.json()["data"]
    assert (len({change["id"] for change in data["changes"]}), data["task_id"]) == (1101, reply.headers["x-task-id"])
