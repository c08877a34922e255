"""How many tasks a workspace has finished, and how long they took."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from events.domain.access import Caller, Verb
from events.store.database import Database


class Interval(NamedTuple):
    """Lag is in seconds, from a write to its being searchable. The last worst counts the writes that still wait."""

    start: datetime
    succeeded: int
    failed: int
    median_lag: float | None
    worst_lag: float | None


@dataclass(frozen=True)
class Backlog:
    open: int
    failed: int
    oldest_seconds: float | None  # the age of the oldest open task


async def intervals(db: Database, caller: Caller, length: timedelta, count: int) -> list[Interval]:
    """The tasks that ended in each of the last intervals, oldest first. The last interval is still running."""
    caller.require(Verb.READ)
    found = await db.rows(
        """WITH span AS (SELECT date_bin(%(length)s, now(), 'epoch') - %(length)s * (%(count)s - 1) AS first),
        ended AS (
            SELECT date_bin(%(length)s, max(finished_at), 'epoch') AS start, bool_or(status = 'failed') AS failed,
                CASE WHEN bool_and(status = 'succeeded') AND bool_or(stream IS NOT NULL)
                    THEN extract(epoch FROM max(finished_at) - min(created_at))::float END AS lag
            FROM tasks WHERE workspace = %(workspace)s AND (status = 'queued' OR finished_at >= (TABLE span))
            GROUP BY id HAVING bool_and(status <> 'queued'))
        SELECT start, count(*) FILTER (WHERE NOT failed), count(*) FILTER (WHERE failed),
            percentile_cont(0.5) WITHIN GROUP (ORDER BY lag), max(lag)
        FROM generate_series((TABLE span), now(), %(length)s) start LEFT JOIN ended USING (start)
        GROUP BY start ORDER BY start""",
        {"workspace": caller.workspace, "length": length, "count": count},
    )
    *earlier, last = (Interval(*row) for row in found)
    lags = (last.worst_lag, (await backlog(db, caller)).oldest_seconds)
    return [*earlier, last._replace(worst_lag=max((lag for lag in lags if lag is not None), default=None))]


async def has_just_finished_one(db: Database, caller: Caller, seconds: float) -> bool:
    query = """SELECT FROM tasks WHERE workspace = %s AND stream IS NOT NULL
        AND finished_at > now() - %s * interval '1s' LIMIT 1"""
    return bool(await db.rows(query, (caller.workspace, seconds)))


async def backlog(db: Database, caller: Caller) -> Backlog:
    caller.require(Verb.READ)
    [row] = await db.rows(
        """SELECT count(*) FILTER (WHERE NOT failed), count(*) FILTER (WHERE failed),
            extract(epoch FROM now() - min(created_at) FILTER (WHERE NOT failed))::float
        FROM (
            SELECT bool_or(status = 'failed') AS failed, min(created_at) AS created_at FROM tasks
            WHERE workspace = %s AND status <> 'succeeded' GROUP BY id) t""",
        (caller.workspace,),
    )
    return Backlog(*row)
