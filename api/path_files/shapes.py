"""The objects that several of this API's replies share."""

from datetime import UTC, datetime
from typing import Literal

from typing_extensions import TypedDict

from events.commands.source import Source
from events.domain.memories.categories import PATH_KIND, FactKind
from events.domain.memories.model import Memory, Revision
from events.store.head import Head
from projections.current.facts import Fact
from projections.current.sources import Tracked


class SourceRef(TypedDict):
    id: str
    kind: Literal["note"]
    title: str
    labels: dict[str, str]


class SourceInfo(SourceRef):
    status: Literal["reading", "learned", "failed"]
    error: str | None
    facts: int | None
    url: None
    file_name: None
    file_type: None
    size_bytes: int
    added_by: str | None
    added_at: datetime
    external_id: str | None


class FactInfo(TypedDict):
    id: int
    text: str
    kind: FactKind
    status: Literal["current", "superseded"]
    about: str | None
    learned_at: datetime
    said_at: datetime
    source: SourceRef | None
    quote: str | None


def source_ref(source: Source) -> SourceRef:
    return SourceRef(id=source.stream.hex, kind="note", title=source.title, labels=source.labels)


def source_info(tracked: Tracked) -> SourceInfo:
    source, progress = tracked
    return {
        **source_ref(source),
        "status": progress.status,
        "error": progress.error,
        "facts": progress.facts,
        "url": None,
        "file_name": None,
        "file_type": None,
        "size_bytes": source.size,
        "added_by": progress.added_by,
        "added_at": source.added_at.astimezone(UTC),
        "external_id": source.external_id,
    }


def earlier_info(head: Head[Memory], revision: Revision) -> FactInfo:
    memory = head.state
    return FactInfo(
        id=memory.number,
        text=revision.content,
        kind=PATH_KIND[memory.category],
        status="superseded",
        about=memory.speaker or None,
        learned_at=revision.at,
        said_at=memory.said_at,
        source=None,
        quote=None,
    )


def fact_info(fact: Fact) -> FactInfo:
    return {
        **earlier_info(fact.head, fact.head.state.revision),
        "status": "current",
        "said_at": fact.support.said_at,
        "source": source_ref(fact.source),
        "quote": fact.quote,
    }
