"""A batch of messages or a conversation: its events, and their fold."""

from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, assert_never
from uuid import UUID

from blake3 import blake3

from events.domain.model import Event, Kind, Link, Place, Stamp, State

Mode = Literal["chat", "agent"]
SPEAKING_ROLES = ("user", "assistant")

LEARNED_ROLES: dict[Mode, tuple[str, ...]] = {"chat": ("user",), "agent": ("assistant",)}


@dataclass(frozen=True, kw_only=True)
class Message:
    role: str
    content: str = field(repr=False)
    speaker: str = ""
    id: str | None = None  # the caller's own
    said_at: datetime | None = None  # the fold fills in the time of storing


def mark_of(place: Place, message: Message) -> UUID | None:
    """By this a session knows a message that is sent again."""
    said = (place.partition, place.subject, place.name, message.id or "", message.role, message.content)
    return UUID(bytes=blake3("\0".join(said).encode()).digest(16)) if place.name and message.id else None


def emptied_name(session: str) -> str:
    """The name of a session's batches that erasure has left without a message."""
    return blake3(session.encode()).hexdigest(16)


@dataclass(frozen=True, kw_only=True)
class MessagesStored(Event):
    """Starts the stream, or replaces all of its messages."""

    type: ClassVar[str] = "messages_stored"

    place: Place
    messages: tuple[Message | None, ...]  # a rollback keeps the gaps that erasure left
    roles: tuple[str, ...]  # whose turns memories are learned from
    session: str | None = None
    first_position: int = 0  # how many messages its session held before
    attributes: dict[str, Any] = field(default_factory=dict)
    zone: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    supersedes: tuple[UUID, ...] = ()  # the memories that its last message is said to replace
    marks: tuple[UUID, ...] = ()
    expires_at: datetime | None = None
    memories_expire_at: datetime | None = None
    verbatim: bool = False

    @classmethod
    def of(cls, batch: "Messages") -> Self:
        return cls(**{one.name: getattr(batch, one.name) for one in fields(cls)})


@dataclass(frozen=True, kw_only=True)
class MessagesAppended(Event):
    type: ClassVar[str] = "messages_appended"

    messages: tuple[Message | None, ...]  # a key's export has only gaps
    attributes: dict[str, Any] | None = None  # None keeps them


@dataclass(frozen=True, kw_only=True)
class MessagesErased(Event):
    type: ClassVar[str] = "messages_erased"

    indexes: tuple[int, ...]
    empties: bool = False  # all that is left of the batch is its gaps and marks, which its session still needs
    remains: tuple[tuple[int, str], ...] = ()  # for long messages among `indexes`: the other things that they said


@dataclass(frozen=True, kw_only=True)
class MessagesDeleted(Event):
    type: ClassVar[str] = "deleted"


@dataclass(frozen=True, kw_only=True)
class Messages(State):
    messages: tuple[Message | None, ...]  # None where one was erased
    roles: tuple[str, ...]
    session: str | None
    first_position: int
    attributes: dict[str, Any]
    zone: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    supersedes: tuple[UUID, ...] = ()
    marks: tuple[UUID, ...] = ()
    memories_expire_at: datetime | None = None  # it becomes their own expiry, which can then be changed one by one
    verbatim: bool = False  # each message is one memory, whole, and no language model distils it
    erased_replies: tuple[int, ...] = ()  # the gaps that the assistant's messages left

    @property
    def links(self) -> frozenset[Link]:
        return frozenset(Link(mark, "", False) for mark in self.marks if self.live)

    @cached_property
    def weight(self) -> int:
        return sum(len(message.content) + 200 for message in self.messages if message)

    def holds_name(self, kind: Kind) -> bool:
        """A batch is named after its session, which it shares with others."""
        return kind is not Kind.BATCH and super().holds_name(kind)


MessagesEvent = MessagesStored | MessagesAppended | MessagesErased | MessagesDeleted


def evolve(batch: Messages | None, event: MessagesEvent, stamp: Stamp) -> Messages:
    if isinstance(event, MessagesStored):
        return Messages(
            place=event.place,
            version=batch.version + 1 if batch else 1,
            created_at=batch.created_at if batch else stamp.at,
            updated_at=stamp.at,
            messages=_dated(event.messages, stamp),
            roles=event.roles,
            session=event.session,
            first_position=event.first_position,
            attributes=event.attributes,
            zone=event.zone,
            metadata=event.metadata,
            supersedes=event.supersedes,
            marks=event.marks,
            expires_at=event.expires_at,
            memories_expire_at=event.memories_expire_at,
            verbatim=event.verbatim,
        )
    assert batch is not None
    match event:
        case MessagesAppended():
            return replace(
                batch,
                version=batch.version + 1,
                updated_at=stamp.at,
                messages=batch.messages + _dated(event.messages, stamp),
                attributes=batch.attributes if event.attributes is None else event.attributes,
            )
        case MessagesErased():
            kept = [None if index in event.indexes else message for index, message in enumerate(batch.messages)]
            for index, rest in event.remains:
                kept[index] = (message := batch.messages[index]) and replace(message, content=rest)
            if event.empties and batch.session:
                place = replace(batch.place, name=emptied_name(batch.session))
                batch = replace(batch, place=place, session=None, zone="", metadata={})
            replies = (i for i in event.indexes if (message := batch.messages[i]) and message.role == "assistant")
            return replace(batch, messages=tuple(kept), erased_replies=(*batch.erased_replies, *replies))
        case MessagesDeleted():
            return replace(batch, live=False, expires_at=None)
        case _:
            assert_never(event)


def _dated(messages: tuple[Message | None, ...], stamp: Stamp) -> tuple[Message | None, ...]:
    return tuple(message and replace(message, said_at=message.said_at or stamp.at) for message in messages)
