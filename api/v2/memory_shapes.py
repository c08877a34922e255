"""The bodies and replies of `memory/…`."""

from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.config import JsonDict

from api.fields import Identifier, Label, Storable, Version
from api.v2.envelope import Body, Milliseconds, Page, from_milliseconds, milliseconds
from api.v2.shapes import (
    BOTH_SUBJECTS,
    STRING,
    Availability,
    ItemId,
    OneSubject,
    Paged,
    Question,
    WithheldCount,
    Written,
    fused_score,
    having,
    refusing,
)
from events.domain.access import Caller
from events.domain.memories.model import Ending, Memory, Revision
from events.domain.messages.model import Message, Mode
from events.domain.model import subject_id, subject_type
from events.domain.review import Verification
from events.store import tasks
from events.store.head import Head
from projections.current.memories import MemoryType, Whose
from projections.search.finder import Found, Method

MAX_MESSAGES = 500
MAX_MESSAGE_CHARACTERS = 100_000
MAX_MEMORY_CHARACTERS = 8000

NO_SUBJECT: JsonDict = {"properties": {"user_id": {"type": "null"}, "agent_id": {"type": "null"}}}

Status = Literal["active", Ending]


class ChatMessage(Body):
    role: Literal["user", "assistant", "system", "tool"]
    content: Annotated[str, Field(min_length=1, max_length=MAX_MESSAGE_CHARACTERS), Storable]
    name: Label | None = Field(None, description="Who spoke.")
    id: Identifier | None = Field(None, description="Your own; it comes back in `source_message_ids`.")
    timestamp: Milliseconds | None = Field(None, description="When it was said. By default, now.")

    @property
    def message(self) -> Message:
        said_at = from_milliseconds(self.timestamp) if self.timestamp else None
        return Message(role=self.role, content=self.content, speaker=self.name or "", id=self.id, said_at=said_at)


class AddMemories(OneSubject):
    """Names exactly one of `user_id` and `agent_id`."""

    model_config = ConfigDict(json_schema_extra=refusing(BOTH_SUBJECTS, NO_SUBJECT))

    mode: Mode = Field(description="`chat` learns from the user's turns, `agent` from the assistant's.")
    session_id: Identifier | None = None
    idempotency_key: Identifier | None = None
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)]


class MemorySelection(OneSubject):
    model_config = ConfigDict(
        json_schema_extra=refusing(
            having(memory_type={"const": "user"}, agent_id=STRING),
            having(memory_type={"const": "agent"}, user_id=STRING),
        )
    )

    memory_type: MemoryType

    @model_validator(mode="after")
    def _subject_fits_type(self) -> Self:
        if self.subject and subject_type(self.subject) != self.memory_type:
            raise ValueError(
                f"memory_type {self.memory_type} takes {self.memory_type}_id, not {subject_type(self.subject)}_id"
            )
        return self

    @property
    def whose(self) -> Whose:
        return Whose(self.memory_type, self.user_id or self.agent_id)


class SearchMemories(MemorySelection, Question):
    pass


class RecallMemories(SearchMemories):
    max_chars: Annotated[int, Field(ge=1, le=1_000_000)] = 8000


class ListMemories(MemorySelection, Paged):
    session_id: Identifier | None = None
    category: Label | None = None


class MemoryId(Body):
    id: ItemId


class MemoryHistory(MemoryId, Paged):
    pass


class UpdateMemory(MemoryId):
    content: Annotated[str, Field(min_length=1, max_length=MAX_MEMORY_CHARACTERS), Storable]
    expected_version: Version


class DeleteMemory(MemoryId):
    hard: bool = Field(False, description="Erase it, its history and the messages it was taken from.")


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


class MemoryRecord(MemoryText):
    memory_type: MemoryType
    subject_id: str
    workspace_id: UUID
    session_id: str | None = Field(description="The session in which it was last said.")
    speaker: str | None
    category: str
    confidence: float = Field(description="How plainly the words assert it; not how likely it is to be true.")
    status: Status
    superseded_by: UUID | None
    source_message_ids: list[str]
    said_at: Milliseconds
    created_at: Milliseconds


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
    record: MemoryRecord
    score: float = Field(description="2 / (60 + rank): a position, not a confidence.")
    rank: int
    vector_rank: int | None
    lexical_rank: int | None


class MemoryHits(BaseModel):
    hits: list[MemoryHit]
    method: Method
    withheld_count: WithheldCount


class Recalled(MemoryHits):
    context: str = Field(description="One dated line for each hit.")


def record_of(head: Head[Memory], caller: Caller, superseded_by: UUID | None = None) -> MemoryRecord:
    memory = head.state
    return MemoryRecord(
        **dict(MemoryText.of(head.stream, memory.revision, memory.trust.shown(memory.content, caller))),
        memory_type="agent" if subject_type(memory.place.subject) == "agent" else "user",
        subject_id=subject_id(memory.place.subject) or "",
        workspace_id=head.workspace,
        session_id=latest.session if (latest := memory.latest) else None,
        speaker=memory.speaker or None,
        category=memory.category,
        confidence=memory.confidence,
        status=memory.ending or "active",
        superseded_by=superseded_by,
        source_message_ids=memory.message_ids,
        said_at=milliseconds(memory.said_at),
        created_at=milliseconds(memory.created_at),
    )


def hits_of(found: list[Found], caller: Caller) -> list[MemoryHit]:
    return [
        MemoryHit(
            record=record_of(one.head, caller),
            score=fused_score(rank),
            rank=rank,
            vector_rank=one.hit.vector_rank,
            lexical_rank=one.hit.lexical_rank,
        )
        for rank, one in enumerate(found, 1)
    ]
