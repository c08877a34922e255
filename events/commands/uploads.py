"""A document's uploaded file: reading it back, and recording what a worker made of it."""

import asyncio
from collections.abc import Callable

from events.commands import originals
from events.commands.documents import lock_family
from events.commands.erasure import erase
from events.domain.decisions import Decision
from events.domain.files.document_rules import Family
from events.domain.files.model import File
from events.domain.files.originals import Original
from events.domain.model import Actor
from events.errors import NotFound
from events.store.head import Head
from events.store.log import Log
from events.store.transaction import Transaction


async def read(log: Log, head: Head[File], original: Original | None) -> originals.Upload:
    async with log.db.connection() as conn:
        if upload := await originals.find(conn, log.reader, head, original):
            return upload
    raise NotFound("The file that this text was converted from is no longer retained.")


async def as_sent(log: Log, head: Head[File]) -> bytes:
    original = Original.named_in(head.state.attributes)
    return (await read(log, head, original)).data if original else head.state.content


async def settle(log: Log, seen: Head[File], actor: Actor, decide: Callable[[Family], list[Decision]]) -> None:
    """Nothing is recorded if the document has stopped waiting for that file meanwhile."""

    async def work(tx: Transaction) -> None:
        head = await tx.lock(seen.address)
        if head and head.state.live and head.state.upload == seen.state.upload:
            family, heads = await lock_family(tx, head, head.stream)
            await asyncio.to_thread(lambda: tx.apply(decide(family), heads, awaited=False))

    await log.transact(seen.workspace, actor, work)


async def discard(log: Log, seen: Head[File], actor: Actor) -> None:
    """Erase a new document whose file was refused, for a sender who is never told its id."""

    async def work(tx: Transaction) -> None:
        if (head := await tx.lock(seen.address)) and head.seq == seen.seq:
            await erase(tx, [head.stream])

    await log.transact(seen.workspace, actor, work)
