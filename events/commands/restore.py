"""Bringing back an old version or a deleted item, as a new event."""

from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from events.commands import memory_writes
from events.commands.items import Item, item
from events.domain.access import Caller, Verb
from events.domain.files.path_files import check_path
from events.domain.memories.model import Memory
from events.domain.model import Kind, Named
from events.domain.registry import RESTORABLE_KINDS
from events.domain.restore import Restore, decide, displaces
from events.errors import Invalid, NotFound
from events.store.head import Head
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
    path: str | None = None,
) -> Restoration:
    """Make the item live, with the text of a version or a time. With neither, only undo its deletion.

    A deleted path file can return under another `path`. A superseded memory supersedes the one that took its place.
    """
    if path is not None:
        check_path(path)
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
        if path not in (None, head.state.place.name):
            if head.kind is not Kind.PATH_FILE or head.state.live:
                raise Invalid("path: only a deleted path file is restored under another.")
            command = replace(command, elsewhere=replace(head.state.place, name=path))
        if isinstance(then, Memory):
            scrutiny, namesake = await memory_writes.judging(tx, head, then.content)
            command = replace(command, scrutiny=scrutiny, namesake=namesake)
        elif not head.state.holds_name(head.kind):
            holder = await tx.lock_row(Named(tx.workspace, head.kind, command.elsewhere or head.state.place))
            command = replace(command, name_taken=holder is not None)
        events = decide(head.state, command, caller)
        successor = await _successor(tx, head) if events and isinstance(then, Memory) else None
        after = tx.add(head, *events) if events else head
        if successor and not after.state.withheld and (ending := displaces(head.stream, successor.state, caller)):
            tx.add(successor, *ending)
        task = await tx.finished_task(head.kind, head.state.place)
        return Restoration(replace(item(caller, after, after), content=None), then.version, bool(events), task)

    return await log.transact(seen.workspace, caller.actor, work)


async def _successor(tx: Transaction, head: Head[Memory]) -> Head[Memory] | None:
    """The last of the memories that superseded it in turn."""
    last, seen = head, {head.stream}
    while (stream := last.state.superseded_by) and stream not in seen:
        seen.add(stream)
        last = await tx.lock(head.address._replace(stream=stream)) or last
    return None if last is head else last
