"""Checking the log against its own hashes, and the read models against a fresh fold."""

from collections.abc import AsyncIterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from blake3 import blake3

from events.domain.files.model import File
from events.domain.model import Link
from events.errors import DamagedLog
from events.store.codec import ENVELOPE_COLUMNS, FIRST_LINK, Envelope
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.log import Log
from events.store.reader import Reader
from projections import progress
from projections.current import rows as current
from projections.history import rows as history
from projections.search import indexer

STREAMS_A_STEP = 64
DIFFERING = {"current": current.differing, "history": history.differing, "search": indexer.differing}


class Fault(NamedTuple):
    stream: UUID
    kind: str
    name: str
    problem: str


async def verify(log: Log) -> AsyncIterator[tuple[int, list[Fault]]]:
    """Check every stream. Yields, step by step, how many were checked and what is wrong with them."""
    for (workspace,) in await log.db.rows("SELECT id FROM workspaces ORDER BY id"):
        after = UUID(int=0)
        while True:
            async with log.db.connection() as conn, conn.transaction():
                # One snapshot for each step, so that writes and workers can go on meanwhile.
                await conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                streams = await rows(
                    conn,
                    f"""SELECT stream, kind, name, seq, hash, partition, subject, live, withheld, version FROM streams
                    WHERE workspace = %s AND stream > %s ORDER BY stream LIMIT {STREAMS_A_STEP}""",
                    (workspace, after),
                )
                if not streams:
                    break
                problems = await _check(conn, log.reader, workspace, streams)
            yield (
                len(streams),
                [Fault(id_, kind, name, problems[id_]) for id_, kind, name, *_ in streams if id_ in problems],
            )
            after = streams[-1][0]


async def _check(conn: Connection, reader: Reader, workspace: UUID, streams: Sequence[Any]) -> dict[UUID, str]:
    ids = [row[0] for row in streams]
    chains = await _chains(conn, workspace, ids)
    query = "SELECT stream, source, part, active FROM links WHERE workspace = %s AND stream = ANY(%s)"
    links = await rows(conn, query, (workspace, ids))
    problems, heads = {}, {}
    for stream, _, name, seq, chain, partition, subject, live, withheld, version in streams:
        try:
            head = (await reader.at(conn, workspace, {stream: None}, snapshots=False))[stream]
            shortcut = (await reader.at(conn, workspace, {stream: None}))[stream] if seq > 1 else head
        except DamagedLog as error:
            problems[stream] = error.message
            continue
        state, place = head.state, head.state.place
        if chains.get(stream) != (seq, chain):
            problems[stream] = f"its hash chain breaks after event {chains.get(stream, (0,))[0]}"
        elif (place.name, place.partition, place.subject, state.live, state.withheld, state.version) != (
            name,
            partition,
            subject,
            live,
            withheld,
            version,
        ) or state.links != {Link(*link) for owner, *link in links if owner == stream}:
            problems[stream] = "its row in `streams` or its links differ from its events"
        elif shortcut.state != state:
            problems[stream] = "its snapshot differs from its events"
        elif isinstance(state, File) and blake3(state.content).digest() != state.content_hash:
            problems[stream] = "its content does not match its hash"
        else:
            heads[stream] = head
    for name in reversed(progress.NAMES):
        problems |= await _compare(conn, reader, name, workspace, heads)
    return problems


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


async def _compare(
    conn: Connection, reader: Reader, name: str, workspace: UUID, heads: dict[UUID, Head[Any]]
) -> dict[UUID, str]:
    """A read model may lag while work is pending, but must be right for the seq that it claims."""
    if not await progress.exists(conn, name):
        return dict.fromkeys(heads, f"the read model `{name}` is missing")
    reached = await progress.reached(conn, name, workspace, heads)
    lanes = "<> 'project'" if name == "search" else "= 'project'"
    excused = await rows(
        conn,
        f"""SELECT stream FROM pending WHERE workspace = %(workspace)s AND stream = ANY(%(streams)s) AND lane {lanes}
        UNION SELECT stream FROM tasks
        WHERE workspace = %(workspace)s AND stream = ANY(%(streams)s) AND status = 'failed'""",
        {"workspace": workspace, "streams": list(heads)},
    )
    problems = {}
    claimed: list[Head[Any]] = []
    for stream, head in heads.items():
        seq, base_seq, _ = reached.get(stream, (0, 0, None))
        if seq > head.seq or (seq < head.seq and (stream,) not in excused):
            problems[stream] = f"`{name}` is at event {seq} of {head.seq}, with no work pending"
        elif seq and (base_seq == head.base_seq or name != "history"):
            claimed += [head] if seq == head.seq else (await reader.at(conn, workspace, {stream: seq})).values()
    differing = await DIFFERING[name](conn, reader, workspace, claimed)
    return problems | dict.fromkeys(differing, f"its rows in `{name}` differ from its events")
