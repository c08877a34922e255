"""Counting a workspace's writes and retrievals, and holding its keys to its allowances.

Totals are added up in memory and flushed to Postgres. Only a use that has an allowance is also counted in Redis.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import UUID

import structlog
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from events.domain.access import Allowance, Caller, Period, Use
from events.errors import AllowanceUsed, Unavailable
from events.store.database import Database, records

FLUSH_SECONDS = 1
REDIS_SECONDS = 2
OUTAGE_SECONDS = 5  # how long Redis is left alone after it fails, so that requests do not each wait for it
KEPT_PAST_PERIOD = timedelta(minutes=5)  # for processes whose clocks are behind

TAKE = """
if tonumber(redis.call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then return 0 end
if redis.call('INCR', KEYS[1]) == 1 then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
return 1
"""
USED = "return tonumber(redis.call('GET', KEYS[1]) or 0)"
GIVE_BACK = "if tonumber(redis.call('GET', KEYS[1]) or 0) > 0 then redis.call('DECR', KEYS[1]) end"
# In one order, so that two processes cannot deadlock.
FLUSH = """
INSERT INTO usage SELECT * FROM json_to_recordset(%s) AS u (workspace uuid, writes bigint, retrievals bigint) ORDER BY 1
ON CONFLICT (workspace) DO UPDATE
SET writes = usage.writes + excluded.writes, retrievals = usage.retrievals + excluded.retrievals
"""

logger = structlog.get_logger()


@dataclass(frozen=True)
class Standing:
    allowance: Allowance
    used: int | None  # None while Redis is out
    resets_at: datetime


def bounds(period: Period, now: datetime) -> tuple[datetime, datetime]:
    """The start and the end of the calendar minute, hour, day or month."""
    minute = now.replace(second=0, microsecond=0)
    day = minute.replace(hour=0, minute=0)
    match period:
        case "minute":
            return minute, minute + timedelta(minutes=1)
        case "hour":
            return minute.replace(minute=0), minute.replace(minute=0) + timedelta(hours=1)
        case "day":
            return day, day + timedelta(days=1)
    return day.replace(day=1), (day.replace(day=1) + timedelta(days=32)).replace(day=1)


class Meter:
    def __init__(self, db: Database, redis_url: str, installation: UUID) -> None:
        self._db = db
        # The ordinary pool fails when it is full, which would let a burst past the allowance.
        pool = BlockingConnectionPool.from_url(
            redis_url, socket_connect_timeout=REDIS_SECONDS, socket_timeout=REDIS_SECONDS, retry=Retry(NoBackoff(), 1)
        )
        self._redis = Redis.from_pool(pool)
        self._prefix = f"memfold-{installation.hex}-allowance"
        self._unflushed = Counter[tuple[UUID, Use]]()
        self._flushing = asyncio.Lock()
        self._out_until = 0.0

    async def take(self, caller: Caller, use: Use) -> list[str]:
        """Spend one of each allowance that applies, ahead of the request. Returns what `give_back` needs."""
        taken: list[str] = []
        now = datetime.now(UTC)
        for allowance in caller.allowances:
            if allowance.use != use:
                continue
            counter, end = self._counter(allowance, now)
            kept = int((end - now + KEPT_PAST_PERIOD).total_seconds())
            granted = await self._ask(TAKE, counter, allowance.limit, kept) if allowance.limit else 0
            if granted == 0:
                await self.give_back(taken)
                raise AllowanceUsed(
                    f"The workspace has used its allowance of {allowance.limit} {use} in this {allowance.period}. "
                    f"It starts again at {end:%Y-%m-%d %H:%M} UTC.",
                    retry_after=math.ceil((end - now).total_seconds()),
                )
            if granted:
                taken.append(counter)
        return taken

    async def give_back(self, taken: Sequence[str]) -> None:
        """A request that failed costs nothing."""
        for counter in taken:
            await self._ask(GIVE_BACK, counter)

    def count(self, caller: Caller, use: Use) -> None:
        for workspace in caller.workspaces:
            self._unflushed[workspace, use] += 1

    async def standing(self, allowance: Allowance) -> Standing:
        counter, end = self._counter(allowance, datetime.now(UTC))
        found = await self._ask(USED, counter)
        return Standing(allowance, found, end)

    async def totals(self, workspaces: Sequence[UUID]) -> tuple[int, int]:
        """Writes and retrievals. They lack only what other processes have yet to flush."""
        await self.flush()
        query = """SELECT coalesce(sum(writes), 0)::bigint, coalesce(sum(retrievals), 0)::bigint
            FROM usage WHERE workspace = ANY(%s)"""
        [(writes, retrievals)] = await self._db.rows(query, (list(workspaces),))
        return writes, retrievals

    async def flush(self) -> None:
        async with self._flushing:
            if counts := self._unflushed.copy():
                added = [
                    {"workspace": one, "writes": counts[one, "writes"], "retrievals": counts[one, "retrievals"]}
                    for one in {workspace for workspace, _ in counts}
                ]
                async with self._db.connection() as conn:
                    await conn.execute(FLUSH, (records(added),))
                self._unflushed -= counts

    async def run(self, stopped: asyncio.Event) -> None:
        """Flush until the last request has been answered, and once more."""
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), FLUSH_SECONDS)
            is_last = stopped.is_set()
            with suppress(Unavailable):
                await self.flush()
        await self._redis.aclose()

    def _counter(self, allowance: Allowance, now: datetime) -> tuple[str, datetime]:
        start, end = bounds(allowance.period, now)
        return f"{self._prefix}:{allowance.workspace.hex}:{allowance.use}:{allowance.period}:{start:%Y%m%d%H%M}", end

    async def _ask(self, script: str, counter: str, *arguments: int) -> int | None:
        """None if Redis is out. Requests then go ahead: an allowance is not worth an outage."""
        if time.monotonic() < self._out_until:
            return None
        try:
            answer: int | None = await self._redis.eval(script, 1, counter, *arguments)
        except RedisError as error:
            self._out_until = time.monotonic() + OUTAGE_SECONDS
            logger.warning("allowances are not enforced while Redis is out", reason=type(error).__name__)
            return None
        return answer
