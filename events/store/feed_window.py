"""A stretch of the feed, with the event or the tombstone at each position that a caller may be told of."""

from typing import Any, NamedTuple
from uuid import UUID

from events.domain.registry import REVIEWED_KINDS, SHARED_KINDS
from events.store import conditions, feed
from events.store.database import Database, rows
from events.store.past import POINT_COLUMNS, Past
from events.store.writes import ALL_WRITES, Writes

WINDOW = f"""
SELECT f.position, f.mark, coalesce(t.withheld, s.withheld), t.stream, t.kind, t.at, t.version,
       e.type, e.principal, e.key_id, e.task, {POINT_COLUMNS}
FROM feed f
LEFT JOIN LATERAL (SELECT * FROM streams WHERE (workspace, stream) = (f.workspace, f.stream) OFFSET 0) s ON true
LEFT JOIN LATERAL (
    SELECT * FROM events WHERE (workspace, stream, seq) = (f.workspace, f.stream, f.seq) OFFSET 0) e ON true
LEFT JOIN LATERAL (
    SELECT * FROM tombstones WHERE f.stream IS NULL AND (workspace, position) = (f.workspace, f.position) OFFSET 0
) t ON true
WHERE f.workspace = %(workspace)s AND f.position > %(after)s AND f.position <= %(until)s AND (
    {{readable}} OR s.kind = ANY(%(shared)s) OR t.stream IS NOT NULL
    AND (%(subjects)s::bytea[] IS NULL OR t.subject_digest = ANY(%(subjects)s))
    AND (%(partitions)s::bytea[] IS NULL OR t.partition_digest = ANY(%(partitions)s)))
AND (%(subject)s::text IS NULL OR e.subject = %(subject)s OR t.subject_digest = ANY(%(only_subjects)s::bytea[]))
AND (%(partition)s::text IS NULL OR e.partition = %(partition)s
     OR t.partition_digest = ANY(%(only_partitions)s::bytea[]))
AND {{wanted}}
ORDER BY f.position LIMIT %(limit)s
"""


class Only(NamedTuple):
    """Narrows the feed to a subject, a partition or a writer. A tombstone has no writer."""

    subject: str | None = None
    partition: str | None = None
    by: Writes = ALL_WRITES


async def read(past: Past, workspace: UUID, after: int, until: int, limit: int, only: Only) -> list[Any]:
    caller = past.caller
    readable, parameters = conditions.readable(caller, "e")
    wanted, its_own = only.by.condition(caller)
    parameters |= its_own | {
        "workspace": workspace,
        "after": after,
        "until": until,
        "subjects": feed.scope_digests([workspace], caller.sole_readable_subject),
        "partitions": feed.scope_digests([workspace], caller.partition),
        "only_subjects": feed.scope_digests([workspace], only.subject),
        "only_partitions": feed.scope_digests([workspace], only.partition),
        "subject": only.subject,
        "partition": only.partition,
        "limit": limit,
        "shared": [kind.value for kind in SHARED_KINDS],
    }
    return await rows(past.conn, WINDOW.format(readable=readable, wanted=wanted), parameters)


async def maybe_waiting(db: Database, workspace: UUID, after: int, until: int) -> list[UUID]:
    """The streams changed in a stretch that could wait for review. A shared one can while it is still served."""
    found = await db.rows(
        """SELECT DISTINCT f.stream FROM feed f, LATERAL (
            SELECT FROM streams WHERE (workspace, stream) = (f.workspace, f.stream) AND live AND kind = ANY(%s)
            AND (withheld OR kind = ANY(%s)) OFFSET 0) s
        WHERE f.workspace = %s AND f.position > %s AND f.position <= %s""",
        ([kind.value for kind in REVIEWED_KINDS], [kind.value for kind in SHARED_KINDS], workspace, after, until),
    )
    return [stream for (stream,) in found]
