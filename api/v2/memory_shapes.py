"""The replies of `memory/…`."""

from collections.abc import Sequence
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from api.v2.envelope import Milliseconds, Page, milliseconds
from api.v2.hit_shapes import AnyHit
from api.v2.shapes import (
    Availability,
    Relevance,
    WithheldCount,
    Written,
    expires_at,
    fused_score,
)
from events.domain.access import Caller
from events.domain.memories.model import Ending, Memory, Revision
from events.domain.model import subject_id, subject_type
from events.domain.review import Verification
from events.store import tasks
from events.store.head import Head
from projections.current.memories import MemoryType
from projections.search.finder import Found, Method, Profiled
from projections.search.profile import Sort

Status = Literal["active", Ending]


class Accepted(Written):
    status: tasks.Status
    accepted_messages: int
    idempotent_replay: bool
    created_at: Milliseconds


class MemoryText(BaseModel):
    id: UUID
    version: int
    content: str = Field(description="A key reads it behind `[unverified] ` until a person approves it.")
    verification: Verification
    availability: Availability
    updated_at: Milliseconds

    @staticmethod
    def of(stream: UUID, revision: Revision, content: str) -> "MemoryText":
        return MemoryText(
            id=stream,
            version=revision.version,
            content=content,
            verification=revision.trust.verification,
            availability=revision.trust.availability,
            updated_at=milliseconds(revision.at),
        )

    @staticmethod
    def current(head: Head[Memory], caller: Caller) -> "MemoryText":
        memory = head.state
        text = MemoryText.of(head.stream, memory.revision, memory.trust.shown(memory.content, caller))
        return text.model_copy(update={"availability": "withheld"}) if memory.is_hidden else text


class MemoryRecord(MemoryText):
    memory_type: MemoryType
    subject_id: str
    workspace_id: UUID
    session_id: str | None = Field(description="The session in which it was last said.")
    speaker: str | None
    role: str | None = Field(description="Of the message that it came from: `user` or `assistant`, if it is known.")
    metadata: dict[str, Any]
    pinned: bool
    expires_at: Milliseconds | None = Field(description="Its own. It also goes when all its messages have expired.")
    category: str
    confidence: float = Field(description="How plainly the words assert it; not how likely it is to be true.")
    status: Status
    superseded_by: UUID | None
    source_message_ids: list[str]
    said_at: Milliseconds
    created_at: Milliseconds
    topic: str | None = Field(description="What a language model says that it settles, such as `home city`.")
    valid_from: str | None = Field(description="When it became true, if that was said: YYYY, YYYY-MM or YYYY-MM-DD.")
    valid_until: str | None = Field(description="When it stops being true, or stopped, in the same form.")


class MemoryVersion(MemoryText):
    written_by: str


class MemoryVersions(Page[MemoryVersion]):
    status: Status
    superseded_by: UUID | None
    supersedes: list[UUID] = Field(description="Each has a history of its own.")


class OneMemory(BaseModel):
    record: MemoryRecord


class UpdatedMemory(Written):
    record: MemoryRecord | MemoryText = Field(description="A key that may not read it gets only what it sent.")


class MemoryHit(BaseModel):
    kind: Literal["memory"]
    record: MemoryRecord
    relevance: Relevance
    score: float = Field(description="2 / (60 + rank): a position, not a confidence.")
    rank: int
    vector_rank: int | None
    lexical_rank: int | None


class MemoryHits(BaseModel):
    hits: list[MemoryHit]
    method: Method
    withheld_count: WithheldCount


class RecalledMemory(MemoryHit):
    followed_by: UUID | None = Field(description="A later memory that seems to replace it. This is a guess.")


class ProfileItem(BaseModel):
    record: MemoryRecord
    reason: Sort = Field(description="Why it applies whatever the question.")


class Profile(BaseModel):
    items: list[ProfileItem]
    context: str = Field(description="One dated line for each item.")
    withheld_count: WithheldCount


class Recalled(BaseModel):
    hits: list[RecalledMemory | AnyHit] = Field(description="Memories alone, unless `kinds` asks for others.")
    method: Method
    withheld_count: WithheldCount
    context: str = Field(description="One dated line for each hit, and then for each item of `profile`.")
    profile: list[ProfileItem] = Field(description="What applies whatever the question, and is not among the hits.")


def record_of(head: Head[Memory], caller: Caller, superseded_by: UUID | None = None) -> MemoryRecord:
    """It may be shared between replies."""
    return head.derived(("record", caller.is_person, superseded_by), lambda: _record(head, caller, superseded_by))


def _record(head: Head[Memory], caller: Caller, superseded_by: UUID | None) -> MemoryRecord:
    memory = head.state
    return MemoryRecord(
        **vars(MemoryText.current(head, caller)),
        memory_type="agent" if subject_type(memory.place.subject) == "agent" else "user",
        subject_id=subject_id(memory.place.subject) or "",
        workspace_id=head.workspace,
        session_id=latest.session if (latest := memory.latest) else None,
        speaker=memory.speaker or None,
        role=memory.role or None,
        metadata=memory.metadata,
        pinned=memory.pinned,
        expires_at=expires_at(memory),
        category=memory.category,
        confidence=memory.confidence,
        status=memory.ending or "active",
        superseded_by=superseded_by,
        source_message_ids=memory.message_ids,
        said_at=milliseconds(memory.said_at),
        created_at=milliseconds(memory.created_at),
        topic=(gist.topic or None) if (gist := memory.gist) else None,
        valid_from=gist.valid_from if gist else None,
        valid_until=memory.valid_until,
    )


def hit_of(found: Found, rank: int, caller: Caller, superseded_by: UUID | None = None) -> MemoryHit:
    return MemoryHit(
        kind="memory",
        record=record_of(found.head, caller, superseded_by),
        relevance=found.hit.fit,
        score=fused_score(rank),
        rank=rank,
        vector_rank=found.hit.vector_rank,
        lexical_rank=found.hit.lexical_rank,
    )


def profile_of(profile: Sequence[Profiled], caller: Caller) -> list[ProfileItem]:
    return [ProfileItem(record=record_of(one.head, caller), reason=one.sort) for one in profile]
