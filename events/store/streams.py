"""The table of streams: finding, counting and locking them without folding them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, Self
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import Kind, Place
from events.store import foreseen
from events.store.conditions import Condition
from events.store.database import Connection, records, rows

LOCK = "FOR NO KEY UPDATE"
EITHER_INDEX = "(holds_name OR NOT holds_name)"  # one covers the streams that hold a name, and another the rest

_TESTS = {
    "kinds": "kind = ANY(%(kinds)s)",
    "partition": "partition = %(partition)s",
    "subject": "subject = %(subject)s",
    "name": "name = %(name)s",
    "names": "name = ANY(%(names)s)",
    "prefix": "starts_with(name, %(prefix)s)",
    "streams": "stream = ANY(%(streams)s)",
    "ids_from": "stream >= %(ids_from)s",
    "ids_to": "stream <= %(ids_to)s",
    "number": "number = %(number)s",
    "live": "live = %(live)s",
    "withheld": "withheld = %(withheld)s",
    "idle_seconds": "unserved_at <= now() - %(idle_seconds)s * interval '1s'",
}


class StreamRow(NamedTuple):
    """What is known of a stream without folding it."""

    stream: UUID
    kind: Kind
    live: bool
    withheld: bool
    version: int
    base_version: int
    at: datetime
    place: Place


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Some streams of one workspace. What is None does not narrow it."""

    workspace: UUID
    kinds: Collection[Kind] | None = None
    partition: str | None = None
    subject: str | None = None
    name: str | None = None
    names: Collection[str] | None = None
    prefix: str | None = None  # of the name
    streams: Collection[UUID] | None = None
    ids_from: UUID | None = None
    ids_to: UUID | None = None
    number: int | None = None
    live: bool | None = None
    withheld: bool | None = None
    holds_name: bool | None = None
    idle_seconds: float | None = None  # since the last event of a stream that is withheld or has ended, at least

    @classmethod
    def writable(cls, caller: Caller, *, subject: str | None = None, partition: str | None = None, **more: Any) -> Self:
        """Those of them that the caller may change."""
        own = Place(caller.partition or partition or "", caller.subject or subject or "")
        if subject not in (None, own.subject) or partition not in (None, own.partition):
            more["streams"] = ()
        subject = caller.subject if subject is None else subject
        partition = caller.partition if partition is None else partition
        return cls(workspace=caller.workspace, subject=subject, partition=partition, **more)

    @classmethod
    def around(cls, workspace: UUID, kind: Kind, place: Place, **more: Any) -> Self:
        """The streams of a kind that have the same partition and subject."""
        return cls(workspace=workspace, kinds=(kind,), partition=place.partition, subject=place.subject, **more)

    def condition(self) -> Condition:
        given = {name: value for name, value in vars(self).items() if value is not None}
        tests = ["workspace = %(workspace)s", *(test for name, test in _TESTS.items() if name in given)]
        if self.holds_name is not None:
            tests.append("holds_name" if self.holds_name else "NOT holds_name")
        elif self.subject is not None and self.streams is None:
            tests.append(EITHER_INDEX)
        lists = {name: list(given[name]) for name in ("names", "streams") if name in given}
        kinds = [kind.value for kind in self.kinds or ()]
        if len(kinds) == 1:  # an equality keeps the index's order
            tests[1] = "kind = %(kind)s"
        return " AND ".join(tests), given | lists | {"kinds": kinds, "kind": next(iter(kinds), None)}


async def find_where(conn: Connection, condition: str, parameters: dict[str, Any]) -> list[StreamRow]:
    columns = "stream, kind, live, withheld, version, base_version, at, partition, subject, name"
    found = await rows(conn, f"SELECT {columns} FROM {foreseen.streams()} s WHERE {condition}", parameters)
    return [StreamRow._make((row[0], Kind(row[1]), *row[2:7], Place(*row[7:]))) for row in found]


async def find(conn: Connection, selection: Selection, *, lock: bool = False) -> list[StreamRow]:
    condition, parameters = selection.condition()
    return await find_where(conn, f"{condition} ORDER BY stream {LOCK}" if lock else condition, parameters)


async def ids(conn: Connection, selection: Selection, *, lock: bool = False) -> list[UUID]:
    condition, parameters = selection.condition()
    query = f"SELECT stream FROM streams WHERE {condition} ORDER BY stream {LOCK if lock else ''}"
    return [stream for (stream,) in await rows(conn, query, parameters)]


def as_subquery(selection: Selection) -> Condition:
    """Their ids, `name`, `seq`, `version` and `at`, for a read model to join in its own snapshot."""
    condition, parameters = selection.condition()
    return (
        f"(SELECT workspace, stream, name, seq, version, at FROM {foreseen.streams()} s WHERE {condition})",
        parameters,
    )


