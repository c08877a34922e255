"""Reading a whole scope out of the log in steps, and finishing streams that were written in whole."""

from collections.abc import AsyncGenerator, Collection, Sequence
from typing import Any
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import Kind
from events.domain.registry import SHARED_KINDS
from events.store import conditions
from events.store.codec import ENVELOPE_COLUMNS
from events.store.database import Connection, records

STREAMS_A_STEP = 32
EVENTS_A_STEP = 64

# A stream's past may lie outside what is exported. The last column is where the write that brought it in ends.
STREAMS = """
SELECT stream, withheld AND NOT %(complete)s, learned_seq,
    ARRAY(SELECT encode(digest, 'hex') FROM rejections r WHERE (r.workspace, r.stream) = (s.workspace, s.stream)),
    CASE WHEN kind = ANY(%(movable)s) THEN (
        SELECT max(w.seq) FROM events w WHERE (w.workspace, w.stream) = (s.workspace, s.stream) AND w.task = (
            SELECT task FROM events WHERE (workspace, stream) = (s.workspace, s.stream) AND seq = (
                SELECT max(seq) + 1 FROM events e
                WHERE (workspace, stream) = (s.workspace, s.stream) AND NOT ({then}))))
    END
FROM streams s WHERE {now} ORDER BY stream
"""
EVENTS = f"""SELECT e.stream, e.payload, {ENVELOPE_COLUMNS} FROM events e
    WHERE workspace = %s AND stream = ANY(%s) ORDER BY stream, seq"""
FINISH = """
WITH item AS (
    SELECT * FROM json_to_recordset(%(items)s) AS i (
        stream uuid, base_seq bigint, base_version bigint, learned_seq bigint, rejections bytea[])
), rejected AS (
    INSERT INTO rejections SELECT %(workspace)s, unnest(rejections), stream FROM item ON CONFLICT DO NOTHING
)
UPDATE streams s SET (base_seq, base_version, learned_seq) = (i.base_seq, i.base_version, i.learned_seq) FROM item i
WHERE s.workspace = %(workspace)s AND s.stream = ANY(%(streams)s) AND s.stream = i.stream
"""


async def stream_steps(
    conn: Connection, caller: Caller, subject: str | None, movable: Collection[Kind]
) -> AsyncGenerator[list[Any], None]:
    """The streams that the caller may read. Those of the `movable` kinds may once have been out of its reach."""

    def scope(table: str) -> tuple[str, dict[str, Any]]:
        condition, parameters = conditions.readable(caller, table)
        return condition + ("" if subject is None else f" AND {table}.subject = %(subject)s"), parameters

    now, parameters = scope("s")
    now += " AND (s.kind <> ALL(%(shared)s) OR s.subject = coalesce(%(bound_to)s, s.subject))"
    parameters |= {
        "subject": subject,
        "complete": caller.is_person,
        "bound_to": caller.subject,
        "shared": [kind.value for kind in SHARED_KINDS],
        "movable": [kind.value for kind in movable],
    }
    async with conn.cursor("streams", binary=True) as cursor:
        await cursor.execute(STREAMS.format(now=now, then=scope("e")[0]), parameters)
        while found := await cursor.fetchmany(STREAMS_A_STEP):
            yield found


async def event_steps(conn: Connection, workspace: UUID, streams: Collection[UUID]) -> AsyncGenerator[list[Any], None]:
    async with conn.cursor("events", binary=True) as cursor:
        await cursor.execute(EVENTS, (workspace, list(streams)))
        while found := await cursor.fetchmany(EVENTS_A_STEP):
            yield found


async def finish(conn: Connection, workspace: UUID, items: Sequence[dict[str, object]]) -> None:
    """Store what the log keeps of each stream besides what an append writes."""
    streams = [item["stream"] for item in items]
    await conn.execute(FINISH, {"items": records(items), "workspace": workspace, "streams": streams})
