"""Work that streams are waiting for. It is marked with the append and leased to workers."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID, uuid4

from events.domain.model import Kind
from events.domain.registry import TEACHES
from events.store import outbox
from events.store.database import Connection, records, rows
from events.store.head import Head

LEASE_SECONDS = 10
# Nothing waits for the project lane: the other lanes project first, and so does a query. It only keeps the
# backlog of such a query small, so it lets a stream's events gather, and the sweep alone wakes it.
PROJECT_DELAY_SECONDS = 1

DUE = "FROM pending WHERE lane = %(lane)s AND due_at <= now()"


class Lane(StrEnum):
    PROJECT = "project"  # the cheap read models and the feed
    INDEX = "index"  # those, then search
    LEARN = "learn"  # those, then extracting memories and indexing them


def last_lane(kind: Kind) -> Lane:
    """The lane that ends a stream's tasks."""
    return Lane.LEARN if kind in TEACHES else Lane.INDEX


def lanes_of(kind: Kind) -> tuple[Lane, Lane]:
    return Lane.PROJECT, last_lane(kind)


@dataclass(frozen=True)
class Lease:
    token: UUID
    lane: Lane
    workspace: UUID
    subjects: frozenset[str]
    attempts: dict[UUID, int]  # by stream: steps in a row that failed, or that a worker did not survive


@dataclass(frozen=True)
class Attempt:
    """One go at a stream, and where the stream stood when it began."""

    stream: UUID
    seq: int
    base_seq: int
    number: int


async def mark(conn: Connection, workspace: UUID, work: Collection[tuple[UUID, Lane]]) -> None:
    await conn.execute(
        """INSERT INTO pending (workspace, stream, subject, lane)
        SELECT s.workspace, s.stream, s.subject, w.lane FROM json_to_recordset(%s) AS w (stream uuid, lane text)
        JOIN streams s ON s.workspace = %s AND s.stream = w.stream FOR KEY SHARE OF s
        ON CONFLICT DO NOTHING""",
        (records([{"stream": stream, "lane": lane} for stream, lane in work]), workspace),
    )


async def mark_everything(conn: Connection) -> None:
    """For read models that start out empty beside a log that is not."""
    await conn.execute(
        """INSERT INTO pending (workspace, stream, subject, lane) SELECT workspace, stream, subject, lane
        FROM streams JOIN json_to_recordset(%s) AS l (kind text, lane text) USING (kind) ON CONFLICT DO NOTHING""",
        (records([{"kind": kind, "lane": lane} for kind in Kind for lane in lanes_of(kind)]),),
    )


async def note_flood(conn: Connection) -> None:
    """Have every connection plan anew. Its plans are for a queue that is nearly empty, and would now scan it."""
    await conn.execute("ANALYZE (SKIP_LOCKED) pending, tasks")


async def due(conn: Connection) -> tuple[list[Lane], bool]:
    """The lanes that have work due, and whether any webhook has."""
    query = f"""SELECT EXISTS (SELECT {outbox.DUE}), ARRAY(
        SELECT l FROM unnest(%s::text[]) l WHERE EXISTS (SELECT FROM pending WHERE lane = l AND due_at <= now()))"""
    [(webhooks, lanes)] = await rows(conn, query, ([lane.value for lane in Lane],))
    return [Lane(lane) for lane in lanes], webhooks


async def due_workspaces(conn: Connection, lane: Lane, *, after: UUID, limit: int) -> list[UUID]:
    """The next workspaces that have work due, going round from `after`."""
    return await _round(conn, "workspace", DUE, {"lane": lane.value, "after": after, "limit": limit})


async def due_subjects(conn: Connection, lane: Lane, workspace: UUID, *, after: str, limit: int) -> list[str]:
    parameters = {"lane": lane.value, "workspace": workspace, "after": after, "limit": limit}
    return await _round(conn, "subject", f"{DUE} AND workspace = %(workspace)s", parameters)


async def _round(conn: Connection, column: str, due: str, parameters: dict[str, Any]) -> list[Any]:
    """One look into the index for each value, however much work it has."""

    def following(value: str) -> str:
        first = f"ORDER BY {column} LIMIT 1"
        return f"coalesce((SELECT {column} {due} AND {column} > {value} {first}), (SELECT {column} {due} {first}))"

    query = f"""WITH RECURSIVE turn (value, start) AS (
            SELECT value, value FROM (SELECT {following("%(after)s")} AS value OFFSET 0) f WHERE value IS NOT NULL
            UNION ALL SELECT next, start FROM turn, LATERAL (SELECT {following("value")} AS next OFFSET 0) f
            WHERE next <> start
        ) SELECT value FROM turn LIMIT %(limit)s"""
    return [value for (value,) in await rows(conn, query, parameters)]


