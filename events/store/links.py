"""Which part of which source each stream rests on, or once did, and how far each source has been learned from."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from uuid import UUID

from events.domain.model import TIE, Actor, Kind, Place
from events.store.database import Connection, records, rows
from events.store.head import Head
from events.store.streams import Selection


class Resting(NamedTuple):
    stream: UUID
    source: UUID
    part: str
    active: bool


async def to_sources(conn: Connection, workspace: UUID, sources: Collection[UUID]) -> list[Resting]:
    query = "SELECT stream, source, part, active FROM links WHERE workspace = %s AND source = ANY(%s) AND part <> %s"
    return list(map(Resting._make, await rows(conn, query, (workspace, list(sources), TIE))))


async def to_parts(conn: Connection, workspace: UUID, parts: Collection[tuple[UUID, str]]) -> list[UUID]:
    """The streams that rest on these parts, each given with its source."""
    query = """SELECT DISTINCT l.stream FROM json_to_recordset(%s) AS p (source uuid, part text), LATERAL (
        SELECT stream FROM links WHERE workspace = %s AND (source, part) = (p.source, p.part) AND active OFFSET 0) l"""
    listed = records([{"source": source, "part": part} for source, part in parts])
    return [stream for (stream,) in await rows(conn, query, (listed, workspace))]


async def followers(conn: Connection, workspace: UUID, anchors: Collection[UUID]) -> list[UUID]:
    query = "SELECT DISTINCT stream FROM links WHERE workspace = %s AND source = ANY(%s) AND part = %s"
    return [stream for (stream,) in await rows(conn, query, (workspace, list(anchors), TIE))]


async def linked(conn: Connection, workspace: UUID, sources: Collection[UUID]) -> set[UUID]:
    """Those of them that any stream is linked to."""
    return {link.source for link in await to_sources(conn, workspace, sources)} if sources else set()


async def resting_elsewhere(
    conn: Connection, workspace: UUID, streams: Collection[UUID], sources: Collection[UUID]
) -> set[UUID]:
    """Those of the streams that are also linked to a source other than these."""
    query = "SELECT stream FROM links WHERE workspace = %s AND stream = ANY(%s) AND source <> ALL(%s) AND part <> %s"
    return {stream for (stream,) in await rows(conn, query, (workspace, list(streams), list(sources), TIE))}


async def with_lag(conn: Connection, workspace: UUID, streams: Collection[UUID]) -> list[tuple[UUID, UUID, str, bool]]:
    """Each active link of these streams (stream, source, part), and whether its source has yet to be learned from."""
    return await rows(
        conn,
        """SELECT l.stream, l.source, l.part, s.lags FROM links l, LATERAL (
            SELECT learned_seq < seq AS lags FROM streams WHERE (workspace, stream) = (l.workspace, l.source) OFFSET 0
        ) s WHERE l.workspace = %s AND l.stream = ANY(%s) AND l.active""",
        (workspace, list(streams)),
    )


async def to_lagging(conn: Connection, workspace: UUID, subject: str, kinds: Collection[Kind]) -> list[Resting]:
    """The active links to a subject's sources that have changed since they were learned from."""
    found = await rows(
        conn,
        """SELECT l.stream, l.source, l.part, true FROM pending p, LATERAL (
            SELECT FROM streams WHERE (workspace, stream) = (p.workspace, p.stream)
            AND subject = %s AND kind = ANY(%s) AND learned_seq < seq OFFSET 0
        ) s, LATERAL (SELECT * FROM links WHERE (workspace, source) = (p.workspace, p.stream) AND active OFFSET 0) l
        WHERE p.workspace = %s AND p.lane = 'learn'""",
        (subject, [kind.value for kind in kinds], workspace),
    )
    return list(map(Resting._make, found))


async def served(
    conn: Connection, sources: Mapping[UUID, tuple[UUID, UUID | None]], *, unless_prefix: str | None
) -> dict[UUID, list[UUID]]:
    """For each (workspace, source), the served streams that rest on it, by the number that their parts start with."""
    listed = [{"id": id_, "workspace": workspace, "source": source} for id_, (workspace, source) in sources.items()]
    query = """SELECT b.id, ARRAY(
            SELECT l.stream FROM links l, LATERAL (
                SELECT at FROM streams WHERE (workspace, stream) = (l.workspace, l.stream)
                AND live AND NOT withheld AND starts_with(name, %s) IS NOT TRUE OFFSET 0) s
            WHERE l.workspace = b.workspace AND l.source = b.source AND l.active
            GROUP BY l.stream ORDER BY min(split_part(l.part, ':', 1)::integer), min(s.at)
        ) FROM json_to_recordset(%s) AS b (id uuid, workspace uuid, source uuid)"""
    return dict(await rows(conn, query, (unless_prefix, records(listed))))


async def learned_seq(conn: Connection, source: Head[Any]) -> int:
    query = "SELECT learned_seq FROM streams WHERE workspace = %s AND stream = %s"
    found = await rows(conn, query, (source.workspace, source.stream))
    return found[0][0] if found else source.seq


async def untraced(conn: Connection, workspace: UUID, place: Place, kind: Kind) -> list[UUID]:
    """A subject's sources whose words no link leads to: they are queued, have failed, or were taken back."""
    condition, parameters = Selection.around(workspace, kind, place).condition()
    query = f"SELECT stream FROM streams WHERE {condition} AND (learned_seq < seq OR NOT live)"
    return [stream for (stream,) in await rows(conn, query, parameters)]


async def learning_of(conn: Connection, workspace: UUID, sources: Collection[UUID]) -> dict[UUID, bool]:
    """Those of the sources that were never learned from, each with whether a worker is still to try."""
    query = """SELECT stream, EXISTS (
            SELECT FROM pending WHERE (workspace, stream, lane) = (s.workspace, s.stream, 'learn')
        ) FROM streams s WHERE workspace = %s AND stream = ANY(%s) AND learned_seq = 0"""
    return dict(await rows(conn, query, (workspace, list(sources))))


async def set_learned_seq(conn: Connection, workspace: UUID, sources: Collection[UUID], seq: int) -> None:
    query = "UPDATE streams SET learned_seq = %s WHERE workspace = %s AND stream = ANY(%s)"
    await conn.execute(query, (seq, workspace, list(sources)))


async def author(conn: Connection, source: Head[Any]) -> Actor | None:
    """Who wrote a source's last event, and so whatever is learned from it. None once it is erased."""
    query = "SELECT principal, key_id FROM events WHERE workspace = %s AND stream = %s AND seq = %s"
    return next(map(Actor._make, await rows(conn, query, (source.workspace, source.stream, source.seq))), None)
