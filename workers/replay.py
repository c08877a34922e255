"""Rebuilding read models from the log, beside the live ones, and swapping them in."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from uuid import UUID

import structlog
from psycopg import errors, sql

from events.errors import Busy, Invalid, Unavailable
from events.store import census, lag
from events.store.database import Connection, rows
from events.store.log import Log
from projections import progress, registry, versions
from projections.search import indexer, store
from projections.search.embedding import load_embedder
from workers import replay_step
from workers.machine import Machine

STREAMS_A_STEP = 256
STEPS_AT_ONCE = 3  # this process prepares some while Postgres writes another
STEPS_WORTH_A_PROCESS = 16  # which takes seconds to start
CATCH_UP_PASSES = 3
LOCK_ATTEMPTS = 100

OnProgress = Callable[[int, int], Awaitable[None]]

logger = structlog.get_logger()


@dataclass
class Replayed(replay_step.Shortfalls):
    streams: int = 0
    model: str | None = None


def chosen(names: Collection[str] | None, *, new_model: bool) -> list[str]:
    """With none named: all of them or, for a change of model, the one that has a model."""
    index = registry.embedded().name
    if not names:
        return [index] if new_model else list(registry.NAMES)
    if new_model and index not in names:
        raise Invalid(f"A model applies to the {index} projection only.")
    return [name for name in registry.NAMES if name in names]


async def replay(
    log: Log,
    guard: Connection,
    names: Sequence[str],
    *,
    model: str | None,
    default_model: str,
    on_progress: OnProgress,
    processes: int | None = None,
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
    model = model or await progress.model_of(guard, registry.embedded().name) or default_model
    return await _Replay(log, guard, names, model, on_progress, processes or Machine.here().replay_processes).run()


class _Replay:
    def __init__(
        self, log: Log, guard: Connection, names: Sequence[str], model: str, on_progress: OnProgress, processes: int
    ) -> None:
        self._log = log
        self._guard = guard
        self._model = model
        self._schemas = {name: f"{name}_next" for name in names}
        self._on_progress = on_progress
        self._processes = processes
        self._index = registry.embedded()
        self._report = Replayed(model=model if self._index.name in names else None)
        self._can_embed = False

    async def run(self) -> Replayed:
        await self._briefly(self._prepare)
        self._report.streams = await census.count(self._log.db)
        await self._on_progress(0, self._report.streams)
        embedder = await indexer.embedder_for(self._report.model)
        self._can_embed = embedder is not None
        await self._catch_up(self._schemas)
        if embedder:
            async with self._log.db.transaction() as conn:
                await store.create_vector_index(conn, self._schemas[self._index.name], embedder.dimension)
        async with self._log.db.transaction() as conn:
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
            read_model, made_with = registry.read_models()[name], self._model if name == self._index.name else name
            recipe = f"memfold {version('memfold')} {made_with} version {read_model.version}"
            query = "SELECT obj_description(to_regnamespace(%s), 'pg_namespace')"
            if await rows(conn, query, (schema,)) != [(recipe,)]:
                await conn.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
                await progress.create(conn, read_model, schema, self._model)
                await conn.execute(sql.SQL("COMMENT ON SCHEMA {} IS {}").format(sql.Identifier(schema), recipe))

    async def _drop_old(self) -> None:
        old = ", ".join(f"{name}_old" for name in registry.NAMES)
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

    async def _catch_up(self, schemas: Mapping[str, str]) -> None:
        for _ in range(CATCH_UP_PASSES):
            if await self._pass(schemas) < STREAMS_A_STEP:
                break

    async def _pass(self, schemas: Mapping[str, str]) -> int:
        """Apply every stream that these new read models are behind on, and count them."""
        counts = f"p.shortfall IS DISTINCT FROM '{indexer.WAITING}'" if self._can_embed else "true"
        tables = [f"{schema}.progress" for schema in schemas.values()]
        async with lag.behind(self._log.db, tables, counts, STREAMS_A_STEP) as steps:
            await self._take_all(schemas, steps)
        return steps.streams

    async def _take_all(self, schemas: Mapping[str, str], steps: lag.Steps) -> None:
        here, left = partial(replay_step.apply, self._log, schemas), steps.streams
        handed_back: list[tuple[UUID, list[UUID]]] = []

        async def take(apply: replay_step.Step, workspace: UUID, streams: list[UUID]) -> None:
            nonlocal left
            await self._guard.execute("SELECT")  # it fails if the turn has passed to another replay
            shortfalls = await apply(workspace, streams)
            self._report.skipped |= shortfalls.skipped
            self._report.without_vectors += shortfalls.without_vectors
            left -= len(streams)
            await self._on_progress(max(0, self._report.streams - left), self._report.streams)

        async def take_steps(apply: replay_step.Step) -> None:
            async for step in steps:
                handed_back.append(step)
                await take(apply, *step)
                handed_back.remove(step)

        async def take_here() -> None:
            with suppress(Busy):  # large steps time out on each other's locks, so go on with fewer at once
                await take_steps(here)

        async def take_elsewhere() -> None:
            model = self._model if self._can_embed and self._index.name in schemas else None
            try:
                async with replay_step.helper(self._log, schemas, model) as apply:
                    await take_steps(apply)
            except (replay_step.HelperFailed, Busy) as error:  # if the step is at fault, it fails here too
                logger.warning("the replay goes on with one process fewer", reason=error.message)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(STEPS_AT_ONCE):
                    group.create_task(take_here())
                for _ in range(min(self._processes - 1, steps.count // STEPS_WORTH_A_PROCESS)):
                    group.create_task(take_elsewhere())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        for step in tuple(handed_back):
            await take(here, *step)
        await take_steps(here)

    async def _swap(self) -> None:
        guard = self._guard
        # Only workers write to the index, and they can wait while it embeds. Lists and greps write to
        # the others, so those are held last, and only for a pass with next to nothing in it.
        cheap = replay_step.plain(self._schemas)
        index = {name: schema for name, schema in self._schemas.items() if name not in cheap}
        await self._catch_up(self._schemas)
        async with guard.transaction():
            for schemas in filter(None, (index, cheap)):
                if schemas is cheap:
                    await self._catch_up(cheap)
                # With writers held off, nothing is unmarked: what is written after this pass stays pending.
                await progress.hold(guard, list(schemas), "write", alone=True)
                await self._pass(schemas)
            await progress.hold(guard, list(self._schemas), "read", alone=True)
            await versions.refuse_newer(guard)  # a later release may have started since this process did
            for name, schema in self._schemas.items():
                if await progress.exists(guard, name):
                    await guard.execute(f"ALTER SCHEMA {name} RENAME TO {name}_old")
                await guard.execute(f"ALTER SCHEMA {schema} RENAME TO {name}")
                await guard.execute("DELETE FROM read_models WHERE schema = %s", (name,))
                await guard.execute(
                    "UPDATE read_models SET schema = %s, built_at = now() WHERE schema = %s", (name, schema)
                )
