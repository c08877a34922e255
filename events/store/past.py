"""Streams as they stood at a time, read from the log alone."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.model import OWNER, Kind, Place, subject_id, subject_type
from events.domain.registry import LISTABLE_KINDS, RULES, TEACHES
from events.errors import Conflict, HistoryPruned, Invalid, NotFound, VersionNotFound
from events.store import conditions, feed, foreseen
from events.store.database import Connection, records, rows
from events.store.head import Head
from events.store.log import Log, first_seq
from events.store.reader import Reader
from events.store.scope import NO_SUCH_ITEM, ByName, ItemName, Scope
from events.store.streams import EITHER_INDEX, LOCK

# Joins each stream `s` to its last event `e` up to a time. With no time, that is its head.
EVENT_AT = """LATERAL (
    SELECT * FROM events WHERE (workspace, stream) = (s.workspace, s.stream)
    AND at <= coalesce(%(at)s::timestamptz, 'infinity') ORDER BY seq DESC LIMIT 1) e"""
POINT_COLUMNS = "s.workspace, s.stream, s.kind, e.seq, e.version, e.at, e.partition, e.subject"


class Point(NamedTuple):
    """An event, as far as its envelope tells. That outlives pruning."""

    workspace: UUID
    stream: UUID
    kind: str
    seq: int
    version: int
    at: datetime
    partition: str
    subject: str

    @property
    def place(self) -> Place:
        return Place(self.partition, self.subject)


def is_kept(head: Head[Any], seq: int, version: int) -> bool:
    return seq >= head.base_seq and version >= head.state.oldest_version


def is_withheld(caller: Caller, head: Head[Any], version: int) -> bool:
    return not caller.is_person and head.state.withholds(version)


def may_know(caller: Caller, head: Head[Any]) -> bool:
    """What holds for the whole of an item. Each of its events is also checked against the scope it had."""
    return RULES[head.kind].aggregate.may_know(caller, head.state)


def may_trace(caller: Caller, head: Head[Any]) -> bool:
    """Whether the caller may read the item's events."""
    aggregate = RULES[head.kind].aggregate
    return (aggregate.may_trace or aggregate.may_know)(caller, head.state)


def check_one_moment(at: datetime | None, version: int | None, prefix: str = "") -> None:
    if at is not None and version is not None:
        raise Invalid(f"{prefix}at: give a time or a version, not both.")


def pruned(head: Head[Any]) -> HistoryPruned:
    oldest = max(head.state.oldest_version, head.base_version)
    return HistoryPruned(f"That far back has been pruned: the oldest version kept is {oldest}.", oldest_version=oldest)


