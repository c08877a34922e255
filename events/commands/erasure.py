"""Hard deletion, of whole streams and of their past."""

from collections.abc import Collection
from functools import partial
from typing import Any
from uuid import UUID

from events.commands.retention import rebase
from events.domain.memories.model import SourcesErased
from events.domain.model import MEMFOLD, Actor, Kind
from events.errors import Busy, Unavailable
from events.store import feed, pending
from events.store.database import rows
from events.store.head import Head
from events.store.log import Log
from events.store.transaction import LOCK, Transaction

STREAMS_A_TRANSACTION = 200
STREAMS_A_LISTING = 20_000


async def _lock(tx: Transaction, streams: Collection[UUID]) -> list[Any]:
    """Lock streams without folding them: a damaged one can be erased too."""
    return await rows(
        tx.conn,
        f"""SELECT stream, kind, partition, subject, withheld FROM streams
        WHERE workspace = %s AND stream = ANY(%s) ORDER BY stream {LOCK}""",
        (tx.workspace, list(streams)),
    )


async def erase(tx: Transaction, streams: Collection[UUID]) -> int:
    """Erase streams and whatever was learned only from them. Returns how many streams went."""
    await tx.flush()
    doomed = await _lock(tx, streams)
    sources = {row[0] for row in doomed}
    query = "SELECT DISTINCT stream FROM links WHERE workspace = %s AND source = ANY(%s)"
    learned = {stream for (stream,) in await rows(tx.conn, query, (tx.workspace, list(sources)))} - sources
    if learned:
        locked = await _lock(tx, learned)
        query = "SELECT DISTINCT stream FROM links WHERE workspace = %s AND stream = ANY(%s) AND source <> ALL(%s)"
        shared = {stream for (stream,) in await rows(tx.conn, query, (tx.workspace, list(learned), list(sources)))}
        doomed += [row for row in locked if row[0] not in shared]
        for memory in (await tx.lock_all(shared)).values():
            theirs = tuple({link.source for link in memory.state.links} & sources)
            after = tx.add(memory, SourcesErased(sources=theirs))
            await erase_before(tx, after, after.seq)
    if not doomed:
        return 0
    parameters: dict[str, Any] = {"workspace": tx.workspace, "streams": [row[0] for row in doomed]}
    chosen = "workspace = %(workspace)s AND stream = ANY(%(streams)s)"
    # Waits for any worker or replay that is committing these streams; the delete then takes its rows too.
    await tx.conn.execute(f"SELECT FROM stream_keys WHERE {chosen} ORDER BY stream FOR UPDATE", parameters)
    await feed.bury(tx.conn, tx.workspace, doomed)
    await tx.conn.execute(
        f"""UPDATE tasks SET stream = NULL, seq = NULL, status = 'succeeded', error = NULL,
            finished_at = coalesce(finished_at, now())
        WHERE {chosen}
          AND (status <> 'succeeded' OR id = ANY (ARRAY(SELECT DISTINCT task FROM events WHERE {chosen})))""",
        parameters,
    )
    await tx.conn.execute(f"DELETE FROM streams WHERE {chosen}", parameters)
    tx.erased += parameters["streams"]
    return len(doomed)


async def erase_before(tx: Transaction, head: Head[Any], seq: int) -> None:
    """Erase all that a locked stream held before `seq`, from the log and from every read model."""
    await rebase(tx, head, seq)
    # Read models, those that a replay is building too, may hold an older state. They go with the key's
    # row, which is then put back, and workers make them anew.
    [key] = await rows(
        tx.conn,
        "DELETE FROM stream_keys WHERE workspace = %s AND stream = %s RETURNING workspace, stream, master_key, wrapped",
        (head.workspace, head.stream),
    )
    await tx.conn.execute("INSERT INTO stream_keys VALUES (%s, %s, %s, %s)", key)
    await pending.mark(tx.conn, head.workspace, [(head.stream, lane) for lane in pending.lanes_of(head.kind)])
    tx.erased.append(head.stream)


async def erase_where(log: Log, workspace: UUID, actor: Actor, condition: str, parameters: dict[str, Any]) -> None:
    """Erase every stream that meets a condition on `streams s`, however many.

    Memories go last, so that none can be learned from a source that has yet to go.
    """
    chosen = f"SELECT stream FROM streams s WHERE workspace = %(workspace)s AND ({condition})"
    parameters = {**parameters, "workspace": workspace}

    async def some(streams: list[UUID], tx: Transaction) -> None:
        query = f"{chosen} AND stream = ANY(%(listed)s) ORDER BY stream {LOCK}"  # they may have changed since
        await erase(tx, [stream for (stream,) in await rows(tx.conn, query, {**parameters, "listed": streams})])

    listing = f"{chosen} ORDER BY kind IN ('memory', 'fact') LIMIT {STREAMS_A_LISTING}"
    while listed := [stream for (stream,) in await log.db.rows(listing, parameters)]:
        for start in range(0, len(listed), STREAMS_A_TRANSACTION):
            try:
                await log.transact(workspace, actor, partial(some, listed[start : start + STREAMS_A_TRANSACTION]))
            except Busy as error:  # which would promise that nothing was erased
                raise Unavailable("An item stayed busy, so the erasure is not complete. Send it again.") from error


async def purge_deleted(log: Log) -> None:
    """Erase the path files and other sources that were soft-deleted long enough ago."""
    condition = "s.kind = ANY(%(kinds)s) AND NOT s.live AND s.at <= now() - %(seconds)s * interval '1s'"
    parameters = {
        "kinds": [Kind.PATH_FILE.value, Kind.NOTE.value, Kind.CONVERSATION.value],
        "seconds": log.retention.deleted_seconds,
    }
    for (workspace,) in await log.db.rows(f"SELECT DISTINCT workspace FROM streams s WHERE {condition}", parameters):
        await erase_where(log, workspace, MEMFOLD, condition, parameters)
