"""Snapshots that also hold a file's blame, as its base does, so that a blame need not start from the beginning."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from events.store.database import Connection, rows
from events.store.head import Head


async def nearest(conn: Connection, head: Head[Any]) -> tuple[int, bytes] | None:
    """The seq and payload of the last one up to a head, or else of its base."""
    found = await rows(
        conn,
        """SELECT seq, payload FROM snapshots WHERE workspace = %(workspace)s AND stream = %(stream)s
        AND seq BETWEEN %(base)s AND %(seq)s AND (blamed OR seq = %(base)s) ORDER BY seq DESC LIMIT 1""",
        {"workspace": head.workspace, "stream": head.stream, "base": head.base_seq, "seq": head.seq},
    )
    return found[0] if found else None


async def newest(conn: Connection, workspace: UUID, streams: Collection[UUID]) -> dict[UUID, int]:
    query = "SELECT stream, max(seq) FROM snapshots WHERE workspace = %s AND stream = ANY(%s) AND blamed GROUP BY 1"
    return dict(await rows(conn, query, (workspace, list(streams))))


async def write(conn: Connection, then: Head[Any], payload: bytes, keep: Collection[int]) -> None:
    """Store one at a past head and drop those not to be kept, unless a prune or an erasure has come between."""
    await conn.execute(
        """WITH unchanged AS (
            SELECT FROM streams s JOIN events e USING (workspace, stream)
            WHERE workspace = %(workspace)s AND stream = %(stream)s AND s.base_seq = %(base)s
              AND e.seq = %(seq)s AND e.hash = %(hash)s FOR SHARE OF s
        ), thinned AS (
            DELETE FROM snapshots WHERE workspace = %(workspace)s AND stream = %(stream)s AND blamed
            AND seq > %(base)s AND seq < %(seq)s AND seq <> ALL(%(keep)s) AND EXISTS (SELECT FROM unchanged)
        )
        INSERT INTO snapshots SELECT %(workspace)s, %(stream)s, %(seq)s, %(payload)s, true FROM unchanged
        ON CONFLICT (workspace, stream, seq) DO UPDATE SET payload = excluded.payload, blamed = true""",
        {
            "workspace": then.workspace,
            "stream": then.stream,
            "base": then.base_seq,
            "seq": then.seq,
            "hash": then.hash,
            "payload": payload,
            "keep": list(keep),
        },
    )
