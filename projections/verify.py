"""Checking the log against its own hashes, and the read models against a fresh fold."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from blake3 import blake3

from events.domain.files.model import File
from events.store import integrity
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.log import Log
from events.store.reader import Reader
from projections import progress, registry, versions
from projections.read_model import ReadModel

STREAMS_A_STEP = 64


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
            # One snapshot for each step, so that writes and workers can go on meanwhile.
            async with log.db.transaction(snapshot=True) as conn:
                streams = await integrity.listed(conn, workspace, after=after, limit=STREAMS_A_STEP)
                if not streams:
                    break
                problems = await _check(conn, log.reader, workspace, streams)
            yield (
                len(streams),
                [Fault(id_, kind, name, problems[id_]) for id_, kind, name, *_ in streams if id_ in problems],
            )
            after = streams[-1].stream


async def _check(
    conn: Connection, reader: Reader, workspace: UUID, streams: Sequence[integrity.Listed]
) -> dict[UUID, str]:
    heads, problems = await integrity.check(conn, reader, workspace, streams)
    for stream, head in list(heads.items()):
        if isinstance(head.state, File) and blake3(head.state.content).digest() != head.state.content_hash:
            problems[stream] = "its content does not match its hash"
            del heads[stream]
    for read_model in reversed(registry.read_models().values()):
        problems |= await _compare(conn, reader, read_model, workspace, heads)
    return problems


async def _compare(
    conn: Connection, reader: Reader, read_model: ReadModel, workspace: UUID, heads: dict[UUID, Head[Any]]
) -> dict[UUID, str]:
    """A read model may lag while work is pending, but must be right for the seq that it claims."""
    name = read_model.name
    if not await progress.exists(conn, name):
        return dict.fromkeys(heads, f"the read model `{name}` is missing")
    reached = await progress.reached(conn, name, workspace, heads)
    lanes = "<> 'project'" if read_model.embeds else "= 'project'"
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
        elif seq and (base_seq == head.base_seq or not read_model.follows_pruning):
            claimed += [head] if seq == head.seq else (await reader.at(conn, workspace, {stream: seq})).values()
    if any(old.name == name for old in await versions.outdated(conn)):
        return problems  # its rows are an older version's, which this release cannot make
    differing = await read_model.differing(conn, reader, workspace, claimed)
    return problems | dict.fromkeys(differing, f"its rows in `{name}` differ from its events")
