"""What each lane does to the streams it has leased."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any
from uuid import UUID

from events.commands import blaming
from events.domain.files.model import File
from events.domain.messages.model import Messages
from events.errors import MemfoldError, NotText
from events.store import lag, undistilled
from events.store.head import Head
from events.store.log import Log
from events.store.pending import Lane
from events.store.transaction import batches
from projections import registry, runner
from workers.conversion.running import convert
from workers.lanes import Result, finish
from workers.learning import Learner

EMBEDDING_SECONDS = 1.5  # then other streams get a turn
LONG_CONVERSATION = 500  # messages
CONVERTING_SECONDS = 1.5  # after which a step starts no more
MEMORIES_A_STEP = 256
WORK_A_LOOK = 8
LARGE_SOURCE_BYTES = 16 * 2**10


class Steps:
    def __init__(self, log: Log, learner: Learner, wake_distiller: Callable[[], None] = lambda: None) -> None:
        self._log = log
        self._learner = learner
        self._wake_distiller = wake_distiller
        self._index = registry.embedded()
        self._indexing: dict[tuple[UUID, UUID], asyncio.Event] = {}  # by workspace and stream: set when it ends

    async def project(self, workspace: UUID, streams: Collection[UUID]) -> Result:
        heads, damaged = await runner.project(self._log, workspace, streams)
        await blaming.leave_checkpoints(self._log, workspace, heads)
        return Result(done=heads, errors=dict(damaged))

    async def index(self, workspace: UUID, streams: Collection[UUID]) -> Result:
        """Both lanes come for a new memory. The later one waits, and then finds that it has nothing to embed."""
        result, left = Result(), [(workspace, stream) for stream in dict.fromkeys(streams)]
        while left:
            free = [one for one in left if one not in self._indexing]
            if not free:
                await self._indexing[left[0]].wait()
                continue
            left, ended = [one for one in left if one in self._indexing], asyncio.Event()
            self._indexing |= dict.fromkeys(free, ended)
            try:
                some = await self._indexed(workspace, [stream for _, stream in free])
            finally:
                for one in free:
                    del self._indexing[one]
                ended.set()
            result += some
        return result

    async def _indexed(self, workspace: UUID, streams: Collection[UUID]) -> Result:
        projected = await self._converted(workspace, await self.project(workspace, streams))
        indexed = await self._index.apply(
            self._log.db, self._index.name, workspace, projected.done, seconds=EMBEDDING_SECONDS
        )
        failures = {stream: MemfoldError(reason) for stream, reason in indexed.failed.items()}
        failures |= {head.stream: NotText(reason) for head in indexed.done if (reason := _refusal(head))}
        done = [head for head in indexed.done if not _refusal(head)]
        return Result(done, indexed.degraded, {**projected.errors, **failures})

    async def _converted(self, workspace: UUID, projected: Result) -> Result:
        """With the text of documents' uploads. Those for which there is no time in this step are left out."""
        waiting = [head for head in projected.done if _waits(head)]
        if not waiting:
            return projected
        deadline, converted = time.monotonic() + CONVERTING_SECONDS, []
        for head in waiting:
            try:
                await convert(self._log, head)
                converted.append(head.stream)
            except Exception as error:
                projected.errors[head.stream] = error
            if time.monotonic() > deadline:
                break
        again = await self.project(workspace, converted)
        done = [head for head in (*projected.done, *again.done) if not _waits(head)]
        return Result(done, errors={**projected.errors, **again.errors})

    async def learn(self, workspace: UUID, streams: Collection[UUID]) -> Result:
        """A source is done once all that was learned from it is searchable."""
        result = await self.index(workspace, streams)
        learned: dict[UUID, Head[Any]] = {}
        underway: list[UUID] = []
        # Large sources go last, and one that needs further steps ends this one.
        for source in sorted(result.done, key=lambda head: (head.state.weight > LARGE_SOURCE_BYTES, head.at)):
            try:
                progress = await self._learner.learn(source)
            except Exception as error:
                result.errors[source.stream] = error
                continue
            if progress.finished:
                learned[source.stream] = source
            elif underway := list(progress.memories):
                break
        # Indexing them here keeps learning from running ahead, and filling the workspace's backlog.
        await self._index_memories(workspace, underway, math.inf)

        async with self._log.db.connection() as conn:
            for_model = await undistilled.among(conn, workspace, learned)
        long = [
            head
            for head in learned.values()
            if isinstance(head.state, Messages) and len(head.state.messages) > LONG_CONVERSATION
        ]
        started = time.monotonic()
        unindexed = await lag.resting_on(self._log.db, f"{self._index.name}.progress", workspace, learned, long)
        # That look reads all that a source taught, so the more there is, the more is done before the next.
        seconds = min(WORK_A_LOOK * (time.monotonic() - started), EMBEDDING_SECONDS)
        untried = [memory for memory, _, tried in unindexed if not tried]
        taken = untried or [memory for memory, _, _ in unindexed[:MEMORIES_A_STEP]]
        memories = await self._index_memories(workspace, taken, seconds)
        done = {head.stream for head in memories.done}
        for memory, sources, tried in unindexed:
            if memory in memories.degraded or (tried and memories.degraded):
                result.degraded.update(sources)
            elif memory not in done:
                for stream in sources:
                    learned.pop(stream, None)
                    if memory in memories.errors and len(untried) <= MEMORIES_A_STEP:
                        result.errors[stream] = memories.errors[memory]
        if waiting := [learned.pop(stream) for stream in for_model if stream in learned]:
            await self._log.db.transact(lambda conn: undistilled.hand_over(conn, workspace, waiting))
            self._wake_distiller()
        return Result(list(learned.values()), result.degraded, result.errors)

    async def _index_memories(self, workspace: UUID, streams: Iterable[UUID], seconds: float) -> Result:
        """In the index lane's place, a batch at a time. No batch is begun after so many seconds."""
        result, deadline = Result(), time.monotonic() + seconds
        for some in batches(streams, MEMORIES_A_STEP):
            indexed = await self.index(workspace, some)
            await finish(self._log, workspace, Lane.INDEX, indexed, {})
            result += indexed
            if time.monotonic() > deadline:
                break
        return result


def _waits(head: Head[Any]) -> bool:
    return isinstance(head.state, File) and head.state.live and head.state.upload is not None


def _refusal(head: Head[Any]) -> str | None:
    return head.state.refusal if isinstance(head.state, File) else None
