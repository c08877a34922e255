"""Pruning: replacing the start of a stream with a base, its whole state at one seq."""

from dataclasses import replace
from typing import Any

from events.commands.blaming import blame
from events.domain.files.model import File
from events.domain.model import MEMFOLD, ById, Kind
from events.domain.registry import kinds_that
from events.store import bases, pending
from events.store.head import Head
from events.store.log import Log
from events.store.transaction import Transaction

STREAMS_A_PASS = 200


async def rebase(tx: Transaction, head: Head[Any], seq: int) -> None:
    """Write a base at `seq` of a locked stream and drop every payload up to it. Envelopes stay."""
    if seq <= head.base_seq:
        return
    await tx.flush()
    then = (await tx.reader.at(tx.conn, head.workspace, {head.stream: seq}))[head.stream]
    lines = await blame(tx.conn, tx.reader, then) if isinstance(then.state, File) else None
    await bases.write(tx.conn, then, lines)


async def prunable(log: Log) -> list[tuple[ById, int]]:
    kept, kinds = log.retention, set(kinds_that(lambda rules: rules.pruned))
    while kept.versions and await log.db.transact(lambda conn: bases.sort_out(conn, kept, kinds)):
        pass
    async with log.db.connection() as conn:
        if kept.versions != 1:
            return await bases.due(conn, kept, kinds, STREAMS_A_PASS)
        # A document's uploaded file is logged ahead of the version that holds its text.
        documents = await bases.due(conn, replace(kept, versions=2), [Kind.DOCUMENT], STREAMS_A_PASS)
        return documents + await bases.due(conn, kept, kinds - {Kind.DOCUMENT}, STREAMS_A_PASS)


async def prune(log: Log, address: ById, seq: int) -> None:
    async def work(tx: Transaction) -> None:
        if head := await tx.lock(address):
            await rebase(tx, head, seq)

    await log.transact(address.workspace, MEMFOLD, work)
    log.wake(pending.lanes_of(address.kind))
