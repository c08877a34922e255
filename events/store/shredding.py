"""Taking streams out of the database, with their keys and the rows of every read model."""

from collections.abc import Collection
from typing import Any, NamedTuple
from uuid import UUID

from events.store import feed, pending
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.streams import Selection, StreamRow
from events.store.transaction import Transaction


async def shred(tx: Transaction, doomed: Collection[StreamRow]) -> None:
    """Delete locked streams. Their tasks end, and a nameless tombstone stays in the feed for each."""
    parameters: dict[str, Any] = {"workspace": tx.workspace, "streams": [row.stream for row in doomed]}
    chosen = "workspace = %(workspace)s AND stream = ANY(%(streams)s)"
    # Waits for any worker or replay that is committing these streams; the delete then takes its rows too.
    await tx.conn.execute(f"SELECT FROM stream_keys WHERE {chosen} ORDER BY stream FOR UPDATE", parameters)
    ended = await rows(
        tx.conn,
        f"""UPDATE tasks SET stream = NULL, seq = NULL, status = 'succeeded', error = NULL,
            finished_at = coalesce(finished_at, now())
        WHERE {chosen}
          AND (status <> 'succeeded' OR id = ANY (ARRAY(SELECT DISTINCT task FROM events WHERE {chosen})))
        RETURNING id, finished_at = now()""",
        parameters,
    )
    tx.ended_tasks += [task for task, just_now in ended if just_now]
    await tx.conn.execute(f"DELETE FROM streams WHERE {chosen}", parameters)
    await feed.bury(tx.conn, tx.workspace, doomed)  # last, as it holds up the whole workspace's feed until commit
    tx.erased += parameters["streams"]


async def shred_rows(tx: Transaction, head: Head[Any]) -> None:
    """Delete what read models hold of a locked stream, those that a replay is building too. Workers make it anew."""
    # The rows go with the key's row, which is then put back.
    [key] = await rows(
        tx.conn,
        "DELETE FROM stream_keys WHERE workspace = %s AND stream = %s RETURNING workspace, stream, master_key, wrapped",
        (head.workspace, head.stream),
    )
    await tx.conn.execute("INSERT INTO stream_keys VALUES (%s, %s, %s, %s)", key)
    await pending.mark(tx.conn, head.workspace, [(head.stream, lane) for lane in pending.lanes_of(head.kind)])
    tx.erased.append(head.stream)


class Departure(NamedTuple):
    """The write that took a stream out of a scope for good."""

    stream: UUID
    seq: int  # of its last event
    task: UUID


async def departures(conn: Connection, scope: Selection) -> list[Departure]:
    """Of the streams that once had the scope's subject and partition."""
    found = await rows(
        conn,
        """SELECT DISTINCT ON (m.stream) m.stream, w.seq, m.task FROM events m,
        LATERAL (SELECT * FROM events WHERE (workspace, stream, seq) = (m.workspace, m.stream, m.seq - 1) OFFSET 0) s,
        LATERAL (SELECT seq FROM events WHERE (workspace, stream, task) = (m.workspace, m.stream, m.task) OFFSET 0) w
        WHERE m.type = 'moved' AND m.workspace = %s
          AND s.subject = coalesce(%s, s.subject) AND s.partition = coalesce(%s, s.partition)
        ORDER BY m.stream, w.seq DESC""",
        (scope.workspace, scope.subject, scope.partition),
    )
    return [Departure(*row) for row in found if scope.streams is None or row[0] in scope.streams]


async def version_after(tx: Transaction, stream: UUID, task: UUID) -> int:
    """The version that a write left a stream at, or 0 if it did not touch the stream."""
    query = "SELECT coalesce(max(version), 0) FROM events WHERE (workspace, stream, task) = (%s, %s, %s)"
    [(version,)] = await rows(tx.conn, query, (tx.workspace, stream, task))
    return int(version)
