"""Deleting or erasing the messages of a session, or those with certain metadata, and what only they taught."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from uuid import UUID

from events.commands import learning
from events.commands.erasure import erase
from events.commands.memory_erasure import erase_memories
from events.commands.message_erasure import HEADS_A_READ
from events.domain.access import Caller
from events.domain.messages.model import Messages, MessagesDeleted, emptied_name
from events.domain.model import Kind, Place
from events.store import links
from events.store.log import Log
from events.store.streams import Selection
from events.store.transaction import Transaction


class Batches(NamedTuple):
    """Of those that a caller may change. What is None does not narrow them."""

    subject: str | None
    session: str | None
    holds: Callable[[Messages], bool]


async def delete(log: Log, caller: Caller, wanted: Batches) -> None:
    """Softly, as when they expire. Those that wait for a worker then teach nothing."""
    caller.require_delete(Place(caller.own_partition, wanted.subject) if wanted.subject else None, hard=False)

    async def step(scope: Place, batches: list[UUID], tx: Transaction) -> None:
        await tx.take_ties_turn(scope.partition, scope.subject)
        live = [head for head in (await tx.lock_all(batches)).values() if head.state.live]
        for head in live:
            tx.add(head, MessagesDeleted())
        await learning.retract_all(tx, [head.stream for head in live], at_once=True)

    async for scope, batches in _steps(log, replace(_selection(caller, wanted), live=True), wanted):
        await log.transact(caller.workspace, caller.actor, partial(step, scope, batches))


async def erase_all(log: Log, caller: Caller, wanted: Batches) -> None:
    """If this is cut short, repeating it finishes it."""
    caller.require_delete(hard=True)

    async def step(scope: Place, batches: list[UUID], tx: Transaction) -> None:
        await tx.take_ties_turn(scope.partition, scope.subject)
        await tx.lock_all(batches)
        taught = {link.stream for link in await links.to_sources(tx.conn, tx.workspace, batches)}
        only_here = taught - await links.resting_elsewhere(tx.conn, tx.workspace, taught, batches)
        # As memories, so that the replies which said them again elsewhere go too.
        if said := [head for head in (await tx.lock_all(only_here)).values() if not head.state.is_reply]:
            await erase_memories(tx, said)
        await erase(tx, batches)

    async for scope, batches in _steps(log, _selection(caller, wanted), wanted):
        await log.transact(caller.workspace, caller.actor, partial(step, scope, batches))


async def finished_task(log: Log, caller: Caller) -> UUID:
    """For a removal, which is complete when it answers."""
    place = Place(caller.own_partition, caller.subject_named(None))
    return await log.transact(caller.workspace, caller.actor, lambda tx: tx.finished_task(Kind.MEMORY, place))


def _selection(caller: Caller, wanted: Batches) -> Selection:
    names = None if wanted.session is None else [wanted.session, emptied_name(wanted.session)]
    return Selection.writable(caller, subject=wanted.subject, kinds=(Kind.BATCH,), names=names)


async def _steps(log: Log, selection: Selection, wanted: Batches) -> AsyncIterator[tuple[Place, list[UUID]]]:
    """Each has batches of one subject and partition, with a bounded number of messages."""
    by_scope = defaultdict(list)
    for row in await log.find(selection):
        by_scope[replace(row.place, name="")].append(row.stream)
    for scope, streams in by_scope.items():
        for start in range(0, len(streams), HEADS_A_READ):
            step, size = list[UUID](), 0
            for head in (await log.heads(selection.workspace, streams[start : start + HEADS_A_READ])).values():
                if wanted.holds(head.state):
                    step, size = [*step, head.stream], size + max(len(head.state.messages), 1)
                if size >= learning.CHANGES_A_STEP:
                    yield scope, step
                    step, size = [], 0
            if step:
                yield scope, step
