"""Whom the workspace remembers things about, and what it has for each."""

from typing import Annotated, Any, Literal, get_args
from uuid import UUID

from fastapi import Query, Response
from pydantic import TypeAdapter

from api.dashboard.visits import PAGE_SIZE, Subject, Visiting, new_router
from api.fields import Storable, Text, decode_cursor, encode_cursor
from events.domain.model import MAX_ID_CHARACTERS
from projections.current.cursor_pages import Position
from projections.kinds.registry import BROWSED, BROWSED_KINDS
from projections.stats import overview

Tab = Literal["files", "memories", "procedures", "ended"]

KINDS = {**BROWSED, "ended": BROWSED_KINDS}
BY_NAME = TypeAdapter(tuple[Text, UUID])
BY_TIME = TypeAdapter(Position)

router = new_router()


@router.get("/subjects")
async def list_subjects(
    visit: Visiting, find: Annotated[str, Query(max_length=MAX_ID_CHARACTERS), Storable] = "", after: Subject = ""
) -> Response:
    found = await overview.subjects(visit.log, visit.caller, containing=find.strip(), start=after, limit=PAGE_SIZE + 1)
    following = found[PAGE_SIZE].subject if len(found) > PAGE_SIZE else None
    return await visit.page("subjects", subjects=found[:PAGE_SIZE], find=find, after=following)


@router.get("/subject")
async def show_subject(visit: Visiting, subject: Subject, tab: Tab | None = None, after: str | None = None) -> Response:
    log, caller = visit.log, visit.caller
    holdings = await overview.holdings(log, caller, subject)
    counts = {**holdings.live, "ended": holdings.ended}
    tab = tab or next((filled for filled in get_args(Tab) if counts[filled]), "files")
    items: list[Any]
    following: tuple[Any, UUID] | None
    if tab == "files":
        start = decode_cursor(after, BY_NAME) if after else None
        items = await overview.files(log, caller, subject, start=start, limit=PAGE_SIZE + 1)
        following = (items[-1].name, items.pop().stream) if len(items) > PAGE_SIZE else None
    else:
        past = decode_cursor(after, BY_TIME) if after else None
        listing = await overview.items(
            log, caller, subject, KINDS[tab], live=tab != "ended", after=past, limit=PAGE_SIZE
        )
        items, following = listing.heads, listing.next
    return await visit.page(
        "subject", holdings=holdings, counts=counts, tab=tab, items=items, after=following and encode_cursor(following)
    )
