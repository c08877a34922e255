"""A stream's base: its whole state at one seq, which stands in for all the events up to there."""

from collections.abc import Collection
from typing import Any

from events.domain.model import ById, Kind, State
from events.errors import DamagedLog
from events.store import pending
from events.store.codec import open_state, seal_state
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.log import Retention

# The base goes at the newest version that is both at the edge of what is retained or before it, and
# older than the grace period: whatever came before it has been out of date for at least that long.
_PRUNABLE = """
SELECT s.workspace, s.stream, s.kind, edge.seq FROM streams s, LATERAL (
    SELECT version FROM events WHERE workspace = s.workspace AND stream = s.stream AND seq > s.base_seq
      AND version <= s.version - %(versions)s + 1 AND at <= now() - %(grace)s * interval '1s'
    ORDER BY seq DESC LIMIT 1
) old, LATERAL (
    SELECT seq FROM events WHERE workspace = s.workspace AND stream = s.stream
      AND seq >= old.version AND version >= old.version ORDER BY seq LIMIT 1
) edge
WHERE s.may_prune AND s.kind = ANY(%(kinds)s) AND s.version - greatest(s.base_version, 1) >= %(versions)s
  AND old.version > greatest(s.base_version, 1)
ORDER BY random() LIMIT %(limit)s
"""
STREAMS_A_SORTING = 2000
_PRUNE_FROM = "greatest(base_version, 1) + %(versions)s"
_SORT = f"""UPDATE streams SET prune_from = {_PRUNE_FROM} WHERE (workspace, stream) IN (
    SELECT workspace, stream FROM streams WHERE {{}} LIMIT {STREAMS_A_SORTING} FOR NO KEY UPDATE {{}})"""
_PASS_OVER = _SORT.format(f"may_prune AND kind = ANY(%(kinds)s) AND version < {_PRUNE_FROM}", "SKIP LOCKED")
_TAKE_BACK = _SORT.format(f"prune_from > {_PRUNE_FROM}", "")


async def sort_out(conn: Connection, kept: Retention, kinds: Collection[Kind]) -> bool:
    """In a transaction: keep some streams out of `due`'s sight until they have grown. Returns whether more are left."""
    parameters = {"versions": kept.versions, "kinds": [kind.value for kind in kinds]}

    async def has_more(statement: str) -> bool:
        return (await conn.execute(statement, parameters, prepare=False)).rowcount == STREAMS_A_SORTING

    [(before,)] = await rows(conn, "SELECT retained_versions FROM installation FOR UPDATE")
    if before != kept.versions:
        if before and before > kept.versions and await has_more(_TAKE_BACK):
            return True
        await conn.execute("UPDATE installation SET retained_versions = %(versions)s", parameters)
    return await has_more(_PASS_OVER)


async def due(conn: Connection, kept: Retention, kinds: Collection[Kind], limit: int) -> list[tuple[ById, int]]:
    """Some of the streams that hold more history than is retained, each with the seq for its new base."""
    parameters = {"versions": kept.versions, "grace": kept.grace_seconds, "kinds": [k.value for k in kinds]}
    found = await rows(conn, _PRUNABLE, {**parameters, "limit": limit}) if kept.versions else []
    return [(ById(workspace, Kind(kind), stream), seq) for workspace, stream, kind, seq in found]


async def read(conn: Connection, head: Head[Any]) -> tuple[State, Any]:
    """The state at the base, and the blame kept with it."""
    query = "SELECT payload FROM snapshots WHERE workspace = %s AND stream = %s AND seq = %s"
    for (payload,) in await rows(conn, query, (head.workspace, head.stream, head.base_seq)):
        return open_state(head.key, head.kind, head.base_seq, payload)
    raise DamagedLog(f"Stream {head.stream} is damaged: its base is missing.")


async def write(conn: Connection, head: Head[Any], blame: Any) -> None:
    """Make this the base of a locked stream, and drop every payload up to it. Envelopes stay."""
    await conn.execute(
        """WITH older AS (
            DELETE FROM snapshots WHERE workspace = %(workspace)s AND stream = %(stream)s AND seq < %(seq)s
        ), base AS (
            INSERT INTO snapshots VALUES (%(workspace)s, %(stream)s, %(seq)s, %(payload)s)
            ON CONFLICT (workspace, stream, seq) DO UPDATE SET payload = excluded.payload
        ), unanswerable AS (
            DELETE FROM receipts WHERE workspace = %(workspace)s AND stream = %(stream)s AND seq < %(seq)s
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
            "from": head.base_seq,
            "seq": head.seq,
            "version": head.state.version,
            "payload": seal_state(head.key, head.seq, head.state, blame),
        },
    )
    await pending.mark(conn, head.workspace, [(head.stream, lane) for lane in pending.lanes_of(head.kind)])
