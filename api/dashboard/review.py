"""Review: what was held back and why, and a person's verdicts on it."""

import asyncio
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Response
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter

from api.dashboard import diffs
from api.dashboard.visits import Visit, Visiting, new_router
from api.dashboard.wording import area_of, counted
from api.fields import Version, decode_cursor, encode_cursor
from events.commands import verdicts
from events.domain.procedures.model import Procedure
from events.domain.review import Verdict
from events.errors import Conflict, Invalid, MemfoldError, NotFound, VersionConflict
from projections.current import review
from projections.current.cursor_pages import Position

Tab = Literal["waiting", "unverified", "approved", "rejected"]
Seen = Annotated[tuple[UUID, Version], BeforeValidator(lambda text: text.split(":"))]

STANDINGS: dict[Tab, tuple[review.Standing, ...]] = {
    "waiting": review.WAITING,
    "unverified": ("unverified",),
    "approved": ("approved",),
    "rejected": ("rejected",),
}
CASES_A_PAGE = 25
DIFF_ROWS = 80
POSITION = TypeAdapter(Position)

router = new_router()


class Answer(BaseModel):
    """An item's own button names that item. The buttons above the list take the ticked ones."""

    approved: Seen | None = None
    rejected: Seen | None = None
    verdict: Verdict = "rejected"
    ticked: list[Seen] = Field([], max_length=CASES_A_PAGE)

    @property
    def given(self) -> tuple[Verdict, list[tuple[UUID, int]]]:
        if self.approved:
            return "approved", [self.approved]
        return ("rejected", [self.rejected]) if self.rejected else (self.verdict, self.ticked)


async def _page(visit: Visit, tab: Tab, after: str | None, problem: MemfoldError | None = None) -> Response:
    cases, following = await review.list_cases(
        visit.log,
        visit.caller,
        standings=STANDINGS[tab],
        background=tab == "approved",
        after=decode_cursor(after, POSITION) if after else None,
        limit=CASES_A_PAGE,
    )

    def drawn() -> dict[UUID, diffs.Drawing]:
        return {
            case.head.stream: diffs.draw(diffs.under_review(case.head.state), size=DIFF_ROWS)
            for case in cases
            if isinstance(case.head.state, Procedure)
        }

    return await visit.page(
        "review",
        problem=problem,
        tab=tab,
        cases=cases,
        drawings=await asyncio.to_thread(drawn),
        after=following and encode_cursor(following),
        key_names=await visit.key_names(),
    )


@router.get("/review")
async def list_cases(visit: Visiting, tab: Tab = "waiting", after: str | None = None) -> Response:
    return await _page(visit, tab, after)


@router.post("/review")
async def answer(visit: Visiting, tab: Tab = "waiting", after: str | None = None, stay: bool = False) -> Response:
    """With `stay`, it was sent from the item's own page, and goes back there."""
    verdict, items = visit.form.parse(Answer).given
    if not items:
        return await _page(visit, tab, after, Invalid("Tick at least one item first."))
    heads, overtaken = [], 0
    for stream, version in items:
        try:
            heads.append(await verdicts.give(visit.log, visit.caller, stream, version, verdict))
        except (VersionConflict, NotFound):
            overtaken += 1
    if overtaken:
        message = (
            f"{counted(overtaken, 'item')} changed or went away after you saw the page, and got no verdict. "
            f"{counted(len(heads), 'item was', 'items were')} {verdict}."
        )
        return await _page(visit, tab, after, Conflict(message))
    if stay:
        return visit.go(area_of(heads[0].kind), heads[0].stream, done=verdict)
    return visit.go("review", tab=tab, after=after, done=verdict)
