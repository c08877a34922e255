"""Rebuilding read models from the log, beside the live ones, and swapping them in."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from uuid import UUID

import psycopg
from psycopg import errors, sql

from events.errors import Busy, Conflict, DamagedLog, Invalid, Unavailable
from events.store.database import Connection, Database, rows
from events.store.log import Log
from projections import progress, runner
from projections.progress import Name
from projections.search import indexer, store
from projections.search.embedding import load_embedder

STREAMS_A_STEP = 256
STEPS_AT_ONCE = 3  # this process prepares some while Postgres writes another
EMBEDDING_SECONDS = 5  # between commits, and so the most that an interruption loses or a stop waits for
CATCH_UP_PASSES = 3
LOCK_ATTEMPTS = 100
SILENCE_SECONDS = 20  # after which Postgres takes the turn from a replay whose process has stalled
SILENCE_LIMITS = ("idle_session_timeout", "idle_in_transaction_session_timeout")
LOCK = "hashtextextended('replay', 0)"

OnProgress = Callable[[int, int], Awaitable[None]]


class AlreadyReplaying(Conflict):
    pass


@dataclass
class Replayed:
    streams: int = 0
    model: str | None = None
    skipped: dict[UUID, str] = field(default_factory=dict)  # indexed by keywords only, and why
    without_vectors: int = 0  # for want of the model; workers add them once it loads


def chosen(names: Collection[Name] | None, *, new_model: bool) -> list[Name]:
    """With none named: all of them or, for a change of model, the one that has a model."""
    if not names:
        return ["search"] if new_model else list(progress.NAMES)
    if new_model and "search" not in names:
        raise Invalid("A model applies to the search projection only.")
    return [name for name in progress.NAMES if name in names]


@asynccontextmanager
async def sole_turn(db: Database) -> AsyncIterator[Connection]:
    """Be the only replay. Whatever a replay that has lost its turn must not do, it does on this connection."""
    async with db.connection() as guard:
        if not (await rows(guard, f"SELECT pg_try_advisory_lock({LOCK})"))[0][0]:
            raise AlreadyReplaying("Another replay is running.")
        over = asyncio.Event()

        async def stay_alive() -> None:
            while not over.is_set():
                with suppress(psycopg.Error):  # the guard's next use finds out
                    await guard.execute("SELECT", prepare=False)
                with suppress(TimeoutError):
                    await asyncio.wait_for(over.wait(), SILENCE_SECONDS / 5)

        heartbeat = asyncio.create_task(stay_alive())
        try:
            for limit in SILENCE_LIMITS:
                await guard.execute(f"SET {limit} = '{SILENCE_SECONDS}s'")
            yield guard
        finally:
            over.set()
            await heartbeat
            if not guard.broken:
                resets = "".join(f"RESET {limit};" for limit in SILENCE_LIMITS)
                await guard.execute(f"{resets} SELECT pg_advisory_unlock({LOCK})", prepare=False)


async def replay(
    log: Log,
    guard: Connection,
    names: Sequence[Name],
    *,
    model: str | None,
    default_model: str,
    on_progress: OnProgress,
) -> Replayed:
    """Rebuild read models, in the `sole_turn`, while they go on serving. With `model`, the search index moves to it.

    If it is interrupted nothing live has changed, and the next replay takes up what was built.
    """
    if model:
        try:
            dimension = (await asyncio.to_thread(load_embedder, model)).dimension
        except Unavailable as error:  # not an outage to wait out: refuse before anything is built
            raise Invalid(error.message) from error
        if dimension > store.MAX_DIMENSION:
            raise Invalid(f"{model} has {dimension} dimensions, and pgvector indexes at most {store.MAX_DIMENSION}.")
    model = model or await progress.model_of(guard, "search") or default_model
    return await _Replay(log, guard, names, model, on_progress).run()


class _Replay:
    def __init__(self, log: Log, guard: Connection, names: Sequence[Name], model: str, on_progress: OnProgress) -> None:
        self._log = log
        self._guard = guard
        self._model = model
        self._schemas = {name: f"{name}_next" for name in names}
        self._on_progress = on_progress
        self._report = Replayed(model=model if "search" in names else None)
        self._can_embed = False

    async def run(self) -> Replayed:
        await self._briefly(self._prepare)
        [(self._report.streams,)] = await self._log.db.rows("SELECT count(*) FROM streams")
        await self._on_progress(0, self._report.streams)
        embedder = await indexer.embedder_for(self._report.model)
        self._can_embed = embedder is not None
        await self._catch_up(self._schemas)
        async with self._log.db.connection() as conn:
            if embedder:
                await store.create_vector_index(conn, self._schemas["search"], embedder.dimension)
            tables = "SELECT format('%%I.%%I', schemaname, tablename) FROM pg_tables WHERE schemaname = ANY(%s)"
            await conn.execute(
                "ANALYZE " + ", ".join(t for (t,) in await rows(conn, tables, (list(self._schemas.values()),)))
            )
        await self._swap()
        with suppress(Busy):  # the next replay drops them, and until then erasure reaches them like any read model
            await self._briefly(self._drop_old)
        await self._on_progress(self._report.streams, self._report.streams)
        return self._report

    async def _prepare(self) -> None:
        """Keep what an interrupted replay built, unless it was for another model or by another release."""
        conn = self._guard
        await self._drop_old()
        for name, schema in self._schemas.items():
            recipe = f"memfold {version('memfold')} {self._model if name == 'search' else name}"
            query = "SELECT obj_description(to_regnamespace(%s), 'pg_namespace')"
            if await rows(conn, query, (schema,)) != [(recipe,)]:
                await conn.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
                await progress.create(conn, name, schema, self._model)
                await conn.execute(sql.SQL("COMMENT ON SCHEMA {} IS {}").format(sql.Identifier(schema), recipe))

    async def _drop_old(self) -> None:
        old = ", ".join(f"{name}_old" for name in progress.NAMES)
        await self._guard.execute(f"DROP SCHEMA IF EXISTS {old} CASCADE")

    async def _briefly(self, change: Callable[[], Awaitable[None]]) -> None:
        """Make a change that locks a table of the log, never keeping requests queued behind it for long."""
        for _ in range(LOCK_ATTEMPTS):
            try:
                async with self._guard.transaction():
                    await self._guard.execute("SET LOCAL lock_timeout = '200ms'")
                    return await change()
            except (errors.LockNotAvailable, errors.DeadlockDetected):
                await asyncio.sleep(0.3)
        raise Busy("Long transactions, such as a backup's, kept the replay from changing its tables. Run it again.")

    async def _catch_up(self, schemas: Mapping[Name, str]) -> None:
        for _ in range(CATCH_UP_PASSES):
            if await self._pass(schemas) < STREAMS_A_STEP:
                break

    async def _pass(self, schemas: Mapping[Name, str]) -> int:
        """Apply every stream that these new read models are behind on, and count them."""
        half_embedded = f"AND p.shortfall IS DISTINCT FROM '{indexer.WAITING}'" if self._can_embed else ""
        behind = " OR ".join(
            f"""NOT EXISTS (SELECT FROM {schema}.progress p WHERE (p.workspace, p.stream) = (s.workspace, s.stream)
            AND NOT {progress.BEHIND} {half_embedded} OFFSET 0)"""
            for schema in schemas.values()
        )
        # A subject's streams go together: a step then updates fewer statistics, and their rows share pages.
        lagging = await self._log.db.rows(
            f"""SELECT workspace, array_agg(stream ORDER BY subject, kind, at, stream) FROM streams s
            WHERE {behind} GROUP BY 1 ORDER BY 1"""
        )
        left = found = sum(len(streams) for _, streams in lagging)
        steps = (
            (workspace, streams[start : start + STREAMS_A_STEP])
            for workspace, streams in lagging
            for start in range(0, len(streams), STREAMS_A_STEP)
        )

        crowded_out: list[tuple[UUID, list[UUID]]] = []

        async def take(workspace: UUID, streams: list[UUID]) -> None:
            nonlocal left
            await self._guard.execute("SELECT")  # it fails if the turn has passed to another replay
            await self._apply(schemas, workspace, streams)
            left -= len(streams)
            await self._on_progress(max(0, self._report.streams - left), self._report.streams)

        async def take_steps() -> None:
            for step in steps:
                try:
                    await take(*step)
                except Busy:  # large steps time out on each other's locks, so go on with fewer at once
                    crowded_out.append(step)
                    return

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(STEPS_AT_ONCE):
                    group.create_task(take_steps())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        for step in (*crowded_out, *steps):
            await take(*step)
        return found

    async def _apply(self, schemas: Mapping[Name, str], workspace: UUID, streams: Collection[UUID]) -> None:
        cheap: dict[str, str] = {name: schema for name, schema in schemas.items() if name != "search"}
        while streams:
            heads, damaged = await self._log.sound_heads(workspace, streams, from_log_alone=True)
            if damaged:
                raise DamagedLog(f"{next(iter(damaged.values())).message} The live read models were left as they are.")
            applied = await runner.apply(self._log, cheap, workspace, heads.values()) if cheap else heads.values()
            done = {head.stream for head in applied}
            if "search" in schemas:
                indexed = await indexer.index(
                    self._log.db, schemas["search"], workspace, heads.values(), seconds=EMBEDDING_SECONDS
                )
                self._report.skipped |= indexed.failed
                self._report.without_vectors += len(indexed.degraded)
                done &= {head.stream for head in indexed.done} | indexed.failed.keys()
            streams = heads.keys() - done  # pruned or erased meanwhile, or not yet embedded

    async def _swap(self) -> None:
        guard = self._guard
        # Only workers write to the index, and they can wait while it embeds. Lists and greps write to
        # the others, so those are held last, and only for a pass with next to nothing in it.
        search: dict[Name, str] = {name: schema for name, schema in self._schemas.items() if name == "search"}
        cheap: dict[Name, str] = {name: schema for name, schema in self._schemas.items() if name != "search"}
        await self._catch_up(self._schemas)
        async with guard.transaction():
            for schemas in filter(None, (search, cheap)):
                if schemas is cheap:
                    await self._catch_up(cheap)
                # With writers held off, nothing is unmarked: what is written after this pass stays pending.
                await progress.hold(guard, list(schemas), "write", alone=True)
                await self._pass(schemas)
            await progress.hold(guard, list(self._schemas), "read", alone=True)
            for name, schema in self._schemas.items():
                if await progress.exists(guard, name):
                    await guard.execute(f"ALTER SCHEMA {name} RENAME TO {name}_old")
                await guard.execute(f"ALTER SCHEMA {schema} RENAME TO {name}")
                await guard.execute("DELETE FROM read_models WHERE schema = %s", (name,))
                await guard.execute(
                    "UPDATE read_models SET schema = %s, built_at = now() WHERE schema = %s", (name, schema)
                )
