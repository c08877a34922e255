"""Pruning: replacing the start of a stream with a base, its whole state at one seq."""

import asyncio
from typing import Any

from events.domain.files.blame import Blame
from events.domain.files.model import File
from events.domain.model import FILE_KINDS, MEMFOLD, ById, Kind
from events.store import pending
from events.store.codec import adapter, open_state, seal_state
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.log import Log
from events.store.reader import Reader
from events.store.transaction import Transaction

STREAMS_A_PASS = 200

# The base goes at the newest version that is both at the edge of what is retained or before it, and
# older than the grace period: whatever came before it has been out of date for at least that long.
PRUNABLE = """
SELECT s.workspace, s.stream, s.kind, edge.seq FROM streams s, LATERAL (
    SELECT version FROM events WHERE workspace = s.workspace AND stream = s.stream AND seq > s.base_seq
      AND version <= s.version - %(versions)s + 1 AND at <= now() - %(grace)s * interval '1s'
    ORDER BY seq DESC LIMIT 1
) old, LATERAL (
    SELECT seq FROM events WHERE workspace = s.workspace AND stream = s.stream
      AND seq >= old.version AND version >= old.version ORDER BY seq LIMIT 1
) edge
WHERE s.kind = ANY(%(kinds)s) AND s.version - greatest(s.base_version, 1) >= %(versions)s
  AND old.version > greatest(s.base_version, 1)
ORDER BY random() LIMIT %(limit)s
"""


async def blame(conn: Connection, reader: Reader, head: Head[File]) -> Blame:
    """Who wrote each line of the file at `head`. Call it with the stream locked, or in a snapshot."""
    start, lines = None, Blame()
    if head.base_seq:
        query = "SELECT payload FROM snapshots WHERE workspace = %s AND stream = %s AND seq = %s"
        [(payload,)] = await rows(conn, query, (head.workspace, head.stream, head.base_seq))
        start, stored = open_state(head.key, head.kind, head.base_seq, payload)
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
    lines = await blame(tx.conn, tx.reader, then) if head.kind in FILE_KINDS else None
    await tx.conn.execute(
        """WITH older AS (
            DELETE FROM snapshots WHERE workspace = %(workspace)s AND stream = %(stream)s AND seq < %(seq)s
        ), base AS (
            INSERT INTO snapshots VALUES (%(workspace)s, %(stream)s, %(seq)s, %(payload)s)
            ON CONFLICT (workspace, stream, seq) DO UPDATE SET payload = excluded.payload
        ), dropped AS (
            UPDATE events SET payload = NULL, idempotency_key = CASE WHEN seq = %(seq)s THEN idempotency_key END,
                request = CASE WHEN seq = %(seq)s THEN request END
            WHERE workspace = %(workspace)s AND stream = %(stream)s AND seq BETWEEN %(from)s AND %(seq)s
        )
        UPDATE streams SET base_seq = %(seq)s, base_version = %(version)s
        WHERE workspace = %(workspace)s AND stream = %(stream)s""",
        {
            "workspace": head.workspace,
            "stream": head.stream,
            "from": then.base_seq,
            "seq": seq,
            "version": then.state.version,
            "payload": seal_state(head.key, seq, then.state, lines),
        },
    )
    await pending.mark(tx.conn, head.workspace, [(head.stream, lane) for lane in pending.lanes_of(head.kind)])


async def prunable(log: Log) -> list[tuple[ById, int]]:
    """Some of the files that hold more history than is retained, each with the seq for its new base."""
    if not log.retention.versions:
        return []
    found = await log.db.rows(
        PRUNABLE,
        {
            "versions": log.retention.versions,
            "grace": log.retention.grace_seconds,
            "kinds": [kind.value for kind in FILE_KINDS],
            "limit": STREAMS_A_PASS,
        },
    )
    return [(ById(workspace, Kind(kind), stream), seq) for workspace, stream, kind, seq in found]


async def prune(log: Log, address: ById, seq: int) -> None:
    async def work(tx: Transaction) -> None:
        if head := await tx.lock(address):
            await rebase(tx, head, seq)

    await log.transact(address.workspace, MEMFOLD, work)
    log.wake(pending.lanes_of(address.kind))
