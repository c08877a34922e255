"""What a correction, a deletion or a verdict does to a memory."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, assert_never

import orjson

from events.domain.access import Caller
from events.domain.decisions import Decision
from events.domain.memories.events import Forgotten, Pinned, Relabelled, Revived, Superseded, Unpinned, Updated
from events.domain.memories.labels import metadata_flag
from events.domain.memories.model import BACKGROUND, MAX_METADATA_BYTES, Memory, name_of
from events.domain.model import Event, Place
from events.domain.review import Case, Reviewed, Ruling, Scrutiny, Trust, assess, check_version
from events.errors import Conflict, Invalid, NotFound
from events.text.screen import screen

NO_SUCH_MEMORY = "There is no such memory."
NOTHING_TO_SUPERSEDE = "supersedes: this subject has no such memory."


class Namesake(NamedTuple):
    """The memory that already says a text."""

    trust: Trust
    is_another: bool


@dataclass(frozen=True)
class Correct:
    content: str
    scrutiny: Scrutiny
    namesake: Namesake | None = None
    expected_version: int | None = None


@dataclass(frozen=True)
class Forget:
    expected_version: int | None = None


@dataclass(frozen=True)
class Pin:
    pinned: bool


@dataclass(frozen=True)
class Relabel:
    metadata: dict[str, Any]  # names that it lacks keep their values


Command = Correct | Forget | Pin | Relabel


def may_see(caller: Caller, memory: Memory) -> bool:
    return caller.may_read(memory.place) and (caller.is_person or not memory.withheld)


def place_of(memory: Memory, content: str) -> Place:
    """Where it would be if it said that. A background memory's name is for the exchange that it came from."""
    return memory.place if memory.background else replace(memory.place, name=name_of(memory.speaker, content))


def decide(memory: Memory, command: Command, caller: Caller) -> list[Event]:
    match command:
        case Correct():
            if not memory.live:
                raise NotFound(NO_SUCH_MEMORY)
            check_version(command.expected_version, memory.version)
            return [revised(memory, command.content, command.namesake, command.scrutiny)]
        case Forget():
            if not may_see(caller, memory) or memory.is_gone:
                raise NotFound(NO_SUCH_MEMORY)
            check_version(command.expected_version, memory.version)
            return [Forgotten()]
        case Pin():
            if not may_see(caller, memory) or memory.is_gone:
                raise NotFound(NO_SUCH_MEMORY)
            if command.pinned and not memory.live:
                raise Conflict("This memory is superseded. Pin the one that took its place.")
            return [] if memory.pinned == command.pinned else [Pinned() if command.pinned else Unpinned()]
        case Relabel():
            if not may_see(caller, memory) or memory.is_gone:
                raise NotFound(NO_SUCH_MEMORY)
            return _relabelled(memory, memory.own_metadata | command.metadata)
        case _:
            assert_never(command)


def _relabelled(memory: Memory, own: dict[str, Any]) -> list[Event]:
    """Metadata has no versions to review, so what the screen flags is refused."""
    if len(orjson.dumps(own)) > MAX_METADATA_BYTES:
        raise Invalid(f"metadata: with what was set before, it must be at most {MAX_METADATA_BYTES:,} bytes of JSON.")
    if flag := metadata_flag(own):
        raise Invalid(f"metadata: it {flag}.")
    return [] if own == memory.own_metadata else [Relabelled(own_metadata=own)]


def check_supersedable(caller: Caller, place: Place, memory: Memory | None) -> None:
    """Whether a write to `place` may name it as outdated."""
    here = memory and (memory.place.partition, memory.place.subject) == (place.partition, place.subject)
    if not (memory and here and may_see(caller, memory) and not memory.is_gone):
        raise NotFound(NOTHING_TO_SUPERSEDE)


def revised(memory: Memory, content: str, namesake: Namesake | None, scrutiny: Scrutiny) -> Updated:
    """The event that gives a memory new text. It never grants approval or lifts withholding."""
    inherited = namesake.trust if namesake and not memory.trust.withheld else memory.trust
    trust = assess(screen(content) or scrutiny.flag(content), scrutiny.policy, inherited)
    name = place_of(memory, content).name
    if memory.withheld:
        name = memory.place.name  # so that the text which was held back still finds it
    elif namesake and namesake.is_another:
        name = BACKGROUND if memory.background else ""
    return Updated(content=content, trust=trust, name=name)


def decide_verdict(case: Case, reviewed: Reviewed) -> Ruling:
    """Approval ends the memories that it replaces. Rejection brings them back, unless they were learned afresh."""
    memory: Memory = case.state
    check_version(reviewed.version, memory.version)
    decisions = [Decision(case.stream, reviewed)]
    if memory.asks_to_forget:
        meant = [stream for stream, one in case.related.items() if memory.would_supersede(one)]
        if reviewed.verdict == "approved" and memory.live:  # the request goes too, since it may repeat them
            decisions += [Decision(stream, Forgotten()) for stream in (*meant, case.stream)]
        return Ruling(memory.content, decisions, memory.trust.verification)
    for stream, rival in case.related.items():
        if reviewed.verdict == "approved":
            if memory.would_supersede(rival):
                decisions.append(Decision(stream, Superseded(by=case.stream, on=memory.begins)))
        elif rival.ending == "superseded" and rival.superseded_by == case.stream and stream not in case.displaced:
            decisions.append(Decision(stream, Revived(name=rival.place.name)))
    return Ruling(memory.content, decisions, memory.trust.verification)
