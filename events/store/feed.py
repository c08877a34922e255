"""Feed positions. They are given after commit, under a lock, so a late commit is never skipped."""

from collections.abc import Collection
from uuid import UUID

from blake3 import blake3

from events.domain.model import Kind, Place
from events.store import outbox
from events.store.database import Connection, records, rows
from events.store.streams import StreamRow


def scope_digest(workspace: UUID, value: str) -> bytes:
    """Lets a tombstone be matched to a key's subject or partition without naming either."""
    return blake3(workspace.bytes + value.encode()).digest(16)


def scope_digests(workspaces: Collection[UUID], value: str | None) -> list[bytes] | None:
    """The digests that a subject or partition has in these workspaces. None stands for any."""
    return None if value is None else [scope_digest(workspace, value) for workspace in workspaces]


async def lock(conn: Connection, workspace: UUID) -> int:
    """Become the only writer of a workspace's feed until commit, and learn its last position."""
    await conn.execute("SELECT pg_advisory_xact_lock(hashtextextended('feed ' || %s, 0))", (str(workspace),))
    found = await rows(conn, "SELECT coalesce(max(position), 0) FROM feed WHERE workspace = %s", (workspace,))
    last: int = found[0][0]
    return last


async def publish(conn: Connection, workspace: UUID, streams: Collection[UUID]) -> None:
    """Give positions to the committed events of these streams that have none."""
    last = await lock(conn, workspace)
    await conn.execute(
        f"""WITH published AS (
            INSERT INTO feed (workspace, position, stream, seq)
            SELECT %(workspace)s, %(last)s + row_number() OVER (ORDER BY e.at, s.stream, e.seq), s.stream, e.seq
            FROM unnest(%(streams)s::uuid[]) AS s (stream), LATERAL (
                SELECT at, seq FROM events WHERE workspace = %(workspace)s AND stream = s.stream AND seq > (
                    SELECT coalesce(max(seq), 0) FROM feed WHERE workspace = %(workspace)s AND stream = s.stream)
                OFFSET 0) e
            RETURNING 1
        ) {outbox.MARK} AND EXISTS (SELECT FROM published)""",
        {"workspace": workspace, "last": last, "streams": list(streams)},
    )


async def bury(conn: Connection, workspace: UUID, erased: Collection[StreamRow]) -> None:
    """Blank the entries of streams and add a tombstone for each."""
    last = await lock(conn, workspace)
    tombstones = [
        {
            "position": position,
            "stream": row.stream,
            "kind": row.kind,
            "withheld": row.withheld,
            "partition_digest": scope_digest(workspace, row.place.partition),
            "subject_digest": scope_digest(workspace, row.place.subject),
        }
        for position, row in enumerate(erased, last + 1)
    ]
    await conn.execute(
        f"""WITH marked AS ({outbox.MARK}), blanked AS (
            UPDATE feed SET stream = NULL, seq = NULL WHERE workspace = %(workspace)s AND stream = ANY(%(streams)s)
        ), buried AS (
            INSERT INTO tombstones SELECT %(workspace)s, t.* FROM json_to_recordset(%(tombstones)s) AS t (
                position bigint, stream uuid, kind text, withheld boolean, partition_digest bytea, subject_digest bytea)
            RETURNING workspace, position
        )
        INSERT INTO feed (workspace, position) SELECT * FROM buried""",
        {"workspace": workspace, "streams": [row.stream for row in erased], "tombstones": records(tombstones)},
    )


async def bury_versions(
    conn: Connection, workspace: UUID, stream: UUID, kind: Kind, place: Place, version: int
) -> None:
    """Add a tombstone for a file's versions up to this one, after the events that wrote them."""
    await publish(conn, workspace, [stream])
    position = await lock(conn, workspace) + 1
    digests = scope_digest(workspace, place.partition), scope_digest(workspace, place.subject)
    await conn.execute(
        """WITH buried AS (
            INSERT INTO tombstones (
                workspace, position, stream, kind, withheld, partition_digest, subject_digest, version
            ) VALUES (%s, %s, %s, %s, false, %s, %s, %s) RETURNING workspace, position
        )
        INSERT INTO feed (workspace, position) SELECT * FROM buried""",
        (workspace, position, stream, kind.value, *digests, version),
    )
    await conn.execute(outbox.MARK, {"workspace": workspace})
