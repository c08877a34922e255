"""`GET /v1/search`: documents and memory files, by meaning and by keyword."""

from typing import Annotated, Any, NotRequired

from fastapi import Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from api import metering
from api.bodies import json_reply
from api.context import Call
from api.fields import NotBlank, Storable
from api.memory_files.errors import NotSupported
from api.memory_files.filters import Filters
from api.memory_files.records import Description, description
from api.memory_files.scope import new_router
from events.commands import file_reads
from events.domain.files.model import File
from events.domain.model import Kind
from projections.current.documents import Record
from projections.search.documents import Timeliness, search_documents
from projections.search.finder import MAX_QUERY_CHARACTERS, Found
from projections.search.flagged import flag_of

router = new_router("/v1", "Search")

Weight = Annotated[float, Field(ge=0, le=1)]
Days = Annotated[float, Field(ge=0.001, allow_inf_nan=False)]


class SearchQuery(Filters):
    q: Annotated[str, Field(min_length=1, max_length=MAX_QUERY_CHARACTERS), Storable, NotBlank]
    k: Annotated[int, Field(ge=1, le=100)] = 10
    offset: Annotated[int, Field(ge=0, le=900, description="How many of the best hits to pass over.")] = 0
    include_content: bool = False
    max_distance: Annotated[float, Field(ge=0, allow_inf_nan=False, description="Cosine distance.")] | None = None
    recency_weight: Weight = 0
    half_life_days: Days = 30
    freshness_weight: Weight = 0
    freshness_half_life_days: Days = 14
    thread_id: str | None = Field(None, description="Refused: memfold has no threads.")
    trace: bool = False


class MemoryFileHit(TypedDict):
    name: str
    version: int
    section: str | None
    section_slug: str | None


class Extras(TypedDict, total=False):
    content: str
    section: str | None
    flag: str | None
    memory_file: MemoryFileHit


class SearchHit(Description, Extras):
    score: int
    passage: str


class SearchResults(TypedDict):
    query: str
    results: list[SearchHit]
    trace: NotRequired[dict[str, Any]]


@router.get("/search", response_model=SearchResults)
@metering.retrieves
async def search(call: Call, asked: Annotated[SearchQuery, Query()]) -> Response:
    """The best passage of each matching document. Only a file's current text is ever returned."""
    if asked.thread_id is not None:
        raise NotSupported("thread_id: memfold has no threads, so it cannot limit a search to one.")
    scored = await search_documents(
        call.services.finder,
        call.caller,
        asked.q,
        entity=asked.entity_id,
        partition=asked.partition,
        where=asked.documents(),
        limit=asked.k,
        offset=asked.offset,
        max_distance=asked.max_distance,
        timeliness=Timeliness(
            recency_weight=asked.recency_weight,
            half_life_days=asked.half_life_days,
            freshness_weight=asked.freshness_weight,
            freshness_half_life_days=asked.freshness_half_life_days,
        ),
    )
    await file_reads.parse(found.head.state for found, _ in scored)
    hits = [_hit(found, score, asked.include_content) for found, score in scored]
    body: SearchResults = {"query": asked.q, "results": hits}
    if asked.trace:
        touched = {hit["partition"] for hit in hits}
        scoped_to = asked.partition or call.caller.partition
        body["trace"] = {
            "scoped_to": scoped_to,
            "partitions_touched": sorted(filter(None, touched)),
            "default_partition_touched": None in touched,
            "results": len(hits),
            "boundary": "partition" if scoped_to else "tenant",
        }
    return json_reply(body)


def _hit(found: Found, score: float, include_content: bool) -> SearchHit:
    file: File = found.head.state
    extras: Extras = {}
    if include_content:
        extras["content"] = file.content.decode()
    section = file.outline.at(found.start)
    extras["flag"] = flag_of(found)
    extras["section"] = section.heading if section else None
    if found.head.kind is Kind.MEMORY_FILE:
        extras["memory_file"] = {
            "name": file.place.name,
            "version": file.version,
            "section": section.heading if section else None,
            "section_slug": section.slug if section else None,
        }
    return {**description(Record.of(found.head)), "score": round(100 * score), "passage": found.hit.text, **extras}
