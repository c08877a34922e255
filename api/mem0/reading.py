"""Listing, searching and reading memories."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal
from uuid import UUID, uuid5

from fastapi import Query, Request
from pydantic import BaseModel, Field

from api import metering
from api.context import Call
from api.fields import NotBlank, Storable, Text
from api.mem0 import filters
from api.mem0.errors import NotSupported
from api.mem0.routing import Body, new_router
from api.mem0.shapes import Mem0Memory, Mem0Page, Scoped, paging
from api.mem0.times import End, Start
from api.v2.envelope import parse_id
from events.commands import memory_reads
from events.domain.access import Caller
from events.domain.memories.rules import NO_SUCH_MEMORY
from events.domain.model import Kind
from projections.current import memory_conditions
from projections.current.memory_conditions import Matched, Wanted
from projections.search import memories
from projections.search.query import Asking

router = new_router()

PageNumber = Annotated[int, Field(ge=1, le=10**9)]
PageSize = Annotated[int, Field(ge=1, le=1000)]
DEFAULT_PAGE_SIZE = 100
# Some callers send all that the user has said in a chat. The question is at its end, past what an embedder would read.
QUERY_CHARACTERS = 1000


class Mem0Hit(Mem0Memory):
    score: float = Field(description="From 0 to 1: the chance that it, or a hit below it, speaks of what was asked.")


class Selecting(Body):
    # Superseded memories are never listed or found, and one ranking serves every search.
    unused: ClassVar[frozenset[str]] = Body.unused | {"latest_only", "rerank", "keyword_search"}

    filters: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    categories: list[Text] | None = None
    keywords: Text | None = None
    start_date: Start | None = None
    end_date: End | None = None
    fields: list[Text] | None = Field(None, description="Give only these, and `id`.")

    def wanted(self, caller: Caller) -> Wanted:
        limits = (("gte", self.start_date), ("lt", self.end_date))
        created_at = {operator: moment.isoformat() for operator, moment in limits if moment}
        more = {"metadata": self.metadata, "categories": self.categories, "keywords": self.keywords}
        more = {name: value for name, value in (*more.items(), ("created_at", created_at)) if value}
        return filters.parse(self.filters or {}, caller, more)

    def narrowed(self, memory: Mem0Memory) -> dict[str, Any]:
        return memory.model_dump(mode="json", include={"id", *self.fields} if self.fields else None)


class Mem0List(Selecting):
    page: PageNumber | None = None
    page_size: PageSize | None = None


class Mem0Search(Selecting):
    query: Annotated[str, Field(description=f"Its last {QUERY_CHARACTERS:,} characters count."), Storable, NotBlank]
    top_k: Annotated[int, Field(ge=1, le=100)] | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    reference_date: Start | None = None


class Mem0Hits(BaseModel):
    results: list[dict[str, Any]] = Field(description="Each is a memory with a `score`.")


class Mem0Change(Scoped):
    id: UUID
    memory_id: UUID
    event: Literal["ADD", "UPDATE", "DELETE"]
    input: list[Any] = Field(description="Always empty: raw messages are given to no key.")
    old_memory: str | None
    new_memory: str | None
    created_at: datetime
    updated_at: datetime


class Pong(BaseModel):
    status: Literal["ok"]
    org_id: UUID = Field(description="The account.")
    project_id: UUID = Field(description="The workspace.")
    user_email: None = Field(description="Always null, as the clients would put it in their telemetry.")


@router.get("/v1/ping/")
async def mem0_ping(call: Call) -> Pong:
    return Pong(status="ok", org_id=call.caller.account, project_id=call.caller.workspace, user_email=None)


@router.post("/v3/memories/")
async def mem0_list(
    request: Request,
    call: Call,
    body: Mem0List,
    page: Annotated[PageNumber | None, Query()] = None,
    page_size: Annotated[PageSize | None, Query()] = None,
) -> Mem0Page[dict[str, Any]]:
    """Newest first."""
    page, size = page or body.page or 1, page_size or body.page_size or DEFAULT_PAGE_SIZE
    wanted = body.wanted(call.caller)
    found = await memory_conditions.page(call.log, call.caller, wanted, offset=(page - 1) * size, limit=size)
    results = [body.narrowed(Mem0Memory.shown(matched, call.caller)) for matched in found.items]
    return Mem0Page(**paging(request, page, size, found.total), results=results)


@router.post("/v3/memories/search/")
@metering.retrieves
async def mem0_search(call: Call, body: Mem0Search) -> Mem0Hits:
    query = body.query.strip()[-QUERY_CHARACTERS:]
    found = await memories.search_among(
        call.services.finder,
        call.caller,
        query,
        body.wanted(call.caller),
        limit=body.top_k or 10,
        asking=Asking(now=body.reference_date),
    )
    hits = (Mem0Hit.shown(matched, call.caller, score=one.hit.fit) for one, matched in found)
    return Mem0Hits(results=[body.narrowed(hit) for hit in hits if hit.score >= (body.threshold or 0)])


@router.get("/v1/memories/{memory_id}/")
async def mem0_get(call: Call, memory_id: str) -> Mem0Memory:
    if memory_id == "events":
        raise NotSupported("The list of all changes is not supported by memfold here. Use /api/v2/feed.")
    head = await memory_reads.get(call.log, call.caller, Kind.MEMORY, parse_id(memory_id, NO_SUCH_MEMORY))
    successor = await memory_reads.successor(call.log, call.caller, head)
    return Mem0Memory.shown(Matched.of(head), call.caller, replaced_by=successor)


@router.get("/v1/memories/{memory_id}/history/")
async def mem0_history(call: Call, memory_id: str) -> list[Mem0Change]:
    """Its texts, oldest first. They outlive a delete."""
    stream = parse_id(memory_id, NO_SUCH_MEMORY)
    head, revisions = await memory_reads.history(call.log, call.caller, Kind.MEMORY, stream)
    memory, scoped, changes = head.state, dict(Scoped.of(Matched.of(head))), list[Mem0Change]()

    def add(event: Literal["ADD", "UPDATE", "DELETE"], version: int, text: str | None, at: datetime) -> None:
        texts = {"old_memory": changes[-1].new_memory if changes else None, "new_memory": text}
        ids = {"id": uuid5(stream, f"{event} {version}"), "memory_id": stream}
        changes.append(Mem0Change(**scoped, **texts, **ids, event=event, input=[], created_at=at, updated_at=at))

    for revision in reversed(revisions):
        text = revision.trust.shown(revision.content, call.caller)
        if revision.version == 1:
            add("ADD", 1, text, memory.first_said_at)
        else:
            add("UPDATE", revision.version, text, revision.at)
    if memory.is_gone:
        add("DELETE", memory.version, None, head.at)
    return changes
