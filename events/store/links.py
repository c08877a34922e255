"""Which part of which source each stream rests on, or once did, and how far each source has been learned from."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from uuid import UUID

from events.domain.model import TIE, Actor, Kind, Place
from events.store import foreseen
from events.store.database import Connection, records, rows
from events.store.head import Head
from events.store.streams import Selection


class Resting(NamedTuple):
    stream: UUID
    source: UUID
    part: str
    active: bool


async def to_sources(
    conn: Connection, workspace: UUID, sources: Collection[UUID], *, limit: int | None = None
) -> list[Resting]:
    """Links from one of the sources to another are left out."""
    query = """SELECT l.* FROM unnest(%(sources)s::uuid[]) s, LATERAL (
        SELECT stream, source, part, active FROM links
        WHERE workspace = %(workspace)s AND source = s AND part <> %(tie)s AND stream <> ALL(%(sources)s) OFFSET 0
    ) l LIMIT %(limit)s"""
    parameters = {"workspace": workspace, "sources": list(sources), "tie": TIE, "limit": limit}
    return list(map(Resting._make, await rows(conn, query, parameters)))


async def resting_on(conn: Connection, workspace: UUID, sources: Collection[UUID]) -> list[UUID]:
    query = """SELECT DISTINCT l.stream FROM unnest(%s::uuid[]) s, LATERAL (
        SELECT stream FROM links WHERE workspace = %s AND source = s AND part <> %s OFFSET 0) l"""
    return [stream for (stream,) in await rows(conn, query, (list(sources), workspace, TIE))]


async def to_parts(conn: Connection, workspace: UUID, parts: Collection[tuple[UUID, str]]) -> list[Resting]:
    """The active links to these parts of sources."""
    query = """SELECT l.* FROM json_to_recordset(%s) AS p (source uuid, part text), LATERAL (
        SELECT stream, source, part, active FROM links
        WHERE (workspace, source, part) = (%s, p.source, p.part) AND active OFFSET 0) l"""
    listed = records([{"source": source, "part": part} for source, part in parts])
    return list(map(Resting._make, await rows(conn, query, (listed, workspace)))) if parts else []


async def parts_in_use(conn: Connection, source: Head[Any]) -> set[str]:
    query = "SELECT part FROM links WHERE workspace = %s AND source = %s AND active"
    return {part for (part,) in await rows(conn, query, (source.workspace, source.stream))}


async def followers(conn: Connection, workspace: UUID, anchors: Collection[UUID]) -> list[UUID]:
    query = "SELECT DISTINCT stream FROM links WHERE workspace = %s AND source = ANY(%s) AND part = %s"
    return [stream for (stream,) in await rows(conn, query, (workspace, list(anchors), TIE))]


async def linked(conn: Connection, workspace: UUID, sources: Collection[UUID]) -> set[UUID]:
    """Those of them that any stream is linked to."""
    query = """SELECT s FROM unnest(%s::uuid[]) s
        WHERE EXISTS (SELECT FROM links WHERE workspace = %s AND source = s AND part <> %s OFFSET 0)"""
    return {source for (source,) in await rows(conn, query, (list(sources), workspace, TIE))} if sources else set()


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
        f"""SELECT l.stream, l.source, l.part, s.lags FROM links l, LATERAL (
            SELECT learned_seq < seq AS lags FROM {foreseen.streams()} s
            WHERE (workspace, stream) = (l.workspace, l.source) OFFSET 0
        ) s WHERE l.workspace = %s AND l.stream = ANY(%s) AND l.active""",
        (workspace, list(streams)),
    )


async def lagging(
    conn: Connection, workspace: UUID, subjects: Collection[str], kinds: Collection[Kind]
) -> dict[UUID, str]:
    """The sources that have taught something and have changed since, each with its subject."""
    found = await rows(
        conn,
        f"""SELECT stream, s.subject FROM {foreseen.pending()} p, LATERAL (
            SELECT subject FROM {foreseen.streams()} s WHERE (workspace, stream) = (p.workspace, p.stream)
            AND subject = ANY(%s) AND kind = ANY(%s) AND learned_seq < seq OFFSET 0
        ) s WHERE p.workspace = %s AND p.lane = 'learn'""",
        (list(subjects), [kind.value for kind in kinds], workspace),
    )
    taught = await linked(conn, workspace, [stream for stream, _ in found])
    return {stream: subject for stream, subject in found if stream in taught}


async def shaken(conn: Connection, workspace: UUID, sources: Collection[UUID], present: str) -> tuple[str, list[UUID]]:
    """The streams that rest only on these sources, and on parts other than the `present` ones (JSON, by source).

    First those that have no part left, as the text of an array, for there may be very many. Then the others.
    """
    [(bare, partly)] = await rows(
        conn,
        """WITH broken AS (
            SELECT stream, array_agg(source) AS sources FROM links
            WHERE workspace = %(workspace)s AND source = ANY(%(sources)s) AND active AND (source, part) NOT IN (
                SELECT key::uuid, jsonb_array_elements_text(value) FROM jsonb_each(%(present)s::jsonb))
            GROUP BY stream
        ) SELECT coalesce(array_agg(stream) FILTER (WHERE links = cardinality(sources)), '{}')::text,
            coalesce(array_agg(stream) FILTER (WHERE links > cardinality(sources)), '{}')
        FROM broken b, LATERAL (
            SELECT count(*) AS links, bool_and(source = ANY(b.sources)) AS only_these FROM links
            WHERE workspace = %(workspace)s AND stream = b.stream AND active) l WHERE only_these""",
        {"workspace": workspace, "sources": list(sources), "present": present},
    )
    return bare, partly


async def served(
    conn: Connection, sources: Mapping[UUID, tuple[UUID, UUID | None]], *, unless_prefix: str | None
) -> dict[UUID, list[UUID]]:
    """For each (workspace, source), the served streams that rest on it, by the number that their parts start with."""
    query = f"""SELECT b.id, ARRAY(
            SELECT l.stream FROM links l, LATERAL (
                SELECT at FROM {foreseen.streams()} s WHERE (workspace, stream) = (l.workspace, l.stream)
                AND live AND NOT withheld AND starts_with(name, %s) IS NOT TRUE OFFSET 0) s
            WHERE l.workspace = b.workspace AND l.source = b.source AND l.active
            GROUP BY l.stream ORDER BY min(split_part(l.part, ':', 1)::integer), min(s.at)
        ) FROM json_to_recordset(%s) AS b (id uuid, workspace uuid, source uuid)"""
    return dict(await rows(conn, query, (unless_prefix, _listed(sources))))


async def withheld(
    conn: Connection, sources: Mapping[UUID, tuple[UUID, UUID | None]], *, unless_prefix: str
) -> dict[UUID, int]:
    """For each (workspace, source), how many live streams that rest on it are withheld."""
    query = f"""SELECT b.id, (
            SELECT count(DISTINCT l.stream) FROM links l, LATERAL (
                SELECT FROM {foreseen.streams()} s WHERE (workspace, stream) = (l.workspace, l.stream)
                AND live AND withheld AND NOT starts_with(name, %s) OFFSET 0) s
            WHERE l.workspace = b.workspace AND l.source = b.source AND l.active
        ) FROM json_to_recordset(%s) AS b (id uuid, workspace uuid, source uuid)"""
    return dict(await rows(conn, query, (unless_prefix, _listed(sources))))


def _listed(sources: Mapping[UUID, tuple[UUID, UUID | None]]) -> str:
    return records([{"id": id_, "workspace": at, "source": source} for id_, (at, source) in sources.items()])


async def learned_seq(conn: Connection, source: Head[Any]) -> int:
    return (await learning_place(conn, source))[0]


async def learning_place(conn: Connection, source: Head[Any]) -> tuple[int, int]:
    """The last seq that was learned from in full, and how far into this head learning has come."""
    query = """SELECT learned_seq, CASE WHEN learning_seq = %s THEN learning_place ELSE 0 END
        FROM streams WHERE workspace = %s AND stream = %s"""
    found = await rows(conn, query, (source.seq, source.workspace, source.stream))
    return found[0] if found else (source.seq, 0)


async def set_learning_place(conn: Connection, source: Head[Any], learned_seq: int, place: int) -> None:
    query = """UPDATE streams SET (learned_seq, learning_seq, learning_place) = (%s, %s, %s)
        WHERE workspace = %s AND stream = %s"""
    await conn.execute(query, (learned_seq, source.seq, place, source.workspace, source.stream))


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
    query = "UPDATE streams SET learned_seq = %s, learning_seq = NULL WHERE workspace = %s AND stream = ANY(%s)"
    await conn.execute(query, (seq, workspace, list(sources)))


async def author(conn: Connection, source: Head[Any]) -> Actor | None:
    """Who wrote a source's last event, and so whatever is learned from it. None once it is erased."""
    query = "SELECT principal, key_id FROM events WHERE workspace = %s AND stream = %s AND seq = %s"
    return next(map(Actor._make, await rows(conn, query, (source.workspace, source.stream, source.seq))), None)
