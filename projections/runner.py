"""Applying streams to the plain read models. Workers do it, and so does any query that cannot wait for them."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any
from uuid import UUID

from events.domain.model import Kind
from events.errors import DamagedLog
from events.store import feed, foreseen, lag, pending
from events.store.database import LOCK_WAIT_SECONDS, Connection
from events.store.head import Head
from events.store.log import Log
from events.store.pending import Lane
from projections import progress, registry

STREAMS_A_STEP = 128
STREAMS_A_QUERYS_STEP = 48  # it runs on the event loop that serves everyone else
BYTES_A_STEP = 16 * 2**20


async def apply(
    log: Log,
    schemas: Mapping[str, str],
    workspace: UUID,
    heads: Collection[Head[Any]],
    lock_wait: float = LOCK_WAIT_SECONDS,
) -> list[Head[Any]]:
    """Write heads to read models (name to schema). Returns those that no erasure or prune has overtaken."""
    foreseen.refuse()

    async def commit(step: list[Head[Any]], conn: Connection) -> list[Head[Any]]:
        await progress.hold(conn, list(schemas.values()), "write")
        pinned = await lag.pin(conn, workspace, step)
        for name, schema in schemas.items():
            if behind := await progress.advance(conn, schema, workspace, pinned):
                await registry.plain()[name].apply(conn, log.reader, schema, workspace, behind)
        return pinned

    applied: list[Head[Any]] = []
    for step in _steps(heads):
        applied += await log.db.transact(partial(commit, step), lock_wait=lock_wait)
    return applied


def _steps(heads: Collection[Head[Any]]) -> list[list[Head[Any]]]:
    steps: list[list[Head[Any]]] = []
    weight = BYTES_A_STEP
    for head in heads:
        if weight >= BYTES_A_STEP:
            steps.append([])
            weight = 0
        steps[-1].append(head)
        weight += head.state.weight
    return steps


async def project(
    log: Log, workspace: UUID, streams: Collection[UUID], *, lock_wait: float = LOCK_WAIT_SECONDS
) -> tuple[list[Head[Any]], dict[UUID, DamagedLog]]:
    """Bring streams up to date in the plain read models and the feed. Returns their heads, and the damaged."""
    done: list[Head[Any]] = []
    damaged: dict[UUID, DamagedLog] = {}
    left = set(streams)
    while left:
        heads, unsound = await log.sound_heads(workspace, left)
        damaged |= unsound
        applied = await apply(log, {name: name for name in registry.plain()}, workspace, heads.values(), lock_wait)
        done += applied
        left = heads.keys() - {head.stream for head in applied}
    if done:
        await log.db.transact(
            lambda conn: feed.publish(conn, workspace, [head.stream for head in done]), lock_wait=lock_wait
        )
        async with log.db.connection() as conn:
            await pending.clear(conn, workspace, Lane.PROJECT, done)
    return done, damaged


async def lagging(
    log: Log, workspaces: Sequence[UUID], kinds: Collection[Kind], subjects: Sequence[str] | None
) -> dict[UUID, list[UUID]]:
    # A document can change its subject, so its row may be in the scope though its stream has left.
    return await lag.unprojected(log.db, workspaces, kinds, subjects, of_any_subject=[Kind.DOCUMENT])


async def catch_up(
    log: Log, workspaces: Sequence[UUID], kinds: Collection[Kind] = tuple(Kind), subjects: Sequence[str] | None = None
) -> None:
    """Project what is lagging in a scope, or fail. A query takes its tables from `queried`, which need not write."""
    for workspace, streams in (await lagging(log, workspaces, kinds, subjects)).items():
        for start in range(0, len(streams), STREAMS_A_QUERYS_STEP):
            await project(log, workspace, streams[start : start + STREAMS_A_QUERYS_STEP])