async def claim(
    conn: Connection, lane: Lane, workspace: UUID, subjects: Collection[str], *, limit: int, newest: bool
) -> Lease | None:
    """Lease due streams of these subjects, each of which has an equal share of the limit."""
    chosen = f"""SELECT ctid FROM unnest(%(subjects)s::text[]) s, LATERAL (
        SELECT ctid {DUE} AND workspace = %(workspace)s AND subject = s COLLATE "C"
        ORDER BY due_at {"DESC" if newest else "ASC"} LIMIT %(share)s FOR UPDATE SKIP LOCKED) p"""
    parameters = {"workspace": workspace, "subjects": list(subjects), "share": max(1, limit // len(subjects))}
    return await _lease(conn, lane, chosen, parameters)


async def claim_abandoned(conn: Connection, lane: Lane, *, limit: int) -> Lease | None:
    """Lease streams of one workspace whose leases have run out."""
    abandoned = f"{DUE} AND lease IS NOT NULL"
    chosen = f"""SELECT ctid {abandoned} AND workspace = (SELECT workspace {abandoned} ORDER BY due_at LIMIT 1)
        LIMIT %(limit)s FOR UPDATE SKIP LOCKED"""
    return await _lease(conn, lane, chosen, {"limit": limit})


async def _lease(conn: Connection, lane: Lane, chosen: str, parameters: dict[str, Any]) -> Lease | None:
    token = uuid4()
    found = await rows(
        conn,
        f"""UPDATE pending SET lease = %(token)s, due_at = now() + %(lease)s * interval '1s'
        WHERE ctid = ANY (ARRAY({chosen})) RETURNING workspace, subject, stream, attempts""",
        {**parameters, "lane": lane.value, "token": token, "lease": LEASE_SECONDS},
    )
    if not found:
        return None
    attempts = {stream: attempts for _, _, stream, attempts in found}
    return Lease(token, lane, found[0][0], frozenset(row[1] for row in found), attempts)


async def begin(conn: Connection, lease: Lease, streams: Collection[UUID]) -> list[Attempt]:
    """Count a step before it runs, since a worker that dies in it cannot. Streams that the lease lost are left out."""
    found = await rows(
        conn,
        """WITH counted AS (
            UPDATE pending SET attempts = attempts + 1
            WHERE workspace = %(workspace)s AND stream = ANY(%(streams)s) AND lane = %(lane)s AND lease = %(token)s
            RETURNING stream, attempts
        ) SELECT stream, seq, base_seq, attempts FROM counted c, LATERAL (
            SELECT seq, base_seq FROM streams WHERE workspace = %(workspace)s AND stream = c.stream OFFSET 0) s""",
        {"workspace": lease.workspace, "streams": list(streams), "lane": lease.lane.value, "token": lease.token},
    )
    return [Attempt(*row) for row in found]


async def _update(conn: Connection, lease: Lease, streams: Collection[UUID], change: str, seconds: float) -> int:
    cursor = await conn.execute(
        f"""UPDATE pending SET due_at = now() + %s * interval '1s' {change}
        WHERE workspace = %s AND stream = ANY(%s) AND lane = %s AND lease = %s""",
        (seconds, lease.workspace, list(streams), lease.lane.value, lease.token),
    )
    return cursor.rowcount


async def renew(conn: Connection, lease: Lease) -> None:
    await _update(conn, lease, lease.attempts, "", LEASE_SECONDS)


async def release(conn: Connection, lease: Lease, streams: Collection[UUID], *, seconds: float = 0) -> int:
    """Hand streams back without counting the attempt. Returns how many the lease still held."""
    return await _update(conn, lease, streams, ", lease = NULL, attempts = 0", seconds)


async def back_off(conn: Connection, lease: Lease, stream: UUID, *, seconds: float) -> None:
    await _update(conn, lease, [stream], ", lease = NULL", seconds)


async def postpone(conn: Connection, workspace: UUID, streams: Collection[UUID]) -> None:
    """Keep other workers off streams that the caller is about to handle without a lease."""
    await conn.execute(
        """UPDATE pending SET due_at = now() + %s * interval '1s' WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM pending WHERE workspace = %s AND stream = ANY(%s) AND lease IS NULL
            FOR UPDATE SKIP LOCKED))""",
        (LEASE_SECONDS, workspace, list(streams)),
    )


async def clear(conn: Connection, workspace: UUID, lane: Lane, heads: Collection[Head[Any]]) -> None:
    """Unmark the streams that have not moved past these heads."""
    await clear_at(conn, workspace, lane, [(head.stream, head.seq, head.base_seq) for head in heads])


async def clear_at(conn: Connection, workspace: UUID, lane: Lane, points: Collection[tuple[UUID, int, int]]) -> None:
    # The share lock keeps an append from finding the mark still there just before it goes.
    await conn.execute(
        """DELETE FROM pending WHERE workspace = %(workspace)s AND lane = %(lane)s AND stream = ANY (ARRAY(
            SELECT d.stream FROM json_to_recordset(%(done)s) AS d (stream uuid, seq bigint, base_seq bigint),
            LATERAL (SELECT FROM streams WHERE workspace = %(workspace)s AND stream = d.stream
                     AND seq = d.seq AND base_seq = d.base_seq FOR SHARE SKIP LOCKED) s))""",
        {
            "workspace": workspace,
            "lane": lane.value,
            "done": records([{"stream": stream, "seq": seq, "base_seq": base} for stream, seq, base in points]),
        },
    )
