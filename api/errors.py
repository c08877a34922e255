"""Refusals that only HTTP has, and how an API turns any refusal into a reply."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from fastapi import Response
from fastapi.exceptions import RequestValidationError

from events.errors import Invalid, MemfoldError, NotFound, RateLimited, Unauthenticated, Unavailable

T = TypeVar("T")
Render = Callable[[MemfoldError, str], Response]  # given the request's id

PROBLEMS_SHOWN = 3


class InvalidJson(Invalid):
    pass


class UnsupportedMediaType(Invalid):
    pass


class NoSuchRoute(NotFound):
    pass


class MethodNotAllowed(MemfoldError):
    """Context: `allow`."""


class InternalError(MemfoldError):
    pass


def look_up(table: Mapping[type[MemfoldError], T], error: MemfoldError) -> T:
    """The entry for the error's most specific class."""
    return next(table[cls] for cls in type(error).__mro__ if cls in table)


def headers_for(error: MemfoldError) -> dict[str, str]:
    if isinstance(error, RateLimited | Unavailable):
        return {"Retry-After": str(int(error.context.get("retry_after") or 1))}
    if isinstance(error, Unauthenticated):
        return {"WWW-Authenticate": "Bearer"}
    return {"Allow": error.context["allow"]} if isinstance(error, MethodNotAllowed) else {}


def invalid_request(error: RequestValidationError) -> Invalid:
    """Name the fields, and never echo their values."""

    def describe(problem: Any) -> str:
        source, *path = problem["loc"]
        field = ".".join(str(step)[:80] for step in path) or source
        return f"{field}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."

    message = " ".join(map(describe, error.errors()[:PROBLEMS_SHOWN]))
    return Invalid(message.encode(errors="backslashreplace").decode())
