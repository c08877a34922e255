"""Which streams a read model is behind on. It keeps its place in a table of workspace, stream, seq and base_seq."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self
from uuid import UUID, uuid4

from psycopg import AsyncServerCursor

from events.domain.model import Kind
from events.store import foreseen
from events.store.database import Connection, Database, rows
from events.store.head import Head


async def pin(conn: Connection, workspace: UUID, heads: Collection[Head[Any]]) -> list[Head[Any]]:
    """Hold off erasure until commit, and leave out the heads that an erasure has already overtaken."""
    query = "SELECT stream FROM stream_keys WHERE workspace = %s AND stream = ANY(%s) ORDER BY stream FOR KEY SHARE"
    pinned = [stream for (stream,) in await rows(conn, query, (workspace, [head.stream for head in heads]))]
    query = "SELECT stream, base_seq FROM streams WHERE workspace = %s AND stream = ANY(%s)"
    bases = dict(await rows(conn, query, (workspace, pinned)))
    return [head for head in heads if bases.get(head.stream) == head.base_seq]


async def unprojected(
    db: Database,
    workspaces: Sequence[UUID],
    kinds: Collection[Kind],
    subjects: Sequence[str] | None,
    *,
    of_any_subject: Collection[Kind],
) -> dict[UUID, list[UUID]]:
    """By workspace, the streams in a scope that wait for the project lane."""
    # So that one subject's backlog costs another nothing. An older release marks a stream with no subject.
    by_mark = subjects is not None and not set(kinds) & set(of_any_subject)
    marked = "p.subject = ANY(%(subjects)s::text[] || ''::text)" if by_mark else "true"
    found = await db.rows(
        f"""SELECT p.workspace, p.stream FROM {foreseen.pending()} p, LATERAL (
            SELECT FROM streams s WHERE (s.workspace, s.stream) = (p.workspace, p.stream) AND kind = ANY(%(kinds)s)
            AND (%(subjects)s::text[] IS NULL OR subject = ANY(%(subjects)s) OR kind = ANY(%(anyones)s)) OFFSET 0) s
        WHERE p.lane = 'project' AND p.workspace = ANY(%(workspaces)s) AND {marked}""",
        {
            "workspaces": list(workspaces),
            "kinds": [kind.value for kind in kinds],
            "subjects": None if subjects is None else list(subjects),
            "anyones": [kind.value for kind in of_any_subject],
        },
    )
    lagging = defaultdict(list)
    for workspace, stream in found:
        lagging[workspace].append(stream)
    return lagging


class Steps:
    """Lagging streams, some of one workspace at a time. Postgres holds the list, and any number may take from it."""

    def __init__(self, cursor: AsyncServerCursor[Any], first: Any) -> None:
        self._cursor = cursor
        self._first = [first] if first else []
        self.count: int = first[2] if first else 0
        self.streams: int = first[3] if first else 0

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> tuple[UUID, list[UUID]]:
        if step := self._first.pop() if self._first else await self._cursor.fetchone():
            return step[0], step[1]
        raise StopAsyncIteration


@asynccontextmanager
async def behind(db: Database, tables: Collection[str], counts: str, streams_a_step: int) -> AsyncIterator[Steps]:
    """The streams that any of these tables is behind on. Only a row `p` that `counts` is believed."""
    lacking = " OR ".join(
        f"""NOT EXISTS (SELECT FROM {table} p WHERE (p.workspace, p.stream) = (s.workspace, s.stream)
        AND p.seq >= s.seq AND p.base_seq >= s.base_seq AND {counts} OFFSET 0)"""
        for table in tables
    )
    # A subject's streams go together: a step then updates fewer statistics, and their rows share pages.
    query = f"""SELECT workspace, array_agg(stream ORDER BY place), count(*) OVER (), (sum(count(*)) OVER ())::bigint
        FROM (
            SELECT workspace, stream,
                row_number() OVER (PARTITION BY workspace ORDER BY subject, kind, at, stream) - 1 AS place
            FROM streams s WHERE {lacking}
        ) s GROUP BY workspace, place / {streams_a_step:d} ORDER BY workspace, place / {streams_a_step:d}"""
    # A held cursor keeps no snapshot and no lock.
    async with db.session() as conn, conn.cursor(f"behind_{uuid4().hex}", withhold=True) as cursor:
        await cursor.execute(query)
        yield Steps(cursor, await cursor.fetchone())


async def short_of(db: Database, table: str, shortfall: str) -> list[tuple[UUID, UUID, Kind]]:
    """The workspace, id and kind of each stream that has this `shortfall` in the table."""
    query = f"SELECT workspace, stream, kind FROM {table} JOIN streams USING (workspace, stream) WHERE shortfall = %s"
    return [(workspace, stream, Kind(kind)) for workspace, stream, kind in await db.rows(query, (shortfall,))]


async def resting_on(
    db: Database, table: str, workspace: UUID, sources: Collection[UUID], long: Collection[Head[Any]] = ()
) -> list[tuple[UUID, list[UUID], bool]]:
    """The streams linked to these sources that the table does not have in full.

    Each comes with its sources, and with whether it has been tried and fell short. Those that have come last.
    Of the `long` sources, only streams that are marked for the index are looked at, however many rest on them.
    """
    return await db.rows(
        f"""SELECT l.stream, l.sources, p.shortfall IS NOT NULL AND p.seq = s.seq AS tried FROM (
            SELECT stream, array_agg(DISTINCT source) AS sources FROM (
                SELECT stream, source FROM links WHERE workspace = %(workspace)s AND source = ANY(%(sources)s)
                UNION ALL SELECT stream, source FROM pending m, LATERAL (
                    SELECT source FROM links WHERE (workspace, stream) = (m.workspace, m.stream) OFFSET 0
                ) own WHERE (lane, workspace) = ('index', %(workspace)s) AND subject = ANY(%(subjects)s)
                    AND source = ANY(%(long)s)
            ) linked GROUP BY stream
        ) l CROSS JOIN LATERAL (
            SELECT seq FROM streams WHERE workspace = %(workspace)s AND stream = l.stream OFFSET 0
        ) s LEFT JOIN LATERAL (
            SELECT * FROM {table} WHERE workspace = %(workspace)s AND stream = l.stream OFFSET 0
        ) p ON true
        WHERE p.seq IS NULL OR p.seq < s.seq OR p.shortfall IS NOT NULL ORDER BY tried""",
        {
            "workspace": workspace,
            "sources": list(set(sources) - {source.stream for source in long}),
            "long": [source.stream for source in long],
            "subjects": [source.state.place.subject for source in long],
        },
    )
