"""What an extractor's findings do to a subject's memories."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from events.domain.decisions import Decision, Ledger
from events.domain.memories.model import Learned, Memory, Retracted, Superseded, Support, Supported, evolve, name_of
from events.domain.model import Kind, Place
from events.domain.review import Scrutiny, assess

CONTRADICTS_APPROVED = "it contradicts an approved memory"


@dataclass(frozen=True, kw_only=True)
class Finding:
    text: str
    speaker: str
    category: str
    confidence: float
    support: Support
    flag: str | None  # what the screen made of it and of the words around it
    supersedes: tuple[UUID, ...] = ()

    @property
    def name(self) -> str:
        return name_of(self.speaker, self.text)


class Identity(NamedTuple):
    stream: UUID
    number: int


@dataclass(frozen=True, kw_only=True)
class Learn:
    source: UUID
    kind: Kind  # of the memories
    scope: Place
    findings: Sequence[Finding]
    unsupported: Mapping[UUID, Collection[str]] = field(default_factory=dict)  # by memory: its parts that are gone
    scrutiny: Scrutiny = field(default_factory=Scrutiny)
    identities: Iterator[Identity]  # for new memories
    now: datetime


def decide(memories: Mapping[UUID, Memory], command: Learn) -> list[Decision]:
    """`memories` has those that the findings repeat or contradict, and the unsupported ones."""
    ledger = Ledger(memories, evolve, command.now)
    holders = {memory.place: stream for stream, memory in memories.items() if memory.holds_name(command.kind)}
    for finding in command.findings:
        place = replace(command.scope, name=finding.name)
        holders[place] = _learn(ledger, command, finding, place, holders.get(place))
    # After the new supports, so that a statement that only moved keeps its memory.
    for stream, parts in command.unsupported.items():
        if stream in memories:
            ledger.add(stream, Retracted(source=command.source, parts=tuple(parts)))
    return ledger.decisions


def _learn(ledger: Ledger[Memory], command: Learn, finding: Finding, place: Place, holder: UUID | None) -> UUID:
    states, policy = ledger.states, command.scrutiny.policy
    rivals = [stream for stream in finding.supersedes if stream != holder and stream in states and states[stream].live]
    approved = [rival for rival in rivals if states[rival].trust.verification == "approved"]
    if holder and states[holder].holds_name(command.kind):
        stream = holder
        ledger.add(stream, Supported(support=finding.support))
    else:
        stream, number = next(command.identities)
        flag = finding.flag or command.scrutiny.flag(finding.text) or (CONTRADICTS_APPROVED if approved else None)
        learned = Learned(
            place=place,
            number=number,
            content=finding.text,
            speaker=finding.speaker,
            category=finding.category,
            confidence=finding.confidence,
            trust=assess(flag, policy),
            support=finding.support,
            replaces=tuple(rivals),
        )
        ledger.add(stream, learned)
    # Words that would be held back may repeat a served memory, but must not end others through it.
    if not (states[stream].withheld or assess(finding.flag, policy).withheld):
        for rival in rivals:
            if rival not in approved:
                ledger.add(rival, Superseded(by=stream))
    return stream
