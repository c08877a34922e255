"""The bodies and replies of the history routes."""

from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, Field, model_validator

from api.fields import MAX_INTEGER, Identifier, Storable, Version
from api.v2.envelope import Body, Cursor, Limit, Milliseconds, Page, from_milliseconds, milliseconds, parse_id
from api.v2.procedure_shapes import ID_PREFIX
from api.v2.shapes import Availability, ItemId, OneSubject, expires_at
from events.commands import items, reversals
from events.domain.access import Caller
from events.domain.files.path_files import MAX_PATH_CHARACTERS
from events.domain.model import Kind, Place, subject_id, subject_type
from events.domain.review import Verification
from events.domain.rollback import Action
from events.errors import Invalid
from events.store.scope import NO_SUCH_ITEM, ByName, ItemName, Scope
from events.store.writes import Writes
from events.text.markdown import diff

ReadableKind = Literal["memory_file", "path_file", "memory", "fact", "document", "note"]
Name = Annotated[str, Field(min_length=1, max_length=MAX_PATH_CHARACTERS), Storable]
ErasedCount = Annotated[int, Field(description="The subject's items erased since `at`, of which nothing is known.")]


def moment(at: int | None) -> datetime | None:
    return None if at is None else end_of(at)


def end_of(at: int) -> datetime:
    """A time takes in its whole millisecond, so that an event's own `at` includes the event."""
    return from_milliseconds(at + 1) - timedelta(microseconds=1)


class InSubject(OneSubject):
    """With neither id, the subject is the key's own, or else the owner's space."""

    partition: Identifier | None = None

    def subject_for(self, caller: Caller) -> str | None:
        return caller.subject_named(self.user_id) if self.user_id else self.subject


class OfSubject(InSubject):
    all_partitions: bool = Field(False, description="Unless `partition` names one.")

    def scope(self, caller: Caller, kinds: tuple[str, ...]) -> Scope:
        everywhere = self.all_partitions and self.partition is None
        return Scope(self.subject_for(caller), self.partition, everywhere, tuple(map(Kind, kinds)))


class MaybeItem(InSubject):
    id: ItemId | None = Field(None, description="An item's id, or a fact's number.")
    name: Name | None = Field(None, description="Of a memory file.")
    path: Name | None = Field(None, description="Of a path file.")

    @property
    def names_item(self) -> bool:
        return (self.id, self.name, self.path) != (None, None, None)

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if sum(value is not None for value in (self.id, self.name, self.path)) > 1:
            raise ValueError("send only one of id, name and path")
        if self.id is not None and self.subject:
            raise ValueError("an id goes without user_id and agent_id")
        return self

    def held(self, caller: Caller) -> Caller:
        """An id says nothing of where its item is, or was, so a partition beside it limits the caller instead."""
        return caller if self.id is None else caller.within(self.partition)

    def item(self, caller: Caller) -> ItemName:
        if self.id is not None:
            is_number = self.id.isdecimal() and len(self.id) <= len(str(MAX_INTEGER))
            return int(self.id) if is_number else parse_id(self.id.removeprefix(ID_PREFIX), NO_SUCH_ITEM)
        if not (name := self.name or self.path):
            raise Invalid("id: name the item with id, name or path.")
        return ByName(Kind.MEMORY_FILE if self.name else Kind.PATH_FILE, name, self.subject_for(caller), self.partition)


class ByWriter(Body):
    """An event must meet all that is given."""

    key_id: Identifier | None = None
    principal: Identifier | None = None
    session_id: Identifier | None = Field(None, description="Its messages, and what was learned from them.")
    task_id: Annotated[UUID, Field(strict=False)] | None = None
    since: Milliseconds | None = None
    until: Milliseconds | None = None

    @property
    def writes(self) -> Writes:
        return Writes(
            key_id=self.key_id,
            principal=self.principal,
            session=self.session_id,
            task=self.task_id,
            since=None if self.since is None else from_milliseconds(self.since),
            until=moment(self.until),
        )


class ListEvents(MaybeItem, OfSubject, ByWriter):
    all_subjects: bool = False
    kinds: list[ReadableKind | Literal["procedure"]] | None = Field(None, min_length=1, max_length=16)
    diffs: bool = True
    limit: Limit = 50
    cursor: Cursor | None = None

    def scope(self, caller: Caller, kinds: tuple[str, ...]) -> Scope:
        if self.all_subjects and self.subject:
            raise Invalid("all_subjects: send it or a subject, not both.")
        return replace(super().scope(caller, kinds), all_subjects=self.all_subjects)


class ListItems(OfSubject):
    at: Milliseconds | None = None
    kinds: list[ReadableKind] | None = Field(None, min_length=1, max_length=16)
    include_deleted: bool = False
    include_assistant: bool = Field(False, description="Also what the assistant said in the subject's chats.")
    limit: Limit = 50
    cursor: Cursor | None = None


class ReadItem(MaybeItem):
    at: Milliseconds | None = None
    version: Version | None = None


