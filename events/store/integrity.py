"""Checking the log against itself: its hash chains, its snapshots, and what it copies from each head to its tables."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from events.domain.model import Link, Place
from events.errors import DamagedLog
from events.store.codec import ENVELOPE_COLUMNS, FIRST_LINK, Envelope
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.reader import Reader


class Listed(NamedTuple):
    """What `streams` says of a stream."""

    stream: UUID
    kind: str
    name: str
    seq: int
    hash: bytes
    partition: str
    subject: str
    live: bool
    withheld: bool
    version: int
    expires_at: datetime | None


async def listed(conn: Connection, workspace: UUID, *, after: UUID, limit: int) -> list[Listed]:
    query = f"""SELECT {", ".join(Listed._fields)} FROM streams
        WHERE workspace = %s AND stream > %s ORDER BY stream LIMIT {limit:d}"""
    return [Listed(*row) for row in await rows(conn, query, (workspace, after))]


async def check(
    conn: Connection, reader: Reader, workspace: UUID, streams: Sequence[Listed]
) -> tuple[dict[UUID, Head[Any]], dict[UUID, str]]:
    """The sound streams' heads, folded afresh, and what is wrong with the others."""
    ids = [row.stream for row in streams]
    chains = await _chains(conn, workspace, ids)
    query = "SELECT stream, source, part, active FROM links WHERE workspace = %s AND stream = ANY(%s)"
    links = await rows(conn, query, (workspace, ids))
    problems, heads = {}, {}
    for row in streams:
        stream = row.stream
        try:
            head = (await reader.at(conn, workspace, {stream: None}, snapshots=False))[stream]
            shortcut = (await reader.at(conn, workspace, {stream: None}))[stream] if row.seq > 1 else head
        except DamagedLog as error:
            problems[stream] = error.message
            continue
        state = head.state
        copied = (Place(row.partition, row.subject, row.name), row.live, row.withheld, row.version, row.expires_at)
        linked = {Link(*link) for owner, *link in links if owner == stream}
        if chains.get(stream) != (row.seq, row.hash):
            problems[stream] = f"its hash chain breaks after event {chains.get(stream, (0,))[0]}"
        elif (
            state.place,
            state.live,
            state.withheld,
            state.version,
            state.expires_at,
        ) != copied or state.links != linked:
            problems[stream] = "its row in `streams` or its links differ from its events"
        elif shortcut.state != state:
            problems[stream] = "its snapshot differs from its events"
        else:
            heads[stream] = head
    return heads, problems


async def _chains(conn: Connection, workspace: UUID, streams: list[UUID]) -> dict[UUID, tuple[int, bytes]]:
    """The seq and hash up to which each stream's envelopes chain, pruned ones included."""
    query = f"""SELECT stream, hash, {ENVELOPE_COLUMNS} FROM events e
        WHERE workspace = %s AND stream = ANY(%s) ORDER BY stream, seq"""
    ends = {}
    for stream, events in groupby(await rows(conn, query, (workspace, streams)), key=lambda row: row[0]):
        seq, chain = 0, FIRST_LINK
        for _, stored, *fields in events:
            envelope = Envelope(*fields)
            if envelope.seq != seq + 1 or envelope.chained(workspace, stream, chain) != stored:
                break
            seq, chain = envelope.seq, stored
        ends[stream] = seq, chain
    return ends
