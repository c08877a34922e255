"""Writing, reading, listing, deleting and moving path files."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from fastapi import Query, Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from api import metering
from api.bodies import json_reply
from api.conditions import etag, idempotency_key, precondition, replay_header
from api.fields import Content
from api.path_files.scope import Body, Cursor, Labels, Limit, Scope, new_router, written
from api.path_files.shapes import SourceRef, source_ref
from events.commands.path_files import PathFiles
from events.commands.source import Source
from events.errors import Invalid
from projections.current.path_files import list_files

router = new_router("Path files")

HEADERS = [
    {"name": name, "in": "header", "schema": {"type": "string"}}
    for name in ("If-Match", "If-None-Match", "Idempotency-Key")
]
ONE_OF_TWO = "Send either path or prefix."

Path = Annotated[str | None, Query(description="One file, such as /memories/notes.md.")]
Prefix = Annotated[str | None, Query(description="Every file whose path starts with this.")]


class FileBody(Body):
    path: str
    text: Content
    labels: Labels | None = Field(None, description="They replace the file's labels. Left out, those are kept.")


class MoveBody(Body):
    origin: str = Field(alias="from")
    to: str


class FileRow(TypedDict):
    path: str
    size: int
    version: int
    updated_at: datetime


class FileWritten(FileRow):
    unchanged: bool
    created: bool
    source: SourceRef
    task_id: UUID


class FileRead(FileRow):
    text: str
    source: SourceRef


class FileList(TypedDict):
    files: list[FileRow]
    total: int
    next: int | None


class FileDeleted(TypedDict):
    deleted: int
    path: str
    task_id: UUID


class FilesDeleted(TypedDict):
    deleted: int
    more: bool
    task_id: UUID


class FilesMoved(TypedDict):
    moved: int
    task_id: UUID


@router.put("/files", response_model=FileWritten, openapi_extra={"parameters": HEADERS})
@metering.writes_once
async def write_path_file(request: Request, scope: Scope, body: FileBody) -> Response:
    """Keep the text exactly as sent, and learn what is new in it."""
    outcome = await PathFiles(scope.space(body.space)).put(
        body.path,
        body.text,
        labels=body.labels,
        precondition=precondition(request),
        idempotency_key=idempotency_key(request),
    )
    head = outcome.head
    reply = {
        **FileRow(path=body.path, size=len(body.text), version=head.state.version, updated_at=head.state.updated_at),
        "unchanged": not outcome.changed,
        "created": outcome.changed and head.seq == 1,
        "source": source_ref(Source.of(head)),
    }
    return written(reply, head.task, headers=etag(head.state.version) | replay_header(outcome.replayed))


@router.get("/files", response_model=FileRead | FileList)
async def read_path_files(
    scope: Scope, path: Path = None, prefix: Prefix = None, limit: Limit = 100, cursor: Cursor = 0
) -> Response:
    """With `path`, a file's text. With `prefix`, the files under it, in path order."""
    if path is None and prefix is not None:
        page = await list_files(scope.space(), prefix, offset=cursor, limit=limit)
        return json_reply({"files": [row._asdict() for row in page.items], "total": page.total, "next": page.next})
    if path is None or prefix is not None:
        raise Invalid(ONE_OF_TWO)
    head = await PathFiles(scope.space()).read(path)
    file, text = head.state, head.state.content.decode()
    reply = FileRead(
        path=path,
        text=text,
        size=len(text),
        version=file.version,
        updated_at=file.updated_at,
        source=source_ref(Source.of(head)),
    )
    return json_reply(reply, headers=etag(file.version))


@router.delete("/files", response_model=FileDeleted | FilesDeleted, openapi_extra={"parameters": HEADERS[:1]})
async def delete_path_files(
    request: Request, scope: Scope, path: Path = None, prefix: Prefix = None, hard: bool = False
) -> Response:
    """Delete a file, or up to 100 under a prefix, with what only they taught. `hard` erases their past too."""
    files, expected = PathFiles(scope.space()), precondition(request)
    if path is None and prefix is not None:
        if expected.given:
            raise Invalid("If-Match and If-None-Match go with path, not with prefix.")
        removal = await files.delete_prefix(prefix, hard=hard)
        return written({"deleted": removal.count, "more": removal.more}, removal.task)
    if path is None or prefix is not None:
        raise Invalid(ONE_OF_TWO)
    removal = await files.delete(path, hard=hard, precondition=expected)
    return written({"deleted": removal.count, "path": path}, removal.task)


@router.post("/files/move", response_model=FilesMoved, openapi_extra={"parameters": HEADERS[:1]})
@metering.writes
async def move_path_files(request: Request, scope: Scope, body: MoveBody) -> Response:
    """Move a file, or every file beneath a directory. If any of the new paths is taken, nothing moves."""
    move = await PathFiles(scope.space(body.space)).move(body.origin, body.to, precondition=precondition(request))
    return written({"moved": move.count}, move.task)
