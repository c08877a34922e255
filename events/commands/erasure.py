"""Hard deletion, of whole streams and of their past."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

from events.commands.retention import rebase
from events.domain.files.model import Deleted
from events.domain.memories.events import SourcesErased
from events.domain.messages.model import MessagesDeleted
from events.domain.model import MEMFOLD, MEMORY_KINDS, Actor, Event, Kind
from events.domain.registry import RULES, kinds_that
from events.errors import Busy, DamagedLog, Unavailable
from events.store import links, pending, shredding, streams
from events.store.head import Head
from events.store.log import Log
from events.store.streams import Selection, StreamRow
from events.store.transaction import Transaction

STREAMS_A_TRANSACTION = LINKS_A_TRANSACTION = 200
STREAMS_A_LISTING = 5000


async def erase(tx: Transaction, wanted: Collection[UUID]) -> None:
    """Erase streams and whatever was learned only from them. If that is much, it goes first, in the sequels of `tx`."""
    doomed = await tx.lock_rows(Selection(workspace=tx.workspace, streams=wanted))
    sources = {row.stream for row in doomed}
    found = await links.to_sources(tx.conn, tx.workspace, sources, limit=LINKS_A_TRANSACTION + 1)
    learned = {link.stream for link in found}
    if len(found) > LINKS_A_TRANSACTION:
        await _put_out_of_use(tx, doomed)
        tx.sequels.append(partial(erase, wanted=sources))
        doomed = []
    if learned:
        locked = await tx.lock_rows(Selection(workspace=tx.workspace, streams=learned))
        shared = await links.resting_elsewhere(tx.conn, tx.workspace, learned, sources)
        doomed += [row for row in locked if row.stream not in shared]
        for memory in (await tx.lock_all(shared)).values():
            theirs = tuple({link.source for link in memory.state.links} & sources)
            after = tx.add(memory, SourcesErased(sources=theirs))
            await erase_before(tx, after, after.seq)
    if doomed:
        await shredding.shred(tx, doomed)


async def _put_out_of_use(tx: Transaction, sources: Collection[StreamRow]) -> None:
    """Delete them softly, so that neither they nor what they taught is served while the erasure lasts."""
    for row in sources:
        if row.live and RULES[row.kind].teaches is Kind.FACT:
            with suppress(DamagedLog):  # which serves nothing as it is
                for head in (await tx.lock_all([row.stream])).values():
                    tx.add(head, deletion_of(head), awaited=False)
                    await links.set_learned_seq(tx.conn, tx.workspace, [row.stream], 0)
    await tx.flush()
    await pending.postpone(tx.conn, tx.workspace, [row.stream for row in sources])  # or workers would retract it all


def deletion_of(source: Head[Any]) -> Event:
    return MessagesDeleted() if source.kind is Kind.CONVERSATION else Deleted()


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
