"""Pruning: replacing the start of a stream with a base, its whole state at one seq."""

import asyncio
from typing import Any

from events.domain.files.blame import Blame
from events.domain.files.model import File
from events.domain.model import MEMFOLD, ById
from events.domain.registry import kinds_that
from events.store import bases, pending
from events.store.codec import adapter
from events.store.database import Connection
from events.store.head import Head
from events.store.log import Log
from events.store.reader import Reader
from events.store.transaction import Transaction

STREAMS_A_PASS = 200


async def blame(conn: Connection, reader: Reader, head: Head[File]) -> Blame:
    """Who wrote each line of the file at `head`. Call it with the stream locked, or in a snapshot."""
    start, lines = None, Blame()
    if head.base_seq:
        start, stored = await bases.read(conn, head)
        lines = adapter(Blame).validate_python(stored)
    recorded = await reader.recorded(conn, head, after=head.base_seq)
    steps = [(event, envelope.stamp) for envelope, event in recorded if event]
    return await asyncio.to_thread(lines.after, start.content if isinstance(start, File) else b"", steps)


async def rebase(tx: Transaction, head: Head[Any], seq: int) -> None:
    """Write a base at `seq` of a locked stream and drop every payload up to it. Envelopes stay."""
    if seq <= head.base_seq:
        return
    await tx.flush()
    then = (await tx.reader.at(tx.conn, head.workspace, {head.stream: seq}))[head.stream]
    lines = await blame(tx.conn, tx.reader, then) if isinstance(then.state, File) else None
    await bases.write(tx.conn, then, lines)


async def prunable(log: Log) -> list[tuple[ById, int]]:
    async with log.db.connection() as conn:
        return await bases.due(conn, log.retention, kinds_that(lambda rules: rules.pruned), STREAMS_A_PASS)


async def prune(log: Log, address: ById, seq: int) -> None:
    async def work(tx: Transaction) -> None:
        if head := await tx.lock(address):
            await rebase(tx, head, seq)

    await log.transact(address.workspace, MEMFOLD, work)
    log.wake(pending.lanes_of(address.kind))
