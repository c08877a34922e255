"""A replay as a task. It is asked for in Postgres, and whichever worker gets the turn runs or resumes it."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from uuid import UUID

import psycopg
import structlog

from events import faults
from events.domain.access import Caller
from events.errors import MemfoldError, NeedsSession, Unavailable
from events.identity.operators import require_operator
from events.store import outbox, tasks
from events.store.database import Connection, Database, rows
from events.store.log import Log
from projections import versions
from workers import replay, turn, upgrade
from workers.lanes import MAX_ATTEMPTS

ITS_TASK = "(t.workspace, t.id) = (r.workspace, r.task)"

logger = structlog.get_logger()


async def request(db: Database, caller: Caller, names: Collection[str] | None, *, use_configured_model: bool) -> UUID:
    """No caller names a model: the only one to move to is that which the worker was configured with."""
    await require_operator(db, caller)
    task = tasks.new_id()
    accepted = await db.rows(
        """WITH asked AS (
            INSERT INTO replay_request (workspace, task, projections, use_configured_model) VALUES (%s, %s, %s, %s)
            ON CONFLICT DO NOTHING RETURNING workspace, task
        )
        INSERT INTO tasks (workspace, id, part, kind, partition, subject, created_at)
        SELECT workspace, task, 0, %s, '', '', now() FROM asked RETURNING id""",
        (
            caller.workspace,
            task,
            replay.chosen(names, new_model=use_configured_model),
            use_configured_model,
            tasks.REPLAY,
        ),
    )
    if not accepted:
        raise turn.AlreadyReplaying("A replay was already asked for, and its task has not ended.")
    return task


async def is_wanted(conn: Connection) -> bool:
    """By a person, or by a new version of a read model."""
    return bool(await rows(conn, "SELECT FROM replay_request") or await upgrade.due(conn))


async def attend(log: Log, configured_model: str, stopping: asyncio.Event) -> None:
    """Run the replay that is wanted, if no other is running. Told to stop, leave it to another worker."""
    run = _run if await log.db.rows("SELECT FROM replay_request") else upgrade.run
    running, stopped = asyncio.create_task(run(log, configured_model)), asyncio.create_task(stopping.wait())
    await asyncio.wait([running, stopped], return_when=asyncio.FIRST_COMPLETED)
    running.cancel()
    stopped.cancel()
    try:
        with suppress(asyncio.CancelledError, turn.AlreadyReplaying):
            await running
    except NeedsSession as error:
        async with log.db.connection() as conn:
            await _end(conn, error=error.message)
            for name in await upgrade.due(conn):
                await versions.record_failure(conn, name, error.message)


async def _run(log: Log, configured_model: str) -> None:
    async with turn.sole_turn(log.db) as guard:
        started = await rows(
            guard,
            f"""WITH r AS (UPDATE replay_request SET false_starts = false_starts + 1 RETURNING *),
            counted AS (
                UPDATE tasks t SET attempts = attempts + 1, done = coalesce(done, 0), total = coalesce(total, 0)
                FROM r WHERE {ITS_TASK}
            ) SELECT task, projections, use_configured_model, false_starts FROM r""",
        )
        if not started:
            return
        [(task, names, use_configured_model, false_starts)] = started

        async def record(done: int, total: int) -> None:
            # Not on the guard, whose transaction would hide it until the swap.
            await log.db.rows(
                f"""WITH further AS (
                    UPDATE tasks t SET done = %(done)s, total = %(total)s FROM replay_request r
                    WHERE {ITS_TASK} AND r.task = %(task)s AND (t.done, t.total) < (%(done)s, %(total)s) RETURNING 1
                ) UPDATE replay_request SET false_starts = 0 FROM further RETURNING 1""",
                {"task": task, "done": done, "total": total},
            )

        try:
            if false_starts > MAX_ATTEMPTS:
                raise MemfoldError(f"The replay was interrupted {MAX_ATTEMPTS} times without getting further.")
            model = configured_model if use_configured_model else None
            report = await replay.replay(
                log, guard, names, model=model, default_model=configured_model, on_progress=record
            )
        except (Unavailable, psycopg.OperationalError):
            raise  # an outage is waited out
        except Exception as error:
            logger.error("replay failed", task_id=str(task), reason=faults.reason(error), **faults.log_fields(error))
            await _end(guard, error=faults.reason(error))
        else:
            for stream, reason in report.skipped.items():
                logger.warning("searchable by keywords only", task_id=str(task), stream=str(stream), reason=reason)
            await _end(guard, degraded=bool(report.skipped or report.without_vectors))
        log.news.announce([task])


async def _end(guard: Connection, *, error: str | None = None, degraded: bool = False) -> None:
    ended = await rows(
        guard,
        f"""WITH r AS (DELETE FROM replay_request RETURNING *)
        UPDATE tasks t SET status = %s, error = %s, degraded = %s, finished_at = now() FROM r WHERE {ITS_TASK}
        RETURNING t.workspace, t.id""",
        ("failed" if error else "succeeded", error, degraded),
    )
    for workspace, task in ended if error else ():
        await outbox.tasks_failed(guard, workspace, [task])
