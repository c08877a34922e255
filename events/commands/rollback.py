"""Putting a subject back as it stood at a time: all of it or none, as new events."""

from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from events.commands.apart import apart
from events.commands.reversals import MILLISECOND, Reversal, write
from events.commands.rollback_plan import Planner
from events.domain.access import Caller, Verb
from events.domain.model import Kind
from events.domain.registry import RESTORABLE_KINDS
from events.domain.rollback import check
from events.identity import audit
from events.store.log import Log
from events.store.past import Past, looking_back
from events.store.scope import Scope
from events.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Rollback:
    changes: list[Reversal]
    pruned: list[Reversal]  # left as they are
    version: int  # to send as `expected_version`
    withheld_count: int
    erased_count: int
    task: UUID | None = None
    undo_at: datetime | None = None  # rolling back to this time undoes it


@apart
async def roll_back(
    log: Log,
    caller: Caller,
    scope: Scope,
    at: datetime,
    *,
    dry_run: bool = False,
    skip_pruned: bool = False,
    expected_version: int | None = None,
) -> Rollback:
    """A dry run only reads, and reports what is pruned where a real one would refuse."""
    caller.require(Verb.READ)
    scope = replace(scope, kinds=RESTORABLE_KINDS)
    place, workspace = scope.place(caller), caller.workspace

    async def load(past: Past) -> tuple[Planner, Rollback]:
        planner = Planner(past)
        await planner.plan(scope, at, lock=not dry_run)
        survey, taken = planner.survey, await planner.taken_names()
        check(survey.plan, expected_version=expected_version, skip_pruned=skip_pruned or dry_run, taken=taken)
        return planner, Rollback(
            changes=survey.changes(),
            pruned=planner.pruned,
            version=survey.plan.version,
            withheld_count=survey.withheld_count,
            erased_count=await past.erased_since(scope, at),
        )

    async def work(tx: Transaction) -> Rollback:
        planner, planned = await load(Past(tx.conn, tx.reader, caller))
        survey, now = planner.survey, planner.survey.now
        await write(tx, survey, now, planner.steps_of, is_learned_afresh=lambda _: True)
        await audit.record(tx.conn, caller, "read", survey.shown)
        undo_at = now - MILLISECOND if survey.plan.marks else None
        return replace(planned, task=await tx.finished_task(Kind.MEMORY_FILE, place), undo_at=undo_at)

    if not dry_run:
        caller.require_write(Verb.WRITE if Verb.WRITE in caller.verbs else Verb.DELETE, place)
        return await log.transact(workspace, caller.actor, work)
    async with looking_back(log, caller) as past:
        planner, planned = await load(past)
    await audit.record(log.db, caller, "read", planner.survey.shown)
    return planned
