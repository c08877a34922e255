"""A memory, and the other replies that several routes give."""

from datetime import date, datetime
from typing import Any, Generic, Self, TypeVar
from uuid import UUID

from fastapi import Request
from pydantic import BaseModel, Field

from api.mem0 import labels
from api.mem0.times import last_day
from events.domain.access import Caller
from events.domain.model import subject_id, subject_type
from projections.current.memory_conditions import Matched

T = TypeVar("T")


class Scoped(BaseModel):
    user_id: str | None
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    session_id: str | None = Field(description="The same as `run_id`, as mem0 uses both names.")
    metadata: dict[str, Any]
    categories: list[str]

    @staticmethod
    def of(matched: Matched) -> "Scoped":
        memory, sayings = matched.head.state, matched.sayings
        metadata = {name: value for saying in sayings for name, value in saying.metadata.items()}
        run = next((saying.session for saying in reversed(sayings) if saying.session), None)
        whose, is_users = subject_id(memory.place.subject), subject_type(memory.place.subject) == "user"
        categories = metadata.get(labels.CATEGORIES)
        return Scoped(
            user_id=whose if is_users else None,
            agent_id=_text(metadata.get(labels.AGENT)) if is_users else whose,
            app_id=_text(metadata.get(labels.APP)),
            run_id=run,
            session_id=run,
            metadata=labels.public(metadata),
            categories=list(map(str, categories)) if isinstance(categories, list) else [memory.category],
        )


def _text(value: Any) -> str | None:
    """The Memory API can store a number under these names too."""
    return None if value is None else str(value)


class Mem0Text(BaseModel):
    id: UUID
    memory: str = Field(description="It stands behind `[unverified] ` until a person approves it.")


class Mem0Memory(Scoped, Mem0Text):
    created_at: datetime = Field(description="When it was first said.")
    updated_at: datetime = Field(description="When it was last said or changed.")
    expiration_date: date | None = Field(description="Its last day, in UTC.")
    replaced_by: UUID | None = None

    @classmethod
    def shown(cls, matched: Matched, caller: Caller, **more: Any) -> Self:
        memory = matched.head.state
        return cls(
            id=matched.head.stream,
            memory=memory.trust.shown(memory.content, caller),
            created_at=memory.first_said_at,
            updated_at=memory.changed_at,
            expiration_date=last_day(memory.expires_at) if memory.expires_at else None,
            **dict(Scoped.of(matched)),
            **more,
        )


class Mem0Page(BaseModel, Generic[T]):
    count: int
    next: str | None
    previous: str | None
    results: list[T]


def paging(request: Request, page: int, size: int, count: int) -> dict[str, Any]:
    def link(number: int) -> str:
        return str(request.url.include_query_params(page=number, page_size=size))

    following = link(page + 1) if page * size < count else None
    return {"count": count, "next": following, "previous": link(page - 1) if page > 1 else None}


class Notice(BaseModel):
    message: str


class Removal(Notice):
    event_id: UUID = Field(description="It has succeeded already.")
