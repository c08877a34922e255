"""What a rollback and an undo share. Each goes through its items twice, a batch at a time: to plan, then to write."""

import heapq
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from events.commands.items import comparable, short_diff, shows_text
from events.commands.scrutiny import scrutiny_of
from events.domain.access import Caller
from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.memories.rules import place_of
from events.domain.model import Kind, Place
from events.domain.rollback import Action, Name, Plan, RollBack, Step, decide
from events.identity import audit
from events.store import links, streams
from events.store.audit_trail import Shown
from events.store.database import Connection
from events.store.head import Head
from events.store.transaction import Transaction, batches
from events.text.markdown.diff import Diff
from events.text.markdown.paging import page

DIFF_BYTES = 16 * 2**10
ALL_DIFFS_BYTES = 2 * 2**20
IDS_A_STATEMENT = 1000
MILLISECOND = timedelta(milliseconds=1)

Heads = dict[UUID, Head[Any]]


@dataclass(frozen=True, kw_only=True, slots=True)
class Reversal:
    """What a rollback does to one item."""

    id: UUID
    kind: Kind
    place: Place  # only a file's has a name
    version: int  # the one it has before the rollback
    actions: tuple[Action, ...] = ()
    to_name: str | None = None
    to_version: int | None = None  # the one whose text comes back
    diff: Diff | None = None


@dataclass(slots=True)
class _Listed:
    kind: Kind
    name: str
    reversal: Reversal

    def __lt__(self, other: "_Listed") -> bool:
        """A heap then gives the one that the reply lists last."""
        return (self.kind, self.name) > (other.kind, other.name)

    @property
    def diff_bytes(self) -> int:
        return len(self.reversal.diff.text.encode()) if self.reversal.diff else 0


class Survey:
    """A plan, and what the reply says of each step."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.plan = Plan()
        self.shown: set[Shown] = set()  # the versions whose text the reply has
        self.withheld_count = 0
        self._latest = datetime.min.replace(tzinfo=UTC)
        self._listed: list[_Listed] = []
        self._with_text: list[_Listed] = []
        self._diff_bytes = 0
        self._shared: dict[Any, Any] = {}

    @property
    def now(self) -> datetime:
        """Every event gets the same time, in a later millisecond than any that it follows.

        So a read of the past sees all of a rollback or none, and there is a time to undo it to.
        """
        return max(datetime.now(UTC), self._latest + MILLISECOND)

    def add_mark(self, head: Head[Any], mark: str) -> None:
        """For a change that is not a step."""
        self.plan.marks.append(mark)
        self._latest = max(self._latest, head.at)

    def add(self, head: Head[Any], step: Step, mark: str) -> None:
        self.plan.add(step, mark)
        self._latest = max(self._latest, head.at)
        self.shown |= audit.documents_in((head, one.version) for one in (step.now, step.then) if one and one.live)
        if not (step.now.live or step.stood):
            return
        reversal = self.identified(
            head,
            actions=self._share(tuple(step.actions)),
            to_name=step.then.place.name if "move" in step.actions else None,
            to_version=(step.then.version or None) if step.stood else None,
            diff=self._diff(head, step),
        )
        self._listed.append(listed := _Listed(step.kind, step.now.place.name, reversal))
        if listed.diff_bytes:
            heapq.heappush(self._with_text, listed)
            self._diff_bytes += listed.diff_bytes
            while self._diff_bytes - self._with_text[0].diff_bytes >= ALL_DIFFS_BYTES:
                self._cut(heapq.heappop(self._with_text), 0)

    def identified(self, head: Head[Any], **more: Any) -> Reversal:
        place = head.state.place if isinstance(head.state, File) else self._share(replace(head.state.place, name=""))
        return Reversal(id=head.stream, kind=head.kind, place=place, version=head.state.version, **more)

    def changes(self) -> list[Reversal]:
        """By kind and name. Only the first diffs have their text, if there is too much of it."""
        if (excess := self._diff_bytes - ALL_DIFFS_BYTES) > 0:
            self._cut(self._with_text[0], self._with_text[0].diff_bytes - excess)
        by_kind = defaultdict(list)
        for listed in self._listed:
            by_kind[listed.kind].append(listed)
        return [one.reversal for kind in sorted(by_kind) for one in sorted(by_kind[kind], key=lambda one: one.name)]

    def _diff(self, head: Head[Any], step: Step) -> Diff | None:
        if not (shows_text(self.caller, step.kind) and {"delete", "undelete", "rewrite"} & set(step.actions)):
            return None
        old = comparable(self.caller, head, step.now) if step.now.live else b""
        new = comparable(self.caller, head, step.then) if step.stood else b""
        return short_diff(old, new, "now", "after", DIFF_BYTES)

    def _cut(self, listed: _Listed, size: int) -> None:
        diff = listed.reversal.diff
        assert diff is not None
        self._diff_bytes -= listed.diff_bytes
        text = page(diff.text.encode(), 0, size).text if size else ""
        listed.reversal = replace(listed.reversal, diff=self._share(replace(diff, text=text, truncated=True)))
        self._diff_bytes += listed.diff_bytes

    def _share(self, value: Any) -> Any:
        return self._shared.setdefault(value, value)


async def holders(conn: Connection, workspace: UUID, names: Collection[Name]) -> dict[Name, UUID]:
    found: dict[Name, UUID] = {}
    for some in batches(names, IDS_A_STATEMENT):
        found |= await streams.holders(conn, workspace, some)
    return found


async def write(
    tx: Transaction,
    survey: Survey,
    now: datetime,
    steps_of: Callable[[list[UUID]], Awaitable[tuple[list[Step], Heads]]],
    *,
    is_learned_afresh: Callable[[Step], bool],
) -> None:
    """`steps_of` works out again some of the steps that were planned, in that order. All their streams are locked."""
    survey.plan.require_verbs(survey.caller)
    for some in batches(survey.plan.sources, IDS_A_STATEMENT):
        await streams.release_names(tx.conn, tx.workspace, some)
    for some in batches(survey.plan.order):
        await tx.let_go()
        steps, heads = await steps_of(some)
        decisions = decide(steps, await _judging(tx, steps, now), survey.caller)
        await streams.release_names(tx.conn, tx.workspace, set(some) - survey.plan.sources)
        tx.apply(decisions, heads, at=now)
        if afresh := [one.stream for one in steps if one.stream in survey.plan.sources and is_learned_afresh(one)]:
            await links.set_learned_seq(tx.conn, tx.workspace, afresh, 0)


async def _judging(tx: Transaction, steps: Sequence[Step], now: datetime) -> RollBack:
    """With what the texts that come back are judged by."""
    returning: dict[tuple[Kind, str], list[Step]] = defaultdict(list)
    for step in steps:
        if isinstance(step.now, Memory) and step.rewords:
            returning[step.kind, step.now.place.partition].append(step)
    names = [(step.kind, place_of(step.now, step.then.content)) for some in returning.values() for step in some]
    held = await holders(tx.conn, tx.workspace, names)
    heads = await tx.reader.heads(tx.conn, tx.workspace, held.values()) if held else {}
    return RollBack(
        now=now,
        namesakes={name: (stream, heads[stream].state) for name, stream in held.items() if stream in heads},
        scrutiny={
            (kind, partition): await scrutiny_of(tx, kind, some[0].now.place, (step.then.content for step in some))
            for (kind, partition), some in returning.items()
        },
    )
