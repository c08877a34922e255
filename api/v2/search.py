"""`POST /api/v2/search`: every kind of item in one ranking."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from api import metering
from api.context import Call
from api.fields import Identifier
from api.v2.envelope import Milliseconds, Reply, milliseconds, new_router
from api.v2.procedure_shapes import procedure_id
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import Located, OneSubject, Question, WithheldCount, fused_score, location_of
from events.commands import file_reads
from events.domain.access import Caller
from events.domain.files.memory_files import doc_id
from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.model import Kind
from events.domain.review import Verification
from projections.kinds.registry import SEARCHED_KINDS
from projections.search import all_kinds
from projections.search.finder import Found, Method

router = new_router("Search", KeyOrPersonRoute)

SearchedKind = Literal["memory_file", "document", "path_file", "memory", "fact", "procedure"]


class SearchEverything(OneSubject, Question):
    kinds: Annotated[list[SearchedKind], Field(min_length=1, max_length=len(SEARCHED_KINDS))] | None = None
    partition: Identifier | None = None
    explain: bool = False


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
    version: int
    section: str | None = Field(None, description="The heading above a file's passage.")
    text: str = Field(description="A memory whole; of anything else, the passage that matched.")
    verification: Verification | None = Field(None, description="Null for files and documents.")
    said_at: Milliseconds | None = None
    updated_at: Milliseconds
    rank: int
    score: float = Field(description="2 / (60 + rank): a position, not a confidence.")
    explain: Explanation | None


class AnyHits(BaseModel):
    hits: list[AnyHit]
    method: Method
    withheld_count: WithheldCount


def _particulars(found: Found, caller: Caller) -> dict[str, Any]:
    head, state = found.head, found.head.state
    common = {"kind": head.kind.value, "version": state.version, "updated_at": milliseconds(state.updated_at)}
    if isinstance(state, File):
        section = state.outline.at(found.start)
        return common | {
            "id": str(doc_id(head.stream, state.version) if head.kind is Kind.MEMORY_FILE else head.stream),
            "path" if head.kind is Kind.PATH_FILE else "name": state.place.name or state.attributes.get("title"),
            "section": section.heading if section else None,
            "text": found.hit.text,
        }
    if isinstance(state, Memory):
        return common | {
            "id": str(state.number if head.kind is Kind.FACT else head.stream),
            "text": state.trust.shown(state.content, caller),
            "verification": state.trust.verification,
            "said_at": milliseconds(state.said_at),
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


@router.post("/search")
@metering.retrieves
async def search_everything(call: Call, body: SearchEverything) -> Reply[AnyHits]:
    """Memory files, documents, path files, memories, facts and procedures, as far as the caller may read them."""
    found = await all_kinds.search_everything(
        call.services.finder,
        call.caller,
        body.query,
        kinds=list(map(Kind, body.kinds or SEARCHED_KINDS)),
        subject=body.subject,
        partition=body.partition,
        limit=body.top_k,
        method=body.method,
    )
    await file_reads.parse(one.head.state for one in found)
    hits = [
        AnyHit(
            **dict(location_of(one.head)),
            **_particulars(one, call.caller),
            rank=rank,
            score=fused_score(rank),
            explain=_explanation(one) if body.explain else None,
        )
        for rank, one in enumerate(found, 1)
    ]
    withheld = await all_kinds.withheld_count(call.log, call.caller, body.subject)
    return Reply(request_id=call.request_id, data=AnyHits(hits=hits, method=body.method, withheld_count=withheld))
