"""A source of any size is learned from, deleted and erased a bounded step at a time."""

import asyncio
import threading
from types import SimpleNamespace
from uuid import UUID

import psycopg
import pytest

from events.commands.apart import apart
from events.commands.erasure import LINKS_A_TRANSACTION
from events.commands.learning import CHANGES_A_STEP
from events.store.pending import Lane
from workers import learning
from workers.lanes import LaneWorker

LINES = 2 * CHANGES_A_STEP + 10


@pytest.fixture(autouse=True)
def one_transaction_a_step(monkeypatch):
    """A worker takes more for as long as it took to read the source."""
    monkeypatch.setattr(learning, "time", SimpleNamespace(monotonic=lambda: 0))


def put(api, numbers, path="/big.md"):
    text = "".join(f"- Crate {number} holds quince.\n" for number in numbers)
    return UUID(
        api.put("/v1/files", json={"path": path, "text": text, "space": "ann"})
        .raise_for_status()
        .json()["source"]["id"]
    )


def served(api):
    listed = api.get("/v1/memories", params={"limit": 1, "space": "ann"}).raise_for_status().json()
    assert len(listed["memories"]) == min(1, listed["total"])
    return listed["total"]


def live(stepped, api):
    query = "SELECT count(*) FROM streams WHERE workspace = %s AND kind = 'fact' AND live"
    return stepped.sql(query, (api.workspace,))[0][0]


def counts_step_by_step(stepped, api, source):
    counts, ended = [], False
    while not ended:
        ended = stepped.worker.learn(api.workspace, source)
        counts.append(live(stepped, api))
        assert len(counts) < 10
    return counts


def test_a_file_is_learned_in_steps_by_any_workers_and_listed_meanwhile(stepped):
    api, worker = stepped.workspace(), stepped.worker
    source = put(api, range(LINES))
    assert not worker.learn(api.workspace, source)
    assert served(api) == CHANGES_A_STEP
    first = worker.learner
    worker.restart()
    assert not worker.learn(api.workspace, source)
    assert served(api) == 2 * CHANGES_A_STEP
    worker.learner = first
    assert counts_step_by_step(stepped, api, source) == [LINES]
    events = "SELECT type, count(*) FROM events WHERE workspace = %s AND stream <> %s GROUP BY 1"
    assert stepped.sql(events, (api.workspace, source)) == [("learned", LINES)]
    assert stepped.sql("SELECT count(*) FROM pending WHERE workspace = %s", (api.workspace,)) == [(0,)]


def test_a_deleted_files_facts_are_unlisted_at_once_and_retracted_in_steps(stepped):
    api = stepped.workspace()
    source = put(api, range(LINES))
    counts_step_by_step(stepped, api, source)
    counts_step_by_step(stepped, api, put(api, [7], "/small.md"))
    deletion = api.delete("/v1/files?space=ann&path=/big.md").raise_for_status()
    assert (live(stepped, api), served(api)) == (LINES, 1)
    assert api.get("/v1/spaces").json()["spaces"][0]["memories"] == 1
    first, second, *_, last = counts_step_by_step(stepped, api, source)
    assert first >= LINES - CHANGES_A_STEP and second >= first - CHANGES_A_STEP and last == 1
    api.done(deletion)


def test_what_was_half_retracted_is_learned_again_when_its_lines_return(stepped):
    api = stepped.workspace()
    source = put(api, range(LINES))
    counts_step_by_step(stepped, api, source)
    put(api, [0])
    assert not stepped.worker.learn(api.workspace, source)
    assert (live(stepped, api), served(api)) == (LINES - CHANGES_A_STEP, 1)
    put(api, range(LINES))
    assert counts_step_by_step(stepped, api, source)[-1] == served(api) == LINES


def test_a_long_conversation_is_learned_in_steps_with_no_message_lost(stepped):
    api = stepped.workspace()
    messages = [{"role": "user", "content": f"I keep quince in crate {number}."} for number in range(LINES)]
    source = UUID(api.post("/v1/memories", json={"messages": messages}).raise_for_status().json()["source"]["id"])
    assert counts_step_by_step(stepped, api, source) == [CHANGES_A_STEP, 2 * CHANGES_A_STEP, LINES]


def test_a_hard_delete_goes_in_steps_and_a_repeat_finishes_one_that_was_cut_short(stepped):
    api = stepped.workspace()
    counts_step_by_step(stepped, api, put(api, range(LINES)))
    stepped.sql(
        """CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER cut BEFORE DELETE ON streams FOR EACH ROW WHEN (OLD.kind = 'path_file') EXECUTE FUNCTION cut()"""
    )
    cut_short = api.delete("/v1/files?space=ann&path=/big.md&hard=true")
    stepped.sql("DROP FUNCTION cut CASCADE")
    assert (cut_short.status_code, live(stepped, api), served(api)) == (503, LINES - LINKS_A_TRANSACTION - 1, 0)
    api.done(api.delete("/v1/files?space=ann&path=/big.md&hard=true").raise_for_status())
    assert stepped.sql("SELECT FROM streams WHERE workspace = %s", (api.workspace,)) == []


def test_a_large_rollback_is_whole_and_keeps_off_the_event_loop(stepped):
    api, log = stepped.workspace(), stepped.worker.log

    @apart
    async def is_on_the_loop(log, caller):
        return threading.current_thread() is threading.main_thread()

    caller = SimpleNamespace(workspaces=[api.workspace])
    assert stepped.worker.run(is_on_the_loop(log, caller))
    counts_step_by_step(stepped, api, put(api, range(LINES)))
    assert not stepped.worker.run(is_on_the_loop(log, caller))
    reply = api.post("/api/v2/history/rollback", json={"user_id": "ann", "at": 1_600_000_000_000}).raise_for_status()
    rolled_back = reply.json()["data"]
    assert (len(rolled_back["changes"]), rolled_back["task_id"]) == (LINES + 1, reply.headers["x-task-id"])
    assert live(stepped, api) == served(api) == 0


def test_a_step_that_is_too_much_for_the_database_fails_its_task_and_is_no_outage(stepped):
    stepped.sql("DELETE FROM pending")  # of other tests
    api, log = stepped.workspace(), stepped.worker.log
    write = api.put_file("a.md", "x")

    async def step(workspace, streams):
        async with log.db.connection():
            raise psycopg.errors.IdleInTransactionSessionTimeout

    for _ in range(3):
        stepped.sql("UPDATE pending SET due_at = now()")
        stepped.worker.run(LaneWorker(log, Lane.INDEX, step, 1).drain(asyncio.Event()))
    assert "too large or too slow" in api.task(write)["error"]