async def some(conn: Connection, selection: Selection, limit: int, *, last: Collection[Kind] = ()) -> list[UUID]:
    """Streams of the kinds that are to come `last` are given only if there are too few others."""
    condition, parameters = selection.condition()
    order = "ORDER BY kind = ANY(%(last)s)" if last else ""
    query = f"SELECT stream FROM streams WHERE {condition} {order} LIMIT {limit:d}"
    return [stream for (stream,) in await rows(conn, query, parameters | {"last": [kind.value for kind in last]})]


async def nearest(conn: Connection, selection: Selection, limit: int, *, ascending: bool = False) -> list[UUID]:
    """Of streams with these `names` and ids that sort by time, the newest or the oldest, without reading the rest."""
    condition, parameters = replace(selection, names=None).condition()
    first = f"ORDER BY stream {'ASC' if ascending else 'DESC'} LIMIT {limit:d}"
    query = f"""SELECT stream FROM unnest(%(names)s::text[]) n,
        LATERAL (SELECT stream FROM streams WHERE {condition} AND name = n COLLATE "C" {first}) s {first}"""
    return [stream for (stream,) in await rows(conn, query, parameters | {"names": list(selection.names or ())})]


async def unserved(conn: Connection, selection: Selection, limit: int, *, unless_prefix: str) -> list[UUID]:
    """The last changed of a subject's withheld streams, and as many of its ended ones."""
    condition, parameters = selection.condition()
    some = f"SELECT stream FROM streams WHERE {condition} AND NOT starts_with(name, %(unless)s)"
    last = f"ORDER BY unserved_at DESC LIMIT {limit:d}"
    query = f"({some} AND withheld {last}) UNION ({some} AND NOT holds_name AND NOT live {last})"
    return [stream for (stream,) in await rows(conn, query, parameters | {"unless": unless_prefix})]


async def any_withheld(
    conn: Connection, workspaces: Sequence[UUID], kinds: Collection[Kind], subjects: Sequence[str] | None
) -> bool:
    """Among the live streams of these subjects, or of any."""
    whose = "true" if subjects is None else "subject = ANY(%(subjects)s)"
    query = f"""SELECT FROM streams
        WHERE workspace = ANY(%(workspaces)s) AND {whose} AND withheld AND live AND kind = ANY(%(kinds)s) LIMIT 1"""
    parameters = {"workspaces": list(workspaces), "subjects": subjects, "kinds": [kind.value for kind in kinds]}
    return bool(await rows(conn, query, parameters))


async def first_names(conn: Connection, selection: Selection, limit: int) -> list[str]:
    condition, parameters = selection.condition()
    query = f"SELECT DISTINCT name FROM streams WHERE {condition} ORDER BY name LIMIT {limit:d}"
    return [name for (name,) in await rows(conn, query, parameters)]


async def count(conn: Connection, selection: Selection) -> Counter[Kind]:
    condition, parameters = selection.condition()
    found = await rows(
        conn, f"SELECT kind, count(*) FROM {foreseen.streams()} s WHERE {condition} GROUP BY 1", parameters
    )
    return Counter({Kind(kind): number for kind, number in found})


async def holders(
    conn: Connection, workspace: UUID, names: Collection[tuple[Kind, Place]]
) -> dict[tuple[Kind, Place], UUID]:
    """The streams that hold these names."""
    wanted = list(names)
    listed = [
        {"n": n, "kind": kind, "partition": place.partition, "subject": place.subject, "name": place.name}
        for n, (kind, place) in enumerate(wanted)
    ]
    query = """SELECT w.n, s.stream
        FROM json_to_recordset(%s) AS w (n integer, kind text, partition text, subject text, name text), LATERAL (
            SELECT stream FROM streams WHERE workspace = %s AND kind = w.kind AND holds_name
            AND subject = w.subject COLLATE "C" AND name = w.name COLLATE "C" AND partition = w.partition COLLATE "C"
            OFFSET 0) s"""
    return {wanted[n]: stream for n, stream in await rows(conn, query, (records(listed), workspace))} if wanted else {}


async def release_names(conn: Connection, workspace: UUID, streams: Collection[UUID]) -> None:
    """Let locked streams swap names, though the index on names is checked row by row. Their appends set this anew."""
    query = "UPDATE streams SET holds_name = false WHERE workspace = %s AND stream = ANY(%s)"
    await conn.execute(query, (workspace, list(streams)))


async def workspaces_with_ended(conn: Connection, kinds: Collection[Kind], idle_seconds: float) -> list[UUID]:
    query = f"SELECT DISTINCT workspace FROM streams WHERE {_TESTS['kinds']} AND NOT live AND {_TESTS['idle_seconds']}"
    found = await rows(conn, query, {"kinds": [kind.value for kind in kinds], "idle_seconds": idle_seconds})
    return [workspace for (workspace,) in found]
