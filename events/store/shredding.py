"""Taking streams out of the database, with their keys and the rows of every read model."""

from collections.abc import Collection
from typing import Any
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


async def moved_away(conn: Connection, scope: Selection) -> list[tuple[UUID, int]]:
    """The streams that once had a subject, each with the last event of the write that took it out for good."""
    return await rows(
        conn,
        """SELECT m.stream, max(w.seq) FROM events m,
        LATERAL (SELECT * FROM events WHERE (workspace, stream, seq) = (m.workspace, m.stream, m.seq - 1) OFFSET 0) s,
        LATERAL (SELECT seq FROM events WHERE (workspace, stream, task) = (m.workspace, m.stream, m.task) OFFSET 0) w
        WHERE m.type = 'moved' AND m.workspace = %s AND s.subject = %s AND s.partition = coalesce(%s, s.partition)
        GROUP BY m.stream""",
        (scope.workspace, scope.subject, scope.partition),
    )
