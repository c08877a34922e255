"""The parts of sources that wait for the language model. Each subject's wait in a line, oldest first."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from blake3 import blake3

from events.store import pending
from events.store.database import Connection, records, rows
from events.store.head import Head
from events.store.pending import LEASE_SECONDS, Lane

_LINE = "workspace = %(workspace)s AND line = %(line)s"
_LEASED = f"{_LINE} AND lease = %(token)s"
_SOURCE = "workspace = %(workspace)s AND stream = %(stream)s"


@dataclass(frozen=True)
class Turn:
    """A lease on a line."""

    workspace: UUID
    line: UUID
    token: UUID
    setbacks: int
    problem: str | None  # the last setback's


class Waiting(NamedTuple):
    stream: UUID
    part: str
    since: datetime
    pieces_done: int
    again: bool


async def add(
    conn: Connection, source: Head[Any], places: Mapping[str, int], *, after_seq: int, again: bool = False
) -> None:
    """Queue parts of a locked source, for the tasks of its writes past `after_seq`."""
    line = UUID(bytes=blake3(source.workspace.bytes + source.state.place.subject.encode()).digest(16))
    await conn.execute(
        """INSERT INTO undistilled AS u (workspace, stream, part, line, since, place, seqs, again)
        SELECT %(workspace)s, %(stream)s, part, %(line)s, %(since)s, place, int8range(%(after)s, %(seq)s, '(]'),
            %(again)s FROM json_to_recordset(%(parts)s) AS p (part text, place integer)
        ON CONFLICT (workspace, stream, part) DO UPDATE SET error = NULL, seqs = range_merge(u.seqs, excluded.seqs),
            line = excluded.line, pieces_done = CASE WHEN excluded.again THEN u.pieces_done ELSE 0 END""",
        {
            "workspace": source.workspace,
            "stream": source.stream,
            "line": line,
            "since": source.state.created_at if again else source.at,
            "after": after_seq,
            "seq": source.seq,
            "again": again,
            "parts": records([{"part": part, "place": place} for part, place in places.items()]),
        },
    )
    await _open(conn, source.workspace, [line], at_once=False)


async def _open(conn: Connection, workspace: UUID, lines: Collection[UUID], *, at_once: bool) -> None:
    # The update locks the row even where it changes nothing, so `release` cannot close a line that is being added to.
    await conn.execute(
        """INSERT INTO distil_lines AS l (workspace, line) SELECT %s, unnest(%s::uuid[])
        ON CONFLICT (workspace, line) DO UPDATE SET due_at = now() WHERE %s AND l.lease IS NULL""",
        (workspace, sorted(lines), at_once),
    )


async def drop(conn: Connection, workspace: UUID, sources: Collection[UUID]) -> None:
    await conn.execute("DELETE FROM undistilled WHERE workspace = %s AND stream = ANY(%s)", (workspace, list(sources)))


async def retry(conn: Connection, workspace: UUID, sources: Collection[UUID]) -> bool:
    """Queue their failed parts again, and make their lines due. False if they have no parts here."""
    query = "UPDATE undistilled SET error = NULL WHERE workspace = %s AND stream = ANY(%s) RETURNING line"
    lines = {line for (line,) in await rows(conn, query, (workspace, list(sources)))}
    await _open(conn, workspace, lines, at_once=True)
    return bool(lines)


async def among(conn: Connection, workspace: UUID, sources: Collection[UUID]) -> set[UUID]:
    """Those of the sources that wait."""
    query = """SELECT s FROM unnest(%s::uuid[]) s, LATERAL (
        SELECT FROM undistilled WHERE workspace = %s AND stream = s AND error IS NULL LIMIT 1) u"""
    return {stream for (stream,) in await rows(conn, query, (list(sources), workspace))}


async def hand_over(conn: Connection, workspace: UUID, sources: Collection[Head[Any]]) -> None:
    """Take waiting sources out of the learn lane, with their tasks still open. `settle` puts them back."""
    await pending.clear(conn, workspace, Lane.LEARN, sources)
    # One that was finished meanwhile found its mark still there.
    streams = {source.stream for source in sources}
    await pending.mark(conn, workspace, [(one, Lane.LEARN) for one in streams - await among(conn, workspace, streams)])


async def lag(conn: Connection) -> tuple[int, float]:
    """How many sources wait, and how many seconds ago the oldest of those that are new was written."""
    [(count, seconds)] = await rows(
        conn,
        """SELECT count(DISTINCT stream), extract(epoch FROM now() - min(since) FILTER (WHERE NOT again))::float
        FROM undistilled WHERE error IS NULL""",
    )
    return count, seconds or 0


async def claim(conn: Connection, *, after: UUID) -> Turn | None:
    """The line that has been due longest, of the next workspace past `after`. A lapsed lease counts as a setback."""
    due = "SELECT ctid FROM distil_lines WHERE due_at <= now()"
    first = "ORDER BY workspace, due_at LIMIT 1 FOR UPDATE SKIP LOCKED"
    found = await rows(
        conn,
        f"""UPDATE distil_lines SET lease = %(token)s, due_at = now() + %(seconds)s * interval '1s',
            setbacks = setbacks + (lease IS NOT NULL)::integer
        WHERE ctid = coalesce(({due} AND workspace > %(after)s {first}), ({due} {first}))
        RETURNING workspace, line, lease, setbacks, problem""",
        {"token": uuid4(), "seconds": LEASE_SECONDS, "after": after},
    )
    return Turn(*found[0]) if found else None


async def renew(conn: Connection, turn: Turn) -> None:
    query = f"UPDATE distil_lines SET due_at = now() + {LEASE_SECONDS} * interval '1s' WHERE {_LEASED}"
    await conn.execute(query, vars(turn))


async def release(conn: Connection, turn: Turn, *, seconds: float = 0) -> None:
    """In a transaction: keep the turn's setbacks and problem, and close the line if it is empty."""
    await conn.execute(
        f"""UPDATE distil_lines SET lease = NULL, due_at = now() + %(seconds)s * interval '1s',
        setbacks = %(setbacks)s, problem = %(problem)s WHERE {_LEASED}""",
        {**vars(turn), "seconds": seconds},
    )
    await conn.execute(
        f"""DELETE FROM distil_lines WHERE {_LINE} AND lease IS NULL
        AND NOT EXISTS (SELECT FROM undistilled WHERE {_LINE} AND error IS NULL)""",
        vars(turn),
    )


