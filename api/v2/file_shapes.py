"""The bodies and replies of the routes that take a file of either kind."""

from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from api.context import Context
from api.fields import MAX_INTEGER, Content, Encodable, Identifier, Label, Storable, Version
from api.grep import UnsearchedLine
from api.v2.envelope import Body, Cursor, Limit, Milliseconds, milliseconds
from api.v2.history_shapes import Name
from api.v2.shapes import ExpiresAt
from events.commands.named_files import MemoryFile, PathFile, named_file
from events.domain.files.memory_files import doc_id
from events.domain.files.rules import Op, Precondition
from events.domain.model import Kind
from events.errors import Invalid
from events.text.markdown import grep
from projections.current.named_files import Listed, Selection
from projections.history import file_versions

FileKind = Literal["memory_file", "path_file"]
Selector = Annotated[
    str, Field(max_length=1024, description="A heading, with or without its marks, or a slug."), Encodable
]
Section = dict[str, Any]  # heading, level, slug, start_line, end_line, bytes


class OfEntity(Body):
    entity_id: Identifier | None = None
    partition: Identifier | None = None


class OneFile(OfEntity):
    name: Name = Field(description="A memory file's name, or a path, which starts with `/`.")

    def file(self, call: Context) -> MemoryFile | PathFile:
        return named_file(call.log, call.caller, self.entity_id, self.name, self.partition)


class ReadFile(OneFile):
    version: Version | None = None
    section: Selector | None = None
    outline: bool = Field(False, description="Give the sections, and no text.")
    offset: Annotated[int, Field(ge=0, le=MAX_INTEGER)] | None = None
    max_bytes: Annotated[int, Field(ge=1, le=MAX_INTEGER)] | None = None


class WriteFile(OneFile):
    op: Literal["put", Op] = "put"
    content: Content
    section: Selector | None = None
    level: Annotated[int, Field(ge=1, le=6, description="Of a heading that has to be made.")] = 2
    create_if_missing: bool = True
    expected_version: Version | None = None
    create: bool = Field(False, description="Write only if there is no such file.")
    title: Annotated[str, Field(min_length=1, max_length=1024), Storable] | None = Field(
        None, description="With `put`: what a memory file is shown and found as, in place of its name."
    )
    expires_at: ExpiresAt | None = Field(None, description="Left out, it keeps the expiry that it has.")
    author: Label | None = None
    idempotency_key: Identifier | None = None

    def precondition(self) -> Precondition:
        if self.create and self.expected_version:
            raise Invalid("create: send it or expected_version, not both.")
        if self.op in ("put", "replace_section") and not (self.create or self.expected_version):
            raise Invalid(f"expected_version: {self.op} needs the version that it replaces, or create.")
        return Precondition(exists=False if self.create else None, version=self.expected_version)


class DeleteFile(OneFile):
    hard: bool = False
    expected_version: Version | None = None


class ListVersions(OneFile):
    limit: Annotated[int, Field(ge=1, le=100)] = 100


class SomeFiles(OfEntity):
    kinds: list[FileKind] = Field(["memory_file", "path_file"], min_length=1, max_length=2)
    prefix: Annotated[str, Field(max_length=256), Storable] | None = None

    def selection(self, names: list[str] | None = None) -> Selection:
        kinds = list(map(Kind, self.kinds))
        return Selection(
            kinds=kinds, partition=self.partition, entity=self.entity_id, name_prefix=self.prefix, names=names
        )


class ListFiles(SomeFiles):
    limit: Limit = 50
    cursor: Cursor | None = None


class GrepFiles(SomeFiles):
    pattern: Annotated[Content, Field(min_length=1)]
    regex: bool = False
    ignore_case: bool = False
    files: Annotated[list[Name], Field(max_length=100)] | None = None
    context: Annotated[int, Field(ge=0, le=10)] = 0
    max_matches: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: str | None = None


class FileVersion(BaseModel):
    doc_id: str = Field(description="A memory file's version is a document. Empty for a path file.")
    version: int
    bytes: int
    content_hash: str
    author: str | None
    principal: str
    op: str
    updated_at: Milliseconds


class FileInfo(FileVersion):
    file_id: UUID
    entity_id: str
    partition: str | None
    name: str
    title: str | None
    created_at: Milliseconds


class Outlined(FileInfo):
    expires_at: Milliseconds | None
    section: Section | None
    sections: list[Section] = Field(description="The first 10,000.")


class FileText(Outlined):
    content: str
    is_current: bool
    offset: int
    next_offset: int | None
    total_bytes: int


class FileWritten(Outlined):
    unchanged: bool
    previous_version: int | None
    file_created: bool
    section_created: bool
    task_id: UUID


class FileDeleted(BaseModel):
    version: int
    hard: bool
    versions_deleted: int
    task_id: UUID


class Versions(BaseModel):
    versions: list[FileVersion]


class GrepMatch(BaseModel):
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


class GrepResult(BaseModel):
    matches: list[GrepMatch]
    truncated: bool
    truncated_reason: grep.Limit | None
    files_scanned: int
    bytes_scanned: int
    next_cursor: str | None
    unsearched: UnsearchedLine | None


def version_of(stream: UUID, kind: str, version: file_versions.Version | Listed, updated_at: int) -> dict[str, Any]:
    return {
        "doc_id": str(doc_id(stream, version.version)) if kind == Kind.MEMORY_FILE else "",
        "version": version.version,
        "bytes": version.size,
        "content_hash": f"blake3:{version.content_hash.hex()}",
        "author": version.author,
        "principal": version.principal,
        "op": version.op,
        "updated_at": updated_at,
    }


def info_of(file: Listed) -> dict[str, Any]:
    return version_of(file.stream, file.kind, file, milliseconds(file.updated_at)) | {
        "file_id": file.stream,
        "entity_id": file.entity,
        "partition": file.partition or None,
        "name": file.name,
        "title": file.attributes.get("title"),
        "created_at": milliseconds(file.created_at),
    }
