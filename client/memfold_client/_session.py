"""One request, and when it is safe to send it again."""

import json
import random
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any, Generic, TypeVar
from uuid import uuid4

import httpx

from memfold_client._drivers import Item, Items, Mode, Pause, Send, Steps
from memfold_client._parsing import milliseconds, parse
from memfold_client.errors import (
    InvalidRequestError,
    MemfoldError,
    TlsError,
    TransportError,
    UnreachableError,
    error_in,
)

T = TypeVar("T")

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 60
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
PASSING_STATUSES = (502, 503, 504)
PAGE_SIZE = 200
# The last part of the routes that change nothing. Any other is taken for a write, which a repeat could undo.
READS = re.compile("blame|diff|feed|get|grep|history|items|list|near|profile|read|recall|search|usage|versions")


@dataclass(frozen=True)
class Session(Generic[Mode]):
    driver: Mode
    url: str
    api_key: str = field(repr=False)
    timeout: float
    max_retries: int

    def exchange(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool,
        query: dict[str, Any] | None = None,
        body: dict[str, Any] | str | None = None,
        headers: dict[str, str] | None = None,
        wait: float = 0,
        source: IO[bytes] | None = None,
        sink: Callable[[bytes], None] | None = None,
    ) -> Steps[httpx.Response]:
        """A successful reply. `repeatable` says that arriving twice does no harm; `wait` is a long poll's length."""
        arguments = self._arguments(method, path, query or {}, body, headers or {}) | {"timeout": self.timeout + wait}
        send = Send(arguments, source, sink)
        attempt = 0
        while True:
            answer = yield send
            if isinstance(answer, httpx.Response) and answer.is_success:
                return answer
            error = error_in(answer) if isinstance(answer, httpx.Response) else self._unanswered(answer)
            too_long = (error.retry_after or 0) > LONGEST_PAUSE_SECONDS
            if attempt >= self.max_retries or too_long or not _may_retry(error, repeatable):
                raise error
            backoff = min(FIRST_PAUSE_SECONDS * 2**attempt, LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
            yield Pause((error.retry_after or 0) + backoff)
            attempt += 1

    def request(self, method: str, path: str, **options: Any) -> Steps[Any]:
        """The JSON of an `exchange`."""
        answer = yield from self.exchange(method, path, **options)
        try:
            return answer.json()
        except ValueError:
            raise MemfoldError(f"The answer from {self.url} is not JSON. Check the URL.") from None

    def get(self, path: str, /, **query: Any) -> Steps[Any]:
        return self.request("GET", path, query=query, repeatable=True)

    def v2(self, route: str, body: dict[str, Any], *, repeatable: bool = False, wait: float = 0) -> Steps[Any]:
        """The `data` of a POST under /api/v2. It is repeatable if it only reads, or has an idempotency key."""
        only_reads = READS.fullmatch(route.rpartition("/")[2]) or body.get("dry_run")
        repeatable = repeatable or bool(only_reads or body.get("idempotency_key"))
        reply = yield from self.request("POST", f"/api/v2/{route}", body=body, repeatable=repeatable, wait=wait)
        return reply["data"]

    def v2_pages(self, shape: type[T], route: str, body: dict[str, Any]) -> Items[T]:
        return pages(shape, lambda cursor: self.v2(route, body | {"limit": PAGE_SIZE, "cursor": cursor}))

    def _arguments(
        self, method: str, path: str, query: dict[str, Any], body: dict[str, Any] | str | None, headers: dict[str, str]
    ) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self.api_key}", **headers}
        if isinstance(body, dict):
            headers["Content-Type"] = "application/json"
            body = json.dumps(_given(body), ensure_ascii=False, default=milliseconds)
        try:
            url = httpx.URL(self.url + path, params=_given(query))
            return {"method": method, "url": url, "headers": headers, "content": body and body.encode()}
        except UnicodeEncodeError:
            raise InvalidRequestError("The text holds half of a surrogate pair, which is not a character.") from None
        except httpx.InvalidURL as error:
            raise InvalidRequestError(f"The request cannot be sent: {error}.") from None

    def _unanswered(self, cause: httpx.RequestError) -> TransportError:
        kind = UnreachableError if isinstance(cause, NEVER_SENT) else TransportError
        error = kind(f"No answer from a memfold server at {self.url}: {str(cause) or type(cause).__name__}")
        if kind is UnreachableError and (fault := _tls_fault(cause)):
            untrusted = isinstance(fault, ssl.SSLCertVerificationError)
            advice = "For a private CA, set SSL_CERT_FILE" if untrusted else "Check that the server speaks HTTPS"
            error = TlsError(f"TLS with {self.url} failed: {fault}. {advice}.")
        error.__cause__ = cause
        return error


def _tls_fault(error: BaseException | None) -> BaseException | None:
    """A handshake that was only cut off is none: a server that is restarting does that."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return error if type(error) in (ssl.SSLError, ssl.SSLCertVerificationError) else None


def _may_retry(error: MemfoldError, repeatable: bool) -> bool:
    if isinstance(error, TlsError):
        return False
    had_no_effect = isinstance(error, UnreachableError) or error.status == 429 or error.code == "memory_file_busy"
    return had_no_effect or (repeatable and (isinstance(error, TransportError) or error.status in PASSING_STATUSES))


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def write_key(chosen: str | None) -> str:
    """The idempotency key of one write, which all its retries share."""
    if chosen is None:
        return str(uuid4())
    if not (chosen and chosen.isascii() and chosen.isprintable() and chosen == chosen.strip()):
        raise InvalidRequestError("idempotency_key: it must be printable ASCII, with no space at either end.")
    return chosen


def pages(
    shape: type[T], fetch: Callable[[Any], Steps[Any]], items: str = "items", following: str = "next_cursor"
) -> Items[T]:
    """Every item of a listing. `fetch` takes a cursor, which is None for the first page."""
    cursor = None
    while True:
        page = yield from fetch(cursor)
        for item in page[items]:
            yield Item(parse(shape, item))
        if (cursor := page[following]) is None:
            return


@dataclass(frozen=True)
class Scope:
    user: str | None = None
    agent: str | None = None
    partition: str | None = None

    def __post_init__(self) -> None:
        if self.user is not None and self.agent is not None:
            raise InvalidRequestError("Name a user or an agent, not both.")
        for name, value in vars(self).items():
            if value is not None and not value.strip():
                raise InvalidRequestError(f"{name}: it must not be blank.")

    @property
    def entity(self) -> str | None:
        return self.user or self.agent

    @property
    def subject(self) -> dict[str, Any]:
        return {"user_id": self.user, "agent_id": self.agent}

    @property
    def place(self) -> dict[str, Any]:
        return self.subject | {"partition": self.partition}

    @property
    def memories(self) -> dict[str, Any]:
        self.refuse_partition("Memories")
        return {"memory_type": "agent" if self.agent else "user", **self.subject}

    def refuse_partition(self, what: str) -> None:
        """For routes that take none, where leaving it out would quietly reach another partition."""
        if self.partition is not None:
            raise InvalidRequestError(f"{what} take their partition from the key. Use a key limited to it instead.")


class Resource(Generic[Mode]):
    def __init__(self, session: Session[Mode], scope: Scope) -> None:
        self._session: Session[Mode] = session
        self._driver: Mode = session.driver
        self._scope = scope
