"""What the memory-file methods return. Fields have the names of the HTTP API."""

from dataclasses import dataclass
from datetime import datetime

from memfold_client._drivers import Mode
from memfold_client.tasks import Write


@dataclass(frozen=True, kw_only=True)
class Section:
    heading: str
    level: int
    slug: str
    start_line: int
    end_line: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class FileVersion:
    doc_id: str  # empty for a path file
    version: int
    bytes: int
    content_hash: str
    author: str | None
    principal: str
    op: str
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class FileInfo(FileVersion):
    entity_id: str
    partition: str | None
    name: str  # or a path
    file_id: str
    created_at: datetime
    title: str | None = None  # given by `list(paths=True)`


@dataclass(frozen=True, kw_only=True)
class File(FileInfo):
    content: str
    is_current: bool
    section: Section | None
    sections: list[Section]
    offset: int
    next_offset: int | None
    total_bytes: int


@dataclass(frozen=True, kw_only=True)
class FileWrite(FileInfo, Write[Mode]):
    unchanged: bool
    previous_version: int | None
    file_created: bool
    section: Section | None
    section_created: bool
    sections: list[Section]


@dataclass(frozen=True, kw_only=True)
class FileDeletion(Write[Mode]):
    version: int
    hard: bool
    versions_deleted: int


@dataclass(frozen=True, kw_only=True)
class Diff:
    from_version: int
    to_version: int
    diff: str
    added_lines: int
    removed_lines: int
    approximate: bool
    truncated: bool


@dataclass(frozen=True, kw_only=True)
class GrepMatch:
    entity_id: str
    partition: str | None
    name: str
    version: int
    line: int
    section: str | None
    section_slug: str | None
    text: str
    before: list[str]
    after: list[str]


@dataclass(frozen=True, kw_only=True)
class UnsearchedLine:
    """A line that was passed over, because a whole scan's time was not enough for the pattern on it."""

    entity_id: str
    partition: str | None
    name: str
    line: int


@dataclass(frozen=True, kw_only=True)
class GrepResult:
    matches: list[GrepMatch]
    truncated: bool
    truncated_reason: str | None
    files_scanned: int
    bytes_scanned: int
    next_cursor: str | None = None
    unsearched: UnsearchedLine | None = None


@dataclass(frozen=True, kw_only=True)
class FileHit:
    doc_id: str
    entity_id: str
    partition: str | None
    name: str
    version: int
    section: str | None
    section_slug: str | None
    passage: str
    score: int
    flag: str | None = None  # why the screen flagged this passage
