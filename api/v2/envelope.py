"""The conventions of `/api/v2`: its envelope, error codes, strict bodies and times."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated, Any, Generic, TypeVar
from uuid import UUID

import orjson
from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from api import errors as http
from api.bodies import json_reply
from api.routing import KeyRoute
from events import errors
from events.domain.files.merging import MergeConflict
from events.domain.procedures.rules import ProcedureRetired

T = TypeVar("T")

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ITEMS_A_PIECE = 500  # of a long reply

Milliseconds = Annotated[int, Field(ge=10**12, lt=10**13, description="Unix time in milliseconds.")]
Limit = Annotated[int, Field(ge=1, le=200)]
Cursor = Annotated[str, Field(max_length=4096)]

CODES: dict[type[errors.MemfoldError], tuple[int, str]] = {
    errors.Invalid: (400, "validation_error"),
    errors.InvalidPattern: (400, "invalid_pattern"),
    errors.PreconditionRequired: (400, "validation_error"),
    errors.Unauthenticated: (401, "unauthenticated"),
    errors.Forbidden: (403, "forbidden"),
    errors.CsrfFailed: (403, "csrf_failed"),
    errors.NotFound: (404, "not_found"),
    errors.SectionNotFound: (404, "section_not_found"),
    http.MethodNotAllowed: (405, "method_not_allowed"),
    errors.Conflict: (409, "conflict"),
    errors.VersionConflict: (409, "version_conflict"),
    errors.IdempotencyKeyReused: (409, "idempotency_key_reused"),
    errors.AlreadyExists: (409, "already_exists"),
    MergeConflict: (409, "merge_conflict"),
    ProcedureRetired: (409, "procedure_retired"),
    errors.HistoryPruned: (410, "history_pruned"),
    errors.ResyncRequired: (410, "resync_required"),
    errors.TooLarge: (413, "too_large"),
    errors.RateLimited: (429, "rate_limited"),
    errors.MemfoldError: (500, "internal_error"),
    errors.Unavailable: (503, "unavailable"),
}
TYPES = {
    401: "authentication_error",
    403: "permission_error",
    429: "rate_limit_error",
    500: "api_error",
    503: "api_error",
}


class Body(BaseModel):
    """An unknown field or a value of another type is an error."""

    model_config = ConfigDict(strict=True, extra="forbid")


class Reply(BaseModel, Generic[T]):
    request_id: str
    data: T


async def long_reply(
    request_id: str, data: BaseModel, field: str, items: Iterable[BaseModel], headers: Mapping[str, str] | None = None
) -> Response:
    """A reply whose `data` has a long list in a field. Written in one go, it would hold up every other thread."""
    left = iter(items)

    def piece() -> bytes:
        return ",".join(item.model_dump_json() for item in islice(left, ITEMS_A_PIECE)).encode()

    def frame() -> list[bytes]:
        body = {"request_id": request_id, "data": data.model_dump(mode="json") | {field: orjson.Fragment(b"[\0]")}}
        return orjson.dumps(body).split(b"\0")  # JSON has no such byte of its own

    start, end, first, second = await asyncio.to_thread(lambda: (*frame(), piece(), piece()))
    if not second:
        return Response(start + first + end, headers=headers, media_type="application/json")

    async def pieces() -> AsyncIterator[bytes]:
        yield start + first + b"," + second
        while more := await asyncio.to_thread(piece):
            yield b"," + more
        yield end

    return StreamingResponse(pieces(), headers=headers, media_type="application/json")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None


class Problem(BaseModel):
    """Some codes add fields, such as `current_version`."""

    model_config = ConfigDict(extra="allow")

    code: str
    message: str
    type: str


class Failure(BaseModel):
    request_id: str
    error: Problem


RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": {"model": Failure}, "5XX": {"model": Failure}}


def new_router(tag: str, route_class: type[KeyRoute] = KeyRoute) -> APIRouter:
    return APIRouter(prefix="/api/v2", tags=[tag], route_class=route_class, responses=RESPONSES)


def render(error: errors.MemfoldError, request_id: str) -> Response:
    status, code = http.look_up(CODES, error)
    problem = {
        **error.context,
        "code": code,
        "message": error.message,
        "type": TYPES.get(status, "invalid_request_error"),
    }
    return json_reply({"request_id": request_id, "error": problem}, status, http.headers_for(error))


def milliseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(milliseconds=1)


def from_milliseconds(value: int) -> datetime:
    return EPOCH + timedelta(milliseconds=value)


def parse_id(text: str, missing: str = "There is nothing with that id.") -> UUID:
    """An id that is not even well formed answers as one that does not exist."""
    try:
        return UUID(text)
    except ValueError:
        raise errors.NotFound(missing) from None
