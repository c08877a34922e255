"""One worker process: a consumer for each queue, and the sweep that re-sends what Redis lost."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress

import structlog

from events import faults
from events.errors import Unavailable
from events.store import pending
from events.store.log import Log
from events.store.pending import Lane
from projections.runner import STREAMS_A_STEP
from workers import jobs, maintenance, replay_task
from workers.distilling.distiller import Distiller
from workers.lanes import LaneWorker
from workers.language_model.model import LanguageModel
from workers.learning import Learner
from workers.steps import Steps
from workers.wake import MAINTAIN, REPLAY, Waker
from workers.webhooks.addresses import Network
from workers.webhooks.courier import Courier

SWEEP_SECONDS = 1
DRAIN_SECONDS = 10

logger = structlog.get_logger()


async def work(
    log: Log,
    waker: Waker,
    model: LanguageModel | None,
    embedding_model: str,
    queues: Collection[str],
    stopping: asyncio.Event,
    webhook_networks: Collection[Network],
) -> None:
    """Serve queues until `stopping` is set, then let the steps under way finish."""
    has_work = asyncio.Event()
    steps = Steps(log, Learner(log, with_model=model is not None), has_work.set)
    lanes = {
        Lane.PROJECT.value: LaneWorker(log, Lane.PROJECT, steps.project, STREAMS_A_STEP),
        Lane.INDEX.value: LaneWorker(log, Lane.INDEX, steps.index, 64),
        Lane.LEARN.value: LaneWorker(log, Lane.LEARN, steps.learn, 32),
    }
    running: set[asyncio.Task[None]] = set()

    async def attend(name: str) -> None:
        try:
            if name == MAINTAIN:
                await maintenance.maintain(log)
            elif name == REPLAY:
                await replay_task.attend(log, embedding_model, stopping)
            else:
                await lanes[name].drain(stopping)
        except Exception as error:  # the sweep sends the work again
            logger.warning("job ended early", queue=name, reason=faults.reason(error), **faults.log_fields(error))

    async def handle(name: str) -> None:
        if not stopping.is_set():
            task = asyncio.create_task(attend(name))
            running.add(task)
            task.add_done_callback(running.discard)
            await task

    for name in queues:
        jobs.consume(waker, name, handle)
    if Lane.LEARN in queues:
        running.add(asyncio.create_task(Distiller(log, steps, model, has_work).serve(stopping)))
    courier = Courier(log, webhook_networks, stopping) if MAINTAIN in queues else None
    await _sweep(log, waker, lanes.values(), courier, stopping)
    has_work.set()
    if courier:
        running |= courier.running
    if running:
        await asyncio.wait(running, timeout=DRAIN_SECONDS)


async def _sweep(
    log: Log, waker: Waker, lanes: Collection[LaneWorker], courier: Courier | None, stopping: asyncio.Event
) -> None:
    next_maintenance = 0.0
    while not stopping.is_set():
        if time.monotonic() >= next_maintenance:
            waker([MAINTAIN])
            next_maintenance = time.monotonic() + maintenance.interval(log.retention)
        with suppress(Unavailable):
            for lane in lanes:
                await lane.resume()
            async with log.db.connection() as conn:
                due_lanes, webhooks_are_due = await pending.due(conn)
                waker(due_lanes)
                if await replay_task.is_wanted(conn):
                    waker([REPLAY])
                if courier and webhooks_are_due:
                    await courier.start_due(conn)
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), SWEEP_SECONDS)
