"""Serving the lines: several subjects side by side, one pause for all in an outage, and an end for a hopeless text."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

import structlog

from events import faults
from events.domain.model import MEMFOLD
from events.errors import Unavailable
from events.store import model_state, tasks, undistilled
from events.store.head import Head
from events.store.log import Log
from events.store.pending import LEASE_SECONDS, Lane
from events.store.streams import Selection
from events.store.transaction import Transaction
from events.store.undistilled import Turn
from projections.search.finder import Finder
from workers.distilling.step import Step
from workers.lanes import MAX_ATTEMPTS, OUTAGE_SECONDS, finish
from workers.language_model.billing import Bill
from workers.language_model.failures import Misconfigured, ModelOut
from workers.language_model.model import TRIES, LanguageModel
from workers.language_model.windows import MAX_PASSAGES
from workers.steps import Steps

POLL_SECONDS = 1  # for work that another process queued
OVERTAKING_SECONDS = 0.1
SERVER_ERROR_TRIES = 6  # they are quick and free, and some servers have them at random
WORKERS_DIED = f"Workers died on it {MAX_ATTEMPTS} times."

logger = structlog.get_logger()


class Distiller:
    def __init__(self, log: Log, steps: Steps, model: LanguageModel | None, has_work: asyncio.Event) -> None:
        self._log, self._steps, self._model, self._has_work = log, steps, model, has_work
        self._finder = Finder(log)
        self._last_workspace = UUID(int=0)

    async def serve(self, stopping: asyncio.Event) -> None:
        """Until `stopping` is set, and then until the calls under way have ended."""
        slots = asyncio.Semaphore(self._model.provider.concurrency if self._model else 1)
        async with asyncio.TaskGroup() as group:
            while await slots.acquire() and not stopping.is_set():
                self._has_work.clear()
                turn, pause = await self._claim()
                if turn:
                    group.create_task(self._attend(turn, slots))
                    continue
                slots.release()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_work.wait(), pause)

    async def _claim(self) -> tuple[Turn | None, float]:
        """A line, or how long to wait for one."""
        try:
            async with self._log.db.connection() as conn:
                if self._model and (outage := await model_state.outage(conn)) and outage.retry_seconds:
                    return None, min(outage.retry_seconds, POLL_SECONDS)
                if turn := await undistilled.claim(conn, after=self._last_workspace):
                    self._last_workspace = turn.workspace
                return turn, POLL_SECONDS
        except Exception as error:
            _warn("cannot look for work for the language model", error)
            return None, OUTAGE_SECONDS

    async def _attend(self, turn: Turn, slots: asyncio.Semaphore) -> None:
        renewing = asyncio.create_task(self._keep(turn))
        try:
            after, seconds = await self._take(turn)
            await self._log.db.transact(lambda conn: undistilled.release(conn, after, seconds=seconds))
            asyncio.get_running_loop().call_later(seconds, self._has_work.set)
        except Exception as error:  # the lease runs out, and the line is taken up again
            _warn("a line for the language model was dropped", error)
        finally:
            renewing.cancel()
            slots.release()

    async def _keep(self, turn: Turn) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            with suppress(Exception):  # at worst a window is paid for twice
                async with self._log.db.connection() as conn:
                    await undistilled.renew(conn, turn)

    async def _take(self, turn: Turn) -> tuple[Turn, float]:
        """Returns how the line then stands, and how long it is to rest."""
        async with self._log.db.connection() as conn:
            waiting = await undistilled.next_parts(conn, turn, MAX_PASSAGES)
            outage = await model_state.outage(conn)
        if not waiting:
            return turn, 0
        stream, fresh = waiting[0].stream, replace(turn, setbacks=0, problem=None)
        if turn.setbacks >= MAX_ATTEMPTS:
            await self._give_up(turn, stream, None, WORKERS_DIED)
            return fresh, 0
        step = Step(self._log, self._finder, turn, waiting)
        model = self._model and self._model.watched_by(Bill(self._log.db, turn.workspace))
        try:
            if (source := (await self._log.heads(turn.workspace, [stream])).get(stream)) is None:
                return fresh, 0
            async with self._log.db.connection() as conn:
                if await undistilled.would_overtake(conn, source, waiting[0].since):
                    return turn, OVERTAKING_SECONDS
            if model and outage and turn.setbacks >= TRIES - 1:
                await model.probe()  # so that the text is blamed only while the server answers other calls
            await step.run(source, model)
        except Exception as error:
            _warn("the language model's step failed", error, stream=str(stream), setbacks=turn.setbacks)
            return await self._after_failure(turn, stream, step, error)
        self._log.wake([Lane.LEARN])
        await self._index(turn.workspace, step.changed)
        return fresh, 0

    async def _after_failure(self, turn: Turn, stream: UUID, step: Step, error: Exception) -> tuple[Turn, float]:
        reason, tries = faults.reason(error), 1 if isinstance(error, Misconfigured) else TRIES
        if isinstance(error, Unavailable) and not isinstance(error, ModelOut):
            return turn, OUTAGE_SECONDS
        async with self._log.db.connection() as conn:
            await tasks.count_attempt(conn, turn.workspace, stream)
            if isinstance(error, ModelOut):
                await model_state.pause(conn, error.cause, reason, error.context.get("retry_after"))
        if isinstance(error, ModelOut):
            if not (error.doubtful and step.parts):
                return turn, 0
            tries = TRIES if error.cause == "timeout" else SERVER_ERROR_TRIES
        if turn.setbacks + 1 < tries:
            return replace(turn, setbacks=turn.setbacks + 1, problem=reason), 0.2
        if isinstance(error, ModelOut):
            reason += f" That happened {tries} times with this text, while it answered other calls."
        await self._give_up(turn, stream, None if isinstance(error, Misconfigured) else step.parts, reason)
        return replace(turn, setbacks=0, problem=None), 0

    async def _give_up(self, turn: Turn, stream: UUID, parts: set[str] | None, reason: str) -> None:
        async def work(tx: Transaction) -> None:
            await tx.lock_rows(Selection(workspace=tx.workspace, streams=[stream]))
            await undistilled.fail(tx.conn, tx.workspace, stream, parts, reason)

        await self._log.transact(turn.workspace, MEMFOLD, work)
        self._log.wake([Lane.LEARN])

    async def _index(self, workspace: UUID, changed: list[Head[Any]]) -> None:
        """The line's next window is judged against these."""
        left = {head.stream for head in changed}
        for _ in range(len(left)):
            result = await self._steps.index(workspace, left)
            await finish(self._log, workspace, Lane.INDEX, result, {})
            left -= {*(head.stream for head in result.done), *result.errors}
            if not (left and result.done):
                return


def _warn(what: str, error: Exception, **fields: Any) -> None:
    logger.warning(what, reason=faults.reason(error), **fields, **faults.log_fields(error))
