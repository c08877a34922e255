"""Bringing back an old version or a deleted item, as a new event."""

from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from events.commands import memory_writes
from events.commands.items import Item, item
from events.domain.access import Caller, Verb
from events.domain.memories.model import Memory
from events.domain.model import Named
from events.domain.registry import RESTORABLE_KINDS
from events.domain.restore import Restore, decide
from events.errors import Invalid, NotFound
from events.store.log import Log
from events.store.past import Past, check_one_moment, looking_back, may_know
from events.store.scope import NO_SUCH_ITEM, ByName, ItemName
from events.store.transaction import Transaction


@dataclass(frozen=True)
class Restoration:
    item: Item  # without a memory's text, which may now be withheld
    restored_version: int
    changed: bool
    task: UUID


async def restore(
    log: Log,
    caller: Caller,
    name: ItemName,
    *,
    at: datetime | None = None,
    version: int | None = None,
    expected_version: int | None = None,
) -> Restoration:
    """Make the item live, with the text of a version or a time. With neither, only undo its deletion."""
    check_one_moment(at, version)
    caller.require_write(Verb.WRITE, name.scope.place(caller) if isinstance(name, ByName) else None)
    async with looking_back(log, caller, Verb.WRITE) as past:
        seen = await past.find(name, at)
    if not caller.may_change(seen.state.place):
        raise NotFound(NO_SUCH_ITEM)
    if seen.kind not in RESTORABLE_KINDS:
        raise Invalid(f"id: only a file or a memory can be restored, and this is a {seen.kind}.")

    async def work(tx: Transaction) -> Restoration:
        head = await tx.lock(seen.address)
        if head is None or not may_know(caller, head):
            raise NotFound(NO_SUCH_ITEM)
        then = (await Past(tx.conn, tx.reader, caller).moment(head, at=at, version=version)).state
        command = Restore(kind=head.kind, then=then, expected_version=expected_version)
        if isinstance(then, Memory):
            scrutiny, namesake = await memory_writes.judging(tx, head, then.content)
            command = replace(command, scrutiny=scrutiny, namesake=namesake)
        elif not head.state.holds_name(head.kind):
            holder = await tx.lock_row(Named(tx.workspace, head.kind, head.state.place))
            command = replace(command, name_taken=holder is not None)
        events = decide(head.state, command, caller)
        after = tx.add(head, *events) if events else head
        task = await tx.finished_task(head.kind, head.state.place)
        return Restoration(replace(item(caller, after, after), content=None), then.version, bool(events), task)

    return await log.transact(seen.workspace, caller.actor, work)
