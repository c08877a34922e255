"""What each lane does to the streams it has leased."""

from collections.abc import Callable, Collection
from typing import Any
from uuid import UUID

from events.commands import blaming
from events.domain.messages.model import Messages
from events.errors import MemfoldError
from events.store import lag, undistilled
from events.store.head import Head
from events.store.log import Log
from events.store.pending import Lane
from projections import registry, runner
from workers.lanes import Result, finish
from workers.learning import Learner

EMBEDDING_SECONDS = 1.5  # then other streams get a turn
LONG_CONVERSATION = 500  # messages
MEMORIES_A_STEP = 256
LARGE_SOURCE_BYTES = 16 * 2**10


class Steps:
    def __init__(self, log: Log, learner: Learner, wake_distiller: Callable[[], None] = lambda: None) -> None:
        self._log = log
        self._learner = learner
        self._wake_distiller = wake_distiller
        self._index = registry.embedded()

    async def project(self, workspace: UUID, streams: Collection[UUID]) -> Result:
        heads, damaged = await runner.project(self._log, workspace, streams)
        await blaming.leave_checkpoints(self._log, workspace, heads)
        return Result(done=heads, errors=dict(damaged))

    async def index(self, workspace: UUID, streams: Collection[UUID]) -> Result:
        projected = await self.project(workspace, streams)
        indexed = await self._index.apply(
            self._log.db, self._index.name, workspace, projected.done, seconds=EMBEDDING_SECONDS
        )
        failures = {stream: MemfoldError(reason) for stream, reason in indexed.failed.items()}
        return Result(indexed.done, indexed.degraded, {**projected.errors, **failures})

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
        for start in range(0, len(underway), MEMORIES_A_STEP):
            await finish(
                self._log, workspace, Lane.INDEX, await self.index(workspace, underway[start:][:MEMORIES_A_STEP]), {}
            )

        async with self._log.db.connection() as conn:
            for_model = await undistilled.among(conn, workspace, learned)
        long = [
            head
            for head in learned.values()
            if isinstance(head.state, Messages) and len(head.state.messages) > LONG_CONVERSATION
        ]
        unindexed = await lag.resting_on(self._log.db, f"{self._index.name}.progress", workspace, learned, long)
        untried = [memory for memory, _, tried in unindexed if not tried]
        taken = untried[:MEMORIES_A_STEP] or [memory for memory, _, _ in unindexed[:MEMORIES_A_STEP]]
        memories = await self.index(workspace, taken) if taken else Result()
        await finish(self._log, workspace, Lane.INDEX, memories, {})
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