async def next_parts(conn: Connection, turn: Turn, limit: int) -> list[Waiting]:
    """The first parts of the line, as far as they are of one source."""
    query = f"""SELECT stream, part, since, pieces_done, again FROM undistilled WHERE {_LINE} AND error IS NULL
        ORDER BY since, stream, place LIMIT {limit}"""
    found = list(map(Waiting._make, await rows(conn, query, vars(turn))))
    return [one for one in found if (one.stream, one.again) == (found[0].stream, found[0].again)]


async def would_overtake(conn: Connection, source: Head[Any], since: datetime) -> bool:
    """Whether an earlier write of the same subject has yet to join the line."""
    query = """SELECT FROM pending p, LATERAL (
            SELECT FROM streams WHERE (workspace, stream) = (p.workspace, p.stream)
            AND learned_seq < seq AND at < %s OFFSET 0
        ) s WHERE p.workspace = %s AND p.lane = 'learn' AND p.subject = %s LIMIT 1"""
    return bool(await rows(conn, query, (since, source.workspace, source.state.place.subject)))


async def is_first(conn: Connection, turn: Turn, part: Waiting) -> bool:
    """Whether the line still stands where it did, so that no other worker has done this part."""
    return await next_parts(conn, turn, 1) == [part]


async def settle(
    conn: Connection, workspace: UUID, stream: UUID, done: Collection[str], begun: Mapping[str, int]
) -> None:
    """Record progress in a locked source. `begun` has the pieces done of a part that is not finished."""
    source = {"workspace": workspace, "stream": stream}
    await conn.execute(f"DELETE FROM undistilled WHERE {_SOURCE} AND part = ANY(%(done)s)", {**source, "done": [*done]})
    for part, pieces in begun.items():
        query = f"UPDATE undistilled SET pieces_done = %(pieces)s WHERE {_SOURCE} AND part = %(part)s"
        await conn.execute(query, {**source, "part": part, "pieces": pieces})
    await _hand_back(conn, workspace, stream)


async def fail(conn: Connection, workspace: UUID, stream: UUID, parts: Collection[str] | None, error: str) -> None:
    """Give up parts of a locked source. None, or a second failure of the same write, gives up all that wait."""
    await conn.execute(
        f"""UPDATE undistilled u SET error = %(error)s WHERE {_SOURCE} AND error IS NULL
        AND (coalesce(part = ANY(%(parts)s::text[]), true)
             OR EXISTS (SELECT FROM undistilled WHERE {_SOURCE} AND error IS NOT NULL AND seqs = u.seqs))""",
        {"workspace": workspace, "stream": stream, "parts": None if parts is None else list(parts), "error": error},
    )
    await _hand_back(conn, workspace, stream)


async def _hand_back(conn: Connection, workspace: UUID, stream: UUID) -> None:
    """Once nothing of it waits, the learn lane ends its tasks."""
    if not await among(conn, workspace, [stream]):
        await pending.mark(conn, workspace, [(stream, Lane.LEARN)])
