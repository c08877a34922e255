"""PUT, PATCH and DELETE on a memory file."""

import re
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from api import metering
from api.bodies import json_reply, media_type, read_body, utf8
from api.conditions import etag, idempotency_key, precondition, replay_header
from api.context import Call
from api.errors import UnsupportedMediaType
from api.express import express
from api.fields import Content, Encodable, Label
from api.memory_files.scope import Entity, Partition, new_router
from api.memory_files.shapes import DeleteResult, WriteResult, file_info, identity
from events.commands.named_files import MemoryFile
from events.domain.files.memory_files import MAX_BYTES
from events.domain.files.model import File
from events.domain.files.rules import Op
from events.store.transaction import Outcome

router = new_router("/v1/memory/files")

MARKDOWN_TYPES = ("text/markdown", "text/x-markdown", "text/plain")
OTHER_CHARSET = re.compile(r';\s*charset=(?!"?utf-?8"?\s*(;|$))', re.IGNORECASE)
MAX_SELECTOR_CHARACTERS = 1024

Author = Annotated[Label | None, Query(description="For attribution only.")]
Selector = Annotated[str, Field(max_length=MAX_SELECTOR_CHARACTERS), Encodable]

WRITTEN: dict[int | str, dict[str, Any]] = {
    201: {"model": WriteResult, "description": "A file or section was created."}
}
HEADERS = [
    {"name": name, "in": "header", "schema": {"type": "string"}}
    for name in ("If-Match", "If-None-Match", "Idempotency-Key")
]
MARKDOWN_BODY = {
    "required": True,
    "content": {"text/markdown": {"schema": {"type": "string", "minLength": 1}}},
}


class Edit(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    op: Op
    content: Content
    section: Selector | None = None
    level: Annotated[int, Field(ge=1, le=6)] = 2
    create_if_missing: bool = True


@router.patch("/{name:rest}", response_model=WriteResult, responses=WRITTEN, openapi_extra={"parameters": HEADERS})
@metering.writes_once
@express
async def edit_file(
    request: Request,
    call: Call,
    name: str,
    edit: Edit,
    entity_id: Entity,
    partition: Partition = None,
    author: Author = None,
) -> Response:
    """Append to the file or to a section, or replace a section's body. Concurrent appends all land."""
    outcome = await MemoryFile(call.log, call.caller, entity_id, name, partition).patch(
        edit.op,
        edit.content.encode(),
        section=edit.section,
        level=edit.level,
        create_if_missing=edit.create_if_missing,
        precondition=precondition(request),
        author=author,
        idempotency_key=idempotency_key(request),
    )
    return _written(outcome, None if edit.op == "append" else edit.section)


@router.put(
    "/{name:rest}",
    response_model=WriteResult,
    responses=WRITTEN,
    openapi_extra={"parameters": HEADERS, "requestBody": MARKDOWN_BODY},
)
@metering.writes_once
@express
async def write_file(
    request: Request,
    call: Call,
    name: str,
    entity_id: Entity,
    partition: Partition = None,
    author: Author = None,
) -> Response:
    """Replace the whole file. It needs `If-Match`, or `If-None-Match: *` to create one."""
    file = MemoryFile(call.log, call.caller, entity_id, name, partition)
    if media_type(request) not in MARKDOWN_TYPES or OTHER_CHARSET.search(request.headers["content-type"]):
        raise UnsupportedMediaType(f"Content-Type: it must be one of {', '.join(MARKDOWN_TYPES)}, in UTF-8.")
    expected, key = precondition(request), idempotency_key(request)
    content = await read_body(request, MAX_BYTES)
    utf8(content)
    return _written(await file.put(content, expected, author=author, idempotency_key=key), None)


@router.delete("/{name:rest}", response_model=DeleteResult, openapi_extra={"parameters": HEADERS[:1]})
async def delete_file(
    request: Request,
    call: Call,
    name: str,
    entity_id: Entity,
    partition: Partition = None,
    hard: bool = False,
) -> Response:
    """Hide the file or, with `hard`, erase every version of it."""
    file = MemoryFile(call.log, call.caller, entity_id, name, partition)
    deletion = await file.delete(hard=hard, precondition=precondition(request))
    body: DeleteResult = {
        **identity(deletion.file.stream, deletion.file.place),
        "version": deletion.file.version,
        "hard": hard,
        "versions_deleted": deletion.versions,
        "task_id": deletion.task,
    }
    return json_reply(body, headers={"X-Task-Id": str(deletion.task)})


def _written(outcome: Outcome[File], selector: str | None) -> Response:
    file, changed = outcome.head.state, outcome.changed
    section = None if selector is None else file.edited_section if changed else file.outline.find(selector)
    body: WriteResult = {
        **file_info(outcome.head),
        "unchanged": not changed,
        "previous_version": file.version if not changed else None if file.file_created else file.version - 1,
        "file_created": changed and file.file_created,
        "section": section.describe() if section else None,
        "section_created": changed and file.section_created,
        "sections": file.outline.as_json(),
        "task_id": outcome.head.task,
    }
    headers = {**etag(file.version), "X-Task-Id": str(outcome.head.task), **replay_header(outcome.replayed)}
    return json_reply(body, 201 if body["file_created"] or body["section_created"] else 200, headers)
