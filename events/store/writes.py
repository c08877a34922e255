"""Picking events by who wrote them. History, the feed and undo all ask here."""

import sys
from collections import defaultdict
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import MEMORY_KINDS, Kind
from events.store import conditions, feed
from events.store.conditions import Condition
from events.store.database import Connection, rows

_TESTS = {
    "key_id": "e.key_id = %(by_key_id)s",
    "principal": "e.principal = %(by_principal)s",
    "task": "e.task = %(by_task)s",
    "since": "e.at >= %(by_since)s",
    "until": "e.at <= %(by_until)s",
}
# A session wrote the messages that were sent under its id, and whatever was learned from them in the same tasks.
_SESSION = f"""(CASE WHEN s.kind IN {tuple(kind.value for kind in MEMORY_KINDS)}
    THEN e.type <> 'rolled_back' AND e.task IN (
        SELECT w.task FROM streams b JOIN events w USING (workspace, stream)
        WHERE {{readable}} AND b.name = %(by_session)s AND w.type <> 'deleted'
          AND (b.kind = '{Kind.CONVERSATION}' OR b.kind = '{Kind.BATCH}' AND w.seq = 1))
    ELSE s.kind IN ('{Kind.CONVERSATION}', '{Kind.BATCH}') AND s.name = %(by_session)s AND e.type <> 'deleted' END)"""


@dataclass(frozen=True, kw_only=True)
class Writes:
    """The events that meet all that is given."""

    key_id: str | None = None
    principal: str | None = None
    session: str | None = None
    task: UUID | None = None
    since: datetime | None = None
    until: datetime | None = None

    @property
    def names_a_writer(self) -> bool:
        return any(astuple(self)[:4])

    def condition(self, caller: Caller) -> Condition:
        """On `events e` and its row of `streams s`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        tests = [test for name, test in _TESTS.items() if name in given]
        readable, parameters = conditions.readable(caller, "b")
        if self.session is not None:
            tests.append(_SESSION.format(readable=readable))
        return " AND ".join(tests) or "true", parameters | {f"by_{name}": value for name, value in given.items()}


ALL_WRITES = Writes()


class Found(NamedTuple):
    seq: int
    type: str
    task: UUID


async def changeable(
    conn: Connection, caller: Caller, writes: Writes, subject: str | None, partition: str | None
) -> dict[UUID, list[Found]]:
    """The events, in order, of each stream that the caller may change."""
    wanted, parameters = writes.condition(caller)
    writable, its_own = conditions.writable(caller, "s")
    readable, _ = conditions.readable(caller, "e")
    query = f"""SELECT s.stream, e.seq, e.type, e.task FROM streams s, LATERAL (
            SELECT * FROM events WHERE (workspace, stream) = (s.workspace, s.stream) OFFSET 0) e
        WHERE {writable} AND s.at >= coalesce(%(since)s::timestamptz, '-infinity') AND {readable} AND {wanted}
          AND s.subject = coalesce(%(subject)s, s.subject) AND s.partition = coalesce(%(partition)s, s.partition)
        ORDER BY s.stream, e.seq"""
    parameters |= its_own | {"since": writes.since, "subject": subject, "partition": partition}
    found, tasks = defaultdict(list), dict[UUID, UUID]()
    for stream, seq, type_, task in await rows(conn, query, parameters):
        found[stream].append(Found(seq, sys.intern(type_), tasks.setdefault(task, task)))  # there may be very many
    return found


async def erased_since(
    conn: Connection, caller: Caller, since: datetime, subject: str | None, partition: str | None
) -> int:
    """How many items within the caller's reach have been erased. A tombstone does not say by whom."""
    workspaces = [caller.workspace]
    [(count,)] = await rows(
        conn,
        """SELECT count(*) FROM tombstones WHERE workspace = %(workspace)s AND at >= %(since)s AND version IS NULL
        AND (NOT withheld OR %(sees_withheld)s)
        AND (%(subjects)s::bytea[] IS NULL OR subject_digest = ANY(%(subjects)s))
        AND (%(partitions)s::bytea[] IS NULL OR partition_digest = ANY(%(partitions)s))""",
        {
            "workspace": caller.workspace,
            "since": since,
            "sees_withheld": caller.is_person,
            "subjects": feed.scope_digests(workspaces, caller.subject or subject),
            "partitions": feed.scope_digests(workspaces, caller.partition or partition),
        },
    )
    return int(count)
