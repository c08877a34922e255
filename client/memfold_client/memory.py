"""The entry points: one subject's memory, sync or async."""

import copy
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self, Unpack

import httpx

from memfold_client._drivers import Async, Mode, Steps, Sync, operation
from memfold_client._parsing import parse
from memfold_client._session import Resource, Scope, Session, write_key
from memfold_client.documents import Documents
from memfold_client.errors import AuthenticationError, InvalidRequestError, TlsError
from memfold_client.feed import Feed
from memfold_client.files import Files
from memfold_client.history import History
from memfold_client.memories import (
    Added,
    Asking,
    Filter,
    Memories,
    Message,
    Metadata,
    Method,
    Profile,
    Recalled,
    Searching,
)
from memfold_client.paths import Paths
from memfold_client.procedures import Procedures
from memfold_client.search import Hits, SearchedKind
from memfold_client.tasks import Tasks
from memfold_client.webhooks import Webhooks
from memfold_client.workspace import Workspace

DEFAULT_URL = "http://127.0.0.1:8420"
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class BaseMemory(Resource[Mode]):
    _owns_connections: bool

    @property
    def files(self) -> Files[Mode]:
        return Files(self._session, self._scope)

    @property
    def paths(self) -> Paths[Mode]:
        return Paths(self._session, self._scope)

    @property
    def documents(self) -> Documents[Mode]:
        return Documents(self._session, self._scope)

    @property
    def memories(self) -> Memories[Mode]:
        return Memories(self._session, self._scope)

    @property
    def procedures(self) -> Procedures[Mode]:
        return Procedures(self._session, self._scope)

    @property
    def history(self) -> History[Mode]:
        return History(self._session, self._scope)

    @property
    def feed(self) -> Feed[Mode]:
        return Feed(self._session, self._scope)

    @property
    def tasks(self) -> Tasks[Mode]:
        return Tasks(self._session, self._scope)

    @property
    def webhooks(self) -> Webhooks[Mode]:
        return Webhooks(self._session, self._scope)

    @property
    def workspace(self) -> Workspace[Mode]:
        return Workspace(self._session, self._scope)

    @operation
    def add(
        self,
        messages: str | Sequence[Message | Mapping[str, Any]],
        *,
        session_id: str | None = None,
        idempotency_key: str | None = None,
        time_zone: str | None = None,
        metadata: Metadata | None = None,
        supersedes: Sequence[str] | None = None,
        expires_at: datetime | None = None,
    ) -> Steps[Added[Mode]]:
        """Learn memories from a user's turns, or from an agent's own. A plain string is one such turn.

        `supersedes` has the ids of the memories that the last turn replaces. At `expires_at` the messages are
        deleted, with the memories that only they taught.
        """
        self._scope.refuse_partition("Memories")
        mode, role = ("agent", "assistant") if self._scope.agent else ("chat", "user")
        body = self._scope.subject | {
            "mode": mode,
            "messages": [{"role": role, "content": messages}] if isinstance(messages, str) else list(messages),
            "session_id": session_id,
            "idempotency_key": write_key(idempotency_key),
            "time_zone": time_zone,
            "metadata": metadata,
            "supersedes": supersedes,
            "expires_at": expires_at,
        }
        return parse(Added, (yield from self._session.v2("memory/add", body)), _session=self._session)

    @operation
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        kinds: Sequence[SearchedKind] | None = None,
        method: Method = "hybrid",
        **asking: Unpack[Asking],
    ) -> Steps[Hits]:
        """Files, documents, memories and procedures in one ranking."""
        question = {"query": query, "top_k": limit, "kinds": kinds, "method": method, **asking}
        body = self._scope.place | question
        return parse(Hits, (yield from self._session.v2("search", body)))

    @operation
    def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        max_chars: int | None = None,
        kinds: Sequence[SearchedKind] | None = None,
        min_relevance: float | None = None,
        profile: bool | None = None,
        **more: Unpack[Searching],
    ) -> Steps[Recalled]:
        """What bears on `query`, and the profile. The result's `context` is dated lines, ready for a prompt."""
        options = {"max_chars": max_chars, "kinds": kinds, "min_relevance": min_relevance, "profile": profile}
        body = self._scope.memories | {"query": query, "top_k": limit, **options, **more}
        reply = yield from self._session.v2("memory/recall", body)
        memories = [hit for hit in reply["hits"] if "record" in hit]
        others = [hit for hit in reply["hits"] if "record" not in hit]
        return parse(Recalled, reply | {"hits": memories, "other_hits": others})

    @operation
    def profile(self, *, limit: int | None = None, **where: Unpack[Filter]) -> Steps[Profile]:
        """What applies whatever the question: pinned memories, standing constraints, and who the subject is."""
        body = self._scope.memories | {"limit": limit, **where}
        return parse(Profile, (yield from self._session.v2("memory/profile", body)))

    def of(self, user: str | None = None, *, agent: str | None = None, partition: str | None = None) -> Self:
        """Another subject's memory on the same connections, in this partition unless one is named."""
        other = copy.copy(self)
        other._scope = Scope(user, agent, self._scope.partition if partition is None else partition)
        other._owns_connections = False
        return other


