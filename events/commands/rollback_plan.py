"""Finding what has changed in a subject since a time, and what it was then."""

import asyncio
from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from events.commands.reversals import Heads, Reversal, Survey, holders
from events.domain.model import MEMORY_KINDS, Kind
from events.domain.registry import kinds_that
from events.domain.rollback import Name, Step
from events.store.past import Past, is_kept, is_withheld
from events.store.scope import Scope
from events.store.transaction import batches

# What memories are learned from goes back too, or a lagging worker would teach it all again.
SOURCE_KINDS = kinds_that(lambda rules: rules.teaches or rules.kind is Kind.MEMORY_FILE)


class Planner:
    def __init__(self, past: Past) -> None:
        self.survey = Survey(past.caller)
        self.pruned: list[Reversal] = []  # changed since, but what they were is no longer known
        self._past = past
        self._staying: set[UUID] = set()  # the sources among those. What rests on them stays too
        self._seqs: dict[UUID, int] = {}  # that the steps go back to; 0 for an item that came later

    async def plan(self, scope: Scope, at: datetime, *, lock: bool) -> None:
        for kinds, taught_in in ((SOURCE_KINDS, None), (MEMORY_KINDS, scope)):
            changed = await self._past.changed_since(scope, kinds, at, lock=lock)
            for points in batches(await self._past.points_at(changed, at, taught_in=taught_in)):
                await self._add(points)
        self.survey.plan.pruned = len(self.pruned)

    async def taken_names(self) -> list[Name]:
        """The names that a file must take back from one that stays, such as one whose past is pruned."""
        plan = self.survey.plan
        found = await holders(self._past.conn, self._past.caller.workspace, plan.file_names)
        return [name for name, stream in found.items() if stream not in plan.sources]

    async def steps_of(self, streams: list[UUID]) -> tuple[list[Step], Heads]:
        heads = await self._heads(streams)
        return await self._steps(streams, heads), heads

    async def _add(self, points: list[tuple[UUID, int | None, int | None]]) -> None:
        heads, wanted = await self._heads([stream for stream, _, _ in points]), []
        for stream, seq, version in points:
            head = heads[stream]
            if seq == head.seq:
                continue
            if is_withheld(self._past.caller, head, version or head.state.version):
                self.survey.withheld_count += 1
            elif not (seq and version) or is_kept(head, seq, version):
                self._seqs[stream] = seq or 0
                wanted.append(stream)
            elif head.kind is not Kind.BATCH:  # only an erasure prunes a batch, and it is never taken back
                self.pruned.append(self.survey.identified(head))
                if head.kind not in MEMORY_KINDS:
                    self._staying.add(stream)
        await asyncio.to_thread(self._note, await self._steps(wanted, heads), heads)

    def _note(self, steps: list[Step], heads: Heads) -> None:
        for step in steps:
            stays = step.kind in MEMORY_KINDS and any(link.source in self._staying for link in step.now.links)
            if step.actions and not stays:
                self.survey.add(heads[step.stream], step, heads[step.stream].hash.hex())

    async def _heads(self, streams: Collection[UUID]) -> Heads:
        return await self._past.reader.heads(self._past.conn, self._past.caller.workspace, streams)

    async def _steps(self, streams: list[UUID], heads: Heads) -> list[Step]:
        then = await self._past.fold((heads[one], self._seqs[one]) for one in streams if self._seqs[one])
        return [
            Step(one, heads[one].kind, heads[one].state, then[one].state if self._seqs[one] else None)
            for one in streams
        ]
