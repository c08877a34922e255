"""Bringing back an old version or a deleted item, as a new event."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from events.commands import memories
from events.commands.items import Item, item
from events.domain.access import Caller, Verb
from events.domain.files import rules
from events.domain.files.model import File, Restored, Undeleted
from events.domain.memories.model import Memory, Revived, Updated
from events.domain.model import Event, Kind, Named
from events.domain.review import check_version
from events.errors import AlreadyExists, Conflict, Invalid, NotFound
from events.store.head import Head
from events.store.log import Log
from events.store.past import Past, check_one_moment, looking_back, may_know, revision_of
from events.store.scope import ITEM_KINDS, NO_SUCH_ITEM, ByName, ItemName
from events.store.transaction import Transaction
from events.text.splice import Splice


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
    if seen.kind not in ITEM_KINDS:
        raise Invalid(f"id: only a file or a memory can be restored, and this is a {seen.kind}.")

    async def work(tx: Transaction) -> Restoration:
        head = await tx.lock(seen.address)
        if head is None or not may_know(caller, head):
            raise NotFound(NO_SUCH_ITEM)
        then = (await Past(tx.conn, tx.reader, caller).moment(head, at=at, version=version)).state
        check_version(expected_version, head.state.version)
        events = await (_file(tx, head, then) if isinstance(then, File) else _memory(tx, caller, head, then))
        after = tx.add(head, *events) if events else head
        task = await tx.finished_task(head.kind, head.state.place)
        return Restoration(replace(item(caller, after, after), content=None), then.version, bool(events), task)

    return await log.transact(seen.workspace, caller.actor, work)


async def _file(tx: Transaction, head: Head[File], then: File) -> list[Event]:
    file = head.state
    if not file.holds_name(head.kind) and await tx.lock_row(Named(tx.workspace, head.kind, file.place)):
        raise AlreadyExists(f"Another file is now at {file.place.name}. Move or delete it first.")
    if file.content != then.content:
        return [restored(file, then)]
    return [] if file.live else [Undeleted()]


async def _memory(tx: Transaction, caller: Caller, head: Head[Memory], then: Memory) -> list[Event]:
    if head.state.live and head.state.content == then.content:
        return []
    if head.kind is Kind.FACT and not head.state.supports:
        raise Conflict("No source says this any more, and a fact is served only while one does. Restore its source.")
    name, rewording = await reworded(tx, caller, head, then)
    return rewording if head.state.live else [Revived(name=name), *rewording]


def restored(file: File, then: File, attributes: dict[str, Any] | None = None) -> Restored:
    change = rules.change(file.content, Splice.between(file.content, then.content))
    return Restored(**change, op="restore", from_version=then.version, attributes=attributes)


async def reworded(tx: Transaction, caller: Caller, head: Head[Memory], then: Memory) -> tuple[str, list[Event]]:
    """The name for a memory that returns or takes an old text, and the new version if it needs one.

    A key's restore is judged as its edit would be. A person's brings the text back with the verdict it had.
    """
    memory = head.state
    verdict = (revision_of(memory, then.version) or then).trust
    same_text = memory.content == then.content
    edited = replace(head, state=replace(memory, trust=verdict)) if caller.is_person and not same_text else head
    update: Updated = await memories.revise(tx, edited, then.content)
    if caller.is_person and not same_text and verdict.verification == "approved":
        update = replace(update, trust=verdict)
    unchanged = same_text and (caller.is_person or update.trust == memory.trust)
    return update.name, [] if unchanged else [update]
