"""What it takes to put a subject back as it stood."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

import orjson
from blake3 import blake3

from events.domain.access import Caller, Verb
from events.domain.decisions import Decision, Ledger
from events.domain.expiry import ExpirySet, is_due
from events.domain.files.model import Deleted, Described, File, Moved, Undeleted, UploadRefused
from events.domain.memories.events import Pinned, Relabelled, RolledBack, Unpinned, evolve
from events.domain.memories.model import Memory
from events.domain.memories.rules import Namesake, place_of
from events.domain.messages.model import Messages, MessagesDeleted, MessagesStored
from events.domain.model import Event, Kind, Place, State
from events.domain.restore import restored, reworded
from events.domain.review import Scrutiny
from events.errors import AlreadyExists, HistoryPruned, VersionConflict

Action = Literal["delete", "undelete", "rewrite", "move", "relabel", "resupport", "retire", "cancel"]
Name = tuple[Kind, Place]

VERSION_BITS = 52  # what JavaScript can hold exactly, with room to add one


def version_of(parts: Iterable[str]) -> int:
    return 1 + int.from_bytes(blake3(orjson.dumps(sorted(parts))).digest(8)) % (1 << VERSION_BITS)


@dataclass(frozen=True)
class Step:
    """One item that has changed since."""

    stream: UUID
    kind: Kind
    hash: bytes  # of its head
    now: Any
    then: Any  # None if it came later

    @property
    def stood(self) -> bool:
        return self.then is not None and self.then.live

    @property
    def actions(self) -> list[Action]:
        now, then = self.now, self.then
        if not self.stood:
            if now.live:
                return ["delete"]
            ended = (then.ending, then.supports) if isinstance(then, Memory) else ("deleted", ())
            still_linked = (
                isinstance(now, Memory) and (now.supports or ended[1]) and (now.ending, now.supports) != ended
            )
            return ["resupport"] if still_linked else []
        differs: dict[Action, bool] = {
            "undelete": not now.live,
            "rewrite": now.messages != then.messages if isinstance(now, Messages) else now.content != then.content,
            "cancel": isinstance(now, File) and bool(now.upload) and now.upload != then.upload,
            "move": isinstance(now, File) and now.place != then.place,
            "relabel": (bool(_labels(now, then)) if isinstance(now, Memory) else now.attributes != then.attributes)
            or (now.live and now.expires_at != then.expires_at),
            "resupport": isinstance(now, Memory) and now.live and now.supports != then.supports,
        }
        return [action for action in differs if differs[action]]

    @property
    def rewords(self) -> bool:
        """Whether a text comes back."""
        return bool({"undelete", "rewrite"} & set(self.actions))


@dataclass(frozen=True)
class Plan:
    sources: list[Step]  # files, and what memories are learned from
    memories: list[Step]
    pruned: int = 0  # how many more have changed, but what they were is no longer known

    @property
    def steps(self) -> list[Step]:
        return [*self.sources, *self.memories]

    @property
    def version(self) -> int:
        """Stands for exactly these changes to exactly these heads."""
        return version_of(step.hash.hex() for step in self.steps)

    @property
    def file_names(self) -> list[Name]:
        """Those that files and conversations take back."""
        return [(s.kind, s.then.place) for s in self.sources if s.stood and s.then.holds_name(s.kind)]

    @property
    def memory_names(self) -> list[Name]:
        return [(step.kind, place_of(step.now, step.then.content)) for step in self.memories if step.rewords]

    @property
    def verbs(self) -> set[Verb]:
        """Those of the equivalent writes. A memory that ends with its sources' words takes none of its own."""
        planned = {step.stream for step in self.sources}

        def follows(step: Step) -> bool:
            theirs = {support.source for support in step.now.supports}
            return bool(theirs) and theirs <= planned and not step.stood

        acting = [*self.sources, *(step for step in self.memories if not follows(step))]
        actions = {action for step in acting for action in step.actions} - {"resupport"}
        return {Verb.DELETE if action == "delete" else Verb.WRITE for action in actions} or {Verb.WRITE}


@dataclass(frozen=True, kw_only=True)
class RollBack:
    now: datetime
    skip_pruned: bool = False
    expected_version: int | None = None
    taken: Collection[Name] = ()  # those of the plan's `file_names` that a stream outside it holds
    namesakes: Mapping[Name, tuple[UUID, Memory]] = field(default_factory=dict)  # who holds its `memory_names`
    scrutiny: Mapping[tuple[Kind, str], Scrutiny] = field(default_factory=dict)  # by kind of memory and partition


