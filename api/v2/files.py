"""Memory files and path files alike: each route takes a name or a path."""

import asyncio
from dataclasses import asdict
from typing import Any

from fastapi import Response
from pydantic import TypeAdapter

from api import metering
from api.conditions import replay_header
from api.context import Call
from api.fields import MAX_FILE_JSON_BYTES, Text, decode_cursor, encode_cursor
from api.grep import ending_of, place_of
from api.v2 import file_shapes as shapes
from api.v2.envelope import Page, Reply, milliseconds, new_router
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import announce, expires_at, expiry_of
from events.commands import file_reads
from events.domain.files.model import File
from events.domain.files.rules import Precondition
from events.errors import Invalid
from events.store.head import Head
from events.text.markdown.grep import Grep
from events.text.markdown.outline import MAX_HEADINGS, Section
from projections.current import named_files
from projections.current.named_files import Listed
from projections.history.file_versions import versions


class FileRoute(KeyOrPersonRoute):
    max_json_bytes = MAX_FILE_JSON_BYTES


router = new_router("Files", FileRoute)

POSITION = TypeAdapter(tuple[Text, Text, Text, Text])


@router.post("/files/read")
async def read_named_file(call: Call, body: shapes.ReadFile) -> Reply[shapes.FileText]:
    """The file, a section or a page of either, with the outline."""
    head, is_current = await body.file(call).read_version(body.version)
    page, selected = await file_reads.excerpt(
        head.state, section=body.section, outline=body.outline, offset=body.offset, max_bytes=body.max_bytes
    )
    text = shapes.FileText(
        **await _outlined(head, selected),
        content=page.text,
        is_current=is_current,
        offset=page.offset,
        next_offset=page.next_offset,
        total_bytes=page.total_bytes,
    )
    return Reply(request_id=call.request_id, data=text)


@router.post("/files/write")
@metering.writes_once
async def write_named_file(call: Call, body: shapes.WriteFile, response: Response) -> Reply[shapes.FileWritten]:
    """Replace the text or a section's body, or append to either. Concurrent appends all land."""
    target, content = body.file(call), body.content.encode()
    common: dict[str, Any] = {"author": body.author, "idempotency_key": body.idempotency_key}
    common["expires_at"] = expiry_of(body.expires_at)
    if body.section is not None and body.op in ("put", "append"):
        raise Invalid("section: it goes with append_section and replace_section.")
    if body.op == "put":
        outcome = await target.put(content, body.precondition(), title=body.title, **common)
    elif body.title is not None:
        raise Invalid("title: it goes with put.")
    else:
        common |= {"section": body.section, "level": body.level, "create_if_missing": body.create_if_missing}
        outcome = await target.patch(body.op, content, precondition=body.precondition(), **common)
    file, changed = outcome.head.state, outcome.changed
    section = None if body.section is None else file.edited_section if changed else file.outline.find(body.section)
    response.headers.update(replay_header(outcome.replayed))
    is_new = changed and file.version != body.expected_version  # a new title alone makes no version
    written = shapes.FileWritten(
        **await _outlined(outcome.head, section),
        unchanged=not changed,
        previous_version=file.version if not is_new else None if file.file_created else file.version - 1,
        file_created=is_new and file.file_created,
        section_created=is_new and file.section_created,
        task_id=announce(response, outcome.head.task),
    )
    return Reply(request_id=call.request_id, data=written)


@router.post("/files/delete")
async def delete_named_file(call: Call, body: shapes.DeleteFile, response: Response) -> Reply[shapes.FileDeleted]:
    """Hide the file or, with `hard`, erase every version of it."""
    done = await body.file(call).delete(hard=body.hard, precondition=Precondition(version=body.expected_version))
    deleted = shapes.FileDeleted(
        version=done.file.version, hard=body.hard, versions_deleted=done.versions, task_id=announce(response, done.task)
    )
    return Reply(request_id=call.request_id, data=deleted)


@router.post("/files/versions")
async def list_file_versions(call: Call, body: shapes.ListVersions) -> Reply[shapes.Versions]:
    """The retained versions, newest first."""
    head = await body.file(call).read()
    listed = [
        shapes.FileVersion(**shapes.version_of(head.stream, head.kind, version, milliseconds(version.at)))
        for version in await versions(call.log, head, body.limit)
    ]
    return Reply(request_id=call.request_id, data=shapes.Versions(versions=listed))


@router.post("/files/list")
async def list_named_files(call: Call, body: shapes.ListFiles) -> Reply[Page[shapes.FileInfo]]:
    """Live files, by partition, entity and name. With no `entity_id`, all that the caller may read."""
    after = None if body.cursor is None else decode_cursor(body.cursor, POSITION)
    found = await named_files.list_files(call.log, call.caller, body.selection(), after=after, limit=body.limit + 1)
    page = Page[shapes.FileInfo](
        items=[shapes.FileInfo(**shapes.info_of(file)) for file in found[: body.limit]],
        next_cursor=encode_cursor(found[body.limit - 1].position) if found[body.limit :] else None,
    )
    return Reply(request_id=call.request_id, data=page)


@router.post("/files/grep")
@metering.retrieves
async def grep_named_files(call: Call, body: shapes.GrepFiles) -> Reply[shapes.GrepResult]:
    """Search current versions line by line, for a literal or an RE2 pattern."""
    grep = Grep(body.pattern, **body.model_dump(include={"regex", "ignore_case", "context", "max_matches"}))
    selection, start = body.selection(body.files), place_of(body.cursor)
    scanned = await named_files.grep_files(call.log, call.caller, selection, grep, start)
    matches = [shapes.GrepMatch(**shapes.info_of(file), **asdict(match)) for file, match in scanned.matches]
    result = shapes.GrepResult(matches=matches, **ending_of(grep, scanned))
    return Reply(request_id=call.request_id, data=result)


async def _outlined(head: Head[File], section: Section | None) -> dict[str, Any]:
    def describe() -> list[shapes.Section]:
        return [one.describe() for one in head.state.outline.sections[:MAX_HEADINGS]]  # a path file may have more

    return shapes.info_of(Listed.of(head)) | {
        "expires_at": expires_at(head.state),
        "section": section and section.describe(),
        "sections": await asyncio.to_thread(describe) if head.state.is_large else describe(),
    }
