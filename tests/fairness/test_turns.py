"""Who gets a connection or a thread, when there are too few."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from events.store.turns import Party, SharedThreads, Turns, acting_for
from tests.harness import eventually

ANN, BOB, STRANGER = Party(1, "ann"), Party(1, "bob"), Party(2, "ann")


def grab_all(turns, party):
    return sum(turns.take_if_free(party) for _ in range(100))


@pytest.mark.parametrize("size", [4, 6, 16, 64])
def test_nobody_takes_all_that_is_left(size):
    turns = Turns(size)
    assert grab_all(turns, ANN) == size // 2
    assert turns.has_room(BOB)
    for subject in range(size):
        grab_all(turns, Party(1, subject))
    assert turns.has_room(STRANGER)
    for workspace in range(2, size + 2):
        grab_all(turns, Party(workspace, ""))
    assert not turns.has_room(None)


def test_those_who_wait_are_served_in_turns_and_one_who_gave_up_holds_nothing():
    async def run():
        turns, served = Turns(1), []

        async def use(party):
            await turns.take(party)
            served.append(party)
            await asyncio.sleep(0)
            turns.give_back(party)

        await turns.take(None)
        with pytest.raises(TimeoutError):
            await turns.take(BOB, timeout=0)
        waiting = asyncio.gather(*map(use, [ANN] * 5 + [BOB, STRANGER]))
        await asyncio.sleep(0)
        turns.give_back(None)
        await waiting
        return set(served[:3]), len(served), grab_all(turns, None)

    assert asyncio.run(run()) == ({ANN, BOB, STRANGER}, 7, 1)


def test_a_subject_that_keeps_threads_busy_leaves_some_for_others():
    async def run():
        asyncio.get_running_loop().set_default_executor(SharedThreads(6))
        gate = threading.Event()
        acting_for.set(ANN)
        stuck = [asyncio.create_task(asyncio.to_thread(gate.wait, 60)) for _ in range(20)]
        for party in (BOB, STRANGER):
            acting_for.set(party)
            assert await asyncio.create_task(asyncio.to_thread(gate.is_set)) is False
        gate.set()
        assert await asyncio.gather(*stuck) == [True] * 20

    asyncio.run(run())


def test_writers_waiting_for_many_locked_files_use_up_no_pool(workerless):
    api, other, entities = workerless.workspace(), workerless.workspace(), [f"e{number}" for number in range(20)]
    for entity in entities:
        api.put_file("a.md", "start\n", entity)
    api.put_file("a.md", "free\n", "neighbour")
    other.put_file("a.md", "free\n")
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with psycopg.connect(workerless.database_url) as holder, ThreadPoolExecutor(len(entities)) as pool:
        holder.execute("SELECT FROM streams WHERE subject LIKE 'user:e%' FOR NO KEY UPDATE")
        writes = [pool.submit(api.patch_file, "a.md", entity, op="append", content="late") for entity in entities]
        eventually(lambda: workerless.sql(waiting)[0][0] >= 6)
        for client, entity in ((other, "acme"), (api, "neighbour")):
            assert client.put_file("b.md", "new\n", entity)["version"] == 1
            assert client.read_file("a.md", entity).json()["content"] == "free\n"
        assert not any(write.done() for write in writes)
        holder.rollback()
        assert [write.result().json()["version"] for write in writes] == [2] * len(entities)
