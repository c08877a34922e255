"""This API's error envelope and its statuses."""

from typing import Any

from fastapi import Response
from pydantic import BaseModel, Field

from api import errors as http
from api.bodies import json_reply
from events import errors

PREFIX = "/mem0"


class NotSupported(errors.Invalid):
    """mem0 does this, and memfold does not."""


CODES: dict[type[errors.MemfoldError], tuple[int, str]] = {
    errors.Invalid: (400, "validation_error"),
    NotSupported: (400, "not_supported"),
    errors.Unauthenticated: (401, "unauthenticated"),
    errors.Forbidden: (403, "forbidden"),
    errors.NotFound: (404, "not_found"),
    http.MethodNotAllowed: (405, "method_not_allowed"),
    errors.Conflict: (409, "conflict"),
    errors.IdempotencyKeyReused: (409, "idempotency_key_reused"),
    errors.TooLarge: (413, "too_large"),
    errors.RateLimited: (429, "rate_limited"),
    errors.MemfoldError: (500, "internal_error"),
    errors.Unavailable: (503, "unavailable"),
}


class Mem0Error(BaseModel):
    detail: str = Field(description="What the Python client shows.")
    error: str = Field(description="The same, where most of mem0's routes put it.")
    code: str


RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": {"model": Mem0Error}, "5XX": {"model": Mem0Error}}


def owns(path: str) -> bool:
    return path == PREFIX or path.startswith(f"{PREFIX}/")


def render(error: errors.MemfoldError, request_id: str) -> Response:
    status, code = http.look_up(CODES, error)
    body = {"detail": error.message, "error": error.message, "code": code}
    return json_reply(body, status, http.headers_for(error))
