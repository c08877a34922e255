"""A memory's events, and their fold."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, assert_never
from uuid import UUID

from events.domain.expiry import ExpirySet
from events.domain.memories.gist import Gist
from events.domain.memories.model import (
    BACKGROUND,
    KEPT_REVISIONS,
    Ending,
    Memory,
    Support,
    Tie,
    shelved_role,
)
from events.domain.model import Event, Place, Stamp
from events.domain.review import Reviewed, Trust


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
    role: str = ""
    background: bool = False
    own_words: str | None = None
    ties: tuple[Tie, ...] = ()
    asks_to_forget: bool = False


@dataclass(frozen=True, kw_only=True)
class Supported(Event):
    """It was said again."""

    type: ClassVar[str] = "supported"

    support: Support
    replaces: tuple[UUID, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Tied(Event):
    """A new tie, or a new effect of one."""

    type: ClassVar[str] = "tied"

    tie: Tie


@dataclass(frozen=True, kw_only=True)
class LenderErased(Event):
    """Only its own words are left."""

    type: ClassVar[str] = "lender_erased"


@dataclass(frozen=True, kw_only=True)
class Shelved(Event):
    """A language model has read its words, which now stand behind what it found in them."""

    type: ClassVar[str] = "shelved"


@dataclass(frozen=True, kw_only=True)
class GaveWay(Event):
    """Its messages were learned from again, and did not teach it again."""

    type: ClassVar[str] = "gave_way"


@dataclass(frozen=True, kw_only=True)
class Pinned(Event):
    type: ClassVar[str] = "pinned"


@dataclass(frozen=True, kw_only=True)
class Unpinned(Event):
    type: ClassVar[str] = "unpinned"


@dataclass(frozen=True, kw_only=True)
class Relabelled(Event):
    type: ClassVar[str] = "relabelled"

    own_metadata: dict[str, Any]  # all of it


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
    on: str | None = None  # the year, month or day from which that one holds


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


MemoryEvent = (
    Learned
    | Supported
    | Retracted
    | SourcesErased
    | Updated
    | Reviewed
    | Superseded
    | Forgotten
    | Revived
    | RolledBack
    | Tied
    | LenderErased
    | Shelved
    | GaveWay
    | Pinned
    | Unpinned
    | Relabelled
    | ExpirySet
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
            role=event.role,
            background=event.background,
            own_words=event.own_words,
            ties=event.ties,
            asks_to_forget=event.asks_to_forget,
        )
    assert memory is not None
    match event:
        case Supported():
            others = (one for one in memory.supports if not (event.support.gist and one.said == event.support.said))
            supported = _resting_on(memory, (*others, event.support), memory.former_sources)
            replaces = tuple(dict.fromkeys((*memory.replaces, *event.replaces)))
            return replace(supported, live=True, ending=None, superseded_by=None, replaces=replaces)
        case Tied():
            return replace(memory, ties=(*(tie for tie in memory.ties if tie.anchor != event.tie.anchor), event.tie))
        case LenderErased():
            return _with_own_words(memory)
        case Shelved():
            place = memory.place if memory.background else replace(memory.place, name=BACKGROUND)
            return replace(memory, place=place, shelved=True, background=True, role=shelved_role(memory.role))
        case GaveWay():
            return replace(memory, live=False, ending="retracted")
        case Pinned() | Unpinned():
            return replace(memory, pinned=isinstance(event, Pinned))
        case Relabelled():
            return replace(memory, own_metadata=event.own_metadata, relabelled_at=stamp.at)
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
                supports=_reworded(memory.supports),
            )
        case Reviewed():
            return replace(memory, trust=Trust(event.verdict))
        case Superseded():
            return replace(memory, live=False, ending="superseded", superseded_by=event.by, superseded_on=event.on)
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
            return replace(memory, live=False, ending="deleted", expires_at=None)
        case ExpirySet():
            return replace(memory, expires_at=event.expires_at)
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


def _reworded(supports: tuple[Support, ...]) -> tuple[Support, ...]:
    """What a language model said of the old text does not hold of the new, except that it is a standing one."""
    return tuple(replace(one, gist=one.gist and Gist(standing=one.gist.standing)) for one in supports)


def _with_own_words(memory: Memory) -> Memory:
    own, first = memory.own_words or "", memory.revision_of(1)

    def left(content: str) -> str:
        return own if first and content == first.content else content

    return replace(
        memory,
        place=replace(memory.place, name=BACKGROUND if memory.background else ""),  # it was a digest of both texts
        content=left(memory.content),
        earlier=tuple(replace(revision, content=left(revision.content)) for revision in memory.earlier),
        own_words=None,
        supports=_reworded(memory.supports),
        ties=tuple(tie for tie in memory.ties if not tie.lends),
    )
