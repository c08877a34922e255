"""A caller who waits is woken by news from other processes, and needs none to get its answer."""

import asyncio
from uuid import UUID

import pytest

from events.identity.keys import Authenticator
from events.store import news, tasks
from events.store.pending import Lane
from projections.history import feed_tail
from tests.harness import PATIENCE
from workers.lanes import Result, finish
from workers.wake import Waker


def caller_of(core, api):
    return core.run(Authenticator(core.log.db).caller(api.key))


def woken(core, waker, waiting, write):
    """What `waiting` answers if `write` comes half a second later, and how often it had looked by then."""
    looks, wait = [], news.Watch.wait

    async def counted(watch, **how):
        looks.append(watch)
        await wait(watch, **how)

    async def run():
        relay = asyncio.create_task(waker.relay(core.log.news))
        core.log.news.is_wanted.set()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(news, "RECHECK_SECONDS", 2 * PATIENCE)
            patch.setattr(news.Watch, "wait", counted)
            async with asyncio.timeout(PATIENCE):
                while waker is core.waker and not core.log.news.is_arriving:
                    await asyncio.sleep(0.01)
                answer = asyncio.create_task(waiting)
                await asyncio.wait([answer], timeout=0.5)
                assert not answer.done()
                idle_looks = len(looks)
                await asyncio.to_thread(write)
                await answer
        relay.cancel()
        await asyncio.wait([relay])
        core.log.news.set_arriving(False)
        return answer.result(), idle_looks

    return core.run(run())


@pytest.mark.parametrize("with_redis", [True, False])
def test_the_feed_answers_at_a_write_or_an_erasure(server, api, in_process, tmp_path, with_redis):
    core = in_process(server)
    waker = core.waker if with_redis else Waker(f"unix://{tmp_path}/none", core.waker.installation)
    caller = caller_of(core, api)
    for kind, write in (
        ("created", lambda: api.done(api.put_file("a.md", "one\n"))),
        ("erased", lambda: api.delete("/v1/memory/files/a.md?entity_id=acme&hard=true")),
    ):
        cursor = core.run(feed_tail.now(core.log, caller))
        found, looks = woken(core, waker, feed_tail.changes(core.log, caller, cursor, wait=2 * PATIENCE), write)
        assert [change.type for change, _ in found.changes] == [kind]
        assert not with_redis or looks <= 2


@pytest.mark.parametrize("ending", ["a worker", "an erasure"])
def test_a_task_answers_at_its_end(workerless, in_process, ending):
    api, core, worker = workerless.workspace(), in_process(workerless), in_process(workerless)
    write = api.put_file("a.md", "one\n")

    def end():
        if ending == "an erasure":
            return api.delete("/v1/memory/files/a.md?entity_id=acme&hard=true")
        heads = worker.run(worker.log.heads(api.workspace, [UUID(write["file_id"])]))
        return worker.run(finish(worker.log, api.workspace, Lane.INDEX, Result(list(heads.values())), {}))

    waiting = tasks.wait(core.log.db, core.log.news, caller_of(core, api), UUID(write["task_id"]), 2 * PATIENCE)
    task, looks = woken(core, core.waker, waiting, end)
    assert task.status == "succeeded" and looks <= 1


def test_lost_news_only_delays_an_answer(monkeypatch):
    async def run():
        unheard = news.News()
        unheard.set_arriving(True)
        with unheard.watch([UUID(int=1)], PATIENCE) as watch:
            await watch.wait()
            return watch.is_over

    monkeypatch.setattr(news, "RECHECK_SECONDS", 0.01)
    assert asyncio.run(run()) is False
