"""What it means when a call to the model goes wrong. No message here holds a user's text or a key."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Literal

import httpx

from events.errors import MemfoldError, Unavailable

Cause = Literal["unreachable", "timeout", "rate_limit", "quota", "server_error"]

_QUOTA = re.compile(r"insufficient_quota|credit balance|insufficient credits", re.IGNORECASE)
_TOO_LONG = re.compile(r"context.(?:length|size|window)|too long|too large|too many tokens|token count", re.IGNORECASE)
_BAD_KEY = re.compile(r"api.key", re.IGNORECASE)
_NO_MODEL = re.compile(r"model_not_found|(?:invalid|unknown|not a valid) model|no models? loaded", re.IGNORECASE)


class ModelOut(Unavailable):
    """It is waited out. If `doubtful`, the text that was sent may be to blame instead."""

    def __init__(self, cause: Cause, message: str, *, doubtful: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message, **({} if retry_after is None else {"retry_after": retry_after}))
        self.cause = cause
        self.doubtful = doubtful


class ExtractionFailed(MemfoldError):
    """No usable reply came for this text. One may for a shorter text, or at another try."""

    may_pass = True


class Misconfigured(ExtractionFailed):
    """No text can succeed until a setting is changed."""

    may_pass = False


class Unexplained(ExtractionFailed):
    """The server refused the request, for no reason that memfold knows."""


def failure_of(status: int, response: httpx.Response) -> MemfoldError:
    """`status` is the response's, or the one in its body. The body may quote the request, so it is only searched."""
    body, http, wait = response.text, f"(HTTP {status})", _retry_after(response)
    if status == 402 or (status in (400, 429) and _QUOTA.search(body)):
        return ModelOut("quota", f"The language model's account is out of quota or credit {http}.", retry_after=wait)
    if status == 429 and "request too large" not in body.lower():  # which no wait would mend
        return ModelOut("rate_limit", f"The language model's rate limit is reached {http}.", retry_after=wait)
    if status == 413 or (status in (400, 422, 429, 500) and _TOO_LONG.search(body)):
        return ExtractionFailed(
            f"The request is too long for the language model {http}. "
            "Set MEMFOLD_LLM_CONTEXT_TOKENS and MEMFOLD_LLM_REPLY_TOKENS to what it takes."
        )
    if status == 408 or status >= 500:
        return ModelOut(
            "server_error", f"The language model's server has a fault {http}.", doubtful=wait is None, retry_after=wait
        )
    if status in (401, 403) or _BAD_KEY.search(body):
        return Misconfigured(f"The language model's server refuses the key {http}. Check MEMFOLD_LLM_API_KEY.")
    if status in (404, 405) or _NO_MODEL.search(body):
        return Misconfigured(
            f"The language model's server has no such address or model {http}. "
            "Check MEMFOLD_LLM_MODEL, and MEMFOLD_LLM_URL, which most often ends in /v1."
        )
    if status < 400:
        return Misconfigured(f"The language model's server redirects {http}. Set MEMFOLD_LLM_URL to the new address.")
    if "content_filter" in body:
        return ExtractionFailed(f"The language model's content filter refused the text {http}.")
    return Unexplained(
        f"The language model's server refused the request {http}. `memfold status --check-model` shows its reason."
    )


def _retry_after(response: httpx.Response) -> float | None:
    header = response.headers.get("Retry-After", "")
    if header.replace(".", "", 1).isdecimal():
        return float(header)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time())
    return None
