"""A workspace at a glance, for a person: its subjects, what each has, and how much awaits review."""

from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import FILE_KINDS, MESSAGE_KINDS, Kind
from events.store import census, streams
from events.store.conditions import Condition
from events.store.head import Head
from events.store.log import Log
from events.store.past import may_know
from events.store.streams import Selection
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


class ConversationRow(NamedTuple):
    updated_at: datetime
    stream: UUID  # its first batch
    kind: str
    name: str
    partition: str
    created_at: datetime
    size: int
    live: bool


def _scope(caller: Caller) -> dict[str, Any]:
    assert caller.role, "only for a signed-in person: nothing here looks at a key's limits"
    return {"workspace": caller.workspace}


async def _holdings(log: Log, caller: Caller, **which: Any) -> list[Holdings]:
    groups = list(BROWSED.values())
    found = await census.by_subject(
        log.db, **_scope(caller), live=groups, ended=BROWSED_KINDS, withheld_too=caller.is_person, **which
    )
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
    log: Log, caller: Caller, subject: str, kinds: tuple[Kind, ...], *, after: Position | None, limit: int
) -> Listing[Any]:
    """A subject's live items, newest first."""
    source, parameters = await _browsed(log, caller, subject, kinds, live=True)

    def holds(head: Head[Any]) -> bool:
        return head.state.live and may_know(caller, head)

    return await newest_first(log, f"SELECT * FROM {source}", parameters, holds, after=after, limit=limit)


async def ended(
    log: Log, caller: Caller, subject: str, *, containing: str, after: Position | None, limit: int
) -> Listing[Any]:
    """A subject's deleted, superseded and retired items, the last to change first."""
    source, parameters = await _browsed(log, caller, subject, BROWSED_KINDS, live=False)
    heads, its_own = streams.as_subquery(Selection(workspace=caller.workspace, subject=subject, live=False))
    query = f"""SELECT workspace, stream, s.at AS created_at FROM {source} JOIN {heads} s USING (workspace, stream)
        WHERE strpos(lower(coalesce(words, %(containing)s) COLLATE "default"), lower(%(containing)s)) > 0"""

    def holds(head: Head[Any]) -> bool:
        named = head.kind is not Kind.PROCEDURE or containing.lower() in head.state.shown.wording.name.lower()
        return named and not head.state.live and may_know(caller, head)

    parameters = its_own | parameters | {"containing": containing}
    return await newest_first(log, query, parameters, holds, after=after, limit=limit, time_of=lambda head: head.at)


async def _browsed(log: Log, caller: Caller, subject: str, kinds: tuple[Kind, ...], *, live: bool) -> Condition:
    tables = await tables_for(log, caller.workspaces, kinds, [subject])
    browsed = " UNION ALL ".join(
        f"""SELECT workspace, stream, created_at, {view.words_sql} AS words FROM {tables[f"current.{view.table}"]} t
        WHERE workspace = %(workspace)s AND {view.kind_sql} = ANY(%(kinds)s) AND subject = %(subject)s
            AND live = %(live)s"""
        for view in ALL
        if view.browsed
    )
    chosen = {"subject": subject, "kinds": [kind.value for kind in kinds], "live": live}
    return f"({browsed}) i", _scope(caller) | chosen | tables.parameters


async def conversations(
    log: Log, caller: Caller, subject: str, *, after: Position | None, limit: int
) -> list[ConversationRow]:
    """A subject's sessions, and the messages that came without one, the last to be added to first."""
    caller.require_person()
    tables = await tables_for(log, caller.workspaces, MESSAGE_KINDS, [subject])
    found = await log.db.rows(
        f"""SELECT * FROM (
            SELECT max(updated_at) AS updated_at, (array_agg(stream ORDER BY stream))[1] AS stream, kind, name,
                partition, min(created_at), sum(size), bool_or(live)
            FROM {tables["current.messages"]} m
            WHERE workspace = %(workspace)s AND kind = ANY(%(kinds)s) AND subject = %(subject)s AND size > 0
            GROUP BY kind, partition, name, CASE WHEN name = '' OR kind <> 'batch' THEN stream END
        ) c WHERE %(at)s::timestamptz IS NULL OR (updated_at, stream) < (%(at)s, %(stream)s::uuid)
        ORDER BY updated_at DESC, stream DESC LIMIT %(limit)s""",
        {
            **_scope(caller),
            **tables.parameters,
            "subject": subject,
            "kinds": [kind.value for kind in MESSAGE_KINDS],
            "at": after and after[0],
            "stream": after and after[1],
            "limit": limit,
        },
    )
    return [ConversationRow(*row) for row in found]


async def count_waiting(log: Log, caller: Caller) -> int:
    """How many items wait for a verdict, up to `MAX_COUNTED`."""
    caller.require_person()
    parameters = {
        **_scope(caller),
        "kinds": [kind.value for kind in review.LISTED_KINDS],
        "standings": list(review.WAITING),
    }
    tables = await tables_for(log, caller.workspaces, review.LISTED_KINDS)
    # The last condition is implied by the standings, and lets Postgres use the index of withheld memories.
    query = f"""SELECT count(*) FROM (
        {review.reviewable(tables)} AND workspace = %(workspace)s AND (flagged OR pending)
        LIMIT {MAX_COUNTED}) waiting"""
    return int((await log.db.rows(query, parameters | tables.parameters))[0][0])
