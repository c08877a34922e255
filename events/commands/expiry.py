"""Setting an item's expiry, and deleting what has expired.

Workers delete it in their own time. So that nothing is served meanwhile, every request first deletes what has expired
within its caller's reach. Reads then need no rule of their own, and memories go with their sources as on any deletion.
While the database takes no writes, the same deletions are rehearsed, and the request reads as if they were stored.
"""

import time
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import UUID

from events.commands import learning
from events.domain import expiry
from events.domain.access import Caller, Verb
from events.domain.expiry import Expiry
from events.domain.files.model import Deleted, File
from events.domain.memories.events import Forgotten
from events.domain.memories.model import Memory
from events.domain.messages.model import Messages, MessagesDeleted
from events.domain.model import FILE_KINDS, MEMFOLD, MEMORY_KINDS, Event, Kind, State
from events.domain.registry import RESTORABLE_KINDS, TEACHES
from events.domain.review import check_version
from events.errors import Busy, Invalid, NotFound, WritesRefused
from events.store import foreseen
from events.store.expiries import Whose
from events.store.head import Head
from events.store.log import Log, has_written
from events.store.past import looking_back, may_know
from events.store.rehearsal import rehearse
from events.store.scope import NO_SUCH_ITEM, ByName, ItemName
from events.store.transaction import Outcome, Transaction

PATIENCE_SECONDS = 2
DELETION: dict[type[State], Event] = {File: Deleted(), Memory: Forgotten(), Messages: MessagesDeleted()}


async def set_expiry(
    log: Log, caller: Caller, name: ItemName, when: Expiry, *, expected_version: int | None = None
) -> Outcome[Any]:
    expiry.check_future(when, datetime.now(UTC))
    caller.require_write(Verb.WRITE, name.scope.place(caller) if isinstance(name, ByName) else None)
    async with looking_back(log, caller, Verb.WRITE) as past:
        seen = await past.find(name)
    if not caller.may_change(seen.state.place):
        raise NotFound(NO_SUCH_ITEM)
    if seen.kind not in RESTORABLE_KINDS:
        raise Invalid(f"id: only a file or a memory takes an expiry here, and this is a {seen.kind}.")

    async def work(tx: Transaction) -> Outcome[Any]:
        head = await tx.lock(seen.address)
        if head is None or not may_know(caller, head) or _is_gone(head):
            raise NotFound(NO_SUCH_ITEM)
        check_version(expected_version, head.state.version)
        if events := expiry.decide(head.state, when, caller):
            return Outcome(tx.add(head, *events), changed=True)
        return await tx.unchanged(head, None)

    return await log.transact(seen.workspace, caller.actor, work)


def _is_gone(head: Head[Any]) -> bool:
    """A superseded memory is still served, as the past."""
    return head.state.is_gone if isinstance(head.state, Memory) else not head.state.live


async def before_serving(log: Log, caller: Caller) -> None:
    foreseen.end()  # a request may inherit the context of an earlier one on its connection
    if not await log.expiries.any_due(caller.workspaces):
        return
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        await delete_due(log, caller, deadline)
    except WritesRefused as refusal:
        foreseen.begin(refusal)
        try:
            await delete_due(log, caller, deadline, is_rehearsal=True)
        except Busy:
            raise refusal from None
    finally:
        has_written.set(False)  # none of it is the request's own


async def delete_due(
    log: Log, caller: Caller | None = None, deadline: float | None = None, *, is_rehearsal: bool = False
) -> None:
    transact = partial(rehearse, log) if is_rehearsal else log.transact
    damaged: set[UUID] = set()  # they cannot be deleted, and must not hold up the rest
    while due := await log.expiries.due(caller, but=damaged):
        for whose, streams in due.items():
            sound, unsound = await log.sound_heads(whose.workspace, streams)
            damaged |= unsound.keys()
            for step in _steps(sound.values()):
                if deadline and time.monotonic() > deadline:
                    raise Busy("Many items have just expired, and are being deleted. Nothing was done; try again.")
                await transact(whose.workspace, MEMFOLD, partial(_delete, whose, step))


def _steps(heads: Collection[Head[Any]]) -> list[list[UUID]]:
    """Each batch goes alone, since all its memories must go with it. Memories are not locked beside their sources."""
    batches = [[head.stream] for head in heads if isinstance(head.state, Messages)]
    memories = [head.stream for head in heads if head.kind in MEMORY_KINDS]
    files = [head.stream for head in heads if head.kind in FILE_KINDS]
    return [step for step in (files, memories, *batches) if step]


async def _delete(whose: Whose, streams: list[UUID], tx: Transaction) -> None:
    tx.is_urgent = True
    await tx.take_ties_turn(whose.partition, whose.subject)
    due = [head for head in (await tx.lock_all(streams)).values() if expiry.is_due(head.state, datetime.now(UTC))]
    for head in due:
        tx.add(head, DELETION[type(head.state)])
    if sources := [head.stream for head in due if head.kind in TEACHES]:
        await learning.retract_all(tx, sources, at_once=due[0].kind is Kind.BATCH)
