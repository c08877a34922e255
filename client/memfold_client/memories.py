"""Memories: short statements learned from messages."""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict, Unpack

from memfold_client._drivers import Items, Mode, Steps, listing, operation
from memfold_client._parsing import parse
from memfold_client._session import Resource
from memfold_client.expiry import Expiry, ExpirySet
from memfold_client.search import Hit
from memfold_client.search import Verification as Verification
from memfold_client.tasks import Write

Method = Literal["hybrid", "vector", "lexical"]
Availability = Literal["served", "withheld"]
Metadata = Mapping[str, str | int | float | bool]


class Message(TypedDict):
    role: Literal["user", "assistant", "system", "tool"]
    content: str
    name: NotRequired[str]
    id: NotRequired[str]
    timestamp: NotRequired[datetime | int]  # with a time zone, or in Unix milliseconds


class Filter(TypedDict, total=False):
    """Which memories a read covers. Times have a time zone, or are Unix milliseconds."""

    session_id: str | None
    category: str | None
    since: datetime | int | None  # when it was last said
    until: datetime | int | None
    metadata: Mapping[str, Any] | None  # for each name a value, or operators such as {"gte": 3}


class Asking(TypedDict, total=False):
    """The circumstances of a query."""

    now: datetime | int | None  # what "yesterday" is counted from
    time_zone: str | None  # such as "Europe/Oslo" or "-07:00"
    include_assistant: bool | None  # by default only recall gives what the assistant said


class Searching(Filter, Asking, total=False):
    pass


@dataclass(frozen=True, kw_only=True)
class MemoryText:
    id: str
    version: int
    content: str  # behind "[unverified] " until a person approves it
    verification: Verification
    availability: Availability
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class MemoryRecord(MemoryText):
    memory_type: Literal["user", "agent"]
    subject_id: str
    session_id: str | None
    speaker: str | None
    category: str
    confidence: float
    status: str
    superseded_by: str | None
    source_message_ids: list[str]
    said_at: datetime
    created_at: datetime
    role: str | None = None  # of the message that it came from
    metadata: dict[str, Any] = field(default_factory=dict)
    pinned: bool = False
    expires_at: datetime | None = None
    topic: str | None = None  # what a language model says that it settles
    valid_from: str | None = None  # such as "2023", "2023-04" or "2023-04-03"
    valid_until: str | None = None


@dataclass(frozen=True, kw_only=True)
class MemoryVersion(MemoryText):
    written_by: str


@dataclass(frozen=True, kw_only=True)
class Added(Write[Mode]):
    accepted_messages: int
    idempotent_replay: bool


@dataclass(frozen=True, kw_only=True)
class MemoryWrite(MemoryText, Write[Mode]):
    pass


@dataclass(frozen=True, kw_only=True)
class MemoryHit:
    record: MemoryRecord
    rank: int
    score: float
    relevance: float = 0  # from 0 to 1; it is low for every hit when nothing fits
    followed_by: str | None = None  # in recall: the id of a later memory that seems to replace it


@dataclass(frozen=True, kw_only=True)
class MemoryHits:
    hits: list[MemoryHit]
    withheld_count: int


@dataclass(frozen=True, kw_only=True)
class ProfileItem:
    record: MemoryRecord
    reason: Literal["pinned", "constraint", "identity"]


@dataclass(frozen=True, kw_only=True)
class Profile:
    items: list[ProfileItem]
    context: str
    withheld_count: int


@dataclass(frozen=True, kw_only=True)
class Recalled(MemoryHits):
    context: str
    profile: list[ProfileItem] = field(default_factory=list)  # in the context, besides the hits
    other_hits: list[Hit] = field(default_factory=list)  # of the other `kinds` that were asked for


class Memories(Resource[Mode]):
    """`Memory.add` stores them, and `Memory.recall` writes them out for a prompt."""

    @listing
    def list(self, *, include_assistant: bool | None = None, **where: Unpack[Filter]) -> Items[MemoryRecord]:
        """Newest first."""
        body = self._scope.memories | {"include_assistant": include_assistant, **where}
        return self._session.v2_pages(MemoryRecord, "memory/list", body)

    @operation
    def search(
        self, query: str, *, limit: int = 10, method: Method = "hybrid", **more: Unpack[Searching]
    ) -> Steps[MemoryHits]:
        body = self._scope.memories | {"query": query, "top_k": limit, "method": method, **more}
        return parse(MemoryHits, (yield from self._session.v2("memory/search", body)))

    @operation
    def pin(self, id: str) -> Steps[Write[Mode]]:
        """Put it first in the profile, and so in every context."""
        return parse(Write, (yield from self._session.v2("memory/pin", {"id": id})), _session=self._session)

    @operation
    def unpin(self, id: str) -> Steps[Write[Mode]]:
        return parse(Write, (yield from self._session.v2("memory/unpin", {"id": id})), _session=self._session)

    @operation
    def expire(self, id: str, at: Expiry) -> Steps[ExpirySet[Mode]]:
        """Have it deleted at a time, or "never"."""
        reply = yield from self._session.v2("expiry/set", {"id": id, "expires_at": at})
        return parse(ExpirySet, reply, _session=self._session)

    @operation
    def get(self, id: str) -> Steps[MemoryRecord]:
        return parse(MemoryRecord, (yield from self._session.v2("memory/get", {"id": id}))["record"])

    @operation
    def near(self, id: str) -> Steps[builtins.list[MemoryRecord]]:
        """Up to three earlier memories that this one may replace."""
        return [parse(MemoryRecord, item) for item in (yield from self._session.v2("memory/near", {"id": id}))["items"]]

    @listing
    def versions(self, id: str) -> Items[MemoryVersion]:
        """Newest first."""
        return self._session.v2_pages(MemoryVersion, "memory/history", {"id": id})

    @operation
    def update(self, id: str, content: str, *, expected_version: int) -> Steps[MemoryWrite[Mode]]:
        body: dict[str, Any] = {"id": id, "content": content, "expected_version": expected_version}
        reply = yield from self._session.v2("memory/update", body)
        return parse(MemoryWrite, reply | reply["record"], _session=self._session)

    @operation
    def delete(self, id: str, *, hard: bool = False) -> Steps[Write[Mode]]:
        """`hard` also erases its history and the messages it was taken from."""
        reply = yield from self._session.v2("memory/delete", {"id": id, "hard": hard})
        return parse(Write, reply, _session=self._session)