class Memory(BaseMemory[Sync]):
    """The memory of one user or agent. With neither named, listings and searches cover all that the key can read.

    `url` and `api_key` default to MEMFOLD_URL and MEMFOLD_API_KEY. Threads may share an instance.
    """

    def __init__(
        self,
        user: str | None = None,
        *,
        agent: str | None = None,
        partition: str | None = None,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float = 30,
        max_retries: int = 3,
        http_client: httpx.Client | None = None,
    ) -> None:
        scope, url, api_key = Scope(user, agent, partition), _checked_url(url), _checked_key(api_key)
        driver = Sync(http_client or httpx.Client(**_connecting(url)))
        super().__init__(Session(driver, url, api_key, timeout, max_retries), scope)
        self._owns_connections = http_client is None

    def close(self) -> None:
        if self._owns_connections:
            self._driver.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncMemory(BaseMemory[Async]):
    """`Memory` for asyncio: its methods are awaited, and its listings take `async for`."""

    def __init__(
        self,
        user: str | None = None,
        *,
        agent: str | None = None,
        partition: str | None = None,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float = 30,
        max_retries: int = 3,
        http_client: httpx.AsyncClient | None = None,
    ) -> None:
        scope, url, api_key = Scope(user, agent, partition), _checked_url(url), _checked_key(api_key)
        driver = Async(http_client or httpx.AsyncClient(**_connecting(url)))
        super().__init__(Session(driver, url, api_key, timeout, max_retries), scope)
        self._owns_connections = http_client is None

    async def close(self) -> None:
        if self._owns_connections:
            await self._driver.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


def _checked_url(url: str | None) -> str:
    url = (url or os.environ.get("MEMFOLD_URL") or DEFAULT_URL).strip().rstrip("/")
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InvalidRequestError(f"The server's URL is not valid: {error}.") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InvalidRequestError(f"The server's URL must start with http:// or https://, as in {DEFAULT_URL}.")
    return url


def _checked_key(api_key: str | None) -> str:
    key = (os.environ.get("MEMFOLD_API_KEY", "") if api_key is None else api_key).strip()
    if not key:
        raise AuthenticationError("There is no API key. Pass api_key, or set MEMFOLD_API_KEY.")
    if not (key.isascii() and key.isprintable()):
        raise AuthenticationError("The API key holds a character that no key has. Copy it again.")
    return key


def _connecting(url: str) -> dict[str, Any]:
    """A proxy named in the environment could not reach this machine's loopback, but its certificates count there."""
    address = httpx.URL(url)
    try:
        verify = httpx.create_ssl_context(trust_env=address.scheme == "https")
    except OSError as error:
        raise TlsError(f"The certificates in SSL_CERT_FILE cannot be read: {error.strerror}.") from error
    return {"trust_env": address.host not in LOOPBACK, "verify": verify}
