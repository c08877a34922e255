"""What the routes for memories, procedures, review and search have in common."""

from typing import Annotated, Any, Generic, Literal, Self, TypeVar, get_args
from uuid import UUID

from fastapi import Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, model_validator
from pydantic.config import JsonDict

from api.fields import Identifier, NotBlank, Storable, TimeZone, Version, decode_cursor, encode_cursor
from api.v2.envelope import Body, Cursor, Limit, Milliseconds, Page, from_milliseconds, milliseconds
from events.commands.items import Item
from events.domain.expiry import Expiry
from events.domain.model import State, agent, subject_id, subject_type, user
from events.store.head import Head
from events.text.zones import zone_of
from projections.current.cursor_pages import Position
from projections.search.finder import MAX_QUERY_CHARACTERS, Method
from projections.search.query import Asking

T = TypeVar("T")

POSITION = TypeAdapter(tuple[AwareDatetime, UUID])
VERSION: TypeAdapter[int] = TypeAdapter(Version)
FUSION_OFFSET = 60

Availability = Literal["served", "withheld"]
ItemId = Annotated[str, Field(max_length=128), Storable]
SearchedKind = Literal["memory_file", "document", "path_file", "memory", "fact", "procedure"]
Kinds = Annotated[list[SearchedKind], Field(min_length=1, max_length=len(get_args(SearchedKind)))]
Relevance = Annotated[
    float, Field(description="From 0 to 1: the chance that it, or a hit below it, speaks of what was asked.")
]
WithheldCount = Annotated[
    int, Field(ge=0, description="Items of the whole selection kept from keys, whatever the query and the filters.")
]
ExpiresAt = Annotated[Milliseconds | Literal["never"], Field(description="When it is to be deleted.")]


def expiry_of(given: ExpiresAt | None) -> Expiry | None:
    return from_milliseconds(given) if isinstance(given, int) else given


def expires_at(item: State | Item) -> int | None:
    return milliseconds(item.expires_at) if item.expires_at else None


def having(**fields: JsonDict) -> JsonDict:
    return {"required": list(fields), "properties": dict(fields)}


def refusing(*bodies: JsonDict) -> JsonDict:
    """Tells the OpenAPI document of the combinations that a model's validator refuses."""
    return {"not": {"anyOf": list(bodies)}}


STRING: JsonDict = {"type": "string"}
BOTH_SUBJECTS = having(user_id=STRING, agent_id=STRING)


class OneSubject(Body):
    model_config = ConfigDict(json_schema_extra=refusing(BOTH_SUBJECTS))

    user_id: Identifier | None = None
    agent_id: Identifier | None = None

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if self.user_id and self.agent_id:
            raise ValueError("send user_id or agent_id, not both")
        return self

    @property
    def subject(self) -> str | None:
        return user(self.user_id) if self.user_id else agent(self.agent_id) if self.agent_id else None


class Paged(Body):
    limit: Limit = 50
    cursor: Cursor | None = None

    @property
    def after(self) -> Position | None:
        return None if self.cursor is None else decode_cursor(self.cursor, POSITION)

    @property
    def before_version(self) -> int | None:
        return None if self.cursor is None else decode_cursor(self.cursor, VERSION)


class Query(Body):
    query: Annotated[str, Field(min_length=1, max_length=MAX_QUERY_CHARACTERS), Storable, NotBlank]
    top_k: Annotated[int, Field(ge=1, le=100)] = 10
    method: Method = "hybrid"


class Question(Query):
    """A query that memories may answer."""

    now: Milliseconds | None = Field(None, description='What "yesterday" is counted from. By default, the clock.')
    time_zone: TimeZone | None = None
    include_assistant: bool = Field(False, description="Also what the assistant said in a user's chats.")

    @property
    def asking(self) -> Asking:
        now = from_milliseconds(self.now) if self.now else None
        return Asking(now=now, zone=zone_of(self.time_zone or ""), assistant=self.include_assistant)


class CountedPage(Page[T], Generic[T]):
    withheld_count: WithheldCount


class Written(BaseModel):
    task_id: UUID


class Located(BaseModel):
    workspace_id: UUID
    partition: str | None
    subject_type: str | None = Field(description="`user` or `agent`; null for the owner's own space.")
    subject_id: str | None


def location_of(head: Head[Any]) -> Located:
    place = head.state.place
    return Located(
        workspace_id=head.workspace,
        partition=place.partition or None,
        subject_type=subject_type(place.subject),
        subject_id=subject_id(place.subject),
    )


def cursor_of(position: Position | int | None) -> str | None:
    return None if position is None else encode_cursor(position)


def fused_score(rank: int) -> float:
    return 2 / (FUSION_OFFSET + rank)


def announce(response: Response, task: UUID) -> UUID:
    """Name a write's task in the header, and return it for the body."""
    response.headers["X-Task-Id"] = str(task)
    return task
