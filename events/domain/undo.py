"""What it takes to undo one writer's changes: a rollback, to each item as it would be without them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from uuid import UUID

from events.domain.access import Caller
from events.domain.files import undoing as files
from events.domain.files.model import File
from events.domain.memories import undoing as memories
from events.domain.memories.model import Memory
from events.domain.messages import undoing as messages
from events.domain.messages.model import Messages
from events.domain.model import Kind
from events.domain.procedures import undoing as procedures
from events.domain.procedures.model import Procedure
from events.domain.procedures.undoing import Undoing
from events.domain.registry import RULES
from events.domain.rollback import Name, Step
from events.domain.trail import Left, Trail
from events.errors import TooLarge


@dataclass(frozen=True)
class Touched:
    """A stream that the writer changed, or that rests on one."""

    kind: Kind
    trail: Trail[Any]
    last_write: int = 0  # the seq of the writer's last event
    is_pruned: bool = False  # some of the writer's events come before the trail
    began_it: bool = False
    follows: bool = False  # it is a memory, or only rests on what the writer changed


class Fate(NamedTuple):
    """What an undo does to one item."""

    change: Step | Undoing | None = None
    left: Sequence[Left] = ()
    is_withheld: bool = False  # it would change, but the caller is a key


@dataclass
class Undo:
    """It is shown the items one by one, and keeps only what their fates depend on in each other.

    The order is: sources, their names, then what rests on them.
    """

    caller: Caller
    claims: dict[UUID, Name] = field(default_factory=dict)  # the names that files take back
    followed: set[UUID] = field(default_factory=set)  # sources whose change reaches what was learned or extracted
    _leaving: set[UUID] = field(default_factory=set)  # files that give up their present names
    _blocked: set[UUID] = field(default_factory=set)
    _sources: memories.Sources = field(default_factory=memories.Sources)
    _outdated: set[UUID] = field(default_factory=set)
    _going: dict[UUID, UUID | None] = field(default_factory=dict)

    def first_look(self, stream: UUID, one: Touched) -> Fate | None:
        """None if it depends on others like it. Ask for its `fate` once they have all been seen."""
        now = one.trail.now
        if isinstance(now, Memory):
            then, left = self._memory_alone(one)
            if then.is_gone:
                self._going[stream] = now.superseded_by
            elif then.superseded_by or now.superseded_by:
                return None
            return self._memory(stream, one, then, left)
        fate = self.fate(stream, one)
        if isinstance(step := fate.change, Step):
            holds, will_hold = now.holds_name(one.kind), step.then.holds_name(one.kind)
            stays = holds and will_hold and now.place == step.then.place
            if holds and not stays:
                self._leaving.add(stream)
            if will_hold and not stays:
                self.claims[stream] = one.kind, step.then.place
                return None
        return fate

    def keep_clear_of(self, holders: Mapping[Name, UUID]) -> None:
        """A file whose old path is taken stays where it is, or stays deleted. `holders` are those of the `claims`."""
        while True:
            after = {name: one for name, one in holders.items() if one not in self._leaving or one in self._blocked}
            moving = ((stream, name) for stream, name in self.claims.items() if stream not in self._blocked)
            if not (blocked := [stream for stream, name in moving if after.setdefault(name, stream) != stream]):
                return
            self._blocked.update(blocked)

    def add_source(self, step: Step) -> None:
        (self._sources.standing if step.stood else self._sources.ending).add(step.stream)
        if not step.stood or "rewrite" in step.actions:
            self._outdated.add(step.stream)
        if step.kind is not Kind.MEMORY_FILE:
            self.followed.add(step.stream)

    def fate(self, stream: UUID, one: Touched) -> Fate:
        now = one.trail.now
        if isinstance(now, Memory):
            then, left = self._memory_alone(one)
            return self._memory(stream, one, memories.with_successor(stream, now, then, self._going), left)
        if one.follows:
            return self._extract(stream, one)
        return self._procedure(one.trail) if isinstance(now, Procedure) else self._source(stream, one)

    def _source(self, stream: UUID, one: Touched) -> Fate:
        now, left = one.trail.now, [Left("pruned")] if one.is_pruned else []
        if not all(self.caller.may_change(state.place) for state in one.trail.states()):
            return Fate(left=[Left("out_of_reach")])
        then: File | Messages
        if isinstance(now, File):
            then, tangled = files.without(one.trail, may_be_empty=one.kind is Kind.PATH_FILE)
            left += tangled
        else:
            then = messages.without(one.trail)
            if one.is_pruned and one.began_it and one.kind is Kind.BATCH:  # by an erasure; all that is left is theirs
                then, left = replace(then, live=False), []
        step = Step(stream, one.kind, now, then)
        try:
            if "rewrite" in step.actions and (check := RULES[one.kind].check):
                check(then)
        except TooLarge:
            return Fate(left=[Left("too_large")])
        if stream in self._blocked:
            left.append(Left("name_taken"))
            if not now.holds_name(one.kind):
                return Fate(left=left)
            step = replace(step, then=replace(then, place=now.place))
        return Fate(step if step.actions else None, left)

    def _procedure(self, trail: Trail[Procedure]) -> Fate:
        undoing = procedures.without(trail)
        if not self.caller.is_person:
            if trail.now.withheld or (undoing.wording and undoing.rests_on_withheld):
                return Fate(is_withheld=bool(undoing.actions))
            if not undoing.is_all_served:
                undoing = replace(undoing, left=tuple(Left(each.reason) for each in undoing.left))
        return Fate(undoing if undoing.actions else None, undoing.left)

    def _extract(self, stream: UUID, one: Touched) -> Fate:
        now = one.trail.now
        is_extract = isinstance(now, File) and not one.last_write and self.caller.may_change(now.place)
        if is_extract and now.live and any(link.source in self._outdated for link in now.links):
            return Fate(Step(stream, one.kind, now, replace(now, live=False)))
        return Fate()

    def _memory_alone(self, one: Touched) -> tuple[Memory, list[Left]]:
        return memories.without(one.trail, self._sources, needs_support=one.kind is Kind.FACT)

    def _memory(self, stream: UUID, one: Touched, then: Memory, left: list[Left]) -> Fate:
        step = Step(stream, one.kind, one.trail.now, then)
        if not self.caller.is_person and step.now.withholds(then.version):
            return Fate(is_withheld=bool(step.actions))
        return Fate(step if step.actions else None, [Left("pruned")] if one.is_pruned else left)
