"""What can go wrong, the same for all three of the server's APIs."""

import re
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx


class MemfoldError(Exception):
    """`status`, `code` and `request_id` are None unless the server answered. `details` holds a code's own fields."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        code: str | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.code = code
        self.request_id = request_id
        self.retry_after = retry_after
        self.details = details or {}

    def __str__(self) -> str:
        return f"{self.message} (request {self.request_id})" if self.request_id else self.message


class InvalidRequestError(MemfoldError, ValueError):
    """The input breaks a rule, which the message names."""


class InvalidNameError(InvalidRequestError):
    """A file's name or path is not valid."""


class TooLargeError(InvalidRequestError):
    pass


class AuthenticationError(MemfoldError):
    """The key is missing, unknown, expired or revoked."""


class ForbiddenError(MemfoldError):
    pass


class NotFoundError(MemfoldError):
    """It does not exist, or this key may not see it."""


class ConflictError(MemfoldError):
    """The request does not fit the item's present state."""


class VersionConflictError(ConflictError):
    @property
    def current_version(self) -> int | None:
        """None when nothing is there."""
        return self.details.get("current_version")


class MergeConflictError(ConflictError):
    """Both texts change the same lines. Settle them, then merge again from `current_version`."""

    @property
    def current_version(self) -> int:
        return int(self.details["current_version"])

    @property
    def current_content(self) -> str:
        return str(self.details["current_content"])

    @property
    def marked_content(self) -> str:
        """The merged text, with both sides of each conflict between markers."""
        return str(self.details["marked_content"])


class HistoryPrunedError(ConflictError):
    """Retention or an erasure has removed that part of the past."""


class ResyncRequiredError(ConflictError):
    """A feed cursor is ahead of a restored database. Take a new one, then read everything again."""


class RateLimitError(MemfoldError):
    """An allowance is used up. `retry_after` says for how many seconds."""


class ServerError(MemfoldError):
    pass


class TransportError(MemfoldError):
    """No answer came, so a write may or may not have been made."""


class UnreachableError(TransportError):
    """No connection could be made."""


class TlsError(UnreachableError):
    """A secure connection could not be made, as when the server's certificate is not trusted."""


class TaskFailedError(MemfoldError):
    """The write is stored, but the work that follows from it failed. `details["task_id"]` can be retried."""


class TaskTimeoutError(MemfoldError, TimeoutError):
    """The write is stored, and its task had not ended in time."""


BY_CODE: dict[str | None, type[MemfoldError]] = {
    "version_conflict": VersionConflictError,
    "merge_conflict": MergeConflictError,
    "history_pruned": HistoryPrunedError,
    "resync_required": ResyncRequiredError,
    "memory_file_name_invalid": InvalidNameError,
    "bad_path": InvalidNameError,
}
BY_STATUS: dict[int, type[MemfoldError]] = {
    400: InvalidRequestError,
    401: AuthenticationError,
    402: RateLimitError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    412: VersionConflictError,
    413: TooLargeError,
    415: InvalidRequestError,
    422: InvalidRequestError,
    428: InvalidRequestError,
    429: RateLimitError,
}


def error_in(response: httpx.Response) -> MemfoldError:
    status, problem = response.status_code, _problem(response)
    code = problem.pop("code", None)
    kind = BY_CODE.get(code) or BY_STATUS.get(status) or (ServerError if status >= 500 else MemfoldError)
    return kind(
        problem.pop("message", None) or f"The answer was HTTP {status}, and not one of memfold's. Check the URL.",
        status=status,
        code=code,
        request_id=problem.pop("request_id", None) or response.headers.get("x-request-id"),
        retry_after=_seconds(response.headers.get("retry-after", "")),
        details=problem,
    )


def _seconds(retry_after: str) -> float | None:
    """memfold sends a number. A proxy in front of it may send a date."""
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(mktime_tz(date) - time.time(), 0) if date else None


def _problem(response: httpx.Response) -> dict[str, Any]:
    """The fields of any of the three error envelopes, flat."""
    try:
        body = response.json()
    except ValueError:
        return {}
    match body:
        case {"error": str()}:
            return {"message": body.pop("error"), **body}
        case {"error": dict()}:
            return {**body.pop("error"), **body}
    return {}
