"""Hard deletion, of whole streams and of their past."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

from events.commands.retention import rebase
from events.domain.memories.events import SourcesErased
from events.domain.model import MEMFOLD, MEMORY_KINDS, Actor
from events.domain.registry import kinds_that
from events.errors import Busy, Unavailable
from events.store import links, shredding, streams
from events.store.head import Head
from events.store.log import Log
from events.store.streams import Selection
from events.store.transaction import Transaction

STREAMS_A_TRANSACTION = 200
STREAMS_A_LISTING = 20_000


async def erase(tx: Transaction, wanted: Collection[UUID]) -> None:
    """Erase streams and whatever was learned only from them."""
    doomed = await tx.lock_rows(Selection(workspace=tx.workspace, streams=wanted))
    sources = {row.stream for row in doomed}
    if learned := {link.stream for link in await links.to_sources(tx.conn, tx.workspace, sources)} - sources:
        locked = await tx.lock_rows(Selection(workspace=tx.workspace, streams=learned))
        shared = await links.resting_elsewhere(tx.conn, tx.workspace, learned, sources)
        doomed += [row for row in locked if row.stream not in shared]
        for memory in (await tx.lock_all(shared)).values():
            theirs = tuple({link.source for link in memory.state.links} & sources)
            after = tx.add(memory, SourcesErased(sources=theirs))
            await erase_before(tx, after, after.seq)
    if doomed:
        await shredding.shred(tx, doomed)


async def erase_before(tx: Transaction, head: Head[Any], seq: int) -> None:
    """Erase all that a locked stream held before `seq`, from the log and from every read model."""
    await rebase(tx, head, seq)
    await shredding.shred_rows(tx, head)


async def erase_all(log: Log, actor: Actor, selection: Selection) -> None:
    """However many there are. Memories go last, so that none can be learned from a source that has yet to go."""

    async def some(listed: list[UUID], tx: Transaction) -> None:
        still = await tx.lock_rows(replace(selection, streams=listed))  # they may have changed since
        await erase(tx, [row.stream for row in still])

    while True:
        async with log.db.connection() as conn:
            listed = await streams.some(conn, selection, STREAMS_A_LISTING, last=MEMORY_KINDS)
        if not listed:
            return
        for start in range(0, len(listed), STREAMS_A_TRANSACTION):
            try:
                await log.transact(selection.workspace, actor, partial(some, listed[start:][:STREAMS_A_TRANSACTION]))
            except Busy as error:  # which would promise that nothing was erased
                raise Unavailable("An item stayed busy, so the erasure is not complete. Send it again.") from error


async def purge_deleted(log: Log) -> None:
    """Erase the path files and other sources that were soft-deleted long enough ago."""
    kinds, seconds = kinds_that(lambda rules: rules.purged), log.retention.deleted_seconds
    async with log.db.connection() as conn:
        workspaces = await streams.workspaces_with_ended(conn, kinds, seconds)
    for workspace in workspaces:
        await erase_all(log, MEMFOLD, Selection(workspace=workspace, kinds=kinds, live=False, idle_seconds=seconds))
