"""Loading what has changed in a subject since a time, and what it was then."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from events.commands.scrutiny import scrutiny_of
from events.domain.model import MEMORY_KINDS, Kind
from events.domain.registry import kinds_that
from events.domain.rollback import Name, Plan, RollBack, Step
from events.store import streams
from events.store.head import Head
from events.store.past import Past, is_kept, is_withheld
from events.store.scope import Scope
from events.store.streams import LOCK
from events.store.transaction import Transaction

# What memories are learned from goes back too, or a lagging worker would teach it all again.
SOURCE_KINDS = kinds_that(lambda rules: rules.teaches or rules.kind is Kind.MEMORY_FILE)


@dataclass(frozen=True)
class Survey:
    plan: Plan
    heads: dict[UUID, Head[Any]]
    pruned: list[Head[Any]]  # changed since, but what they were is no longer known
    withheld_count: int


async def survey(past: Past, scope: Scope, at: datetime, *, lock: bool) -> Survey:
    sources = await _survey(past, scope, SOURCE_KINDS, at, lock)
    memories = await _survey(past, scope, MEMORY_KINDS, at, lock)
    # Only an erasure prunes a batch, and it is never taken back.
    pruned = [head for head in sources.pruned if head.kind is not Kind.BATCH]
    staying = {head.stream for head in pruned}
    free = [step for step in memories.plan.steps if not staying & {link.source for link in step.now.links}]
    pruned += memories.pruned
    plan = Plan(sources.plan.steps, free, len(pruned))
    return Survey(plan, sources.heads | memories.heads, pruned, memories.withheld_count)


async def _survey(past: Past, scope: Scope, kinds: Collection[Kind], at: datetime, lock: bool) -> Survey:
    caller = past.caller
    changed = await past.changed_since(scope, kinds, at)
    heads = await past.reader.heads(past.conn, caller.workspace, changed, lock=LOCK if lock else "")
    wanted: list[tuple[Head[Any], int]] = []
    pruned, withheld = [], 0
    for stream, seq, version in sorted(
        await past.points_at(heads, at, taught_in=scope if kinds == MEMORY_KINDS else None)
    ):
        head = heads[stream]
        if seq == head.seq:
            continue
        if is_withheld(caller, head, version or head.state.version):
            withheld += 1
        elif seq and version and not is_kept(head, seq, version):
            pruned.append(head)
        else:
            wanted.append((head, seq or 0))
    then = await past.fold((head, seq) for head, seq in wanted if seq)
    steps = (Step(h.stream, h.kind, h.hash, h.state, then[h.stream].state if seq else None) for h, seq in wanted)
    return Survey(Plan([step for step in steps if step.actions], []), heads, pruned, withheld)


async def taken_names(past: Past, plan: Plan) -> list[Name]:
    """The names that a file must take back from one that stays, such as one whose past is pruned."""
    planned = {step.stream for step in plan.sources}
    holders = await streams.holders(past.conn, past.caller.workspace, plan.file_names)
    return [name for name, stream in holders.items() if stream not in planned]


async def with_judging(tx: Transaction, plan: Plan, command: RollBack) -> RollBack:
    """Add what the texts that come back are judged by."""
    holders = await streams.holders(tx.conn, tx.workspace, plan.memory_names)
    heads = await tx.reader.heads(tx.conn, tx.workspace, holders.values())
    returning: dict[tuple[Kind, str], list[Step]] = defaultdict(list)
    for step in plan.memories:
        if step.rewords:
            returning[step.kind, step.now.place.partition].append(step)
    return replace(
        command,
        namesakes={name: (stream, heads[stream].state) for name, stream in holders.items() if stream in heads},
        scrutiny={
            (kind, partition): await scrutiny_of(tx, kind, steps[0].now.place, (step.then.content for step in steps))
            for (kind, partition), steps in returning.items()
        },
    )
