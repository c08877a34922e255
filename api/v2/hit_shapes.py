"""A hit on an item of any kind."""

from collections.abc import Sequence
from datetime import date
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from api.v2.envelope import Milliseconds, milliseconds
from api.v2.procedure_shapes import procedure_id
from api.v2.shapes import (
    Located,
    Relevance,
    SearchedKind,
    fused_score,
    location_of,
)
from events.domain.access import Caller
from events.domain.files.memory_files import doc_id
from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.model import Kind
from events.domain.review import Verification
from projections.search.finder import Found
from projections.search.flagged import flag_of


class Explanation(BaseModel):
    total: float = Field(description="What the hits of one workspace are ordered by.")
    parts: dict[str, float] = Field(description="What `total` is the sum of.")
    similarity: float | None = Field(description="The cosine of the query and the passage.")
    vector_rank: int | None
    lexical_rank: int | None


class AnyHit(Located):
    kind: SearchedKind
    id: str = Field(description="As the kind's own API gives it.")
    name: str | None = Field(None, description="Of a memory file or a procedure; a document's title.")
    path: str | None = Field(None, description="Of a path file.")
    title: str | None = Field(None, description="Of a memory file whose own name could not be its `name`.")
    version: int
    section: str | None = Field(None, description="The heading above a file's passage.")
    text: str = Field(description="A memory whole; of anything else, the passage that matched.")
    flag: str | None = Field(None, description="Why the screen flagged this passage of a file or a document.")
    verification: Verification | None = Field(None, description="Null for files and documents.")
    speaker: str | None = Field(None, description="Of a memory or a fact, if its message had a name.")
    role: str | None = Field(None, description="Of the message that a memory or a fact came from, if it is known.")
    said_at: Milliseconds | None = None
    said_on: date | None = Field(None, description="The day of `said_at`, in the speaker's time zone.")
    followed_by: str | None = Field(description="The id of a later hit that seems to replace it. This is a guess.")
    updated_at: Milliseconds
    rank: int
    score: float = Field(description="2 / (60 + rank): a position, not a confidence.")
    relevance: Relevance
    explain: Explanation | None


def _particulars(found: Found, caller: Caller) -> dict[str, Any]:
    head, state = found.head, found.head.state
    common = {"kind": head.kind.value, "version": state.version, "updated_at": milliseconds(state.updated_at)}
    if isinstance(state, File):
        section = state.outline.at(found.start)
        return common | {
            "id": str(doc_id(head.stream, state.version) if head.kind is Kind.MEMORY_FILE else head.stream),
            "path" if head.kind is Kind.PATH_FILE else "name": state.place.name or state.attributes.get("title"),
            "title": state.attributes.get("title") if head.kind is Kind.MEMORY_FILE else None,
            "section": section.heading if section else None,
            "text": found.hit.text,
            "flag": flag_of(found),
        }
    if isinstance(state, Memory):
        return common | {
            "id": str(state.number if head.kind is Kind.FACT else head.stream),
            "text": state.trust.shown(state.content, caller),
            "verification": state.trust.verification,
            "speaker": state.speaker or None,
            "role": state.role or None,
            "said_at": milliseconds(state.said_at),
            "said_on": state.said_on,
        }
    edition = state.shown
    return common | {
        "id": procedure_id(head.stream),
        "name": edition.wording.name,
        "version": edition.version,
        "updated_at": milliseconds(edition.at),
        "text": edition.trust.shown(found.hit.text, caller),
        "verification": edition.trust.verification,
    }


def _explanation(found: Found) -> Explanation:
    hit = found.hit
    return Explanation(
        total=hit.score,
        parts=hit.parts,
        similarity=hit.similarity,
        vector_rank=hit.vector_rank,
        lexical_rank=hit.lexical_rank,
    )


def any_hits(found: Sequence[Found], caller: Caller, *, explain: bool = False) -> list[AnyHit]:
    """Files must have been parsed."""
    particulars = {one.head.stream: _particulars(one, caller) for one in found}
    ids: dict[UUID | None, str] = {stream: fields["id"] for stream, fields in particulars.items()}
    return [
        AnyHit(
            **dict(location_of(one.head)),
            **particulars[one.head.stream],
            followed_by=ids.get(one.hit.followed_by),
            rank=rank,
            score=fused_score(rank),
            relevance=one.hit.fit,
            explain=_explanation(one) if explain else None,
        )
        for rank, one in enumerate(found, 1)
    ]
