"""Working through a lane: lease some streams, run a step on them, and settle what became of each."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeGuard
from uuid import UUID

import structlog

from events import faults
from events.errors import MemfoldError, NotText, Overran, Unavailable
from events.store import pending, tasks
from events.store.database import Connection
from events.store.head import Head
from events.store.log import Log
from events.store.pending import Attempt, Lane, Lease
from events.store.turns import acting_for
from workers.rota import Rota, party_of

MAX_FAILURES = 3
MAX_ATTEMPTS = 8  # those that ended with the worker's death included
OUTAGE_SECONDS = 2
BUSY_PAUSE_SECONDS = 0.05  # lets a busy stream's events gather, to be taken in one step
LOOK_SECONDS = 0.03  # between looks for other subjects' work, while steps are under way

logger = structlog.get_logger()


@dataclass
class Result:
    """A stream in none of these is handed back for another go."""

    done: list[Head[Any]] = field(default_factory=list)
    degraded: set[UUID] = field(default_factory=set)
    errors: dict[UUID, Exception] = field(default_factory=dict)

    def __add__(self, other: "Result") -> "Result":
        return Result(self.done + other.done, self.degraded | other.degraded, self.errors | other.errors)


Step = Callable[[UUID, Collection[UUID]], Awaitable[Result]]


def _is_outage(error: Exception) -> TypeGuard[Unavailable]:
    """A step that failed for its own size would fail again, however long it waited."""
    return isinstance(error, Unavailable) and not isinstance(error, Overran)


async def finish(log: Log, workspace: UUID, lane: Lane, result: Result, attempts: dict[UUID, int]) -> None:
    """End the tasks of the streams that are done, and unmark them."""
    endings = [
        tasks.Ending(head.stream, head.seq, attempts.get(head.stream, 1), head.stream in result.degraded)
        for head in result.done
    ]

    async def end(conn: Connection) -> set[UUID]:
        # In this order, a task that is added meanwhile is either ended here or keeps its stream marked.
        await pending.clear(conn, workspace, lane, result.done)
        return await tasks.end(conn, workspace, endings)

    if endings and lane is not Lane.PROJECT:
        log.news.announce(await log.db.transact(end))


class LaneWorker:
    def __init__(self, log: Log, lane: Lane, step: Step, streams_a_step: int) -> None:
        self._log = log
        self._lane = lane
        self._step = step
        self._limit = streams_a_step
        self._rota = Rota(lane, streams_a_step)
        self._cut_off: list[Lease] = []

    async def drain(self, stopping: asyncio.Event) -> None:
        """Work until nothing is due. While a step takes long, other subjects' steps start beside it."""
        running: set[asyncio.Task[None]] = set()
        try:
            while not stopping.is_set():
                async with self._log.db.connection() as conn:
                    lease = await self._rota.claim(conn)
                if lease:
                    running.add(asyncio.create_task(self._serve(lease)))
                elif not running:
                    return
                ended, running = await asyncio.wait(running, timeout=LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*ended)
        finally:
            await asyncio.gather(*running, return_exceptions=True)

    async def _serve(self, lease: Lease) -> None:
        acting_for.set(party_of(lease))
        try:
            full = len(lease.attempts) == self._limit
            if full:
                self._log.wake([self._lane])  # there may be enough for another worker
            if await self._work(lease) and not full:
                await asyncio.sleep(BUSY_PAUSE_SECONDS)
        finally:
            self._rota.end(lease)

    async def _work(self, lease: Lease) -> int:
        """Returns how many streams were handed back with more to do."""
        # A stream that has gone wrong twice goes alone, lest it take others down with it.
        # Once is most often a worker's death, and taking its lease apart would hold up the lane.
        trusted = [stream for stream, attempts in lease.attempts.items() if attempts < 2]
        alone = [[stream] for stream in lease.attempts if stream not in trusted]
        delay = pending.PROJECT_DELAY_SECONDS if self._lane is Lane.PROJECT else 0
        handed_back = 0
        renewing = asyncio.create_task(self._keep(lease))
        try:
            for streams in filter(None, [trusted, *alone]):
                async with self._log.db.connection() as conn:
                    attempts = await pending.begin(conn, lease, streams)
                if attempts:
                    await self._attempt(lease, attempts)
                async with self._log.db.connection() as conn:
                    handed_back += await pending.release(conn, lease, streams, seconds=delay)
        except Unavailable:
            self._cut_off.append(lease)
            raise
        finally:
            renewing.cancel()
        return handed_back

    async def resume(self) -> None:
        """Hand back the leases that an outage cut off. Left to run out, they would count as this worker's death."""
        while self._cut_off:
            async with self._log.db.connection() as conn:
                await pending.release(conn, self._cut_off[0], self._cut_off[0].attempts)
            del self._cut_off[0]

    async def _keep(self, lease: Lease) -> None:
        acting_for.set(None)
        while True:
            await asyncio.sleep(pending.LEASE_SECONDS / 4)
            with suppress(Exception):  # at worst the lease runs out and the work is done twice
                async with self._log.db.connection() as conn:
                    await pending.renew(conn, lease)

    async def _attempt(self, lease: Lease, attempts: list[Attempt]) -> None:
        numbers = {attempt.stream: attempt.number for attempt in attempts}
        try:
            if attempts[0].number > MAX_ATTEMPTS and self._lane is not Lane.PROJECT:
                raise MemfoldError(f"Workers died on it {MAX_ATTEMPTS} times.")
            result = await self._step(lease.workspace, list(numbers))
        except Exception as error:
            if len(attempts) > 1 and not _is_outage(error):
                for attempt in attempts:
                    await self._attempt(lease, [attempt])
                return
            result = Result(errors=dict.fromkeys(numbers, error))
        await finish(self._log, lease.workspace, self._lane, result, numbers)
        for attempt in attempts:
            if attempt.stream in result.errors:
                await self._settle_error(lease, attempt, result.errors[attempt.stream])

    async def _settle_error(self, lease: Lease, attempt: Attempt, error: Exception) -> None:
        stream, attempts = attempt.stream, attempt.number

        async def settle(conn: Connection) -> set[UUID]:
            ended = set[UUID]()
            if _is_outage(error):  # it is waited out, not counted
                await pending.release(conn, lease, [stream], seconds=error.context.get("retry_after") or OUTAGE_SECONDS)
            elif (attempts < MAX_FAILURES and not isinstance(error, NotText)) or self._lane is Lane.PROJECT:
                await pending.back_off(conn, lease, stream, seconds=0.1 * 2 ** min(attempts, 13))
            else:
                ended = await tasks.end(
                    conn, lease.workspace, [tasks.Ending(stream, attempt.seq, attempts)], error=faults.reason(error)
                )
                await pending.clear_at(conn, lease.workspace, self._lane, [(stream, attempt.seq, attempt.base_seq)])
            return ended

        logger.warning(
            "step failed",
            lane=self._lane,
            stream=str(stream),
            attempts=attempts,
            reason=faults.reason(error),
            **faults.log_fields(error),
        )
        self._log.news.announce(await self._log.db.transact(settle))
