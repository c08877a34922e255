"""What an extractor's findings do to a subject's memories."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from events.domain.decisions import Decision, Ledger
from events.domain.expiry import ExpirySet
from events.domain.memories import labels
from events.domain.memories.events import Learned, Retracted, Superseded, Supported, Tied, evolve
from events.domain.memories.gist import Gist
from events.domain.memories.model import BACKGROUND, Memory, Said, Support, Tie, name_of
from events.domain.memories.restatements import Restatements
from events.domain.memories.ties import follow, is_kept_from_replies, tie_to
from events.domain.model import Kind, Place
from events.domain.review import Scrutiny, assess

CONTRADICTS_APPROVED = "it contradicts an approved memory"
ASKS_TO_FORGET = "it asks that something be forgotten"


@dataclass(frozen=True, kw_only=True)
class Finding:
    text: str
    speaker: str
    category: str
    confidence: float
    support: Support
    flag: str | None  # what the screen made of it and of the words around it
    supersedes: tuple[UUID, ...] = ()
    role: str = ""
    background: bool = False
    follows: tuple[Said, ...] = ()  # it is tied to the memories of these messages
    lender: Said | None = None  # the message that all but its `own_words` came from
    own_words: str | None = None
    repeats: UUID | None = None  # a memory that says the same, whatever its name
    supersedes_found: tuple[str, ...] = ()  # the names of earlier findings
    outdated_by: UUID | None = None  # a memory that was said later, and contradicts it
    asks_to_forget: bool = False  # what it supersedes is then to be deleted, if a person agrees

    @property
    def is_reply(self) -> bool:
        return self.background and self.role == "assistant"

    @property
    def memories(self) -> tuple[UUID, ...]:
        """Those that it names."""
        return (*self.supersedes, *filter(None, (self.repeats, self.outdated_by)))

    @property
    def neighbours(self) -> tuple[Said, ...]:
        return (*self.follows, self.lender) if self.lender else self.follows

    @property
    def name(self) -> str:
        """The same words in reply to something else are another memory."""
        if self.asks_to_forget:  # the same request may mean something else each time
            return ""
        if not self.background:
            return name_of(self.speaker, self.text)
        if not self.is_reply:  # each message has its own, which share the fate of its facts
            return BACKGROUND + name_of(f"{self.support.source} {self.support.parts[0]}", self.text)
        answered = " ".join(said.part.partition(":")[2] for said in self.follows)
        voice = "distilled" if self.support.gist else self.role
        return BACKGROUND + name_of(f"{voice} {answered} {self.speaker}", self.text)


class Identity(NamedTuple):
    stream: UUID
    number: int


@dataclass(frozen=True, kw_only=True)
class Learn:
    source: UUID
    kind: Kind  # of the memories
    scope: Place
    findings: Sequence[Finding]  # in the order in which they were said
    unsupported: Mapping[UUID, Collection[str]] = field(default_factory=dict)  # by memory: its parts that are gone
    scrutiny: Scrutiny = field(default_factory=Scrutiny)
    identities: Iterator[Identity]  # for new memories
    now: datetime


def decide(memories: Mapping[UUID, Memory], command: Learn) -> list[Decision]:
    """`memories` has those that the findings repeat, contradict, follow or restate, and the unsupported ones."""
    lesson = _Lesson(memories, command)
    for finding in command.findings:
        if command.scrutiny.policy.remember_assistant or not finding.is_reply:
            lesson.learn(finding)
    lesson.follow_new_facts()
    # After the new supports, so that a statement that only moved keeps its memory.
    for stream, parts in command.unsupported.items():
        if stream in memories:
            lesson.ledger.add(stream, Retracted(source=command.source, parts=tuple(parts)))
    return lesson.ledger.decisions


class _Lesson:
    def __init__(self, memories: Mapping[UUID, Memory], command: Learn) -> None:
        self.ledger = Ledger(memories, evolve, command.now)
        self._command = command
        self._states = self.ledger.states
        self._holders = {one.place: stream for stream, one in memories.items() if one.holds_name(command.kind)}
        self._by_message: dict[Said, list[UUID]] = defaultdict(list)
        self._found: dict[str, UUID] = {}  # by the finding's name
        self._unserved = Restatements({})
        self._has_replies = any(finding.is_reply for finding in command.findings)
        for stream, memory in memories.items():
            self._note(stream, memory.supports)

    def learn(self, finding: Finding) -> None:
        states, policy = self._states, self._command.scrutiny.policy
        place = replace(self._command.scope, name=finding.name)
        repeated = finding.repeats if finding.repeats in states and _is_served(states[finding.repeats]) else None
        stream = repeated or self._holders.get(place)
        named = dict.fromkeys((*finding.supersedes, *(self._found.get(name) for name in finding.supersedes_found)))
        rivals = [one for one in named if one and one != stream and one in states and _is_served(states[one])]
        approved = [rival for rival in rivals if states[rival].trust.verification == "approved"]
        flag = finding.flag or labels.flag_of(finding.support)
        flag = ASKS_TO_FORGET if finding.asks_to_forget else flag
        if stream and (repeated or states[stream].holds_name(self._command.kind)):
            support = finding.support if states[stream].withheld else labels.screened(finding.support)
            held_back = assess(flag, policy).withheld
            if held_back and support.gist and not states[stream].withheld:  # it must not move it into the profile
                support = replace(support, gist=states[stream].gist or Gist())
            if not held_back or states[stream].withheld:
                self.ledger.add(stream, *_prolonged(states[stream], support))
            self.ledger.add(stream, Supported(support=support, replaces=() if held_back else tuple(rivals)))
            tied = {stream, *(tie.anchor for tie in states[stream].ties)}
            self.ledger.add(stream, *(Tied(tie=tie) for tie in self._ties(finding) if tie.anchor not in tied))
        else:
            stream, number = next(self._command.identities)
            reason = flag or self._command.scrutiny.flag(finding.text) or (CONTRADICTS_APPROVED if approved else None)
            learned = Learned(
                place=place,
                number=number,
                content=finding.text,
                speaker=finding.speaker,
                category=finding.category,
                confidence=finding.confidence,
                trust=assess(reason, policy),
                support=finding.support,
                replaces=tuple(rivals),
                role=finding.role,
                background=finding.background,
                own_words=finding.own_words,
                ties=self._ties(finding),
                asks_to_forget=finding.asks_to_forget,
            )
            self.ledger.add(stream, learned)
            if finding.support.expires_at:
                self.ledger.add(stream, ExpirySet(expires_at=finding.support.expires_at))
            self._holders[place] = stream
            if (later := finding.outdated_by) and later in states and not states[stream].withheld:
                self.ledger.add(stream, Superseded(by=later, on=states[later].begins))
        self._found[finding.name] = stream
        if finding.support.gist:
            self._put_words_behind(stream, finding.support.said)
        self._note(stream, [finding.support])
        # Words that would be held back may repeat a served memory, but must not end others through it.
        if not (states[stream].withheld or assess(flag, policy).withheld):
            for rival in rivals:
                if rival not in approved:
                    self.ledger.add(rival, Superseded(by=stream, on=states[stream].begins))

    def follow_new_facts(self) -> None:
        """One may be superseded as soon as it is learned. The store passes on only the changes of older memories."""
        ended = {stream: self._states[stream] for stream in self._found.values() if not self._states[stream].live}
        for stream, memory in list(self._states.items()) if ended else ():
            self.ledger.add(stream, *follow(memory, ended))

    def _put_words_behind(self, fact: UUID, said: Said) -> None:
        for stream in dict.fromkeys(self._by_message[said]):
            words = self._states[stream]
            if words.is_own_words and all(tie.anchor != fact for tie in words.ties):
                self.ledger.add(stream, Tied(tie=tie_to(fact, self._states[fact])))

    def _note(self, stream: UUID, supports: Collection[Support]) -> None:
        for support in supports:
            self._by_message[support.said].append(stream)
        if self._has_replies and is_kept_from_replies(self._states[stream]):
            self._unserved.add(stream, self._states[stream])

    def _ties(self, finding: Finding) -> tuple[Tie, ...]:
        states = self._states
        anchors = [stream for said in finding.follows for stream in self._by_message[said]]
        if finding.is_reply:
            anchors += self._unserved.in_reply(finding.text, finding.support.said_at)
        lenders = self._by_message[finding.lender] if finding.lender else []
        ties = {stream: tie_to(stream, states[stream], lends=True) for stream in lenders}
        return tuple((ties | {stream: tie_to(stream, states[stream]) for stream in anchors}).values())


def _prolonged(memory: Memory, repeat: Support) -> list[ExpirySet]:
    """A memory that got its expiry when it was said lasts as long as a repeat asks, if that is longer."""
    if memory.expires_at is None or all(one.expires_at != memory.expires_at for one in memory.supports):
        return []
    is_longer = repeat.expires_at is None or repeat.expires_at > memory.expires_at
    return [ExpirySet(expires_at=repeat.expires_at)] if is_longer else []


def _is_served(memory: Memory) -> bool:
    return memory.live and not memory.withheld
