"""Review: what was held back and why, and a person's verdicts on it."""

from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

from fastapi import Response
from pydantic import BeforeValidator, Field, TypeAdapter

from api.dashboard import diffs, flagged
from api.dashboard.consequences import DISMISSED, NOT_SERVED, SERVED, what_keys_get
from api.dashboard.files import passage_url
from api.dashboard.forms import Fields
from api.dashboard.procedures import compare
from api.dashboard.routing import ReviewerRoute, new_router
from api.dashboard.visits import Visit, Visiting
from api.dashboard.wording import area_of, counted
from api.fields import Version, decode_cursor, encode_cursor
from events.commands import verdicts
from events.domain.procedures.model import Procedure
from events.domain.review import Verdict, Verification
from events.errors import Conflict, Invalid, MemfoldError, NotFound, VersionConflict
from events.store.head import Head
from projections.current import review
from projections.current.cursor_pages import Position
from projections.history.file_versions import signers

Tab = Literal["waiting", "unverified", "approved", "rejected"]


class Seen(NamedTuple):
    """An item as its page showed it."""

    stream: UUID
    version: Version
    verification: Verification | None = None


Shown = Annotated[Seen, BeforeValidator(lambda text: text.split(":"))]

STANDINGS: dict[Tab, tuple[review.Standing, ...]] = {
    "waiting": review.WAITING,
    "unverified": ("unverified",),
    "approved": ("approved",),
    "rejected": ("rejected",),
}
CASES_A_PAGE = 25
DIFF_ROWS = 80
POSITION = TypeAdapter(Position)

router = new_router(ReviewerRoute)


class Answer(Fields):
    """An item's own button names that item. The buttons above the list take the ticked ones."""

    approved: Shown | None = None
    rejected: Shown | None = None
    verdict: Verdict = "rejected"
    ticked: list[Shown] = Field([], max_length=CASES_A_PAGE)
    seen: list[UUID] = Field([], max_length=CASES_A_PAGE)  # the page's items, in order

    @property
    def given(self) -> tuple[Verdict, list[Seen]]:
        if self.approved:
            return "approved", [self.approved]
        return ("rejected", [self.rejected]) if self.rejected else (self.verdict, self.ticked)


async def _page(
    visit: Visit, tab: Tab, after: str | None, ticked: list[str], problem: MemfoldError | None = None
) -> Response:
    cases, following = await review.list_cases(
        visit.log,
        visit.caller,
        standings=STANDINGS[tab],
        kinds=review.LISTED_KINDS,
        background=tab == "approved",
        after=decode_cursor(after, POSITION) if after else None,
        limit=CASES_A_PAGE,
    )
    if after and not cases:
        return await _page(visit, tab, None, ticked, problem)
    drawings = {}
    for head in (case.head for case in cases if isinstance(case.head.state, Procedure)):
        approved = head.state.approved if head.state.pending_version else None
        drawings[head.stream] = diffs.draw(await compare(visit, head, approved, head.state.newest), size=DIFF_ROWS)
    writers = {
        case.head.stream: await signers(visit.log, case.head, {one.origin.version for one in case.passages})
        for case in cases
        if case.passages
    }
    return await visit.page(
        "review",
        signers=writers,
        passage_url=partial(passage_url, visit),
        problem=problem,
        tab=tab,
        cases=cases,
        drawings=drawings,
        flagged=await flagged.of(visit.log, [case.head for case in cases]),
        ticked=ticked,
        start=after,
        after=following and encode_cursor(following),
    )


@router.get("/review")
async def list_cases(visit: Visiting, tab: Tab = "waiting", after: str | None = None) -> Response:
    return await _page(visit, tab, after, visit.request.query_params.getlist("ticked"))


@router.post("/review")
async def answer(visit: Visiting, tab: Tab = "waiting", after: str | None = None, stay: bool = False) -> Response:
    """With `stay`, it was sent from the item's own page, and goes back there."""
    sent = visit.form.parse(Answer)
    verdict, items = sent.given
    answered = {item.stream for item in items}
    ticked = [":".join(map(str, filter(None, one))) for one in sent.ticked if one.stream not in answered]
    if not items:
        return await _page(visit, tab, after, ticked, Invalid("Tick at least one item first."))
    heads = []
    for stream, version, seen in items:
        with suppress(VersionConflict, NotFound):
            heads.append(await verdicts.give(visit.log, visit.caller, stream, version, verdict, expected=seen))
    done = await _outcome(visit, verdict, heads, of_one=len(items) == 1)
    if overtaken := len(items) - len(heads):
        missed = f"{counted(overtaken, 'item')} changed or went away after you saw the page, and got no verdict."
        return await _page(visit, tab, after, ticked, Conflict(f"{missed} {done}"))
    if stay:
        return visit.go(area_of(heads[0].kind), heads[0].stream, done=done)
    nearest = f"#case-{one}" if (one := _nearest(sent.seen, answered)) else ""
    return visit.go_to(visit.url("review", tab=tab, after=after, ticked=ticked) + nearest, done)


async def _outcome(visit: Visit, verdict: Verdict, heads: list[Head[Any]], *, of_one: bool) -> str:
    outcomes = Counter([await what_keys_get(visit.log, head) for head in heads])
    if of_one:
        return "".join(said if said == DISMISSED else f"{verdict.capitalize()}. {said}" for said in outcomes)
    usual = SERVED if verdict == "approved" else NOT_SERVED
    others = (f"For {count} of them: {said}" for said, count in outcomes.most_common() if said != usual)
    return " ".join([f"{counted(len(heads), 'item was', 'items were')} {verdict}.", *others])


def _nearest(listed: list[UUID], answered: set[UUID]) -> UUID | None:
    """The item that takes the place of the first answered one, or else the one before it."""
    first = next((index for index, stream in enumerate(listed) if stream in answered), 0)
    return next((stream for stream in (*listed[first:], *reversed(listed[:first])) if stream not in answered), None)
