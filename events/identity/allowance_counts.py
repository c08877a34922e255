"""How much of an allowance is used: Redis decides each request, and Postgres keeps the count that Redis starts from."""

import asyncio
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import structlog
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from events.domain.access import Period, Use
from events.store.database import Database, records

REDIS_SECONDS = 2
OUTAGE_SECONDS = 5  # how long Redis is left alone after it fails, so that requests do not each wait for it
KEPT_PAST_PERIOD = timedelta(minutes=5)  # for processes whose clocks are behind

UNKNOWN = -1  # to Redis: the period is new, or Redis has lost its data
TAKE = f"""
local used = redis.call('GET', KEYS[1])
if not used then return {UNKNOWN} end
if tonumber(used) >= tonumber(ARGV[1]) then return 0 end
return redis.call('INCR', KEYS[1])
"""
AT_LEAST = """
local used = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), tonumber(ARGV[1]))
redis.call('SET', KEYS[1], used, 'EX', ARGV[2])
return used
"""
GIVE_BACK = "if tonumber(redis.call('GET', KEYS[1]) or 0) > 0 then redis.call('DECR', KEYS[1]) end"

SAVED = "SELECT used FROM allowance_counts WHERE (workspace, use, period, starts_at) = (%s, %s, %s, %s)"
SAVE = """
INSERT INTO allowance_counts AS saved
SELECT * FROM json_to_recordset(%s) AS c (workspace uuid, use text, period text, starts_at timestamptz, used bigint)
ON CONFLICT (workspace, use, period) DO UPDATE SET starts_at = excluded.starts_at,
    used = excluded.used + CASE WHEN saved.starts_at = excluded.starts_at THEN saved.used ELSE 0 END
WHERE saved.starts_at <= excluded.starts_at
RETURNING used
"""

logger = structlog.get_logger()


class Span(NamedTuple):
    """One calendar period of one allowance."""

    workspace: UUID
    use: Use
    period: Period
    starts_at: datetime
    ends_at: datetime


class AllowanceCounts:
    def __init__(self, db: Database, redis_url: str, installation: UUID) -> None:
        self._db = db
        # The ordinary pool fails when it is full, which would let a burst past the allowance.
        pool = BlockingConnectionPool.from_url(
            redis_url, socket_connect_timeout=REDIS_SECONDS, socket_timeout=REDIS_SECONDS, retry=Retry(NoBackoff(), 1)
        )
        self._redis = Redis.from_pool(pool)
        self._prefix = f"memfold-{installation.hex}-allowance"
        self._unsaved = Counter[Span]()
        self._saving = asyncio.Lock()
        self._out_until = 0.0

    async def take(self, span: Span, limit: int) -> bool:
        """Reserve one request, if any is left. Then either `keep` it or `give_back`."""
        granted = await self._ask(TAKE, span, limit)
        if granted == UNKNOWN:
            await self.used(span)
            granted = await self._ask(TAKE, span, limit)
        # While Redis is out, requests that are under way go uncounted: an allowance is not worth an outage.
        return await self.used(span) < limit if granted in (None, UNKNOWN) else bool(granted)

    def keep(self, span: Span) -> None:
        self._unsaved[span] += 1

    async def give_back(self, span: Span) -> None:
        await self._ask(GIVE_BACK, span)

    async def used(self, span: Span) -> int:
        async with self._saving:  # or a count that is being saved could be missed, or seen twice
            known = sum(used for (used,) in await self._db.rows(SAVED, span[:4])) + self._unsaved[span]
        return await self._at_least(span, known)

    async def save(self) -> None:
        for span in list(self._unsaved):
            async with self._saving:
                count = Counter({span: self._unsaved[span]})
                saved = await self._db.rows(SAVE, (records([{**span._asdict(), "used": count[span]}]),))
                self._unsaved -= count
            for (used,) in saved:  # Redis may have missed requests while it was out
                await self._at_least(span, used)

    async def close(self) -> None:
        await self._redis.aclose()

    async def _at_least(self, span: Span, used: int) -> int:
        kept = max(1, int((span.ends_at - datetime.now(UTC) + KEPT_PAST_PERIOD).total_seconds()))
        return await self._ask(AT_LEAST, span, used, kept) or used

    async def _ask(self, script: str, span: Span, *arguments: int) -> int | None:
        """None if Redis is out."""
        if time.monotonic() < self._out_until:
            return None
        counter = f"{self._prefix}:{span.workspace.hex}:{span.use}:{span.period}:{span.starts_at:%Y%m%d%H%M}"
        try:
            answer: int | None = await self._redis.eval(script, 1, counter, *arguments)
        except RedisError as error:
            self._out_until = time.monotonic() + OUTAGE_SECONDS
            logger.warning("allowances are checked in Postgres while Redis is out", reason=type(error).__name__)
            return None
        return answer
