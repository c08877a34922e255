"""This API's error envelope and its codes."""

from typing import Any

from fastapi import Response
from pydantic import BaseModel, ConfigDict

from api import errors as http
from api.bodies import json_reply
from events import errors
from workers.language_model.failures import ExtractionFailed

# What follows /v1/ in this API's routes, and in those of the hosted service that memfold lacks.
RESOURCES = ("files", "memories", "sources", "context", "ask", "spaces", "me")
ABSENT = ("profile", "brief", "graph", "export", "usage", "keys")
BRIEFING_FAMILY = ("briefing", "now", "episodes", "lessons", "intentions", "memory-health")


class NotSupported(errors.Invalid):
    """The hosted service does this, and memfold does not."""


class NotSwitchedOn(errors.NotFound):
    """The same, where clients fall back to another route on a 404."""


CODES: dict[type[errors.MemfoldError], tuple[int, str]] = {
    http.InvalidJson: (400, "invalid_request"),
    NotSupported: (400, "not_supported"),
    errors.Unauthenticated: (401, "bad_key"),
    errors.AllowanceUsed: (402, "allowance_used"),
    errors.Forbidden: (403, "forbidden"),
    errors.NotFound: (404, "not_found"),
    NotSwitchedOn: (404, "not_switched_on"),
    http.MethodNotAllowed: (405, "method_not_allowed"),
    errors.Conflict: (409, "conflict"),
    errors.IdempotencyKeyReused: (409, "idempotency_key_reused"),
    errors.VersionConflict: (412, "version_conflict"),
    errors.TooLarge: (413, "too_long"),
    errors.Invalid: (422, "invalid_request"),
    errors.InvalidName: (422, "bad_path"),
    errors.InvalidSpace: (422, "bad_space"),
    errors.RateLimited: (429, "busy"),
    errors.Busy: (429, "busy"),  # nothing was written, and this is the one status on which the SDKs retry a POST
    errors.MemfoldError: (500, "internal_error"),
    ExtractionFailed: (502, "memory_unavailable"),
    errors.Unavailable: (503, "memory_unavailable"),
}


class Problem(BaseModel):
    """Some codes add fields, such as `current_version`."""

    model_config = ConfigDict(extra="allow")

    code: str
    message: str


class PathError(BaseModel):
    error: Problem


RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": {"model": PathError}, "5XX": {"model": PathError}}


def owns(method: str, path: str) -> bool:
    resource = path.split("/")[2]
    return resource in RESOURCES + ABSENT + BRIEFING_FAMILY or (method, path) == ("POST", "/v1/search")


def problem(error: errors.MemfoldError) -> dict[str, Any]:
    return {**error.context, "code": http.look_up(CODES, error)[1], "message": error.message}


def render(error: errors.MemfoldError, request_id: str) -> Response:
    return json_reply({"error": problem(error)}, http.look_up(CODES, error)[0], http.headers_for(error))
