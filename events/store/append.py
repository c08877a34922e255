"""The one statement that appends: heads, events, tasks and pending work, for many streams at once."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from events.store.database import Connection, records, rows
from events.store.draft import Draft
from events.store.pending import PROJECT_DELAY_SECONDS, last_lane

# A stream that someone else has locked or moved on is skipped, not waited for, so one busy
# stream never holds up the others in its batch.
APPEND = f"""
WITH draft AS MATERIALIZED (
    SELECT * FROM json_to_recordset(%s) AS d (
        workspace uuid, stream uuid, kind text, expected bytea, master_key text, wrapped bytea,
        partition text, subject text, name text, holds_name boolean, number bigint, live boolean, withheld boolean,
        seq bigint, version bigint, hash bytea, at timestamptz, expires_at timestamptz,
        unused_keys bytea[], lane text, events json, tasks json, snapshots json)
), held AS MATERIALIZED (
    SELECT d.* FROM draft d CROSS JOIN LATERAL (
        SELECT FROM streams WHERE workspace = d.workspace AND stream = d.stream AND hash = d.expected
        FOR NO KEY UPDATE SKIP LOCKED
    ) s
    WHERE NOT EXISTS (
        SELECT FROM events WHERE workspace = d.workspace AND idempotency_key = ANY (d.unused_keys) OFFSET 0)
    AND NOT EXISTS (
        SELECT FROM receipts WHERE workspace = d.workspace AND idempotency_key = ANY (d.unused_keys) OFFSET 0)
), won AS MATERIALIZED (
    SELECT * FROM held UNION ALL SELECT * FROM draft WHERE expected IS NULL
), heads AS (
    INSERT INTO streams
        (workspace, stream, kind, partition, subject, name, holds_name, number, live, withheld, seq, version, hash,
         at, expires_at)
    SELECT workspace, stream, kind, partition, subject, name, holds_name, number, live, withheld, seq, version, hash,
        at, expires_at
    FROM won
    ON CONFLICT (workspace, stream) DO UPDATE SET
        (partition, subject, name, holds_name, live, withheld, seq, version, hash, at, expires_at) =
        (excluded.partition, excluded.subject, excluded.name, excluded.holds_name, excluded.live, excluded.withheld,
         excluded.seq, excluded.version, excluded.hash, excluded.at, excluded.expires_at)
), keys AS (
    INSERT INTO stream_keys SELECT workspace, stream, master_key, wrapped FROM won WHERE wrapped IS NOT NULL
), appended AS (
    INSERT INTO events (workspace, stream, seq, version, at, task, schema, type, partition, subject, key_id, principal,
                        digest, hash, idempotency_key, request, payload)
    SELECT d.workspace, d.stream, e.* FROM won d, json_to_recordset(d.events) AS e (
        seq bigint, version bigint, at timestamptz, task uuid, schema smallint, type text, partition text, subject text,
        key_id text, principal text, digest bytea, hash bytea, idempotency_key bytea, request bytea, payload bytea)
), snapshot AS (
    INSERT INTO snapshots
    SELECT d.workspace, d.stream, s.* FROM won d, json_to_recordset(d.snapshots) AS s (seq bigint, payload bytea)
), task AS (
    INSERT INTO tasks (workspace, stream, kind, partition, subject, created_at, id, part, seq)
    SELECT d.workspace, d.stream, d.kind, d.partition, d.subject, d.at, t.*
    FROM won d, json_to_recordset(d.tasks) AS t (id uuid, part integer, seq bigint)
), work AS (
    INSERT INTO pending (workspace, stream, subject, lane, due_at)
    SELECT workspace, stream, subject, w.* FROM won,
    LATERAL (VALUES ('project', now() + interval '{PROJECT_DELAY_SECONDS}s'), (won.lane, now())) w
    ON CONFLICT DO NOTHING
)
SELECT workspace, stream FROM won
"""


async def append(conn: Connection, drafts: Sequence[Draft]) -> set[tuple[UUID, UUID]]:
    """Append each draft whose expected head still stands, and name those that were."""
    return set(await rows(conn, APPEND, (records([_row(draft) for draft in drafts]),)))


def _row(draft: Draft) -> dict[str, Any]:
    head = draft.head
    assert head is not None
    state = head.state
    return {
        "workspace": head.workspace,
        "stream": head.stream,
        "kind": head.kind,
        "expected": draft.expected.hash if draft.expected else None,
        "master_key": draft.master_key_name,
        "wrapped": draft.wrapped_key,
        "partition": state.place.partition,
        "subject": state.place.subject,
        "name": state.place.name,
        "holds_name": state.holds_name(head.kind),
        "number": state.public_number,
        "live": state.live,
        "withheld": state.withheld,
        "seq": head.seq,
        "version": state.version,
        "hash": head.hash,
        "at": head.at,
        "expires_at": state.expires_at,
        "unused_keys": draft.unused_keys,
        "lane": last_lane(head.kind),
        "events": draft.events,
        "tasks": draft.tasks,
        "snapshots": draft.snapshots,
    }


async def relink(conn: Connection, workspace: UUID, drafts: Sequence[Draft]) -> None:
    """Bring `links` in line with the drafts' states, in the transaction that appends them."""
    gone, new = [], []
    for draft in drafts:
        before = draft.expected.state.links if draft.expected else frozenset()
        after = draft.head.state.links if draft.head else frozenset()
        gone += [{"stream": draft.address.stream, **link._asdict()} for link in before - after]
        new += [{"stream": draft.address.stream, **link._asdict()} for link in after - before]
    listed = "json_to_recordset(%s) AS l (stream uuid, source uuid, part text, active boolean)"
    if gone:
        await conn.execute(
            f"""DELETE FROM links USING {listed} WHERE links.workspace = %s
            AND (links.stream, links.source, links.part) = (l.stream, l.source, l.part)""",
            (records(gone), workspace),
        )
    if new:
        await conn.execute(f"INSERT INTO links SELECT %s, l.* FROM {listed}", (workspace, records(new)))
