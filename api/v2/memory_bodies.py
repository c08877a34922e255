"""The bodies of `memory/…`."""

from typing import Annotated, Self

import orjson
from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator
from pydantic.config import JsonDict

from api.fields import MAX_INTEGER, Identifier, Label, Storable, Text, TimeZone, Version
from api.messages import Block, Turn, text_of
from api.v2.envelope import Body, Milliseconds, from_milliseconds, parse_id
from api.v2.shapes import (
    BOTH_SUBJECTS,
    STRING,
    ItemId,
    Kinds,
    OneSubject,
    Paged,
    Question,
    having,
    refusing,
)
from events.domain.memories.model import MAX_MEMORY_CHARACTERS, MAX_METADATA_BYTES
from events.domain.memories.rules import NOTHING_TO_SUPERSEDE
from events.domain.messages.model import Message, Mode
from events.domain.messages.rules import Add
from events.domain.model import subject_type
from projections.current.facets import MAX_METADATA_TERMS, MemoryFilter
from projections.current.memories import MemoryType, Whose

MAX_MESSAGES = 500
MAX_MESSAGE_CHARACTERS = 100_000
MAX_SUPERSEDED = 20

STORED_ROLES = {role: role for role in ("user", "assistant", "system", "tool")} | {"function": "tool"}

WRONG_SUBJECT = (
    having(memory_type={"const": "user"}, agent_id=STRING),
    having(memory_type={"const": "agent"}, user_id=STRING),
)
NO_SUBJECT: JsonDict = {"properties": {"user_id": {"type": "null"}, "agent_id": {"type": "null"}}}

Value = (
    Text | bool | Annotated[int, Field(ge=-MAX_INTEGER, le=MAX_INTEGER)] | Annotated[float, Field(allow_inf_nan=False)]
)


def _small(metadata: dict[str, Value]) -> dict[str, Value]:
    if len(orjson.dumps(metadata)) > MAX_METADATA_BYTES:
        raise ValueError(f"it must be at most {MAX_METADATA_BYTES:,} bytes of JSON")
    return metadata


Metadata = Annotated[dict[Label, Value], Field(max_length=MAX_METADATA_TERMS), AfterValidator(_small)]


class ChatMessage(Turn):
    """Its text is kept. Tool calls, images and other fields are passed over."""

    name: Label | None = Field(None, description="Who spoke.")
    type: Label | None = Field(None, description="What an item without a role is, such as `function_call`.")
    id: Identifier | None = Field(None, description="Your own; it comes back in `source_message_ids`.")
    timestamp: Milliseconds | None = Field(None, description="When it was said. By default, now.")

    @field_validator("content", "parts")
    @classmethod
    def _within_limit(cls, blocks: list[Block] | None) -> list[Block] | None:
        if len(text_of(blocks)) > MAX_MESSAGE_CHARACTERS:
            raise ValueError(f"it must have at most {MAX_MESSAGE_CHARACTERS:,} characters")
        return blocks

    @model_validator(mode="after")
    def _is_a_message(self) -> Self:
        if (self.text or self.role or not self.type) and self.usual_role not in STORED_ROLES:
            raise ValueError("its role must be user, assistant, system, developer or tool")
        if self.usual_role == "user" and not self.model_fields_set & {"content", "parts"}:
            raise ValueError("a user's message needs content")
        return self

    @property
    def message(self) -> Message:
        said_at = from_milliseconds(self.timestamp) if self.timestamp else None
        role = STORED_ROLES[self.usual_role]
        return Message(role=role, content=self.text, speaker=self.name or "", id=self.id, said_at=said_at)


class AddMemories(OneSubject):
    """Names exactly one of `user_id` and `agent_id`."""

    model_config = ConfigDict(json_schema_extra=refusing(BOTH_SUBJECTS, NO_SUBJECT))

    mode: Mode = Field(description="`chat` learns from the user's turns, `agent` from the assistant's.")
    session_id: Identifier | None = None
    idempotency_key: Identifier | None = None
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)]
    time_zone: TimeZone | None = None
    metadata: Metadata | None = Field(None, description="Goes with every memory that the messages teach.")
    supersedes: Annotated[list[ItemId], Field(max_length=MAX_SUPERSEDED)] | None = Field(
        None, description="The memories that the last message replaces."
    )
    expires_at: Milliseconds | None = Field(None, description="Then they are deleted, with what only they taught.")

    @property
    def command(self) -> Add:
        return Add(
            messages=[sent.message for sent in self.messages if sent.text],
            mode=self.mode,
            session=self.session_id,
            zone=self.time_zone or "",
            metadata=self.metadata or {},
            expires_at=None if self.expires_at is None else from_milliseconds(self.expires_at),
            supersedes=tuple(dict.fromkeys(parse_id(one, NOTHING_TO_SUPERSEDE) for one in self.supersedes or ())),
        )


class MemorySelection(OneSubject):
    model_config = ConfigDict(json_schema_extra=refusing(*WRONG_SUBJECT))

    memory_type: MemoryType
    session_id: Identifier | None = None
    category: Label | None = None
    since: Milliseconds | None = Field(None, description="Last said at this time or later.")
    until: Milliseconds | None = Field(None, description="Last said at this time or earlier.")
    metadata: dict[Label, Value | dict[Label, Value | list[Value]]] | None = Field(
        None, description="For each name a value, or operators and values: eq, ne, gt, gte, lt, lte, in."
    )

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

    @property
    def filter(self) -> MemoryFilter:
        return MemoryFilter(
            session=self.session_id,
            category=self.category,
            since=from_milliseconds(self.since) if self.since else None,
            until=from_milliseconds(self.until) if self.until else None,
            metadata=self.metadata or {},
        )


class SearchMemories(MemorySelection, Question):
    pass


class RecallMemories(SearchMemories):
    include_assistant: bool = Field(True, description="Whether what the assistant said may be recalled.")
    max_chars: Annotated[int, Field(ge=1, le=1_000_000)] = 8000
    min_relevance: Annotated[float, Field(ge=0, le=1)] = 0
    profile: bool = Field(True, description="Whether the subject's profile gets a share of the context.")
    kinds: Kinds | None = Field(None, description="By default, memories alone.")
    partition: Identifier | None = None


class ListMemories(MemorySelection, Paged):
    include_assistant: bool = Field(False, description="Also what the assistant said in the subject's chats.")


class ReadProfile(MemorySelection):
    model_config = ConfigDict(json_schema_extra=refusing(*WRONG_SUBJECT, NO_SUBJECT))

    limit: Annotated[int, Field(ge=1, le=100)] = 30


class MemoryId(Body):
    id: ItemId


class MemoryHistory(MemoryId, Paged):
    pass


class UpdateMemory(MemoryId):
    content: Annotated[str, Field(min_length=1, max_length=MAX_MEMORY_CHARACTERS), Storable]
    expected_version: Version


class DeleteMemory(MemoryId):
    hard: bool = Field(False, description="Erase it, its history and the messages it was taken from.")