def check(plan: Plan, command: RollBack) -> None:
    """The refusals that a dry run makes too."""
    if command.expected_version not in (None, plan.version):
        raise VersionConflict("The subject has changed since the dry run.", current_version=plan.version)
    if plan.pruned and not command.skip_pruned:
        raise HistoryPruned(
            f"That far back has been pruned for {plan.pruned} of the items that changed since. Nothing was "
            "rolled back. A dry run lists them, and skip_pruned rolls back the rest.",
            pruned_count=plan.pruned,
        )
    if command.taken:
        name = min(place.name for _, place in command.taken)
        raise AlreadyExists(f"A file that cannot be rolled back is now at {name}. Move or delete it first.")


def decide(plan: Plan, command: RollBack, caller: Caller) -> list[Decision]:
    check(plan, command)
    for verb in sorted(plan.verbs):
        caller.require_write(verb)
    sources = [
        Decision(step.stream, event)
        for step in plan.sources
        for event in (
            [*_file(step), *_expiry(step, command.now)] if isinstance(step.now, File) else _messages(step, command.now)
        )
    ]
    return [*sources, *_memories(plan.memories, command, caller)]


def _memories(steps: list[Step], command: RollBack, caller: Caller) -> list[Decision]:
    states = dict(command.namesakes.values()) | {step.stream: step.now for step in steps}
    ledger = Ledger[Memory](states, evolve, command.now)
    holders = {name: stream for name, (stream, _) in command.namesakes.items()}

    def namesake(step: Step) -> Namesake | None:
        place = place_of(step.now, step.then.content)
        stream = holders.get((step.kind, place))
        holder = ledger.states[stream] if stream else None
        if holder and holder.place == place and holder.holds_name(step.kind):
            return Namesake(holder.trust, is_another=stream != step.stream)
        return None

    # Memories that end give up their names before others ask for them.
    for step in sorted(steps, key=lambda step: step.stood):
        then: Memory = step.then or replace(step.now, supports=(), ending="deleted", superseded_by=None)
        name, rewording = step.now.place.name, list[Event]()
        if step.rewords:
            scrutiny = command.scrutiny[step.kind, step.now.place.partition]
            name, rewording = reworded(step.now, then, namesake(step), scrutiny, caller)
        event = RolledBack(name=name, supports=then.supports, ending=then.ending, superseded_by=then.superseded_by)
        labels = _labels(step.now, then) if step.stood else []
        ledger.add(step.stream, event, *rewording, *labels, *_expiry(step, command.now))
        if (after := ledger.states[step.stream]).holds_name(step.kind):
            holders[step.kind, after.place] = step.stream
    return ledger.decisions


def _labels(now: Memory, then: Memory) -> list[Event]:
    events: list[Event] = [Pinned() if then.pinned else Unpinned()] if then.pinned != now.pinned else []
    return events if then.own_metadata == now.own_metadata else [*events, Relabelled(own_metadata=then.own_metadata)]


def _file(step: Step) -> list[Event]:
    file, then, actions = step.now, step.then, step.actions
    if "delete" in actions:
        return [Deleted()]
    events: list[Event] = [Moved(place=then.place)] if "move" in actions else []
    if "cancel" in actions:
        events.append(UploadRefused(reason="The upload was undone before it was converted."))
    if "rewrite" in actions:
        return [*events, restored(file, then, then.attributes)]
    if file.attributes != then.attributes:
        events.append(Described(attributes=then.attributes))
    return [*events, Undeleted()] if "undelete" in actions else events


def _messages(step: Step, now: datetime) -> list[Event]:
    if not step.stood:
        return [MessagesDeleted()]
    return [MessagesStored.of(replace(step.then, expires_at=_expires_at(step, now)))]


def _expiry(step: Step, now: datetime) -> list[Event]:
    differs = step.stood and _expires_at(step, now) != step.now.expires_at
    return [ExpirySet(expires_at=_expires_at(step, now))] if differs else []


def _expires_at(step: Step, now: datetime) -> datetime | None:
    """An item that comes back after its time does so for good, or it would expire again at once."""
    then: State = step.then
    return None if not step.now.live and is_due(then, now) else then.expires_at
