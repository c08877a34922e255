"""How the pipeline is doing: lag, failed tasks, the index's model, and what needs attention."""

import asyncio
from dataclasses import dataclass
from uuid import UUID

from redis import RedisError
from rq import Worker

from events.store import census, model_state, undistilled
from events.store.database import Connection, rows
from events.store.log import Log
from events.store.model_state import ModelUsage, Outage
from events.store.pending import Lane
from projections import registry, versions
from workers.wake import Waker

SOUND_PGVECTOR = (0, 8, 4)
FAILURES_SHOWN = 10


@dataclass(frozen=True)
class Lag:
    streams: int = 0
    seconds: float = 0  # that the longest has waited


@dataclass(frozen=True)
class Failure:
    task_id: UUID
    stream: UUID
    error: str


@dataclass(frozen=True)
class Status:
    streams: int
    lag: dict[str, Lag]
    failed_tasks: int
    latest_failures: list[Failure]
    workers: int | None  # None when Redis does not answer
    model: str | None
    without_vectors: int
    warnings: list[str]
    language_model_outage: Outage | None
    language_model_usage: ModelUsage


async def lags(conn: Connection) -> dict[str, Lag]:
    query = "SELECT lane, count(*), extract(epoch FROM now() - min(since))::float FROM pending GROUP BY lane"
    waiting = {lane: Lag(count, seconds) for lane, count, seconds in await rows(conn, query)}
    return {lane.value: Lag() for lane in Lane} | waiting | {"language_model": Lag(*await undistilled.lag(conn))}


async def failed_tasks(conn: Connection) -> int:
    count: int = (await rows(conn, "SELECT count(DISTINCT id) FROM tasks WHERE status = 'failed'"))[0][0]
    return count


async def workers(waker: Waker) -> int | None:
    """How many processes serve any of the queues. None when Redis does not answer."""

    def count() -> int:
        consumers = (one for queue in waker.queues.values() for one in Worker.all(queue=queue, serializer="json"))
        return len({(consumer.hostname, consumer.pid) for consumer in consumers if consumer.pid})

    try:
        return await asyncio.to_thread(count)
    except RedisError:
        return None


async def status_of(log: Log, waker: Waker, configured_model: str) -> Status:
    streams, index = await census.count(log.db), registry.embedded().name
    async with log.db.connection() as conn:
        lag, failed, outdated = await lags(conn), await failed_tasks(conn), await versions.outdated(conn)
        outage, spent = await model_state.outage(conn), await model_state.usage(conn, None)
        failures = await rows(
            conn,
            f"SELECT id, stream, error FROM tasks WHERE status = 'failed' ORDER BY id DESC LIMIT {FAILURES_SHOWN}",
        )
        [(without_vectors, pgvector, model, problem)] = await rows(
            conn,
            f"""SELECT (SELECT count(*) FROM {index}.progress WHERE shortfall IS NOT NULL),
                (SELECT extversion FROM pg_extension WHERE extname = 'vector'), model, problem
            FROM read_models WHERE schema = %s""",
            (index,),
        )
    warnings = [_rebuild_notice(old, streams) for old in outdated]
    if (running := await workers(waker)) is None:
        warnings.append("Redis does not answer. Writes and reads go on; search and extraction wait for it.")
    if outage:
        warnings.append(
            f"{outage.problem} Sources that wait for it: {lag['language_model'].streams}. The next try is in "
            f"{outage.retry_seconds:.0f} s. Until it answers, new messages are recalled in their own words."
        )
    if problem:
        warnings.append(f"Search is on keywords alone. {problem}")
    if model != configured_model:
        warnings.append(
            f"The index was built with {model} and keeps using it. "
            f"To switch to the configured model, run: memfold replay --model {configured_model}"
        )
    if tuple(map(int, pgvector.split("."))) < SOUND_PGVECTOR:
        warnings.append(
            f"Upgrade pgvector {pgvector} to 0.8.4 or newer, which fixes HNSW vacuum bugs. Before 0.8, searches of "
            "a large store are slower. If they fail or miss, "
            "`memfold replay --projection search` repairs the index."
        )
    latest = [Failure(*row) for row in failures]
    return Status(streams, lag, failed, latest, running, model, without_vectors, warnings, outage, spent)


def _rebuild_notice(old: versions.Outdated, streams: int) -> str:
    if old.error:
        state = f"has stopped, and is tried again every {versions.RETRY_SECONDS} seconds. {old.error}"
    elif old.rebuilt_streams is None:
        state = "waits for a worker that takes the `replay` queue."
    else:
        state = f"is under way: {old.rebuilt_streams} of {streams} streams."
    return (
        f"Version {old.version} of the read model `{old.name}` answers until it is rebuilt as version "
        f"{registry.read_models()[old.name].version}. The rebuild {state}"
    )
