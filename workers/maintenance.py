"""Housekeeping that no write asks for: pruning, purging, expiry, and vectors that had to wait for a model."""

import asyncio
from collections import defaultdict

import structlog

from events.commands import erasure, expiry, retention
from events.errors import DamagedLog, Unavailable
from events.store import audit_trail, idempotency, lag, pending, tasks
from events.store.log import Log, Retention
from projections import progress, registry
from projections.search import indexer, store
from projections.search.embedding import load_embedder

logger = structlog.get_logger()


def interval(kept: Retention) -> float:
    """Seconds between passes: often enough to keep to the shortest period that is set."""
    return max(1, min(60, kept.grace_seconds / 4, kept.deleted_seconds / 4))


async def maintain(log: Log) -> None:
    await _attend_to_model(log)
    await expiry.delete_due(log)
    await prune(log)
    await erasure.purge_deleted(log)
    async with log.db.connection() as conn:
        await tasks.expire(conn)
        await idempotency.expire(conn)
        await audit_trail.expire(conn)


async def prune(log: Log) -> None:
    while due := await retention.prunable(log):
        damaged = 0
        for address, seq in due:
            try:
                await retention.prune(log, address, seq)
            except DamagedLog as error:
                damaged += 1
                logger.error("cannot prune", reason=error.message)
        if damaged or len(due) < retention.STREAMS_A_PASS:
            return


async def _attend_to_model(log: Log) -> None:
    """Record whether the index's model loads and, once it does, queue what was indexed without it."""
    index = registry.embedded().name
    async with log.db.connection() as conn:
        model = await progress.model_of(conn, index)
    if model is None:
        return
    embedder, problem = None, None
    try:
        embedder = await asyncio.to_thread(load_embedder, model)
    except Unavailable as error:
        problem = error.message
    async with log.db.connection() as conn:
        await conn.execute(
            """UPDATE read_models SET problem = %(problem)s
            WHERE schema = %(index)s AND model = %(model)s AND problem IS DISTINCT FROM %(problem)s""",
            {"problem": problem, "index": index, "model": model},
        )
    if embedder is None:
        return

    async with log.db.transaction() as conn:
        await progress.hold(conn, [index], "write")
        if await progress.model_of(conn, index) == model:
            await store.create_vector_index(conn, index, embedder.dimension)
    waiting = defaultdict(list)
    for workspace, stream, kind in await lag.short_of(log.db, f"{index}.progress", indexer.WAITING):
        waiting[workspace].append((stream, pending.last_lane(kind)))
    for workspace, work in waiting.items():
        async with log.db.connection() as conn:
            await pending.mark(conn, workspace, work)
