"""A memory's events, and their fold."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Literal, assert_never
from uuid import UUID

from blake3 import blake3

from events.domain.model import Event, Kind, Link, Place, Stamp, State
from events.domain.review import Reviewed, Trust
from events.text.screen import fingerprint

Ending = Literal["deleted", "retracted", "superseded"]

KEPT_REVISIONS = 100


def name_of(speaker: str, text: str) -> str:
    """The name under which a repeat finds the memory that already says it."""
    return blake3(f"{speaker.casefold()}\n{fingerprint(text)}".encode()).hexdigest(16)


@dataclass(frozen=True, kw_only=True)
class Support:
    """One time that it was said."""

    source: UUID
    parts: tuple[str, ...]  # of the source: its messages or statements, the main one first
    said_at: datetime
    quote: str | None = field(default=None, repr=False)  # the words, where they differ from the memory's
    message_ids: tuple[str, ...] = ()
    session: str | None = None
    position: int | None = None  # of the main message in its conversation


@dataclass(frozen=True, kw_only=True)
class Revision:
    version: int
    content: str = field(repr=False)
    trust: Trust
    principal: str
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Learned(Event):
    type: ClassVar[str] = "learned"

    place: Place
    number: int
    content: str
    speaker: str
    category: str
    confidence: float
    trust: Trust
    support: Support
    replaces: tuple[UUID, ...] = ()  # the memories it supersedes, or will once it is approved


@dataclass(frozen=True, kw_only=True)
class Supported(Event):
    """It was said again."""

    type: ClassVar[str] = "supported"

    support: Support


@dataclass(frozen=True, kw_only=True)
class Retracted(Event):
    """These parts of a source (None: all) no longer say it. A memory ends with its last support."""

    type: ClassVar[str] = "retracted"

    source: UUID
    parts: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class SourcesErased(Event):
    type: ClassVar[str] = "sources_erased"

    sources: tuple[UUID, ...]


@dataclass(frozen=True, kw_only=True)
class Updated(Event):
    type: ClassVar[str] = "updated"

    content: str
    trust: Trust
    name: str  # empty where another memory already has the new text's


@dataclass(frozen=True, kw_only=True)
class Superseded(Event):
    type: ClassVar[str] = "superseded"

    by: UUID


@dataclass(frozen=True, kw_only=True)
class Forgotten(Event):
    type: ClassVar[str] = "deleted"


@dataclass(frozen=True, kw_only=True)
class Revived(Event):
    type: ClassVar[str] = "undeleted"

    name: str


@dataclass(frozen=True, kw_only=True)
class RolledBack(Event):
    """It rests on what it did at an earlier time, and stands or has ended as it had then."""

    type: ClassVar[str] = "rolled_back"

    name: str
    supports: tuple[Support, ...]
    ending: Ending | None
    superseded_by: UUID | None


@dataclass(frozen=True, kw_only=True)
class Memory(State):
    number: int
    content: str = field(repr=False)
    speaker: str
    category: str
    confidence: float
    trust: Trust
    principal: str  # who wrote this version
    said_at: datetime  # the last time it was said
    supports: tuple[Support, ...]
    former_sources: tuple[UUID, ...] = ()  # which once said it, and so still answer for its erasure
    earlier: tuple[Revision, ...] = ()  # kept here so that they outlive the erasure of a source
    replaces: tuple[UUID, ...] = ()
    ending: Ending | None = None
    superseded_by: UUID | None = None

    @property
    def latest(self) -> Support | None:
        return max(self.supports, key=lambda support: support.said_at, default=None)

    @property
    def message_ids(self) -> list[str]:
        """The callers' ids for the messages that say it, the main one first."""
        newest_first = sorted(self.supports, key=lambda support: support.said_at, reverse=True)
        return list(dict.fromkeys(id_ for support in newest_first for id_ in support.message_ids))

    @property
    def revision(self) -> Revision:
        return Revision(
            version=self.version,
            content=self.content,
            trust=self.trust,
            principal=self.principal,
            at=self.updated_at,
        )

    @property
    def is_gone(self) -> bool:
        """Whether it has ended with nothing in its place."""
        return self.ending in ("deleted", "retracted")

    @property
    def withheld(self) -> bool:
        return self.trust.withheld

    @property
    def public_number(self) -> int:
        return self.number

    @cached_property
    def links(self) -> frozenset[Link]:
        active = (Link(support.source, part, True) for support in self.supports for part in support.parts)
        return frozenset((*active, *(Link(source, "", False) for source in self.former_sources)))

    @property
    def weight(self) -> int:
        return len(self.content) * (1 + len(self.earlier)) + 400 * len(self.supports)

    @property
    def oldest_version(self) -> int:
        return self.earlier[0].version if self.earlier else self.version

    def revision_of(self, version: int) -> Revision | None:
        """A version's text with the last verdict on it, unless it is too old to have been kept."""
        return next((revision for revision in (self.revision, *self.earlier) if revision.version == version), None)

    def withholds(self, version: int) -> bool:
        """Also a version that was still withheld when it was replaced."""
        revision = self.revision_of(version)
        return self.withheld or bool(revision and revision.trust.withheld)

    def would_supersede(self, rival: "Memory") -> bool:
        """Whether approving it ends one that it `replaces`: not if that has been said again since."""
        return self.live and rival.live and rival.said_at <= self.said_at

    def holds_name(self, kind: Kind) -> bool:
        """A withheld memory keeps its name even when it has ended, so that its text cannot slip back in."""
        return bool(self.place.name) and (self.live or self.withheld)


