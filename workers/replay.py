"""Rebuilding read models from the log, beside the live ones, and swapping them in."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from events.database import Connection, rows
from events.errors import Busy, Conflict, DamagedLog
from events.log.store import Log
from projections import indexing, progress, projecting
from projections.progress import Name
from projections.search import store
from projections.search.embedding import load_embedder

STREAMS_A_STEP = 256
CATCH_UP_PASSES = 3
LOCK_ATTEMPTS = 100

OnProgress = Callable[[int, int], Awaitable[None]]


@dataclass
class Replayed:
    streams: int = 0
    model: str | None = None
    skipped: dict[UUID, str] = field(default_factory=dict)  # indexed by keywords only, and why
    without_vectors: int = 0  # for want of the model; workers add them once it loads


async def replay(
    log: Log, names: Collection[Name], *, model: str | None, default_model: str, on_progress: OnProgress
) -> Replayed:
    """Rebuild read models while they go on serving. With `model`, the search index moves to it.

    If it is interrupted nothing live has changed, and the next replay takes up what was built.
    """
    async with log.db.connection() as guard:
        if not (await rows(guard, "SELECT pg_try_advisory_lock(hashtextextended('replay', 0))"))[0][0]:
            raise Conflict("Another replay is running.")
        try:
            if model:
                await asyncio.to_thread(load_embedder, model)  # refuse before anything is built
            chosen = model or await progress.model_of(guard, "search") or default_model
            return await _Replay(log, [name for name in progress.NAMES if name in names], chosen, on_progress).run(
                guard
            )
        finally:
            if not guard.broken:
                await guard.execute("SELECT pg_advisory_unlock(hashtextextended('replay', 0))")


class _Replay:
    def __init__(self, log: Log, names: Sequence[Name], model: str, on_progress: OnProgress) -> None:
        self._log = log
        self._model = model
        self._schemas = {name: f"{name}_next" for name in names}
        self._on_progress = on_progress
        self._report = Replayed(model=model if "search" in names else None)

    async def run(self, guard: Connection) -> Replayed:
        await self._briefly(self._prepare)
        [(self._report.streams,)] = await self._log.db.rows("SELECT count(*) FROM streams")
        for _ in range(CATCH_UP_PASSES):
            if await self._pass() < STREAMS_A_STEP:
                break
        async with self._log.db.connection() as conn:
            if "search" in self._schemas and (embedder := await indexing.embedder_for(self._model)):
                await store.create_vector_index(conn, self._schemas["search"], embedder.dimension)
            tables = "SELECT format('%%I.%%I', schemaname, tablename) FROM pg_tables WHERE schemaname = ANY(%s)"
            await conn.execute(
                "ANALYZE " + ", ".join(t for (t,) in await rows(conn, tables, (list(self._schemas.values()),)))
            )
        await self._pass()
        await self._swap(guard)
        await self._briefly(self._drop_old)
        await self._on_progress(self._report.streams, self._report.streams)
        return self._report

    async def _prepare(self, conn: Connection) -> None:
        await self._drop_old(conn)
        for name, schema in self._schemas.items():
            if name == "search" and await progress.model_of(conn, schema) != self._model:
                await conn.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
            if not await progress.exists(conn, schema):
                await progress.create(conn, name, schema, self._model)

    async def _drop_old(self, conn: Connection) -> None:
        await conn.execute(f"DROP SCHEMA IF EXISTS {', '.join(f'{name}_old' for name in progress.NAMES)} CASCADE")

    async def _briefly(self, change: Callable[[Connection], Awaitable[None]]) -> None:
        """Make a change that locks a table of the log, never keeping requests queued behind it for long."""

        async def impatiently(conn: Connection) -> None:
            await conn.execute("SET LOCAL lock_timeout = '200ms'")
            await change(conn)

        for _ in range(LOCK_ATTEMPTS):
            try:
                return await self._log.db.transact(impatiently)
            except Busy:
                await asyncio.sleep(0.3)
        raise Busy("Long transactions kept the replay from changing its tables. Run it again.")

    async def _pass(self) -> int:
        """Apply every stream that the new read models are behind on, and count them."""
        behind = " OR ".join(
            f"""NOT EXISTS (SELECT FROM {schema}.progress p WHERE (p.workspace, p.stream) = (s.workspace, s.stream)
            AND NOT {progress.BEHIND} OFFSET 0)"""
            for schema in self._schemas.values()
        )
        [(total, left)] = await self._log.db.rows(f"SELECT count(*), count(*) FILTER (WHERE {behind}) FROM streams s")
        query = (
            f"SELECT stream FROM streams s WHERE workspace = %s AND stream > %s AND ({behind}) ORDER BY stream LIMIT %s"
        )
        applied = 0
        for (workspace,) in await self._log.db.rows("SELECT id FROM workspaces ORDER BY id") if left else ():
            after = UUID(int=0)
            while streams := [
                stream for (stream,) in await self._log.db.rows(query, (workspace, after, STREAMS_A_STEP))
            ]:
                await self._on_progress(min(total, total - left + applied), total)
                await self._apply(workspace, streams)
                applied, after = applied + len(streams), streams[-1]
        return applied

    async def _apply(self, workspace: UUID, streams: Collection[UUID]) -> None:
        cheap: dict[str, str] = {name: schema for name, schema in self._schemas.items() if name != "search"}
        while streams:
            heads, damaged = await self._log.sound_heads(workspace, streams, from_log_alone=True)
            if damaged:
                raise DamagedLog(f"{next(iter(damaged.values())).message} The live read models were left as they are.")
            applied = await projecting.apply(self._log, cheap, workspace, heads.values()) if cheap else heads.values()
            done = {head.stream for head in applied}
            if "search" in self._schemas:
                indexed = await indexing.index(self._log.db, self._schemas["search"], workspace, heads.values())
                self._report.skipped |= indexed.failed
                self._report.without_vectors += len(indexed.degraded)
                done &= {head.stream for head in indexed.done} | indexed.failed.keys()
            streams = heads.keys() - done  # pruned or erased meanwhile

    async def _swap(self, guard: Connection) -> None:
        names = list(self._schemas)
        async with guard.transaction():
            # With workers held off, nothing is unmarked: what is written after this pass stays pending.
            await progress.hold(guard, names, "write", alone=True)
            await self._pass()
            await progress.hold(guard, names, "read", alone=True)
            for name, schema in self._schemas.items():
                if await progress.exists(guard, name):
                    await guard.execute(f"ALTER SCHEMA {name} RENAME TO {name}_old")
                await guard.execute(f"ALTER SCHEMA {schema} RENAME TO {name}")
                await guard.execute("DELETE FROM read_models WHERE schema = %s", (name,))
                await guard.execute(
                    "UPDATE read_models SET schema = %s, built_at = now() WHERE schema = %s", (name, schema)
                )
