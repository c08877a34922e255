"""What it takes to undo one writer's changes: a rollback, to each item as it would be without them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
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
from events.domain.rollback import Name, Plan, Step, version_of
from events.domain.trail import Left, Reason, Trail
from events.errors import TooLarge


@dataclass(frozen=True)
class Touched:
    """A stream that the writer changed, or that rests on one."""

    kind: Kind
    trail: Trail[Any]
    last_write: int = 0  # the seq of the writer's last event
    is_pruned: bool = False  # some of the writer's events come before the trail
    began_it: bool = False


@dataclass
class Undo:
    """It is planned in this order: sources, their names, then what rests on them."""

    caller: Caller
    sources: dict[UUID, Step] = field(default_factory=dict)  # files and messages
    memories: dict[UUID, Step] = field(default_factory=dict)
    procedures: dict[UUID, Undoing] = field(default_factory=dict)
    left: list[tuple[UUID, Left]] = field(default_factory=list)
    withheld_count: int = 0
    _last_writes: dict[UUID, int] = field(default_factory=dict)

    @property
    def plan(self) -> Plan:
        return Plan(list(self.sources.values()), list(self.memories.values()))

    @property
    def version(self) -> int:
        """Stands for these actions on these writes. Others may go on writing without changing it."""
        steps: dict[UUID, Any] = {**self.sources, **self.memories, **self.procedures}
        return version_of(f"{one} {self._last_writes.get(one, 0)} {list(steps[one].actions)}" for one in steps)

    @property
    def followed(self) -> list[UUID]:
        """The sources whose change reaches what was learned or extracted from them."""
        return [stream for stream, step in self.sources.items() if step.kind is not Kind.MEMORY_FILE]

    def add_sources(self, touched: Mapping[UUID, Touched]) -> None:
        for stream, one in touched.items():
            self._last_writes[stream] = one.last_write
            if isinstance(one.trail.now, Procedure):
                self._add_procedure(stream, one.trail)
            elif not isinstance(one.trail.now, Memory):
                self._add_source(stream, one)

    def _add_source(self, stream: UUID, one: Touched) -> None:
        now, left = one.trail.now, [Left("pruned")] if one.is_pruned else []
        if not all(self.caller.may_change(state.place) for state in one.trail.states()):
            self._leave(stream, "out_of_reach")
            return
        then: File | Messages
        if isinstance(now, File):
            then, tangled = files.without(one.trail, may_be_empty=one.kind is Kind.PATH_FILE)
            left += tangled
        else:
            then = messages.without(one.trail)
            if one.is_pruned and one.began_it and one.kind is Kind.BATCH:  # by an erasure; all that is left is theirs
                then, left = replace(then, live=False), []
        step = Step(stream, one.kind, b"", now, then)
        try:
            if "rewrite" in step.actions and (check := RULES[one.kind].check):
                check(then)
        except TooLarge:
            self._leave(stream, "too_large")
            return
        self.left += [(stream, each) for each in left]
        if step.actions:
            self.sources[stream] = step

    def _add_procedure(self, stream: UUID, trail: Trail[Procedure]) -> None:
        undoing = procedures.without(trail)
        if not self.caller.is_person:
            if trail.now.withheld or (undoing.wording and undoing.rests_on_withheld):
                self.withheld_count += bool(undoing.actions)
                return
            if not undoing.is_all_served:
                undoing = replace(undoing, left=tuple(Left(each.reason) for each in undoing.left))
        self.left += [(stream, each) for each in undoing.left]
        if undoing.actions:
            self.procedures[stream] = undoing

    def keep_clear_of(self, holders: Mapping[Name, UUID]) -> None:
        """A file whose old path is taken stays where it is, or stays deleted. `holders` are the present ones."""
        while blocked := self._blocked(holders):
            for step in blocked:
                self._leave(step.stream, "name_taken")
                step = replace(step, then=replace(step.then, place=step.now.place))
                if step.now.holds_name(step.kind) and step.actions:
                    self.sources[step.stream] = step
                else:
                    del self.sources[step.stream]

    def _blocked(self, holders: Mapping[Name, UUID]) -> list[Step]:
        after = {name: stream for name, stream in holders.items() if stream not in self.sources}
        named = [step for step in self.sources.values() if step.then.holds_name(step.kind)]
        named.sort(key=lambda step: not (step.now.holds_name(step.kind) and step.now.place == step.then.place))
        return [step for step in named if after.setdefault((step.kind, step.then.place), step.stream) != step.stream]

    def add_followers(self, touched: Mapping[UUID, Touched]) -> None:
        ending = {stream for stream, step in self.sources.items() if not step.stood}
        outdated = ending | {stream for stream, step in self.sources.items() if "rewrite" in step.actions}
        for stream, one in touched.items():
            now = one.trail.now
            is_extract = isinstance(now, File) and not one.last_write and self.caller.may_change(now.place)
            if is_extract and now.live and {link.source for link in now.links} & outdated:
                self.sources[stream] = Step(stream, one.kind, b"", now, replace(now, live=False))
        trails = {stream: one.trail for stream, one in touched.items() if isinstance(one.trail.now, Memory)}
        facts = {stream for stream in trails if touched[stream].kind is Kind.FACT}
        sources = memories.Sources(ending, self.sources.keys() - ending)
        for stream, (then, left) in memories.without(trails, sources, needs_support=facts).items():
            step = Step(stream, touched[stream].kind, b"", trails[stream].now, then)
            if not self.caller.is_person and step.now.withholds(then.version):
                self.withheld_count += bool(step.actions)
                continue
            self.left += [(stream, each) for each in ([Left("pruned")] if touched[stream].is_pruned else left)]
            if step.actions:
                self.memories[stream] = step

    def _leave(self, stream: UUID, reason: Reason) -> None:
        self.left.append((stream, Left(reason)))
