"""Whom the workspace remembers things about, and what it has for each."""

from typing import Annotated, Any, Literal, get_args
from uuid import UUID

from fastapi import Query, Response
from pydantic import TypeAdapter

from api.dashboard.routing import new_router
from api.dashboard.visits import PAGE_SIZE, Subject, Visit, Visiting
from api.fields import Storable, Text, decode_cursor, encode_cursor
from events.domain.model import MAX_ID_CHARACTERS
from projections.current.cursor_pages import Position
from projections.kinds.registry import BROWSED
from projections.stats import overview

Tab = Literal["files", "memories", "procedures", "conversations", "ended"]

Filter = Annotated[str, Query(max_length=MAX_ID_CHARACTERS), Storable]

BY_NAME = TypeAdapter(tuple[Text, UUID])
BY_TIME = TypeAdapter(Position)

router = new_router()


@router.get("/subjects")
async def list_subjects(visit: Visiting, find: Filter = "", after: Subject = "") -> Response:
    found = await overview.subjects(visit.log, visit.caller, containing=find.strip(), start=after, limit=PAGE_SIZE + 1)
    following = found[PAGE_SIZE].subject if len(found) > PAGE_SIZE else None
    return await visit.page("subjects", subjects=found[:PAGE_SIZE], find=find, after=following)


@router.get("/subject")
async def show_subject(
    visit: Visiting, subject: Subject, tab: Tab | None = None, find: Filter = "", after: str | None = None
) -> Response:
    holdings = await overview.holdings(visit.log, visit.caller, subject)
    counts = {**holdings.live, "ended": holdings.ended}
    tab = tab or next((filled for filled in get_args(Tab) if counts.get(filled)), "files")
    items, following = await _listed(visit, subject, tab, find.strip(), after)
    return await visit.page(
        "subject", holdings=holdings, tab=tab, find=find, items=items, after=following and encode_cursor(following)
    )


async def _listed(
    visit: Visit, subject: str, tab: Tab, find: str, after: str | None
) -> tuple[list[Any], tuple[Any, UUID] | None]:
    log, caller = visit.log, visit.caller
    if tab == "files":
        start = decode_cursor(after, BY_NAME) if after else None
        files = await overview.files(log, caller, subject, start=start, limit=PAGE_SIZE + 1)
        return files[:PAGE_SIZE], (files[-1].name, files[-1].stream) if len(files) > PAGE_SIZE else None
    past = decode_cursor(after, BY_TIME) if after else None
    if tab == "conversations":
        found = await overview.conversations(log, caller, subject, after=past, limit=PAGE_SIZE + 1)
        return found[:PAGE_SIZE], found[PAGE_SIZE - 1][:2] if len(found) > PAGE_SIZE else None
    if tab == "ended":
        listing = await overview.ended(log, caller, subject, containing=find, after=past, limit=PAGE_SIZE)
    else:
        listing = await overview.items(log, caller, subject, BROWSED[tab], after=past, limit=PAGE_SIZE)
    return listing.heads, listing.next
