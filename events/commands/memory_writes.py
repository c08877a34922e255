"""Correcting, pinning and deleting a memory, of either API, within a caller's rights."""

from uuid import UUID

from events.commands.memory_erasure import erase_memory, sources_of
from events.commands.scrutiny import scrutiny_of
from events.domain.access import Caller
from events.domain.memories.model import Memory
from events.domain.memories.rules import NO_SUCH_MEMORY, Correct, Forget, Namesake, Pin, decide, may_see, place_of
from events.domain.model import ById, Kind, Named
from events.domain.review import Scrutiny, unmarked
from events.errors import NotFound
from events.store.head import Head
from events.store.log import Log
from events.store.transaction import Transaction


async def update(
    log: Log, caller: Caller, kind: Kind, stream: UUID, content: str, *, expected_version: int | None = None
) -> Head[Memory]:
    """Write a new version; its `task` is the write's. If it is withheld, show a key only what it sent."""
    caller.require_write()
    content = unmarked(content, "content")
    address = (await _changeable(log, caller, kind, stream)).address

    async def work(tx: Transaction) -> Head[Memory]:
        head = await _lock(tx, address)
        command = Correct(content, *await judging(tx, head, content), expected_version)
        return tx.add(head, *decide(head.state, command, caller))

    return await log.transact(address.workspace, caller.actor, work)


async def judging(tx: Transaction, head: Head[Memory], content: str) -> tuple[Scrutiny, Namesake | None]:
    """What a new text for a locked memory is judged by."""
    holder = await tx.reader.head(tx.conn, Named(tx.workspace, head.kind, place_of(head.state, content)))
    namesake = Namesake(holder.state.trust, is_another=holder.stream != head.stream) if holder else None
    return await scrutiny_of(tx, head.kind, head.state.place, [content]), namesake


async def delete(
    log: Log, caller: Caller, kind: Kind, stream: UUID, *, hard: bool = False, expected_version: int | None = None
) -> UUID:
    """End a memory or, if `hard`, erase it and the messages it was taken from. Returns the task."""
    caller.require_delete(hard=hard)
    seen = await _changeable(log, caller, kind, stream)

    async def work(tx: Transaction) -> UUID:
        await tx.take_ties_turn(seen.state.place.partition, seen.state.place.subject)
        if hard:
            await tx.lock_all(sources_of([seen.state]))  # before the memory, as an extraction locks them
        head = await _lock(tx, seen.address)
        if not hard:
            return tx.add(head, *decide(head.state, Forget(expected_version), caller)).task
        if not may_see(caller, head.state):
            raise NotFound(NO_SUCH_MEMORY)
        await erase_memory(tx, head)
        return await tx.finished_task(kind, head.state.place)

    return await log.transact(seen.workspace, caller.actor, work)


async def pin(log: Log, caller: Caller, kind: Kind, stream: UUID, *, pinned: bool) -> UUID:
    """Put a memory in its subject's profile, or leave that to the ranking again. Returns the task."""
    caller.require_write()
    address = (await _changeable(log, caller, kind, stream)).address

    async def work(tx: Transaction) -> UUID:
        head = await _lock(tx, address)
        if events := decide(head.state, Pin(pinned), caller):
            tx.add(head, *events)
        return await tx.finished_task(kind, head.state.place)

    return await log.transact(address.workspace, caller.actor, work)


async def _changeable(log: Log, caller: Caller, kind: Kind, stream: UUID) -> Head[Memory]:
    head = await log.by_id(caller, [kind], stream)
    if head is None or not caller.may_change(head.state.place):
        raise NotFound(NO_SUCH_MEMORY)
    return head


async def _lock(tx: Transaction, address: ById) -> Head[Memory]:
    if head := await tx.lock(address):
        return head
    raise NotFound(NO_SUCH_MEMORY)
