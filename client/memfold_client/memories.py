"""Memories: short statements learned from messages."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict

from memfold_client._drivers import Items, Mode, Steps, listing, operation
from memfold_client._parsing import parse
from memfold_client._session import Resource
from memfold_client.tasks import Write

Method = Literal["hybrid", "vector", "lexical"]
Verification = Literal["unverified", "approved", "rejected"]
Availability = Literal["served", "withheld"]


class Message(TypedDict):
    role: Literal["user", "assistant", "system", "tool"]
    content: str
    name: NotRequired[str]
    id: NotRequired[str]
    timestamp: NotRequired[datetime | int]  # with a time zone, or in Unix milliseconds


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


@dataclass(frozen=True, kw_only=True)
class MemoryHits:
    hits: list[MemoryHit]
    withheld_count: int


@dataclass(frozen=True, kw_only=True)
class Recalled(MemoryHits):
    context: str


class Memories(Resource[Mode]):
    """`Memory.add` stores them, and `Memory.recall` writes them out for a prompt."""

    @listing
    def list(self, *, session_id: str | None = None, category: str | None = None) -> Items[MemoryRecord]:
        """Newest first."""
        body = self._scope.memories | {"session_id": session_id, "category": category}
        return self._session.v2_pages(MemoryRecord, "memory/list", body)

    @operation
    def search(self, query: str, *, limit: int = 10, method: Method = "hybrid") -> Steps[MemoryHits]:
        body = self._scope.memories | {"query": query, "top_k": limit, "method": method}
        return parse(MemoryHits, (yield from self._session.v2("memory/search", body)))

    @operation
    def get(self, id: str) -> Steps[MemoryRecord]:
        return parse(MemoryRecord, (yield from self._session.v2("memory/get", {"id": id}))["record"])

    @listing
    def versions(self, id: str) -> Items[MemoryVersion]:
        """Newest first."""
        return self._session.v2_pages(MemoryVersion, "memory/history", {"id": id})

    @operation
    def update(self, id: str, content: str, *, expected_version: int) -> Steps[MemoryWrite[Mode]]:
        body: dict[str, Any] = {"id": id, "content": content, "expected_version": expected_version}
        reply = yield from self._session.v2("memory/update", body, repeatable=False)
        return parse(MemoryWrite, reply | reply["record"], _session=self._session)

    @operation
    def delete(self, id: str, *, hard: bool = False) -> Steps[Write[Mode]]:
        """`hard` also erases its history and the messages it was taken from."""
        reply = yield from self._session.v2("memory/delete", {"id": id, "hard": hard}, repeatable=False)
        return parse(Write, reply, _session=self._session)
