"""Putting a subject back as it stood at a time: all of it or none, as new events."""

import asyncio
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from events.commands import learning, rollback_plan
from events.commands.items import comparable, short_diff, shows_text
from events.commands.restore import restored, reworded
from events.commands.rollback_plan import Action, Plan, Step
from events.domain.access import Caller, Verb
from events.domain.files.model import Deleted, Described, File, Moved, Undeleted
from events.domain.memories.model import Memory, RolledBack
from events.domain.messages.model import Messages, MessagesDeleted, MessagesStored
from events.domain.model import Event, Kind, Place
from events.errors import HistoryPruned, VersionConflict
from events.store.head import Head
from events.store.log import Log
from events.store.past import Past, looking_back
from events.store.scope import ITEM_KINDS, Scope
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
    scope = replace(scope, kinds=ITEM_KINDS)
    place, workspace = scope.place(caller), caller.workspace

    async def decide(past: Past) -> tuple[Plan, int]:
        plan = await rollback_plan.plan(past, scope, at, lock=not dry_run)
        if expected_version not in (None, plan.version):
            raise VersionConflict("The subject has changed since the dry run.", current_version=plan.version)
        if plan.pruned and not (skip_pruned or dry_run):
            raise HistoryPruned(
                f"That far back has been pruned for {len(plan.pruned)} of the items that changed since. Nothing was "
                "rolled back. A dry run lists them, and skip_pruned rolls back the rest.",
                pruned_count=len(plan.pruned),
            )
        await rollback_plan.check_names(past, plan.sources)
        return plan, await past.erased_since(scope, at)

    async def work(tx: Transaction) -> tuple[Plan, int, UUID | None, datetime | None]:
        plan, erased = await decide(Past(tx.conn, tx.reader, caller))
        for verb in sorted(plan.verbs):
            caller.require_write(verb, place)
        undo_at = await _apply(tx, caller, plan) if plan.steps else None
        return plan, erased, await tx.finished_task(Kind.MEMORY_FILE, place), undo_at

    if dry_run:
        async with looking_back(log, caller) as past:
            (plan, erased), task, undo_at = await decide(past), None, None
    else:
        caller.require_write(Verb.WRITE if Verb.WRITE in caller.verbs else Verb.DELETE, place)
        plan, erased, task, undo_at = await log.transact(workspace, caller.actor, work)
    return Rollback(
        changes=await asyncio.to_thread(_reversals, caller, plan),
        pruned=list(map(_identified, plan.pruned)),
        version=plan.version,
        withheld_count=plan.withheld_count,
        erased_count=erased,
        task=task,
        undo_at=undo_at,
    )


async def _apply(tx: Transaction, caller: Caller, plan: Plan) -> datetime:
    # Every event gets the same time, in a later millisecond than any that it follows, so that a
    # read of the past sees all of a rollback or none, and there is a time to undo it to.
    at = max(datetime.now(UTC), *(step.now.at + MILLISECOND for step in plan.steps))
    sources = [step.now.stream for step in plan.sources]
    # Files may swap names, and the index on names is checked row by row. The append sets this anew.
    query = "UPDATE streams SET holds_name = false WHERE workspace = %s AND stream = ANY(%s)"
    await tx.conn.execute(query, (tx.workspace, sources))
    for step in plan.sources:
        tx.add(step.now, *(_file(step) if isinstance(step.now.state, File) else _messages(step)), at=at)
    await learning.set_learned_seq(tx, sources, 0)

    # Memories that end give up their names before others ask for them.
    for step in sorted(plan.memories, key=lambda step: step.stood):
        memory: Memory = step.now.state
        then: Memory = step.then or replace(memory, supports=(), ending="deleted", superseded_by=None)
        name, rewording = memory.place.name, list[Event]()
        if {"undelete", "rewrite"} & set(step.actions):
            await tx.flush()
            name, rewording = await reworded(tx, caller, step.now, then)
        event = RolledBack(name=name, supports=then.supports, ending=then.ending, superseded_by=then.superseded_by)
        tx.add(step.now, event, *rewording, at=at)
    return at - MILLISECOND


def _file(step: Step) -> list[Event]:
    file, then, actions = step.now.state, step.then, step.actions
    if "delete" in actions:
        return [Deleted()]
    events: list[Event] = [Moved(place=then.place)] if "move" in actions else []
    if "rewrite" in actions:
        return [*events, restored(file, then, then.attributes)]
    if "relabel" in actions:
        events.append(Described(attributes=then.attributes))
    return [*events, Undeleted()] if "undelete" in actions else events


def _messages(step: Step) -> list[Event]:
    if not step.stood:
        return [MessagesDeleted()]
    then: Messages = step.then
    stored = MessagesStored(
        place=then.place,
        messages=then.messages,
        roles=then.roles,
        session=then.session,
        first_position=then.first_position,
        attributes=then.attributes,
    )
    return [stored]


def _identified(head: Head[Any]) -> Reversal:
    place = head.state.place if isinstance(head.state, File) else replace(head.state.place, name="")
    return Reversal(id=head.stream, kind=head.kind, place=place, version=head.state.version)


def _reversals(caller: Caller, plan: Plan) -> list[Reversal]:
    reversals, left = [], ALL_DIFFS_BYTES
    for step in sorted(plan.steps, key=lambda step: (step.now.kind, step.now.state.place.name)):
        now, diff = step.now.state, None
        if not (now.live or step.stood):
            continue
        if shows_text(caller, step.now.kind) and {"delete", "undelete", "rewrite"} & set(step.actions):
            old = comparable(caller, step.now, now) if now.live else b""
            new = comparable(caller, step.now, step.then) if step.stood else b""
            diff = short_diff(old, new, "now", "after", min(DIFF_BYTES, left))
            left -= len(diff.text.encode())
        reversal = replace(
            _identified(step.now),
            actions=tuple(step.actions),
            to_name=step.then.place.name if "move" in step.actions else None,
            to_version=step.then.version if step.stood else None,
            diff=diff,
        )
        reversals.append(reversal)
    return reversals