MemoryEvent = (
    Learned | Supported | Retracted | SourcesErased | Updated | Reviewed | Superseded | Forgotten | Revived | RolledBack
)


def evolve(memory: Memory | None, event: MemoryEvent, stamp: Stamp) -> Memory:
    if isinstance(event, Learned):
        return Memory(
            place=event.place,
            version=1,
            created_at=stamp.at,
            updated_at=stamp.at,
            number=event.number,
            content=event.content,
            speaker=event.speaker,
            category=event.category,
            confidence=event.confidence,
            trust=event.trust,
            principal=stamp.principal,
            said_at=event.support.said_at,
            supports=(event.support,),
            replaces=event.replaces,
        )
    assert memory is not None
    match event:
        case Supported():
            supported = _resting_on(memory, (*memory.supports, event.support), memory.former_sources)
            return replace(supported, live=True, ending=None, superseded_by=None)
        case Retracted():
            kept = tuple(
                support
                for support in memory.supports
                if support.source != event.source or (event.parts and not set(support.parts) & set(event.parts))
            )
            return _resting_on(memory, kept, tuple(dict.fromkeys((*memory.former_sources, event.source))))
        case SourcesErased():
            kept = tuple(support for support in memory.supports if support.source not in event.sources)
            return _resting_on(memory, kept, tuple(s for s in memory.former_sources if s not in event.sources))
        case Updated():
            return replace(
                memory,
                place=replace(memory.place, name=event.name),
                version=memory.version + 1,
                updated_at=stamp.at,
                content=event.content,
                trust=event.trust,
                principal=stamp.principal,
                earlier=(*memory.earlier, memory.revision)[-KEPT_REVISIONS:],
            )
        case Reviewed():
            return replace(memory, trust=Trust(event.verdict))
        case Superseded():
            return replace(memory, live=False, ending="superseded", superseded_by=event.by)
        case Revived():
            place = replace(memory.place, name=event.name)
            return replace(memory, place=place, live=True, ending=None, superseded_by=None)
        case RolledBack():
            former = (*memory.former_sources, *(s.source for s in memory.supports if s not in event.supports))
            return replace(
                _resting_on(memory, event.supports, tuple(dict.fromkeys(former))),
                place=replace(memory.place, name=event.name),
                live=event.ending is None,
                ending=event.ending,
                superseded_by=event.superseded_by,
            )
        case Forgotten():
            return replace(memory, live=False, ending="deleted")
        case _:
            assert_never(event)


def _resting_on(memory: Memory, supports: tuple[Support, ...], former_sources: tuple[UUID, ...]) -> Memory:
    ends = memory.live and bool(memory.supports) and not supports
    return replace(
        memory,
        supports=supports,
        former_sources=former_sources,
        said_at=max((support.said_at for support in supports), default=memory.said_at),
        live=memory.live and not ends,
        ending="retracted" if ends else memory.ending,
    )
