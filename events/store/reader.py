"""Folding streams: from a cached head, the nearest snapshot, or the base."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from blake3 import blake3

from events.domain.model import Address, ById, Event, Kind
from events.domain.registry import RULES
from events.errors import DamagedLog
from events.store import foreseen
from events.store.codec import ENVELOPE_COLUMNS, FIRST_LINK, Envelope, open_event, open_state
from events.store.crypto import MasterKey
from events.store.database import Connection, records, rows
from events.store.head import Head, HeadCache, fold_cost

THREAD_FROM_COST = 2**18  # a longer fold would hold up the event loop

HEAD_COLUMNS = "stream, seq, hash, base_seq, base_version"
AT_NAME = """workspace = %(workspace)s AND kind = %(kind)s AND holds_name
    AND subject = %(subject)s AND name = %(name)s AND partition = %(partition)s"""
AT_ID = "workspace = %(workspace)s AND kind = %(kind)s AND stream = %(stream)s"

# One statement, so that a prune cannot come between finding the start and reading the events.
# The envelope at the start comes too: it says where the chain stands.
FOLD = f"""
SELECT s.stream, s.kind, s.base_seq, s.base_version, goal.seq, k.wrapped, e.hash,
       CASE WHEN e.seq = snapshot.seq THEN snapshot.payload END,
       CASE WHEN e.seq > coalesce(snapshot.seq, w.known) THEN e.payload END, {ENVELOPE_COLUMNS}
FROM json_to_recordset(%(wanted)s) AS w (stream uuid, known bigint, until bigint)
CROSS JOIN LATERAL (SELECT * FROM streams WHERE workspace = %(workspace)s AND stream = w.stream OFFSET 0) s
CROSS JOIN LATERAL (SELECT least(w.until, s.seq) AS seq) goal
LEFT JOIN LATERAL (
    SELECT wrapped FROM stream_keys WHERE workspace = s.workspace AND stream = s.stream OFFSET 0
) k ON true
LEFT JOIN LATERAL (
    SELECT seq, payload FROM snapshots
    WHERE workspace = s.workspace AND stream = s.stream AND seq > w.known AND seq <= goal.seq
      AND (%(snapshots)s OR seq = s.base_seq)
    ORDER BY seq DESC LIMIT 1
) snapshot ON true
LEFT JOIN LATERAL (
    SELECT * FROM events WHERE workspace = s.workspace AND stream = s.stream
      AND seq BETWEEN coalesce(snapshot.seq, w.known) AND goal.seq
    ORDER BY seq
) e ON true
WHERE goal.seq >= s.base_seq
ORDER BY s.stream, e.seq
"""
SPANS = f"""
SELECT w.span, e.payload, {ENVELOPE_COLUMNS}
FROM json_to_recordset(%s) AS w (span integer, stream uuid, after bigint, until bigint), LATERAL (
    SELECT * FROM events WHERE workspace = %s AND stream = w.stream AND seq > w.after AND seq <= w.until OFFSET 0) e
