"""Correcting and deleting a memory, of either API, within a caller's rights."""

from collections.abc import Collection
from dataclasses import replace
from uuid import UUID

from events.commands import learning
from events.commands.erasure import erase, erase_before
from events.commands.memory_reads import NO_SUCH_MEMORY, may_see
from events.domain.access import Caller, Verb
from events.domain.memories.model import Forgotten, Memory, Updated, name_of
from events.domain.messages.model import Messages, MessagesErased
from events.domain.model import Kind, Named
from events.domain.review import assess, check_version, unmarked
from events.errors import NotFound
from events.identity import workspaces
from events.store import rejections
from events.store.database import rows
from events.store.head import Head
from events.store.log import Log
from events.store.streams import by_id
from events.store.transaction import Transaction
from events.text.screen import screen


async def update(
    log: Log, caller: Caller, kind: Kind, stream: UUID, content: str, *, expected_version: int | None = None
) -> Head[Memory]:
    """Write a new version; its `task` is the write's. If it is withheld, show a key only what it sent."""
    caller.require_write()
    content = unmarked(content, "content")
    address = (await _changeable(log, caller, kind, stream)).address

    async def work(tx: Transaction) -> Head[Memory]:
        head = await tx.lock(address)
        if head is None or not head.state.live:
            raise NotFound(NO_SUCH_MEMORY)
        check_version(expected_version, head.state.version)
        return tx.add(head, await revise(tx, head, content))

    return await log.transact(address.workspace, caller.actor, work)


async def revise(tx: Transaction, head: Head[Memory], content: str) -> Updated:
    """The event that gives a locked memory new text. It never grants approval or lifts withholding."""
    memory, kind = head.state, head.kind
    name = name_of(memory.speaker, content)
    holder = await tx.reader.head(tx.conn, Named(tx.workspace, kind, replace(memory.place, name=name)))
    inherited = holder.state.trust if holder and not memory.withheld else memory.trust
    rejected = await rejections.flags(tx.conn, tx.workspace, kind, memory.place, [content])
    trust = assess(screen(content) or rejected.get(content), await workspaces.policy(tx.conn, tx.workspace), inherited)
    if memory.withheld:
        name = memory.place.name  # so that the text which was held back still finds it
    elif holder and holder.stream != head.stream:
        name = ""
    return Updated(content=content, trust=trust, name=name)


async def delete(log: Log, caller: Caller, kind: Kind, stream: UUID, *, hard: bool = False) -> UUID:
    """End a memory or, if `hard`, erase it and the messages it was taken from. Returns the task."""
    caller.require_write(Verb.DELETE)
    seen = await _changeable(log, caller, kind, stream)

    async def work(tx: Transaction) -> UUID:
        if hard:
            await tx.lock_all(_sources(seen.state))  # before the memory, as an extraction locks them
        head = await tx.lock(seen.address)
        if head is None or not may_see(caller, head.state) or (head.state.is_gone and not hard):
            raise NotFound(NO_SUCH_MEMORY)
        if not hard:
            return tx.add(head, Forgotten()).task
        await erase(tx, [stream])
        parts = {(link.source, link.part) for link in head.state.links}
        for source in (await tx.lock_all(_sources(head.state))).values():
            if isinstance(source.state, Messages):
                await _erase_messages(tx, source, parts)
        return await tx.finished_task(kind, head.state.place)

    return await log.transact(seen.workspace, caller.actor, work)


async def _changeable(log: Log, caller: Caller, kind: Kind, stream: UUID) -> Head[Memory]:
    head = await by_id(log, caller, [kind], stream)
    if head is None or not caller.may_change(head.state.place):
        raise NotFound(NO_SUCH_MEMORY)
    return head


def _sources(memory: Memory) -> set[UUID]:
    return {support.source for support in memory.supports}


async def _erase_messages(tx: Transaction, source: Head[Messages], parts: Collection[tuple[UUID, str]]) -> None:
    left = {index: message for index, message in enumerate(source.state.messages) if message}
    indexes = tuple(i for i, message in left.items() if (source.stream, learning.message_part(i, message)) in parts)
    query = "SELECT FROM links WHERE workspace = %s AND source = %s LIMIT 1"
    if len(indexes) == len(left) and not await rows(tx.conn, query, (tx.workspace, source.stream)):
        await erase(tx, [source.stream])
    elif indexes:
        up_to_date = await learning.learned_seq(tx.conn, source) >= source.seq
        after = tx.add(source, MessagesErased(indexes=indexes), awaited=False)
        await erase_before(tx, after, after.seq)
        if up_to_date:  # an erasure teaches nothing, so the extractor is not run again
            await learning.set_learned_seq(tx, [source.stream], after.seq)
