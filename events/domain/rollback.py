"""What it takes to put a subject back as it stood."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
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


@dataclass(frozen=True)
class Step:
    """One item that has changed since."""

    stream: UUID
    kind: Kind
    now: Any
    then: Any  # None if it came later

    @property
    def stood(self) -> bool:
        return self.then is not None and self.then.live

    @cached_property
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


@dataclass
class Plan:
    """What must be known of all the steps together. It holds no item's state, since there may be very many."""

    pruned: int = 0  # how many more have changed, but what they were is no longer known
    sources: set[UUID] = field(default_factory=set)  # files, and what memories are learned from
    file_names: list[Name] = field(default_factory=list)  # those that files and conversations take back
    marks: list[str] = field(default_factory=list)  # one for each change
    _ending: list[UUID] = field(default_factory=list)
    _standing: list[UUID] = field(default_factory=list)
    _actions: set[Action] = field(default_factory=set)

    def add(self, step: Step, mark: str) -> None:
        """Sources are added before memories."""
        self.marks.append(mark)
        if isinstance(step.now, Memory):
            (self._standing if step.stood else self._ending).append(step.stream)
            theirs = {support.source for support in step.now.supports}
            if theirs and theirs <= self.sources and not step.stood:
                return  # a memory that ends with its sources' words takes no verb of its own
        else:
            self.sources.add(step.stream)
            if step.stood and step.then.holds_name(step.kind):
                self.file_names.append((step.kind, step.then.place))
        self._actions.update(step.actions)

    @property
    def order(self) -> list[UUID]:
        """Memories that end give up their names before others ask for them."""
        return [*self.sources, *self._ending, *self._standing]

    @property
    def version(self) -> int:
        """Stands for exactly these changes."""
        return 1 + int.from_bytes(blake3(orjson.dumps(sorted(self.marks))).digest(8)) % (1 << VERSION_BITS)

    def require_verbs(self, caller: Caller) -> None:
        """Those of the equivalent writes."""
        verbs = {Verb.DELETE if action == "delete" else Verb.WRITE for action in self._actions - {"resupport"}}
        for verb in sorted(verbs or {Verb.WRITE}):
            caller.require_write(verb)


@dataclass(frozen=True, kw_only=True)
class RollBack:
    now: datetime
    namesakes: Mapping[Name, tuple[UUID, Memory]] = field(default_factory=dict)  # who holds the returning texts' names
    scrutiny: Mapping[tuple[Kind, str], Scrutiny] = field(default_factory=dict)  # by kind of memory and partition


def check(
    plan: Plan, *, expected_version: int | None = None, skip_pruned: bool = False, taken: Collection[Name] = ()
) -> None:
    """The refusals that a dry run makes too. `taken` are the plan's `file_names` that a stream outside it holds."""
    if expected_version is not None and expected_version != plan.version:
        raise VersionConflict("The subject has changed since the dry run.", current_version=plan.version)
    if plan.pruned and not skip_pruned:
        raise HistoryPruned(
            f"That far back has been pruned for {plan.pruned} of the items that changed since. Nothing was "
            "rolled back. A dry run lists them, and skip_pruned rolls back the rest.",
            pruned_count=plan.pruned,
        )
    if taken:
        name = min(place.name for _, place in taken)
        raise AlreadyExists(f"A file that cannot be rolled back is now at {name}. Move or delete it first.")


def decide(steps: Sequence[Step], command: RollBack, caller: Caller) -> list[Decision]:
    """For the next of a plan's steps, in its `order`."""
    sources = [
        Decision(step.stream, event)
        for step in steps
        if not isinstance(step.now, Memory)
        for event in (
            [*_file(step), *_expiry(step, command.now)] if isinstance(step.now, File) else _messages(step, command.now)
        )
    ]
    return [*sources, *_memories([step for step in steps if isinstance(step.now, Memory)], command, caller)]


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

    for step in steps:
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
