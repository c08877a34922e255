"""The replies of the memory-file routes."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import GetPydanticSchema
from typing_extensions import TypedDict

from api.grep import GrepEnding
from events.domain.files.memory_files import doc_id
from events.domain.files.model import File
from events.domain.model import Place, subject_id
from events.store.head import Head
from projections.current.named_files import Listed
from projections.history.file_versions import Version

Section = dict[str, Any]  # heading, level, slug, start_line, end_line, bytes
# The schema says what it holds; the value is `Outline.as_json`.
Sections = Annotated[Any, GetPydanticSchema(lambda _, schema_of: schema_of(list[Section]))]


class Identity(TypedDict):
    entity_id: str
    partition: str | None
    name: str
    file_id: UUID


class VersionFields(TypedDict):
    doc_id: UUID
    version: int
    bytes: int
    content_hash: str
    author: str | None
    principal: str
    op: str
    updated_at: datetime


class FileInfo(Identity, VersionFields):
    created_at: datetime


class FileList(TypedDict):
    files: list[FileInfo]
    next_cursor: str | None


class FileContent(FileInfo):
    is_current: bool
    content: str
    section: Section | None
    offset: int
    next_offset: int | None
    total_bytes: int
    truncated: bool
    sections: Sections


class WriteResult(FileInfo):
    unchanged: bool
    previous_version: int | None
    file_created: bool
    section: Section | None
    section_created: bool
    sections: Sections
    task_id: UUID


class DeleteResult(Identity):
    version: int
    hard: bool
    versions_deleted: int
    task_id: UUID


class VersionInfo(VersionFields):
    is_current: bool


class VersionList(Identity):
    current_version: int
    versions: list[VersionInfo]


class DiffResult(Identity):
    from_version: int
    to_version: int
    context: int
    diff: str
    added_lines: int
    removed_lines: int
    approximate: bool
    truncated: bool


class GrepMatch(TypedDict):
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


class GrepResult(GrepEnding):
    matches: list[GrepMatch]


def identity(stream: UUID, place: Place) -> Identity:
    return {
        "entity_id": subject_id(place.subject) or "",
        "partition": place.partition or None,
        "name": place.name,
        "file_id": stream,
    }


def version_fields(stream: UUID, version: Version) -> VersionFields:
    return {
        "doc_id": doc_id(stream, version.version),
        "version": version.version,
        "bytes": version.size,
        "content_hash": f"blake3:{version.content_hash.hex()}",
        "author": version.author,
        "principal": version.principal,
        "op": version.op,
        "updated_at": version.at,
    }


def file_info(head: Head[File]) -> FileInfo:
    file = head.state
    version = Version(
        file.version,
        len(file.content),
        file.content_hash,
        file.op,
        file.author,
        file.principal,
        file.updated_at,
    )
    return {**identity(head.stream, file.place), **version_fields(head.stream, version), "created_at": file.created_at}


def listed_info(file: Listed) -> FileInfo:
    version = Version(file.version, file.size, file.content_hash, file.op, file.author, file.principal, file.updated_at)
    return {
        **identity(file.stream, Place(file.partition, file.subject, file.name)),
        **version_fields(file.stream, version),
        "created_at": file.created_at,
    }
