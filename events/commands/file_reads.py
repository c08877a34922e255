"""Reading part of a file, and comparing its versions."""

import asyncio
from collections.abc import Iterable

from events.domain.files.model import File
from events.errors import Invalid
from events.store.head import Head
from events.store.log import Log
from events.text.markdown.diff import Diff, unified_diff
from events.text.markdown.outline import Section
from events.text.markdown.paging import Page, page


async def parse(states: Iterable[object]) -> None:
    """Have the outlines of the large files among these ready, without holding up the event loop."""
    for state in states:
        if isinstance(state, File) and state.is_large and not state.is_parsed:
            await asyncio.to_thread(getattr, state, "outline")


async def excerpt(
    file: File,
    *,
    section: str | None = None,
    outline: bool = False,
    offset: int | None = None,
    max_bytes: int | None = None,
) -> tuple[Page, Section | None]:
    """One page of the file or of a section; with `outline`, no text."""
    if outline and (section, offset, max_bytes) != (None, None, None):
        raise Invalid("outline cannot be combined with section, offset or max_bytes.")
    await parse([file])
    if outline:
        return Page("", 0, None, len(file.content), False), None
    selected = None if section is None else file.outline.select(section)
    text = file.content[selected.start : selected.end] if selected else file.content
    return page(text, offset or 0, max_bytes), selected


async def compare(
    log: Log, head: Head[File], old: int | None, new: int | None, context: int = 3
) -> tuple[int, int, Diff]:
    """The diff between two versions, and which they were. Version 0 is the empty file."""
    new = head.state.version if new is None else new
    after = (await log.version(head, new)).state.content
    old = new - 1 if old is None else old
    before = (await log.version(head, old)).state.content if old else b""
    name = head.state.place.name
    return (
        old,
        new,
        await asyncio.to_thread(unified_diff, before, after, f"{name}@v{old}", f"{name}@v{new}", context),
    )
