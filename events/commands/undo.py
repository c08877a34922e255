"""Taking back what one key, principal, session or task wrote, across subjects, as new events."""

from dataclasses import dataclass, replace
from uuid import UUID

from events.commands.apart import apart
from events.commands.reversals import Reversal, write
from events.commands.scrutiny import scrutiny_of
from events.commands.undo_plan import Planner
from events.domain.access import Caller, Verb
from events.domain.model import Kind, Place
from events.domain.procedures import undoing as procedures
from events.domain.trail import Left
from events.errors import Invalid, VersionConflict
from events.identity import audit
from events.store import writes
from events.store.log import Log
from events.store.past import Past, looking_back
from events.store.transaction import Transaction, batches
from events.store.writes import Writes


@dataclass(frozen=True, kw_only=True)
class Undone:
    changes: list[Reversal]
    left: list[tuple[Reversal, Left]]
    version: int  # to send as `expected_version`
    withheld_count: int
    erased_count: int
    task: UUID | None = None  # undoing this task undoes the undo


@apart
async def undo(
    log: Log,
    caller: Caller,
    by: Writes,
    *,
    subject: str | None = None,
    partition: str | None = None,
    dry_run: bool = False,
    expected_version: int | None = None,
) -> Undone:
    """All of it or none. With no subject or partition named, it covers all that the caller may change."""
    caller.require(Verb.READ)
    caller.check_partition(partition)
    if not by.names_a_writer:
        raise Invalid("key_id: say whose writes to undo, with key_id, principal, session_id or task_id.")
    if not (by.since or by.session or by.task):
        raise Invalid("since: say how far back to go.")

    async def load(past: Past) -> tuple[Planner, Undone]:
        planner = Planner(past, await writes.changeable(past.conn, caller, by, subject, partition))
        await planner.plan(lock=not dry_run)
        version = planner.survey.plan.version
        if expected_version not in (None, version):
            raise VersionConflict("What there is to undo has changed since the dry run.", current_version=version)
        return planner, Undone(
            changes=[*planner.survey.changes(), *planner.procedures],
            left=planner.left,
            version=version,
            withheld_count=planner.survey.withheld_count,
            erased_count=await writes.erased_since(past.conn, caller, by.since, subject, partition) if by.since else 0,
        )

    async def work(tx: Transaction) -> Undone:
        planner, planned = await load(Past(tx.conn, tx.reader, caller))
        await _write(tx, caller, planner)
        await audit.record(tx.conn, caller, "read", planner.survey.shown)
        own = Place(caller.own_partition, caller.subject_named(None))
        return replace(planned, task=await tx.finished_task(Kind.MEMORY_FILE, own))

    if not dry_run:
        caller.require_write(Verb.WRITE if Verb.WRITE in caller.verbs else Verb.DELETE)
        return await log.transact(caller.workspace, caller.actor, work)
    async with looking_back(log, caller) as past:
        planner, planned = await load(past)
    await audit.record(log.db, caller, "read", planner.survey.shown)
    return planned


async def _write(tx: Transaction, caller: Caller, planner: Planner) -> None:
    now = planner.survey.now
    # A source that only changes its text is read as after any edit. One that returns is learned afresh.
    await write(tx, planner.survey, now, planner.changes_of, is_learned_afresh=lambda step: step.stood != step.now.live)
    for some in batches(one.id for one in planner.procedures):
        caller.require_write()
        await tx.let_go()
        undoings, heads = await planner.changes_of(some)
        for stream, undoing in zip(some, undoings, strict=True):
            texts = [undoing.wording.content] if undoing.wording else []
            scrutiny = await scrutiny_of(tx, Kind.PROCEDURE, undoing.now.place, texts)
            tx.add(heads[stream], *procedures.decide(undoing, scrutiny, caller), at=now)
