"""A workspace at a glance, for a person: its subjects, what each has, and how much awaits review."""

from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import FILE_KINDS, Kind
from events.domain.registry import REVIEWED_KINDS
from events.store import census
from events.store.log import Log
from projections.current import review
from projections.current.cursor_pages import Listing, Position, newest_first
from projections.kinds.registry import ALL, BROWSED, BROWSED_KINDS
from projections.queried import tables_for

MAX_COUNTED = 100


class Holdings(NamedTuple):
    subject: str
    live: dict[str, int]  # by the name that `BROWSED` gives them
    withheld: int = 0
    ended: int = 0  # deleted, superseded or retired
    changed_at: datetime | None = None


class FileRow(NamedTuple):
    stream: UUID
    name: str
    kind: str
    partition: str
    version: int
    size: int
    updated_at: datetime


def _scope(caller: Caller) -> dict[str, Any]:
    caller.require_person()
    return {"workspace": caller.workspace}


async def _holdings(log: Log, caller: Caller, **which: Any) -> list[Holdings]:
    caller.require_person()
    groups = list(BROWSED.values())
    found = await census.by_subject(log.db, caller.workspace, live=groups, ended=BROWSED_KINDS, **which)
    return [
        Holdings(subject, dict(zip(BROWSED, live, strict=True)), withheld, ended, at)
        for subject, live, withheld, ended, at in found
    ]


async def subjects(log: Log, caller: Caller, *, containing: str, start: str, limit: int) -> list[Holdings]:
    """In order, from `start` on."""
    return await _holdings(log, caller, start=start, containing=containing, limit=limit)


async def holdings(log: Log, caller: Caller, subject: str) -> Holdings:
    return next(iter(await _holdings(log, caller, only=subject, limit=1)), Holdings(subject, dict.fromkeys(BROWSED, 0)))


async def files(log: Log, caller: Caller, subject: str, *, start: tuple[str, UUID] | None, limit: int) -> list[FileRow]:
    """A subject's live files of every kind and partition, by name, from `start` on."""
    scope = {**_scope(caller), "file_kinds": [kind.value for kind in FILE_KINDS]}
    tables = await tables_for(log, caller.workspaces, FILE_KINDS, [subject])
    name, stream = start or ("", UUID(int=0))
    found = await log.db.rows(
        f"""SELECT * FROM (
            SELECT stream, coalesce(attributes->>'title', name) COLLATE "C" AS name, kind, partition,
                version, size, updated_at
            FROM {tables["current.files"]} t
            WHERE workspace = %(workspace)s AND kind = ANY(%(file_kinds)s) AND subject = %(subject)s AND live
        ) f WHERE (name, stream) >= (%(name)s, %(stream)s) ORDER BY name, stream LIMIT %(limit)s""",
        {**scope, **tables.parameters, "subject": subject, "name": name, "stream": stream, "limit": limit},
    )
    return [FileRow(*row) for row in found]


async def items(
    log: Log, caller: Caller, subject: str, kinds: tuple[Kind, ...], *, live: bool, after: Position | None, limit: int
) -> Listing[Any]:
    """A subject's live items or its ended ones, newest first."""
    parameters = {**_scope(caller), "subject": subject, "kinds": [kind.value for kind in kinds], "live": live}
    tables = await tables_for(log, caller.workspaces, kinds, [subject])
    browsed = " UNION ALL ".join(
        f"""SELECT workspace, stream, created_at, {view.kind_sql} AS kind, subject, live
        FROM {tables[f"current.{view.table}"]} t"""
        for view in ALL
        if view.browsed
    )
    source = f"""SELECT workspace, stream, created_at FROM ({browsed}) i
        WHERE workspace = %(workspace)s AND kind = ANY(%(kinds)s) AND subject = %(subject)s AND live = %(live)s"""
    return await newest_first(
        log, source, parameters | tables.parameters, lambda head: head.state.live == live, after=after, limit=limit
    )


async def count_waiting(log: Log, caller: Caller) -> int:
    """How many items are held back for want of a verdict, up to `MAX_COUNTED`."""
    parameters = {**_scope(caller), "kinds": [kind.value for kind in REVIEWED_KINDS], "standings": list(review.WAITING)}
    tables = await tables_for(log, caller.workspaces, REVIEWED_KINDS)
    # The last condition is implied by the standings, and lets Postgres use the index of withheld memories.
    query = f"""SELECT count(*) FROM (
        {review.reviewable(tables)} AND workspace = %(workspace)s AND (flagged OR pending)
        LIMIT {MAX_COUNTED}) waiting"""
    return int((await log.db.rows(query, parameters | tables.parameters))[0][0])
