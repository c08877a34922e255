"""Finding what one writer has changed, and what rests on it."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from typing import Any
from uuid import UUID

from events.commands.items import short_diff, shows_text
from events.commands.reversals import DIFF_BYTES, Heads, Reversal, Survey, holders
from events.domain.memories.undoing import LEARNING_TYPES
from events.domain.model import MEMORY_KINDS, Kind
from events.domain.procedures import undoing as procedures
from events.domain.procedures.undoing import Undoing
from events.domain.registry import RULES
from events.domain.review import Reviewed
from events.domain.rollback import Step
from events.domain.trail import Change, Left, Trail
from events.domain.undo import Fate, Touched, Undo
from events.identity import audit
from events.store import links, streams
from events.store.head import Head
from events.store.past import Past
from events.store.streams import Selection
from events.store.transaction import batches
from events.store.writes import Found
from events.text.markdown.paging import page

LEFT_BYTES = 2**10
SOURCE_KINDS = [kind for kind in Kind if kind not in MEMORY_KINDS]


class Planner:
    def __init__(self, past: Past, written: Mapping[UUID, list[Found]]) -> None:
        self.survey = Survey(past.caller)
        self.procedures: list[Reversal] = []
        self.left: list[tuple[Reversal, Left]] = []
        self._past, self._caller, self._written = past, past.caller, written
        self._undo = Undo(past.caller)
        self._sources: set[UUID] = set()
        self._tasks: set[UUID] = set()  # of the writer's changes to sources
        self._replaced: set[UUID] = set()  # by the memories that were seen

    async def plan(self, *, lock: bool) -> None:
        conn, workspace, undo = self._past.conn, self._caller.workspace, self._undo

        async def found(wanted: Collection[UUID], kinds: Collection[Kind] | None = None) -> list[UUID]:
            return await streams.ids(conn, Selection(workspace=workspace, streams=wanted, kinds=kinds), lock=lock)

        # Sources are locked before memories, as an extraction locks them.
        sources = await found(self._written, SOURCE_KINDS)
        self._sources = set(sources)
        self._tasks = {event.task for stream in sources for event in self._written[stream]}
        undecided = await self._add(sources, undo.first_look)
        undo.keep_clear_of(await holders(conn, workspace, undo.claims.values()))
        await self._add(undecided, undo.fate)

        resting = await links.resting_on(conn, workspace, undo.followed)
        followers = await found({*self._written, *resting} - self._sources)
        undecided = await self._add(followers, undo.first_look)
        undecided += await self._add(await found(self._replaced.difference(followers)), undo.first_look)
        await self._add(undecided, undo.fate)

    async def changes_of(self, wanted: list[UUID]) -> tuple[list[Any], Heads]:
        """The steps of streams that were planned or, for procedures, their undoings."""
        heads, touched = await self._load(wanted)
        return await asyncio.to_thread(lambda: [self._undo.fate(one, touched[one]).change for one in wanted]), heads

    async def _add(self, wanted: list[UUID], fate_of: Callable[[UUID, Touched], Fate | None]) -> list[UUID]:
        """Returns those whose fate is still open."""
        undecided = []

        def note_all(heads: Heads, touched: Mapping[UUID, Touched]) -> None:
            for stream in sorted(heads):
                if heads[stream].kind in MEMORY_KINDS:
                    self._replaced.update(heads[stream].state.replaces)
                if (fate := fate_of(stream, touched[stream])) is None:
                    undecided.append(stream)
                else:
                    self._note(heads[stream], touched[stream], fate)

        for some in batches(wanted):
            await asyncio.to_thread(note_all, *await self._load(some))
        return undecided

    def _note(self, head: Head[Any], one: Touched, fate: Fate) -> None:
        survey, change = self.survey, fate.change
        survey.withheld_count += fate.is_withheld
        self.left += [(survey.identified(head), self._shown(head.kind, left)) for left in fate.left]
        survey.shown |= audit.documents_in((head, head.state.version) for left in fate.left if left.text)
        if change is None:
            return
        # It stands for these actions on these writes. Others may go on writing without changing it.
        mark = f"{head.stream} {0 if one.follows else one.last_write} {list(change.actions)}"
        if isinstance(change, Step):
            survey.add(head, change, mark)
            if not one.follows:
                self._undo.add_source(change)
        else:
            survey.add_mark(head, mark)
            self.procedures.append(self._procedure(head, change))

    def _procedure(self, head: Head[Any], undoing: Undoing) -> Reversal:
        diff = None
        if (undoing.retires or undoing.wording) and (self._caller.is_person or undoing.is_all_served):
            old, new = (procedures.as_text(wording) for wording in (undoing.now.newest.wording, undoing.wording))
            diff = short_diff(old, new, "now", "after", DIFF_BYTES)
        return self.survey.identified(head, actions=undoing.actions, diff=diff)

    def _shown(self, kind: Kind, left: Left) -> Left:
        may_read = left.text is not None and (kind is Kind.PROCEDURE or shows_text(self._caller, kind))
        return Left(left.reason, page((left.text or "").encode(), 0, LEFT_BYTES).text if may_read else None)

    async def _load(self, wanted: list[UUID]) -> tuple[Heads, dict[UUID, Touched]]:
        heads = await self._past.reader.heads(self._past.conn, self._caller.workspace, wanted)
        return heads, await _touched(self._past, heads, self._written, self._tasks, self._sources)


async def _touched(
    past: Past, heads: Heads, written: Mapping[UUID, list[Found]], tasks: Collection[UUID], sources: Collection[UUID]
) -> dict[UUID, Touched]:
    """`tasks` are those of the writer's changes to sources. What was learned goes by them, however late that was."""

    def is_taken_back(head: Head[Any], event: Found) -> bool:
        is_learned = head.kind in MEMORY_KINDS and event.type in LEARNING_TYPES
        return event.task in tasks if is_learned else event.type != Reviewed.type

    taken = {
        stream: {event.seq: event for event in written.get(stream, ()) if is_taken_back(head, event)}
        for stream, head in heads.items()
    }
    spans = [(head, max(min(taken[stream], default=head.seq + 1) - 1, head.base_seq)) for stream, head in heads.items()]
    starts = await past.fold((head, seq) for head, seq in spans if seq)
    recorded = await past.reader.recorded_since(past.conn, past.caller.workspace, spans)
    touched = {}
    for (head, seq), since in zip(spans, recorded, strict=True):
        theirs = taken[head.stream]
        changes = [Change(event, envelope.stamp, envelope.seq not in theirs) for envelope, event in since if event]
        trail = Trail(
            starts[head.stream].state if seq else None, changes, head.state, RULES[head.kind].aggregate.evolve
        )
        is_pruned = any(at <= head.base_seq and event.type not in LEARNING_TYPES for at, event in theirs.items())
        began_it, follows = 1 in theirs, head.stream not in sources
        touched[head.stream] = Touched(head.kind, trail, max(theirs, default=0), is_pruned, began_it, follows)
    return touched
