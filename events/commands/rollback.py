"""Putting a subject back as it stood at a time: all of it or none, as new events."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from events.commands.apart import apart
from events.commands.items import comparable, short_diff, shows_text
from events.commands.rollback_plan import Survey, survey, taken_names, with_judging
from events.domain.access import Caller, Verb
from events.domain.files.model import File
from events.domain.model import Kind, Place
from events.domain.registry import RESTORABLE_KINDS
from events.domain.rollback import Action, Plan, RollBack, check, decide
from events.identity import audit
from events.store import links, streams
from events.store.head import Head
from events.store.log import Log
from events.store.past import Past, looking_back
from events.store.scope import Scope
from events.store.transaction import Transaction
from events.text.markdown.diff import Diff

DIFF_BYTES = 16 * 2**10
ALL_DIFFS_BYTES = 2 * 2**20
MILLISECOND = timedelta(milliseconds=1)


@dataclass(frozen=True, kw_only=True)
class Reversal:
    """What a rollback does to one item."""

    id: UUID
    kind: Kind
    place: Place  # only a file's has a name
    version: int  # the one it has before the rollback
    actions: tuple[Action, ...] = ()
    to_name: str | None = None
    to_version: int | None = None  # the one whose text comes back
    diff: Diff | None = None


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

    async def load(past: Past) -> tuple[Survey, RollBack, int]:
        found = await survey(past, scope, at, lock=not dry_run)
        # Every event gets the same time, in a later millisecond than any that it follows, so that a
        # read of the past sees all of a rollback or none, and there is a time to undo it to.
        now = max([datetime.now(UTC), *(found.heads[step.stream].at + MILLISECOND for step in found.plan.steps)])
        taken = await taken_names(past, found.plan)
        command = RollBack(now=now, skip_pruned=skip_pruned or dry_run, expected_version=expected_version, taken=taken)
        return found, command, await past.erased_since(scope, at)

    async def work(tx: Transaction) -> tuple[Survey, int, UUID | None, datetime | None]:
        found, command, erased = await load(Past(tx.conn, tx.reader, caller))
        plan = found.plan
        decisions = decide(plan, await with_judging(tx, plan, command), caller)
        await streams.release_names(tx.conn, workspace, [step.stream for step in plan.steps])
        tx.apply(decisions, found.heads, at=command.now)
        await links.set_learned_seq(tx.conn, workspace, [step.stream for step in plan.sources], 0)
        await audit.record_read(tx.conn, caller, compared(found.plan, found.heads))
        undo_at = command.now - MILLISECOND if decisions else None
        return found, erased, await tx.finished_task(Kind.MEMORY_FILE, place), undo_at

    if dry_run:
        async with looking_back(log, caller) as past:
            (found, command, erased), task, undo_at = await load(past), None, None
        check(found.plan, command)
        await audit.record_read(log.db, caller, compared(found.plan, found.heads))
    else:
        caller.require_write(Verb.WRITE if Verb.WRITE in caller.verbs else Verb.DELETE, place)
        found, erased, task, undo_at = await log.transact(workspace, caller.actor, work)
    return Rollback(
        changes=await asyncio.to_thread(reversals, caller, found.plan, found.heads),
        pruned=list(map(identified, found.pruned)),
        version=found.plan.version,
        withheld_count=found.withheld_count,
        erased_count=erased,
        task=task,
        undo_at=undo_at,
    )


def compared(plan: Plan, heads: Mapping[UUID, Head[Any]]) -> list[tuple[Head[Any], int]]:
    """The versions whose text the reply's diffs show."""
    sides = ((step.stream, state) for step in plan.steps for state in (step.now, step.then))
    return [(heads[stream], state.version) for stream, state in sides if state and state.live]


def identified(head: Head[Any], **more: Any) -> Reversal:
    place = head.state.place if isinstance(head.state, File) else replace(head.state.place, name="")
    return Reversal(id=head.stream, kind=head.kind, place=place, version=head.state.version, **more)


def reversals(caller: Caller, plan: Plan, heads: Mapping[UUID, Head[Any]]) -> list[Reversal]:
    found, left = [], ALL_DIFFS_BYTES
    for step in sorted(plan.steps, key=lambda step: (step.kind, step.now.place.name)):
        head, now, diff = heads[step.stream], step.now, None
        if not (now.live or step.stood):
            continue
        if shows_text(caller, step.kind) and {"delete", "undelete", "rewrite"} & set(step.actions):
            old = comparable(caller, head, now) if now.live else b""
            new = comparable(caller, head, step.then) if step.stood else b""
            diff = short_diff(old, new, "now", "after", min(DIFF_BYTES, left))
            left -= len(diff.text.encode())
        reversal = identified(
            head,
            actions=tuple(step.actions),
            to_name=step.then.place.name if "move" in step.actions else None,
            to_version=(step.then.version or None) if step.stood else None,
            diff=diff,
        )
        found.append(reversal)
    return found