class DiffItem(MaybeItem):
    from_version: Annotated[int, Field(ge=0, le=MAX_INTEGER)] | None = None
    from_at: Milliseconds | None = None
    to_version: Version | None = None
    to_at: Milliseconds | None = None
    context: Annotated[int, Field(ge=0, le=100)] = 3


class BlameItem(ReadItem):
    first_line: Version = 1
    limit: Annotated[int, Field(ge=1, le=10_000)] = 10_000


class RestoreItem(ReadItem):
    expected_version: Version | None = None
    to_path: Name | None = Field(None, description="For a deleted path file whose path is taken.")


class RollBack(OfSubject):
    at: Milliseconds
    dry_run: bool = False
    skip_pruned: bool = False
    expected_version: Version | None = Field(None, description="The `version` that the dry run gave.")


class Located(BaseModel):
    id: UUID
    kind: Kind
    user_id: str | None
    agent_id: str | None
    partition: str | None
    name: str | None = Field(description="A memory file's name, or a note's external id.")
    path: str | None = Field(description="A path file's path.")


def located(stream: UUID, kind: str, place: Place | None) -> dict[str, Any]:
    subject, name = (place.subject, place.name or None) if place else ("", None)
    return {
        "id": stream,
        "kind": kind,
        "user_id": subject_id(subject) if subject_type(subject) == "user" else None,
        "agent_id": subject_id(subject) if subject_type(subject) == "agent" else None,
        "partition": (place and place.partition) or None,
        "name": None if kind == Kind.PATH_FILE else name,
        "path": name if kind == Kind.PATH_FILE else None,
    }


class Diff(BaseModel):
    text: str = Field(description="A unified diff.")
    added_lines: int
    removed_lines: int
    approximate: bool
    truncated: bool

    @classmethod
    def of(cls, found: diff.Diff | None) -> Self | None:
        return cls(**asdict(found)) if found else None


class Item(Located):
    workspace_id: UUID
    version: int
    changed_at: Milliseconds
    deleted: bool | None = Field(description="Null only where that has been pruned.")
    pruned: bool = Field(description="Its state at that time is gone, and the fields below are null.")
    size: int | None = Field(description="In bytes.")
    expires_at: Milliseconds | None
    principal: str | None
    number: int | None = Field(description="A fact's id in the path-files API.")
    content: str | None = Field(description="A memory's text. A file's comes only from `history/read`.")
    role: str | None = Field(description="Of the message that a memory came from, if it is known.")
    verification: Verification | None
    availability: Availability | None

    @classmethod
    def of(cls, item: items.Item, **more: object) -> Self:
        return cls.model_validate(
            {
                **located(item.id, item.kind, item.place),
                "workspace_id": item.workspace,
                "version": item.version,
                "changed_at": milliseconds(item.changed_at),
                "role": item.role,
                "deleted": None if item.live is None else not item.live,
                "pruned": item.pruned,
                "size": item.size,
                "expires_at": expires_at(item),
                "principal": item.principal,
                "number": item.number,
                "content": item.content,
                "verification": item.trust and item.trust.verification,
                "availability": item.trust and item.trust.availability,
                **more,
            }
        )


class Items(Page[Item]):
    erased_count: ErasedCount


class Reading(Item):
    content: str
    current_version: int


class Event(Located):
    workspace_id: UUID
    seq: int
    type: str
    version: int = Field(description="The item's, after the event.")
    at: Milliseconds
    principal: str
    key_id: str | None
    task_id: UUID
    pruned: bool = Field(description="Only the envelope is left, and the fields below are null.")
    author: str | None
    previous_path: str | None
    restored_version: int | None
    verdict: str | None
    diff: Diff | None


class Comparison(BaseModel):
    item: Item
    from_version: int
    to_version: int
    diff: Diff


class Line(BaseModel):
    line: int
    text: str = Field(description="With its line ending.")
    version: int
    author: str | None
    principal: str | None = Field(description="Null if it was written in a scope that the caller may not read.")
    at: Milliseconds


class Blame(BaseModel):
    item: Item
    lines: list[Line]
    total_lines: int


class Restored(BaseModel):
    item: Item
    restored_version: int
    changed: bool
    task_id: UUID


class Unchanged(Located):
    version: int = Field(description="The one it has before the rollback.")


class Reversal(Unchanged):
    actions: list[Action]
    to_path: str | None
    to_version: int | None
    diff: Diff | None

    @classmethod
    def of(cls, change: reversals.Reversal, **more: Any) -> Self:
        return cls(
            **located(change.id, change.kind, change.place),
            version=change.version,
            actions=list(change.actions),
            to_path=change.to_name,
            to_version=change.to_version,
            diff=Diff.of(change.diff),
            **more,
        )


class RolledBack(BaseModel):
    dry_run: bool
    changes: list[Reversal]
    pruned: list[Unchanged] = Field(description="Items that changed since, but whose state at `at` is gone.")
    version: int = Field(description="Stands for these changes. Send it as `expected_version`.")
    withheld_count: int = Field(description="Memories that a key may not roll back.")
    erased_count: ErasedCount
    undo_at: Milliseconds | None = Field(description="Roll back to this time to undo it.")
    task_id: UUID | None
