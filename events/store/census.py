"""Counts over many streams."""

from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import Kind
from events.store import conditions, foreseen
from events.store.database import Database
from events.store.streams import EITHER_INDEX


def _values(kinds: Collection[Kind]) -> list[str]:
    return [kind.value for kind in kinds]


async def count(db: Database) -> int:
    """Of every workspace."""
    return int((await db.rows("SELECT count(*) FROM streams"))[0][0])


async def by_subject(
    db: Database,
    workspace: UUID,
    *,
    live: Sequence[Collection[Kind]],
    ended: Collection[Kind],
    withheld_too: bool,
    only: str | None = None,
    start: str = "",
    containing: str = "",
    limit: int,
) -> list[tuple[str, list[int], int, int, datetime]]:
    """Subjects in order, from `start` on, whose ids contain a text.

    Each comes with a count for each group of `live` kinds, how many are withheld and `ended`, and its last change.
    """
    groups = {f"live{number}": _values(kinds) for number, kinds in enumerate(live)}
    shown = "true" if withheld_too else "NOT withheld"
    counts = ", ".join(f"count(*) FILTER (WHERE live AND {shown} AND kind = ANY(%({group})s))" for group in groups)
    chosen = """subject >= %(start)s
        AND strpos(lower(substr(subject, strpos(subject, ':') + 1) COLLATE "default"), lower(%(containing)s)) > 0"""
    return await db.rows(
        f"""SELECT subject, ARRAY[{counts}], count(*) FILTER (WHERE live AND withheld),
            count(*) FILTER (WHERE NOT live AND {shown} AND kind = ANY(%(ended)s)), max(at)
        FROM {foreseen.streams()} s WHERE workspace = %(workspace)s AND {EITHER_INDEX}
            AND {chosen if only is None else "subject = %(only)s"}
        GROUP BY subject ORDER BY subject LIMIT {limit:d}""",
        groups
        | {"workspace": workspace, "ended": _values(ended), "only": only, "start": start, "containing": containing},
    )


async def sources_by_subject(
    db: Database, caller: Caller, sources: Collection[Kind], learned: Kind, *, unless_prefix: str
) -> list[tuple[str, int, int, datetime]]:
    """The users, and the caller's own subject, that hold a source in its partition, busiest first.

    Each comes with how many sources and learned items it serves, and when a source last changed.
    """
    readable, parameters = conditions.readable(caller, "s")
    parameters |= {"partition": caller.own_partition, "own": caller.subject, "unless": unless_prefix}
    return await db.rows(
        f"""SELECT subject, count(*) FILTER (WHERE kind <> %(learned)s) AS sources,
            count(*) FILTER (WHERE kind = %(learned)s AND NOT starts_with(name, %(unless)s)) AS learned,
            max(at) FILTER (WHERE kind <> %(learned)s)
        FROM {foreseen.streams()} s WHERE {readable} AND partition = %(partition)s AND kind = ANY(%(kinds)s)
            AND live AND NOT withheld AND (starts_with(subject, 'user:') OR subject = %(own)s)
        GROUP BY subject HAVING bool_or(kind <> %(learned)s) ORDER BY learned DESC, sources DESC, subject""",
        parameters | {"learned": learned.value, "kinds": _values([learned, *sources])},
    )


async def learned_from(
    db: Database, workspace: UUID, sources: Collection[UUID], *, unless_prefix: str
) -> list[tuple[UUID, bool | None, str | None, int | None, str]]:
    """For each source: whether a task is queued, why one failed, how many served items rest on it, and who added it.

    The items are counted only once every task has succeeded.
    """
    return await db.rows(
        f"""SELECT s.stream, t.queued, t.error, CASE WHEN t.queued IS NULL THEN (
            SELECT count(DISTINCT l.stream) FROM links l, LATERAL (
                SELECT FROM {foreseen.streams()} m WHERE (workspace, stream) = (l.workspace, l.stream)
                AND live AND NOT withheld AND NOT starts_with(name, %s) OFFSET 0
            ) served WHERE (l.workspace, l.source) = (s.workspace, s.stream) AND l.active) END,
            (SELECT principal FROM events WHERE (workspace, stream, seq) = (s.workspace, s.stream, 1))
        FROM streams s, LATERAL (
            SELECT bool_or(status = 'queued') AS queued, min(error) AS error FROM tasks
            WHERE (workspace, stream) = (s.workspace, s.stream) AND status <> 'succeeded'
        ) t WHERE s.workspace = %s AND s.stream = ANY(%s)""",
        (unless_prefix, workspace, list(sources)),
    )
