"""This API's flat error envelope and its codes."""

from functools import partial
from typing import Any

from fastapi import Response
from pydantic import BaseModel, ConfigDict

from api import errors as http
from api.bodies import json_reply
from events import errors
from workers.language_model.failures import ExtractionFailed


class NotSupported(errors.Invalid):
    """The vendor's service has this, and memfold does not."""


class JobNotFound(errors.NotFound):
    pass


Codes = dict[type[errors.MemfoldError], tuple[int, str]]

CODES: Codes = {
    errors.Invalid: (400, "invalid_input"),
    errors.InvalidName: (400, "memory_file_name_invalid"),
    errors.InvalidPattern: (400, "invalid_pattern"),
    errors.PartitionRequired: (400, "partition_required"),
    http.InvalidJson: (400, "invalid_json"),
    NotSupported: (400, "not_supported"),
    errors.Unauthenticated: (401, "invalid_api_key"),
    errors.AllowanceUsed: (402, "free_limit_exceeded"),  # on a 429, the SDK would sleep until the period ends
    errors.Forbidden: (403, "forbidden"),
    errors.NotFound: (404, "memory_file_not_found"),
    errors.VersionNotFound: (404, "memory_file_version_not_found"),
    errors.SectionNotFound: (404, "memory_file_section_not_found"),
    http.NoSuchRoute: (404, "not_found"),
    http.MethodNotAllowed: (405, "method_not_allowed"),
    errors.Conflict: (409, "conflict"),
    errors.AmbiguousSection: (409, "memory_file_section_ambiguous"),
    errors.IdempotencyKeyReused: (409, "idempotency_key_reused"),
    errors.VersionConflict: (412, "memory_file_version_conflict"),
    errors.TooLarge: (413, "memory_file_too_large"),
    http.UnsupportedMediaType: (415, "unsupported_media_type"),
    errors.PreconditionRequired: (428, "precondition_required"),
    errors.RateLimited: (429, "rate_limited"),
    errors.MemfoldError: (500, "internal_error"),
    errors.Unavailable: (503, "unavailable"),
    errors.Busy: (503, "memory_file_busy"),
}
DOCUMENT_CODES: Codes = CODES | {
    errors.ReservedMetadataKey: (400, "reserved_metadata_key"),
    errors.NotFound: (404, "document_not_found"),
    errors.SectionNotFound: (404, "document_section_not_found"),
    JobNotFound: (404, "job_not_found"),
    errors.AmbiguousSection: (409, "document_section_ambiguous"),
    errors.UseMemoryRoutes: (409, "memory_file_use_memory_routes"),
    errors.TooLarge: (413, "document_too_large"),
    errors.NotText: (422, "unsupported_file_type"),
    ExtractionFailed: (502, "extraction_failed"),
    errors.Busy: (503, "document_busy"),
}


class FileError(BaseModel):
    """Some codes add fields, such as `current_version` or `candidates`."""

    model_config = ConfigDict(extra="allow")

    error: str
    code: str
    request_id: str


RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": {"model": FileError}, "5XX": {"model": FileError}}


def renderer(path: str) -> http.Render:
    return partial(_render, CODES if path.startswith("/v1/memory/") else DOCUMENT_CODES)


def _render(codes: Codes, error: errors.MemfoldError, request_id: str) -> Response:
    status, code = http.look_up(codes, error)
    body = {**error.context, "error": error.message, "code": code, "request_id": request_id}
    return json_reply(body, status, http.headers_for(error))
