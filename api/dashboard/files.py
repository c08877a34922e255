"""A file: rendered, as a timeline, compared with itself, and line by line."""

import asyncio
from itertools import groupby
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Response

from api.dashboard import diffs, prose, timelines
from api.dashboard.routing import new_router
from api.dashboard.visits import Number, Visit, Visiting
from api.fields import MAX_INTEGER
from events.commands import uploads
from events.domain.files.model import File
from events.domain.model import FILE_KINDS, Kind
from events.identity import audit
from events.store.head import Head
from projections.history import as_of
from projections.history.file_versions import signers, versions

MARKDOWN_SUFFIXES = ("", ".md", ".markdown", ".mdx")
RECENT_VERSIONS = 6
LINES_A_PAGE = 1000

router = new_router()


def passage_url(visit: Visit, head: Head[File], start: int, text: str) -> str:
    """The page of the file that has this passage, with the passage marked."""
    content = head.state.content
    page, line = prose.page_of(content, head.state.outline, start), content.count(b"\n", 0, start) + 1
    last_line = line + text.rstrip().count("\n")
    return visit.url("files", head.stream, page=page if page > 1 else None, line=line, last_line=last_line) + "#found"


@router.get("/files/{file}")
async def show_file(
    visit: Visiting,
    file: str,
    version: Number | None = None,
    page: Number = 1,
    line: Number | None = None,
    last_line: Number | None = None,
) -> Response:
    """The lines from `line` to `last_line` are marked."""
    found = prose.Passage(line, last_line or line) if line else None
    head = await visit.find(FILE_KINDS, file)
    reading = await as_of.read(visit.log, visit.caller, head.stream, version=version or head.state.version)
    recent = await versions(visit.log, head, RECENT_VERSIONS)
    suffix = PurePosixPath(head.state.place.name).suffix.lower()
    is_markdown = head.kind is not Kind.PATH_FILE or suffix in MARKDOWN_SUFFIXES
    return await visit.page(
        "file",
        head=head,
        item=reading.item,
        sheet=await asyncio.to_thread(
            prose.sheet, reading.content.encode(), page, is_markdown=is_markdown, found=found
        ),
        is_markdown=is_markdown,
        page=page,
        versions=recent,
        signers=await signers(visit.log, head, [one.version for one in recent]),
    )


@router.get("/files/{file}/original")
async def download_original(visit: Visiting, file: str) -> Response:
    head = await visit.find([Kind.DOCUMENT], file)
    await audit.record_read(visit.log.db, visit.caller, [(head, head.state.version)])
    name = quote(PurePosixPath(head.state.attributes.get("title") or "document").name, safe="")
    # As an attachment, so that no browser runs stored HTML on the server's origin.
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}", "Cache-Control": "no-store"}
    return Response(await uploads.as_sent(visit.log, head), headers=headers, media_type="application/octet-stream")


@router.get("/files/{file}/history")
async def show_history(visit: Visiting, file: str, after: str | None = None) -> Response:
    head = await visit.find(FILE_KINDS, file)
    timeline = await timelines.of(visit, head.stream, after)
    return await visit.page("file_history", head=head, timeline=timeline)


@router.get("/files/{file}/diff")
async def show_diff(
    visit: Visiting,
    file: str,
    old: Annotated[int | None, Query(alias="from", ge=0, le=MAX_INTEGER)] = None,
    to: Number | None = None,
    page: Number = 1,
) -> Response:
    head = await visit.find(FILE_KINDS, file)
    compared = await as_of.diff(visit.log, visit.caller, head.stream, from_version=old, to_version=to)
    drawing = await asyncio.to_thread(diffs.draw, compared.diff, page=page)
    return await visit.page("file_diff", head=head, compared=compared, drawing=drawing, page=page)


@router.get("/files/{file}/blame")
async def show_blame(visit: Visiting, file: str, version: Number | None = None, page: Number = 1) -> Response:
    head = await visit.find(FILE_KINDS, file)
    first_line = (page - 1) * LINES_A_PAGE + 1
    blamed = await as_of.blame(
        visit.log, visit.caller, head.stream, version=version, first_line=first_line, limit=LINES_A_PAGE
    )
    return await visit.page(
        "file_blame",
        head=head,
        item=blamed.item,
        signers=await signers(visit.log, head, {line.origin.version for line in blamed.lines}),
        runs=[(origin, list(lines)) for origin, lines in groupby(blamed.lines, lambda line: line.origin)],
        page=page,
        has_more=blamed.total_lines > page * LINES_A_PAGE,
    )
