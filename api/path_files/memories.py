"""Adding notes and conversations, and the facts learned from them."""

from typing import Annotated, Any, Literal
from uuid import UUID

from fastapi import Path, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError
from typing_extensions import TypedDict

from api import metering
from api.bodies import json_reply
from api.conditions import idempotency_key, replay_header
from api.errors import invalid_request
from api.fields import MAX_INTEGER, NotBlank, Storable
from api.path_files.additions import AddBody
from api.path_files.errors import Problem, problem
from api.path_files.scope import Body, Cursor, LabelQuery, Limit, Scope, new_router, written
from api.path_files.shapes import FactInfo, SourceInfo, earlier_info, fact_info, source_info
from events.commands import facts, source_additions
from events.commands.source import Source
from events.commands.space import Space
from events.domain.memories.categories import FactKind
from events.domain.memories.rules import NO_SUCH_MEMORY
from events.errors import MemfoldError, NotFound
from projections.current import sources
from projections.current.facts import list_facts, sourced

router = new_router("Path files: memories")

MAX_ITEMS = 100
MAX_CORRECTION_CHARACTERS = 4000
HEADERS = [{"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}]

Number = Annotated[int, Path(ge=-MAX_INTEGER, le=MAX_INTEGER)]


class BatchBody(Body):
    items: list[Any] = Field(min_length=1, max_length=MAX_ITEMS, description="Bodies of `POST /v1/memories`.")


class CorrectionBody(Body):
    text: Annotated[str, Field(max_length=MAX_CORRECTION_CHARACTERS), Storable, NotBlank]


class SourceAdded(TypedDict):
    source: SourceInfo
    task_id: UUID


class ItemResult(TypedDict):
    index: int
    source: SourceInfo | None
    error: Problem | None


class SourcesAdded(TypedDict):
    results: list[ItemResult]
    added: int
    failed: int
    task_id: UUID


class FactList(TypedDict):
    memories: list[FactInfo]
    counts: dict[str, int]
    total: int
    next: int | None


class FactDetail(TypedDict):
    memory: FactInfo
    history: list[FactInfo]


class FactCorrected(TypedDict):
    id: int
    corrected: bool
    source: SourceInfo | None
    task_id: UUID


class FactDeleted(TypedDict):
    id: int
    deleted: bool
    task_id: UUID


@router.post("/memories", response_model=SourceAdded, status_code=201, openapi_extra={"parameters": HEADERS})
@metering.writes_once
async def add_source(request: Request, scope: Scope, body: AddBody) -> Response:
    """Add a note or a conversation to learn from."""
    space = scope.space(body.space)
    outcome = await source_additions.add(space, body.addition(), idempotency_key=idempotency_key(request))
    [source] = await sources.tracked(space, [Source.of(outcome.head)])
    return written({"source": source_info(source)}, outcome.head.task, 201, replay_header(outcome.replayed))


@router.post("/memories/batch", response_model=SourcesAdded, status_code=202)
@metering.writes
async def add_sources(scope: Scope, body: BatchBody) -> Response:
    """Add many. An item that is refused does not hold up the others."""

    def parsed(item: Any) -> tuple[Space, source_additions.Addition] | MemfoldError:
        try:
            one = AddBody.model_validate(item)
            return scope.space(one.space, body.space), one.addition()
        except ValidationError as error:
            return invalid_request(RequestValidationError([{**e, "loc": ("item", *e["loc"])} for e in error.errors()]))
        except MemfoldError as error:
            return error

    space = scope.space(body.space)
    outcomes, task = await source_additions.add_many(space, list(map(parsed, body.items)))
    added = {index: Source.of(head) for index, head in enumerate(outcomes) if not isinstance(head, MemfoldError)}
    shown = dict(zip(added, map(source_info, await sources.tracked(space, list(added.values()))), strict=True))
    results = [
        {"index": index, "source": shown.get(index), "error": problem(one) if isinstance(one, MemfoldError) else None}
        for index, one in enumerate(outcomes)
    ]
    return written({"results": results, "added": len(added), "failed": len(results) - len(added)}, task, 202)


@router.get("/memories", response_model=FactList)
async def list_space_memories(
    scope: Scope, labels: LabelQuery, kind: Literal[FactKind, "all"] = "all", limit: Limit = 50, cursor: Cursor = 0
) -> Response:
    """Newest first."""
    wanted = None if kind == "all" else kind
    page, counts = await list_facts(scope.space(), kind=wanted, labels=labels, offset=cursor, limit=limit)
    return json_reply(
        FactList(memories=list(map(fact_info, page.items)), counts=counts, total=page.total, next=page.next)
    )


@router.get("/memories/{memory_id}", response_model=FactDetail)
async def get_space_memory(scope: Scope, memory_id: Number) -> Response:
    """A memory, the words it came from, and what it said before."""
    space = scope.space()
    head = await facts.find(space, memory_id)
    if not (found := await sourced(space, [head])):
        raise NotFound(NO_SUCH_MEMORY)
    history = [earlier_info(*earlier) for earlier in await facts.history(space, head)]
    return json_reply(FactDetail(memory=fact_info(found[0]), history=history))


@router.patch("/memories/{memory_id}", response_model=FactCorrected)
@metering.writes
async def correct_space_memory(scope: Scope, memory_id: Number, body: CorrectionBody) -> Response:
    """Replace a memory's text. It keeps its id and its sources."""
    space = scope.space(body.space)
    head = await facts.correct(space, memory_id, body.text)
    tracked = await sources.tracked(space, [fact.source for fact in await sourced(space, [head])])
    source = source_info(tracked[0]) if tracked else None
    return written({"id": memory_id, "corrected": True, "source": source}, head.task)


@router.delete("/memories/{memory_id}", response_model=FactDeleted)
async def delete_space_memory(scope: Scope, memory_id: Number) -> Response:
    """Forget a memory. Its source stays as it is, and does not teach it again."""
    return written({"id": memory_id, "deleted": True}, await facts.delete(scope.space(), memory_id))
