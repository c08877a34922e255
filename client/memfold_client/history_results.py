"""What the history methods and the feed return. Fields have the names of the HTTP API."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memfold_client._drivers import Mode
from memfold_client.memories import Availability, Verification
from memfold_client.tasks import Write

Action = Literal["delete", "undelete", "rewrite", "move", "relabel", "resupport", "retire", "cancel"]


@dataclass(frozen=True, kw_only=True)
class Located:
    id: str
    kind: str
    user_id: str | None
    agent_id: str | None
    partition: str | None
    name: str | None  # a memory file's
    path: str | None  # a path file's


@dataclass(frozen=True, kw_only=True)
class TextDiff:
    text: str
    added_lines: int
    removed_lines: int
    approximate: bool
    truncated: bool


@dataclass(frozen=True, kw_only=True)
class Event(Located):
    workspace_id: str
    seq: int
    type: str
    version: int
    at: datetime
    principal: str
    key_id: str | None
    task_id: str
    pruned: bool  # then the fields below are None
    author: str | None
    previous_path: str | None
    restored_version: int | None
    verdict: str | None
    diff: TextDiff | None


@dataclass(frozen=True, kw_only=True)
class PastItem(Located):
    workspace_id: str
    version: int
    changed_at: datetime
    deleted: bool | None
    pruned: bool  # then the fields below are None
    size: int | None
    principal: str | None
    number: int | None  # a fact's id in the path-files API
    content: str | None  # a memory's
    verification: Verification | None
    availability: Availability | None
    role: str | None = None  # of the message that a memory came from
    expires_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    items: list[PastItem]
    erased_count: int  # items erased since, which may have been there too


@dataclass(frozen=True, kw_only=True)
class Reading(PastItem):
    content: str
    current_version: int


@dataclass(frozen=True, kw_only=True)
class Comparison:
    item: PastItem
    from_version: int
    to_version: int
    diff: TextDiff


@dataclass(frozen=True, kw_only=True)
class Line:
    line: int
    text: str  # with its line ending
    version: int
    author: str | None
    principal: str | None
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Blame:
    item: PastItem
    lines: list[Line]


@dataclass(frozen=True, kw_only=True)
class Restored(Write[Mode]):
    item: PastItem
    restored_version: int
    changed: bool


@dataclass(frozen=True, kw_only=True)
class Unchanged(Located):
    version: int


@dataclass(frozen=True, kw_only=True)
class Reversal(Unchanged):
    actions: list[Action]
    to_path: str | None
    to_version: int | None
    diff: TextDiff | None


@dataclass(frozen=True, kw_only=True)
class RollbackPlan:
    changes: list[Reversal]
    pruned: list[Unchanged]  # changed since, but what they were is gone
    version: int  # stands for these changes: pass it as `expected_version`
    withheld_count: int
    erased_count: int


@dataclass(frozen=True, kw_only=True)
class RolledBack(RollbackPlan, Write[Mode]):
    undo_at: datetime | None  # roll back to this time to undo it; None if nothing changed


@dataclass(frozen=True, kw_only=True)
class UndoneItem(Reversal):
    final: bool  # it retires a procedure


@dataclass(frozen=True, kw_only=True)
class LeftItem(Unchanged):
    reason: str
    text: str | None  # the passage, where only part of a text stays


@dataclass(frozen=True, kw_only=True)
class UndoPlan:
    changes: list[UndoneItem]
    left: list[LeftItem]  # what the writer did that cannot be taken back
    version: int  # stands for these changes: pass it as `expected_version`
    withheld_count: int
    erased_count: int


@dataclass(frozen=True, kw_only=True)
class Undone(UndoPlan, Write[Mode]):
    pass


@dataclass(frozen=True, kw_only=True)
class Change(Located):
    """A tombstone, of type `erased` or `versions_erased`, names neither its item nor its subject."""

    workspace_id: str
    position: int
    cursor: str  # resumes just after this change
    type: str
    at: datetime
    seq: int | None
    version: int | None
    principal: str | None
    key_id: str | None
    task_id: str | None


@dataclass(frozen=True, kw_only=True)
class Changes:
    items: list[Change]
    next_cursor: str
    has_more: bool
    withheld_count: int