ORDER BY e.seq
"""


class Recorded(NamedTuple):
    envelope: Envelope
    event: Event | None  # None once pruned


class StaleCache(Exception):
    """The cached head is not in this log, as after a database restore."""


def locate(address: Address) -> tuple[str, dict[str, Any]]:
    """The condition on `streams` that finds an address, and its parameters."""
    common = {"workspace": address.workspace, "kind": address.kind.value}
    if isinstance(address, ById):
        return AT_ID, {**common, "stream": address.stream}
    place = address.place
    return AT_NAME, {**common, "partition": place.partition, "subject": place.subject, "name": place.name}


class Reader:
    def __init__(self, master_key: MasterKey) -> None:
        self.master_key = master_key
        self.cache = HeadCache()

    async def head(self, conn: Connection, address: Address, *, lock: str = "") -> Head[Any] | None:
        condition, parameters = locate(address)
        query = f"SELECT {HEAD_COLUMNS} FROM {foreseen.streams()} s WHERE {condition} {lock}"
        found = await rows(conn, query, parameters)
        return next(iter((await self._catch_up(conn, address.workspace, found)).values()), None)

    async def heads(
        self, conn: Connection, workspace: UUID, streams: Collection[UUID], *, lock: str = ""
    ) -> dict[UUID, Head[Any]]:
        """The present state of each stream that exists."""
        query = f"SELECT {HEAD_COLUMNS} FROM streams WHERE workspace = %s AND stream = ANY(%b) ORDER BY stream {lock}"
        return await self._catch_up(conn, workspace, await rows(conn, query, (workspace, list(streams))))

    async def refresh(self, conn: Connection, cached: Head[Any]) -> Head[Any] | None:
        """In one query, for a cached head that has most likely moved."""
        workspace, stream = cached.workspace, cached.stream
        if head := (await self._fold(conn, workspace, {stream: None}, {stream: cached}, True)).get(stream):
            self.cache.put(head)
        return head

    async def at(
        self, conn: Connection, workspace: UUID, seqs: Mapping[UUID, int | None], *, snapshots: bool = True
    ) -> dict[UUID, Head[Any]]:
        """Each stream as of a seq (None: its last), without the cache. One pruned past that seq is left out."""
        return await self._fold(conn, workspace, seqs, {}, snapshots)

    async def recorded(self, conn: Connection, head: Head[Any], *, after: int = 0) -> list[Recorded]:
        """The events that led to `head`, oldest first."""
        return (await self.recorded_since(conn, head.workspace, [(head, after)]))[0]

    async def of_type(self, conn: Connection, head: Head[Any], type_: str) -> AsyncGenerator[Recorded, None]:
        """Its retained events of one type, newest first. They are read one at a time, as they may be large."""
        query = """SELECT seq FROM events WHERE workspace = %s AND stream = %s AND seq > %s AND seq <= %s AND type = %s
            ORDER BY seq DESC"""
        for (seq,) in await rows(conn, query, (head.workspace, head.stream, head.base_seq, head.seq, type_)):
            for recorded in await self.recorded(conn, replace(head, seq=seq), after=seq - 1):
                yield recorded

    async def recorded_since(
        self, conn: Connection, workspace: UUID, spans: Sequence[tuple[Head[Any], int]]
    ) -> list[list[Recorded]]:
        """For each head, the events that led to it after a seq."""
        wanted = [
            {"span": span, "stream": head.stream, "after": after, "until": head.seq}
            for span, (head, after) in enumerate(spans)
        ]
        stored = await rows(conn, SPANS, (records(wanted), workspace))

        def open_all() -> list[list[Recorded]]:
            found: list[list[Recorded]] = [[] for _ in spans]
            for span, payload, *fields in stored:
                head, envelope = spans[span][0], Envelope(*fields)
                event = open_event(head.key, head.kind, envelope, payload) if payload else None
                found[span].append(Recorded(envelope, event))
            return found

        cost = sum(fold_cost(row[1] or b"") for row in stored)
        return await asyncio.to_thread(open_all) if cost > THREAD_FROM_COST else open_all()

    async def _catch_up(self, conn: Connection, workspace: UUID, found: Iterable[Any]) -> dict[UUID, Head[Any]]:
        heads: dict[UUID, Head[Any]] = {}
        behind: dict[UUID, int | None] = {}
        known: dict[UUID, Head[Any]] = {}
        for stream, seq, chain, base_seq, base_version in found:
            cached = self.cache.get(workspace, stream)
            if cached and cached.hash == chain:
                rebased = cached.base_seq != base_seq
                heads[stream] = replace(cached, base_seq=base_seq, base_version=base_version) if rebased else cached
                continue
            behind[stream] = None
            if cached and cached.seq < seq:
                known[stream] = cached
        if behind:
            try:
                folded = await self._fold(conn, workspace, behind, known, True)
            except (StaleCache, DamagedLog):  # a stream that was erased and imported again has another key
                folded = await self._fold(conn, workspace, behind, {}, True)
            for head in folded.values():
                self.cache.put(head)
            heads |= folded
        return foreseen.instead_of(heads)

    async def _fold(
        self,
        conn: Connection,
        workspace: UUID,
        seqs: Mapping[UUID, int | None],
        known: Mapping[UUID, Head[Any]],
        snapshots: bool,
    ) -> dict[UUID, Head[Any]]:
        wanted = [
            {"stream": stream, "known": known[stream].seq if stream in known else 0, "until": seq}
            for stream, seq in seqs.items()
        ]
        found = await rows(conn, FOLD, {"workspace": workspace, "wanted": records(wanted), "snapshots": snapshots})

        def fold_all() -> dict[UUID, Head[Any]]:
            heads = {}
            for stream, group in groupby(found, key=lambda row: row[0]):
                try:
                    heads[stream] = self._fold_one(workspace, list(group), known.get(stream))
                except DamagedLog as error:
                    raise DamagedLog(f"Stream {stream} is damaged: {error.message}.", stream=stream) from None
            return heads

        cost = sum(fold_cost(row[7] or row[8] or b"") for row in found)
        return await asyncio.to_thread(fold_all) if cost > THREAD_FROM_COST else fold_all()

    def _fold_one(self, workspace: UUID, found: list[Any], known: Head[Any] | None) -> Head[Any]:
        stream, kind, base_seq, base_version, goal, wrapped, first_hash = found[0][:7]
        if wrapped is None or first_hash is None:
            raise DamagedLog("its key or its events are missing")
        kind = Kind(kind)
        key = known.key if known else self.master_key.unwrap(workspace, stream, wrapped)
        evolve = RULES[kind].aggregate.evolve
        state, seq, chain, cost = None, 0, FIRST_LINK, 0
        for row in found:
            stored_hash, snapshot, payload = row[6:9]
            envelope = Envelope(*row[9:])
            if snapshot is not None:
                state, _ = open_state(key, kind, envelope.seq, snapshot)
            elif known and envelope.seq == known.seq:
                if stored_hash != known.hash:
                    raise StaleCache
                state, cost = known.state, known.fold_cost
            else:
                event = open_event(key, kind, envelope, payload)
                if envelope.seq != seq + 1:
                    raise DamagedLog(f"event {seq + 1} is missing")
                if (blake3(payload).digest(), envelope.chained(workspace, stream, chain)) != (
                    envelope.digest,
                    stored_hash,
                ):
                    raise DamagedLog(f"event {envelope.seq} breaks the hash chain")
                state, cost = evolve(state, event, envelope.stamp), cost + fold_cost(payload)
            seq, chain = envelope.seq, stored_hash
        if seq != goal or state is None:
            raise DamagedLog(f"event {seq + 1} is missing")
        return Head(
            workspace,
            stream,
            kind,
            key,
            state,
            seq,
            chain,
            envelope.at,
            envelope.task,
            base_seq,
            base_version,
            cost,
        )
