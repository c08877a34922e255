"""The vocabulary that every kind of stream shares."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import ClassVar, NamedTuple
from uuid import UUID


class Kind(StrEnum):
    """What a stream is. `registry.py` finds the rules of each."""

    MEMORY_FILE = "memory_file"
    DOCUMENT = "document"
    PATH_FILE = "path_file"
    NOTE = "note"  # text given to the path-files API to learn from
    CONVERSATION = "conversation"  # messages given to the path-files API
    FACT = "fact"  # a memory of the path-files API
    BATCH = "batch"  # messages given to the Memory API
    MEMORY = "memory"
    PROCEDURE = "procedure"


FILE_KINDS = (Kind.MEMORY_FILE, Kind.DOCUMENT, Kind.PATH_FILE, Kind.NOTE)
MESSAGE_KINDS = (Kind.BATCH, Kind.CONVERSATION)
MEMORY_KINDS = (Kind.MEMORY, Kind.FACT)

MAX_ID_CHARACTERS = 256  # of a subject's id or a partition
DEFAULT_PARTITION = ""
OWNER = ""  # the subject of what belongs to no user or agent


def user(user_id: str) -> str:
    return f"user:{user_id}"


def agent(agent_id: str) -> str:
    return f"agent:{agent_id}"


def subject_type(subject: str) -> str | None:
    return subject.partition(":")[0] or None


def subject_id(subject: str) -> str | None:
    return subject.partition(":")[2] or None


@dataclass(frozen=True, slots=True)
class Place:
    """Where an item is within its workspace."""

    partition: str
    subject: str
    name: str = ""


class Named(NamedTuple):
    """The address of whichever stream holds a name."""

    workspace: UUID
    kind: Kind
    place: Place


class ById(NamedTuple):
    workspace: UUID
    kind: Kind
    stream: UUID


Address = Named | ById


class Actor(NamedTuple):
    """Who an event is attributed to. `key_id` is empty for a person or for memfold itself."""

    principal: str
    key_id: str = ""


MEMFOLD = Actor("memfold")


class Stamp(NamedTuple):
    """What a fold knows about an event besides its payload."""

    seq: int
    at: datetime
    principal: str


TIE = "tie"  # the part of a link to a stream that this one follows, but was not learned from


class Link(NamedTuple):
    source: UUID
    part: str
    active: bool


@dataclass(frozen=True, kw_only=True)
class Event:
    """A stored fact. Fields may be added with defaults; any other change takes a new `schema` and an upcaster."""

    type: ClassVar[str]
    schema: ClassVar[int] = 1


@dataclass(frozen=True, kw_only=True)
class State:
    """The fold of a stream. The log copies what is declared here to its own tables on every append."""

    schema: ClassVar[int] = 1  # of its snapshots, raised as an event's is

    place: Place
    live: bool = True
    version: int
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None

    @property
    def withheld(self) -> bool:
        """Whether keys are kept from knowing of it."""
        return False

    @property
    def public_number(self) -> int | None:
        return None

    @property
    def links(self) -> frozenset[Link]:
        return frozenset()

    @property
    def weight(self) -> int:
        """Roughly its size in bytes."""
        return 0

    @property
    def oldest_version(self) -> int:
        """History shows no version before this one, pruned or not."""
        return 1

    def withholds(self, version: int) -> bool:
        """Whether keys are kept from that version."""
        return self.withheld

    def holds_name(self, kind: Kind) -> bool:
        """Whether no other stream of its kind may have its place."""
        return self.live and bool(self.place.name)
