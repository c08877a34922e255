"""Listing, reading, comparing and grepping memory files."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from api import metering
from api.bodies import json_reply
from api.conditions import etag, not_modified, prefers
from api.context import Call
from api.express import express
from api.fields import MAX_INTEGER, Content, Identifier, Storable, Text, Version, decode_cursor, encode_cursor
from api.grep import ending_of, place_of
from api.memory_files import shapes
from api.memory_files.scope import Entity, Partition, new_router
from api.memory_files.writes import Selector
from events.commands import file_reads
from events.commands.named_files import MemoryFile
from events.domain.files.memory_files import MAX_BYTES
from events.text.markdown.grep import Grep
from projections.current.named_files import Selection, grep_files, list_files
from projections.history.file_versions import versions

router = new_router("/v1/memory/files")

POSITION = TypeAdapter(tuple[Text, Text, Text, Text])
Prefix = Annotated[str, Field(max_length=256), Storable]


class GrepRequest(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    pattern: Annotated[Content, Field(min_length=1)]
    regex: bool = False
    ignore_case: bool = False
    entity_id: Identifier | None = None
    entity_prefix: Prefix | None = None
    files: Annotated[list[Text], Field(max_length=100)] | None = None
    context: Annotated[int, Field(ge=0, le=10)] = 0
    max_matches: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: str | None = None


@router.get("", response_model=shapes.FileList)
async def list_memory_files(
    call: Call,
    entity_id: Identifier | None = None,
    entity_prefix: Prefix | None = None,
    prefix: Prefix | None = None,
    partition: Identifier | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: str | None = None,
) -> Response:
    """Live files, by partition, entity and name. With no `partition`, those of every partition."""
    selection = Selection(partition=partition, entity=entity_id, entity_prefix=entity_prefix, name_prefix=prefix)
    after = None if cursor is None else decode_cursor(cursor, POSITION)
    files = await list_files(call.log, call.caller, selection, after=after, limit=limit + 1)
    body: shapes.FileList = {
        "files": [shapes.listed_info(file) for file in files[:limit]],
        "next_cursor": encode_cursor(files[limit - 1].position) if len(files) > limit else None,
    }
    return json_reply(body)


@router.post("/grep", response_model=shapes.GrepResult)
@metering.retrieves
async def grep_memory_files(call: Call, asked: GrepRequest, partition: Identifier | None = None) -> Response:
    """Search current versions line by line, for a literal or an RE2 pattern."""
    grep = Grep(
        asked.pattern,
        regex=asked.regex,
        ignore_case=asked.ignore_case,
        context=asked.context,
        max_matches=asked.max_matches,
    )
    selection = Selection(
        partition=partition, entity=asked.entity_id, entity_prefix=asked.entity_prefix, names=asked.files
    )
    scanned = await grep_files(call.log, call.caller, selection, grep, place_of(asked.cursor))
    body: shapes.GrepResult = {
        "matches": [
            {
                "entity_id": file.entity,
                "partition": file.partition or None,
                "name": file.name,
                "version": file.version,
                "line": match.line,
                "section": match.section,
                "section_slug": match.section_slug,
                "text": match.text,
                "before": list(match.before),
                "after": list(match.after),
            }
            for file, match in scanned.matches
        ],
        **ending_of(grep, scanned),
    }
    return json_reply(body)


@router.get("/{name}/versions", response_model=shapes.VersionList)
async def list_versions(
    call: Call,
    name: str,
    entity_id: Entity,
    partition: Partition = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 100,
) -> Response:
    """The retained versions, newest first."""
    head = await MemoryFile(call.log, call.caller, entity_id, name, partition).read()
    current = head.state.version
    body: shapes.VersionList = {
        **shapes.identity(head.stream, head.state.place),
        "current_version": current,
        "versions": [
            {**shapes.version_fields(head.stream, version), "is_current": version.version == current}
            for version in await versions(call.log, head, limit)
        ],
    }
    return json_reply(body, headers=etag(current))


@router.get("/{name}/diff", response_model=shapes.DiffResult, responses={200: {"content": {"text/x-diff": {}}}})
async def diff_versions(
    request: Request,
    call: Call,
    name: str,
    entity_id: Entity,
    partition: Partition = None,
    old: Annotated[int | None, Query(alias="from", ge=0, le=MAX_INTEGER)] = None,
    to: Version | None = None,
    context: Annotated[int, Query(ge=0, le=20)] = 3,
) -> Response:
    """A unified diff; by default, what the current version changed. `from=0` is the empty file."""
    file = MemoryFile(call.log, call.caller, entity_id, name, partition)
    head, from_version, to_version, diff = await file.compare(old, to, context)
    if prefers(request, "text/x-diff"):
        flags = {"X-Aether-Diff-Approximate": diff.approximate, "X-Aether-Diff-Truncated": diff.truncated}
        return Response(diff.text, headers={flag: "true" for flag, on in flags.items() if on}, media_type="text/x-diff")
    body: shapes.DiffResult = {
        **shapes.identity(head.stream, head.state.place),
        "from_version": from_version,
        "to_version": to_version,
        "context": context,
        "diff": diff.text,
        "added_lines": diff.added_lines,
        "removed_lines": diff.removed_lines,
        "approximate": diff.approximate,
        "truncated": diff.truncated,
    }
    return json_reply(body)


# Last, since it takes any path.
@router.get(
    "/{name:rest}",
    response_model=shapes.FileContent,
    responses={
        200: {"content": {"text/markdown": {}}},
        304: {"description": "`If-None-Match` names this version."},
    },
)
@express
async def read_file(
    request: Request,
    call: Call,
    name: str,
    entity_id: Entity,
    partition: Partition = None,
    version: Version | None = None,
    section: Selector | None = None,
    outline: bool = False,
    offset: Annotated[int | None, Query(ge=0)] = None,
    max_bytes: Annotated[int | None, Query(ge=1, le=MAX_BYTES)] = None,
) -> Response:
    """The file, a section or a page of either, with the outline. `Accept: text/markdown` gives the text alone."""
    head, is_current = await MemoryFile(call.log, call.caller, entity_id, name, partition).read_version(version)
    file = head.state
    page, selected = await file_reads.excerpt(
        file, section=section, outline=outline, offset=offset, max_bytes=max_bytes
    )
    headers = {**etag(file.version), "Vary": "Accept"}
    if not_modified(request, file.version):
        return Response(status_code=304, headers=headers)
    if prefers(request, "text/markdown", "text/plain"):
        headers["X-Aether-Total-Bytes"] = str(page.total_bytes)
        if page.next_offset is not None:
            headers["X-Aether-Next-Offset"] = str(page.next_offset)
        return Response(page.text, headers=headers, media_type="text/markdown")
    body: shapes.FileContent = {
        **shapes.file_info(head),
        "is_current": is_current,
        "content": page.text,
        "section": selected.describe() if selected else None,
        "offset": page.offset,
        "next_offset": page.next_offset,
        "total_bytes": page.total_bytes,
        "truncated": page.truncated,
        "sections": file.outline.as_json(),
    }
    return json_reply(body, headers=headers)
