"""Taking back what one key, principal, session or task wrote, across subjects, as new events."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from events.commands.apart import apart
from events.commands.items import short_diff, shows_text
from events.commands.rollback import DIFF_BYTES, Reversal, compared, identified, reversals
from events.commands.rollback_plan import with_judging
from events.commands.scrutiny import scrutiny_of
from events.commands.undo_plan import Heads, survey
from events.domain import rollback
from events.domain.access import Caller, Verb
from events.domain.model import Kind, Place
from events.domain.procedures import undoing as procedures
from events.domain.trail import Left
from events.domain.undo import Undo
from events.errors import Invalid, VersionConflict
from events.identity import audit
from events.store import links, streams, writes
from events.store.log import Log
from events.store.past import Past, looking_back
from events.store.transaction import Transaction
from events.store.writes import Writes
from events.text.markdown.paging import page

LEFT_BYTES = 2**10


@dataclass(frozen=True, kw_only=True)
class Undone:
    changes: list[Reversal]
    left: list[tuple[Reversal, Left]]
    version: int  # to send as `expected_version`
    withheld_count: int
    erased_count: int
    task: UUID | None  # undoing this task undoes the undo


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
    workspace, task = caller.workspace, None
    if not by.names_a_writer:
        raise Invalid("key_id: say whose writes to undo, with key_id, principal, session_id or task_id.")
    if not (by.since or by.session or by.task):
        raise Invalid("since: say how far back to go.")

    async def load(past: Past) -> tuple[Undo, Heads, int]:
        written = await writes.changeable(past.conn, caller, by, subject, partition)
        found, heads = await survey(past, written, lock=not dry_run)
        if expected_version not in (None, found.version):
            raise VersionConflict("What there is to undo has changed since the dry run.", current_version=found.version)
        erased = await writes.erased_since(past.conn, caller, by.since, subject, partition) if by.since else 0
        return found, heads, erased

    async def work(tx: Transaction) -> tuple[Undo, Heads, int, UUID | None]:
        found, heads, erased = await load(Past(tx.conn, tx.reader, caller))
        await _write(tx, found, heads)
        own = Place(caller.own_partition, caller.subject_named(None))
        return found, heads, erased, await tx.finished_task(Kind.MEMORY_FILE, own)

    if dry_run:
        async with looking_back(log, caller) as past:
            found, heads, erased = await load(past)
    else:
        caller.require_write(Verb.WRITE if Verb.WRITE in caller.verbs else Verb.DELETE)
        found, heads, erased, task = await log.transact(workspace, caller.actor, work)
    quoted = [(heads[stream], heads[stream].state.version) for stream, left in found.left if left.text]
    await audit.record_read(log.db, caller, [*compared(found.plan, heads), *quoted])
    return Undone(
        changes=await asyncio.to_thread(lambda: [*reversals(caller, found.plan, heads), *_procedures(found, heads)]),
        left=[(identified(heads[stream]), _shown(caller, heads[stream].kind, left)) for stream, left in found.left],
        version=found.version,
        withheld_count=found.withheld_count,
        erased_count=erased,
        task=task,
    )


async def _write(tx: Transaction, found: Undo, heads: Heads) -> None:
    plan, caller = found.plan, found.caller
    now = max([datetime.now(UTC), *(head.at for head in heads.values())])
    decisions = rollback.decide(plan, await with_judging(tx, plan, rollback.RollBack(now=now)), caller)
    await streams.release_names(tx.conn, tx.workspace, {decision.stream for decision in decisions})
    tx.apply(decisions, heads, at=now)
    # A source that only changes its text is read as after any edit. One that returns is learned afresh.
    afresh = [step.stream for step in plan.sources if step.stood != step.now.live]
    await links.set_learned_seq(tx.conn, tx.workspace, afresh, 0)
    for stream, undoing in found.procedures.items():
        caller.require_write()
        texts = [undoing.wording.content] if undoing.wording else []
        scrutiny = await scrutiny_of(tx, Kind.PROCEDURE, undoing.now.place, texts)
        tx.add(heads[stream], *procedures.decide(undoing, scrutiny, caller), at=now)


def _procedures(found: Undo, heads: Heads) -> list[Reversal]:
    changes = []
    for stream, undoing in found.procedures.items():
        diff = None
        if (undoing.retires or undoing.wording) and (found.caller.is_person or undoing.is_all_served):
            old, new = (procedures.as_text(wording) for wording in (undoing.now.newest.wording, undoing.wording))
            diff = short_diff(old, new, "now", "after", DIFF_BYTES)
        changes.append(identified(heads[stream], actions=undoing.actions, diff=diff))
    return changes


def _shown(caller: Caller, kind: Kind, left: Left) -> Left:
    may_read = left.text is not None and (kind is Kind.PROCEDURE or shows_text(caller, kind))
    return Left(left.reason, page((left.text or "").encode(), 0, LEFT_BYTES).text if may_read else None)