@dataclass(frozen=True)
class Past:
    """The log as one caller may see it, on a connection that holds it still."""

    conn: Connection
    reader: Reader
    caller: Caller

    async def heads(self, points: Iterable[Point]) -> dict[UUID, Head[Any]]:
        heads: dict[UUID, Head[Any]] = {}
        for workspace, some in _by_workspace(points).items():
            heads |= await self.reader.heads(self.conn, workspace, {point.stream for point in some})
        return heads

    async def fold(self, wanted: Iterable[tuple[Head[Any], int]]) -> dict[UUID, Head[Any]]:
        """Each stream at a seq. One that is pruned past it is left out."""
        folded: dict[UUID, Head[Any]] = {}
        behind: dict[UUID, dict[UUID, int]] = defaultdict(dict)
        for head, seq in wanted:
            if seq == head.seq:
                folded[head.stream] = head
            else:
                behind[head.workspace][head.stream] = seq
        for workspace, seqs in behind.items():
            folded |= await self.reader.at(self.conn, workspace, seqs)
        return folded

    async def names(self, points: Collection[Point]) -> dict[Point, str | None]:
        """The name that each file had at an event. None for other kinds, and where it has been pruned."""
        files = [point for point in points if RULES[Kind(point.kind)].named]
        found = await rows(
            self.conn,
            """SELECT s.name, (
                SELECT min(seq) - 1 FROM events
                WHERE (workspace, stream) = (p.workspace, p.stream) AND type = 'moved' AND seq > p.seq)
            FROM ROWS FROM (json_to_recordset(%s) AS (workspace uuid, stream uuid, seq bigint))
                WITH ORDINALITY AS p (workspace, stream, seq, n)
            LEFT JOIN LATERAL (SELECT name FROM streams WHERE (workspace, stream) = (p.workspace, p.stream) OFFSET 0) s
            ON true ORDER BY p.n""",
            (records([point._asdict() for point in files]),),
        )
        names: dict[Point, str | None] = dict.fromkeys(points)
        # Every event up to a move has the name that the move gave up, so one fold serves them all.
        stays: dict[tuple[UUID, UUID, int], list[Point]] = defaultdict(list)
        for point, (name, last_before_move) in zip(files, found, strict=True):
            if last_before_move is None:
                names[point] = name or None
            else:
                stays[point.workspace, point.stream, last_before_move].append(point)
        for (workspace, stream, seq), some in stays.items():
            for then in (await self.reader.at(self.conn, workspace, {stream: seq})).values():
                names |= dict.fromkeys(some, then.state.place.name or None)
        return names

    async def find(self, item: ItemName, at: datetime | None = None) -> Head[Any]:
        """The present state of an item. A name means the file that had it at `at`, or else the last that did."""
        if isinstance(item, ByName):
            found = await self._named(item, at)
        else:
            readable, parameters = conditions.readable(self.caller, "e")
            query = f"""SELECT {POINT_COLUMNS} FROM streams s, LATERAL (
                SELECT * FROM events e WHERE (workspace, stream) = (s.workspace, s.stream) AND {readable}
                ORDER BY seq DESC LIMIT 1) e
            WHERE s.workspace = ANY(%(workspaces)s) AND s.kind = ANY(%(kinds)s)
              AND s.{"stream" if isinstance(item, UUID) else "number"} = %(id)s"""
            parameters |= {"id": item, "kinds": [kind.value for kind in LISTABLE_KINDS]}
            found = [Point(*row) for row in await rows(self.conn, query, parameters)]
        if len({point.workspace for point in found}) > 1:
            raise Conflict("More than one workspace has an item of that name. Name it by its id.")
        for head in (await self.heads(found[:1])).values():
            if may_trace(self.caller, head):
                return head
        raise await self._missing(item, at) if isinstance(item, ByName) else NotFound(NO_SUCH_ITEM)

    async def _missing(self, item: ByName, at: datetime | None) -> NotFound:
        if at and (erased := await self.erased_since(item.scope, at)):
            message = f"No file that is kept was {item.name} at that time. It may be one that has been erased since."
            return NotFound(message, erased_count=erased)
        subject = item.scope.place(self.caller).subject
        lack = f"had no file {item.name} at that time" if at else f"has no file {item.name}"
        if subject == OWNER:
            return NotFound(f"No user or agent was named, and the owner's own space {lack}.")
        return NotFound(f"The {subject_type(subject)} {subject_id(subject)} {lack}.")

    async def _named(self, item: ByName, at: datetime | None) -> list[Point]:
        streams, parameters = item.scope.streams(self.caller)
        in_scope, _ = item.scope.condition(self.caller, "e")
        found = await rows(
            self.conn,
            f"""SELECT e.type <> 'deleted' AS live, {POINT_COLUMNS} FROM ({streams}) s, {EVENT_AT}
            WHERE {in_scope} AND (s.name = %(name)s OR s.at > %(at)s AND EXISTS (
                SELECT FROM events WHERE (workspace, stream) = (s.workspace, s.stream) AND type = 'moved' OFFSET 0))
            ORDER BY live DESC, e.at DESC""",
            {**parameters, "name": item.name, "at": at},
        )
        live = {Point(*point): is_live for is_live, *point in found}
        names = await self.names(live)
        named = [point for point in live if names[point] == item.name]
        if not (named and live[named[0]]) and any(live[point] and names[point] is None for point in live):
            raise HistoryPruned("A file has moved since, and the path it had at that time has been pruned.")
        return named

    async def moment(self, head: Head[Any], *, at: datetime | None = None, version: int | None = None) -> Head[Any]:
        """An item as a version was written, as it stood at a time, or as it is."""
        if version is not None:
            seq = await first_seq(self.conn, head, version)
            if not seq:
                raise VersionNotFound(f"Version {version} does not exist.", version=version)
            if version == head.base_version:
                seq = head.base_seq
            event = "LATERAL (SELECT * FROM events WHERE (workspace, stream, seq) = (s.workspace, s.stream, %(seq)s)) e"
        else:
            seq, event = 0, EVENT_AT
        found = await rows(
            self.conn,
            f"SELECT {POINT_COLUMNS} FROM streams s, {event} WHERE (s.workspace, s.stream) = (%(workspace)s, %(id)s)",
            {"workspace": head.workspace, "id": head.stream, "at": at, "seq": seq},
        )
        if not found:
            raise NotFound("The item did not exist at that time.")
        point = Point(*found[0])
        if not self.caller.may_read(point.place) or is_withheld(self.caller, head, point.version):
            if version is None:
                raise NotFound("The item did not exist at that time." if at else NO_SUCH_ITEM)
            raise VersionNotFound(f"Version {version} does not exist.", version=version)
        if not is_kept(head, point.seq, point.version):
            raise pruned(head)
        return (await self.fold([(head, point.seq)]))[head.stream]

    async def changed_since(self, scope: Scope, kinds: Collection[Kind], at: datetime, *, lock: bool) -> list[UUID]:
        here, parameters = scope.condition(self.caller, "s")
        query = f"""SELECT stream FROM streams s WHERE {here} AND {EITHER_INDEX} AND kind = ANY(%(kinds)s)
            AND at > %(at)s ORDER BY stream {LOCK if lock else ""}"""
        found = await rows(self.conn, query, {**parameters, "at": at, "kinds": [kind.value for kind in kinds]})
        return [stream for (stream,) in found]

    async def points_at(
        self, streams: Collection[UUID], at: datetime, *, taught_in: Scope | None = None
    ) -> list[tuple[UUID, int | None, int | None]]:
        """Each stream's seq and version at a time, if it had begun.

        Learning lags behind writing, and its events carry the write's task. So with `taught_in`, whatever was
        written there by that time keeps what it taught, however late.
        """
        parameters = {"workspace": self.caller.workspace, "at": at, "changed": list(streams)}
        if taught_in is None:
            query = f"""SELECT s.stream, e.seq, e.version FROM streams s LEFT JOIN {EVENT_AT} ON true
                WHERE s.workspace = %(workspace)s AND s.stream = ANY(%(changed)s) ORDER BY s.stream"""
            return await rows(self.conn, query, parameters)
        here, scope = taught_in.condition(self.caller, "s")
        query = f"""WITH written AS MATERIALIZED (
                SELECT e.task FROM streams s, {EVENT_AT} WHERE {here} AND {EITHER_INDEX} AND kind = ANY(%(teachers)s))
            SELECT s.stream, e.seq, e.version FROM unnest(%(changed)s::uuid[]) s (stream) LEFT JOIN (
                SELECT stream, max(seq) AS seq, max(version) AS version FROM events
                WHERE workspace = %(workspace)s AND stream = ANY(%(changed)s)
                  AND (at <= %(at)s OR task IN (SELECT task FROM written)) GROUP BY stream
            ) e USING (stream) ORDER BY s.stream"""
        return await rows(self.conn, query, {**scope, **parameters, "teachers": [kind.value for kind in TEACHES]})

    async def erased_since(self, scope: Scope, at: datetime) -> int:
        """How many of the scope's items have been erased since. Whether they existed then can no longer be told."""
        place, caller = scope.place(self.caller), self.caller
        partition = caller.partition if scope.all_partitions else place.partition
        if not caller.may_read(Place(partition or caller.own_partition, place.subject)):
            return 0
        [(count,)] = await rows(
            self.conn,
            """SELECT count(*) FROM tombstones WHERE workspace = ANY(%(workspaces)s) AND at > %(at)s
            AND version IS NULL
            AND kind = ANY(%(kinds)s) AND (NOT withheld OR %(sees_withheld)s) AND subject_digest = ANY(%(subjects)s)
            AND (%(partitions)s::bytea[] IS NULL OR partition_digest = ANY(%(partitions)s))""",
            {
                "workspaces": list(caller.workspaces),
                "at": at,
                "kinds": [Kind(kind).value for kind in scope.kinds],
                "sees_withheld": caller.is_person,
                "subjects": feed.scope_digests(caller.workspaces, place.subject),
                "partitions": feed.scope_digests(caller.workspaces, partition),
            },
        )
        return int(count)


@asynccontextmanager
async def looking_back(
    log: Log, caller: Caller, verb: Verb = Verb.READ, *, events_only: bool = False
) -> AsyncIterator[Past]:
    """One snapshot for all the queries, so that no write, prune or erasure comes between them.

    What stands at a time is told from the stored events, which is wrong while a deletion that is due has none.
    """
    caller.require(verb)
    if not events_only:
        foreseen.refuse()
    async with log.db.transaction(snapshot=True) as conn:
        yield Past(conn, log.reader, caller)


def _by_workspace(points: Iterable[Point]) -> dict[UUID, list[Point]]:
    grouped = defaultdict(list)
    for point in points:
        grouped[point.workspace].append(point)
    return grouped
