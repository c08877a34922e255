"""Rebuilding the read models that an older release built. Nobody asks for it, and it gives way to whoever does."""

import asyncio

import psycopg
import structlog

from events import faults
from events.errors import MemfoldError, Unavailable
from events.store.database import Connection
from events.store.log import Log
from projections import registry, versions
from projections.search import indexer
from workers import replay, turn

WATCH_SECONDS = 1

logger = structlog.get_logger()


async def due(conn: Connection) -> list[str]:
    return [old.name for old in await versions.outdated(conn) if old.is_due]


async def run(log: Log, default_model: str) -> None:
    """Until all is rebuilt, or a person asks for a replay. What was built by then is taken up later."""
    if await turn.is_asked_for(log.db):
        return
    rebuilding = asyncio.create_task(_rebuild_all(log, default_model))
    try:
        while not (await asyncio.wait([rebuilding], timeout=WATCH_SECONDS))[0]:
            if await turn.is_asked_for(log.db):
                return
        rebuilding.result()
    finally:
        rebuilding.cancel()
        await asyncio.wait([rebuilding])


async def _rebuild_all(log: Log, default_model: str) -> None:
    async with turn.sole_turn(log.db, asked_for=False) as guard:
        for name in await due(guard):
            try:
                await _rebuild(log, guard, name, default_model)
            except (Unavailable, psycopg.OperationalError):
                raise  # an outage is waited out
            except Exception as error:
                logger.error("rebuild failed", read_model=name, reason=faults.reason(error), **faults.log_fields(error))
                await versions.record_failure(guard, name, faults.reason(error))


async def _rebuild(log: Log, guard: Connection, name: str, default_model: str) -> None:
    if name == registry.embedded().name and await indexer.would_lose_vectors(log.db):
        raise MemfoldError("The embedding model does not load, and without it the index would lose vectors.")

    async def record(done: int, total: int) -> None:
        async with log.db.connection() as conn:  # not the guard, whose transaction would hide it until the swap
            await versions.record_progress(conn, name, done)

    logger.info("rebuilding for a new version", read_model=name)
    report = await replay.replay(log, guard, [name], model=None, default_model=default_model, on_progress=record)
    logger.info("rebuilt", read_model=name, streams=report.streams)
