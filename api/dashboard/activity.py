"""Who wrote what; and undoing a writer's work, or rolling a subject back, after seeing what that changes."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from uuid import UUID

from fastapi import Query, Response
from pydantic import BaseModel

from api import metering
from api.dashboard import diffs, timelines
from api.dashboard.forms import Blank, Fields, Moment
from api.dashboard.routing import ReviewerRoute, new_router
from api.dashboard.visits import Subject, Visit, Visiting
from api.dashboard.wording import counted
from api.fields import Identifier
from events.commands.reversals import Reversal
from events.commands.rollback import roll_back
from events.commands.undo import undo
from events.domain.registry import LISTABLE_KINDS
from events.errors import Conflict, Invalid, MemfoldError, VersionConflict
from events.identity import administration
from events.store.scope import Scope
from events.store.writes import Writes

USUAL_SPAN = timedelta(days=1)
DIFF_ROWS = 40
CHANGES_SHOWN = 200
OVERTAKEN = "More was written after you saw these changes, so nothing was done. This is what would change now."


router = new_router(ReviewerRoute)


class Filters(BaseModel):
    """Times without a zone are UTC."""

    writer: Annotated[Identifier | None, Blank] = None  # `key:` and its id, or any principal
    task: UUID | None = None
    subject: Subject = ""
    since: Moment = None
    until: Moment = None
    after: str | None = None

    @property
    def key_id(self) -> str | None:
        return self.writer.removeprefix("key:") if self.writer and self.writer.startswith("key:") else None

    @property
    def writes(self) -> Writes:
        principal = None if self.key_id else self.writer
        return Writes(key_id=self.key_id, principal=principal, task=self.task, since=self.since, until=self.until)

    @property
    def scope(self) -> Scope:
        return Scope(self.subject, all_partitions=True, kinds=LISTABLE_KINDS, all_subjects=not self.subject)

    @property
    def moment(self) -> datetime:
        """That a rollback goes back to."""
        if not (self.subject and self.since):
            raise Invalid("A rollback needs a subject, and a time to go back to.")
        return self.since


Filtered = Annotated[Filters, Query()]


class Confirmation(Fields):
    seen: int
    revoke: bool = False


def _drawn(changes: list[Reversal]) -> dict[str, Any]:
    shown = [(one, one.diff and diffs.draw(one.diff, size=DIFF_ROWS)) for one in changes[:CHANGES_SHOWN]]
    return {"changes": shown, "unshown": len(changes) - len(shown)}


@router.get("/activity")
async def show_activity(visit: Visiting, filters: Filtered) -> Response:
    filters.since = filters.since or (datetime.now(UTC) - USUAL_SPAN).replace(second=0, microsecond=0)
    timeline = await timelines.of(visit, filters.scope, filters.after, filters.writes)
    return await visit.page("activity", filters=filters, timeline=timeline)


async def _undo_page(visit: Visit, filters: Filters, problem: MemfoldError | None = None) -> Response:
    plan = await undo(visit.log, visit.caller, filters.writes, subject=filters.subject or None, dry_run=True)
    keys = await administration.list_keys(visit.log.db, visit.caller) if visit.caller.is_owner else []
    key = next((key for key in keys if key.id == filters.key_id and key.state == "active"), None)
    return await visit.page("undo", problem=problem, filters=filters, plan=plan, key=key, **_drawn(plan.changes))


@router.get("/undo")
async def plan_undo(visit: Visiting, filters: Filtered) -> Response:
    return await _undo_page(visit, filters)


@router.post("/undo")
@metering.writes
async def apply_undo(visit: Visiting, filters: Filtered) -> Response:
    confirmed, revoked = visit.form.parse(Confirmation), ""
    if confirmed.revoke and filters.key_id:  # first, or it would go on writing
        await administration.revoke_key(visit.log.db, visit.caller, filters.key_id)
        revoked = "The key is revoked. "
    try:
        done = await undo(
            visit.log, visit.caller, filters.writes, subject=filters.subject or None, expected_version=confirmed.seen
        )
    except VersionConflict:
        return await _undo_page(visit, filters, Conflict(revoked + OVERTAKEN))
    left = f" {counted(len(done.left), 'change')} could not be taken back." if done.left else ""
    said = f"{revoked}{counted(len(done.changes), 'item was', 'items were')} changed.{left}"
    return visit.go("activity", task=done.task if done.changes else None, done=said)


async def _rollback_page(visit: Visit, filters: Filters, problem: MemfoldError | None = None) -> Response:
    plan = await roll_back(visit.log, visit.caller, filters.scope, filters.moment, dry_run=True)
    return await visit.page("rollback", problem=problem, filters=filters, plan=plan, **_drawn(plan.changes))


@router.get("/rollback")
async def plan_rollback(visit: Visiting, filters: Filtered) -> Response:
    return await _rollback_page(visit, filters)


@router.post("/rollback")
@metering.writes
async def apply_rollback(visit: Visiting, filters: Filtered) -> Response:
    seen = visit.form.parse(Confirmation).seen
    try:
        done = await roll_back(
            visit.log, visit.caller, filters.scope, filters.moment, skip_pruned=True, expected_version=seen
        )
    except VersionConflict:
        return await _rollback_page(visit, filters, Conflict(OVERTAKEN))
    left = f" {counted(len(done.pruned), 'item')} stayed, as that state is no longer kept." if done.pruned else ""
    said = f"{counted(len(done.changes), 'item was', 'items were')} rolled back.{left}"
    return visit.go("activity", task=done.task if done.changes else None, done=said)
