"""Counting a workspace's writes and retrievals, and holding its keys to its allowances.

Totals are added up in memory and flushed to Postgres. A use that has an allowance is also counted by period.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import UUID

from events.domain.access import Allowance, Caller, Period, Use
from events.errors import AllowanceUsed, Unavailable, WritesRefused
from events.identity.allowance_counts import AllowanceCounts, Span
from events.store.database import Database, records

FLUSH_SECONDS = 1

# In one order, so that two processes cannot deadlock.
FLUSH = """
INSERT INTO usage SELECT * FROM json_to_recordset(%s) AS u (workspace uuid, writes bigint, retrievals bigint) ORDER BY 1
ON CONFLICT (workspace) DO UPDATE
SET writes = usage.writes + excluded.writes, retrievals = usage.retrievals + excluded.retrievals
"""


@dataclass(frozen=True)
class Standing:
    allowance: Allowance
    used: int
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


def _span(allowance: Allowance, now: datetime) -> Span:
    return Span(allowance.workspace, allowance.use, allowance.period, *bounds(allowance.period, now))


class Meter:
    def __init__(self, db: Database, redis_url: str, installation: UUID) -> None:
        self._db = db
        self._counts = AllowanceCounts(db, redis_url, installation)
        self._unflushed = Counter[tuple[UUID, Use]]()
        self._flushing = asyncio.Lock()

    async def take(self, caller: Caller, use: Use) -> list[Span]:
        """Spend one of each allowance that applies, ahead of the request. Pass the result to `count` or `give_back`."""
        taken: list[Span] = []
        now = datetime.now(UTC)
        for allowance in caller.allowances:
            if allowance.use != use:
                continue
            span = _span(allowance, now)
            if not await self._counts.take(span, allowance.limit):
                await self.give_back(taken)
                raise AllowanceUsed(
                    f"The workspace has used its allowance of {allowance.limit} {use} in this {allowance.period}. "
                    f"It starts again at {span.ends_at:%Y-%m-%d %H:%M} UTC.",
                    retry_after=math.ceil((span.ends_at - now).total_seconds()),
                )
            taken.append(span)
        return taken

    async def give_back(self, taken: Sequence[Span]) -> None:
        """A request that failed, or only repeated another, costs nothing."""
        for span in taken:
            await self._counts.give_back(span)

    def count(self, caller: Caller, use: Use, taken: Sequence[Span]) -> None:
        for workspace in caller.workspaces:
            self._unflushed[workspace, use] += 1
        for span in taken:
            self._counts.keep(span)

    async def standing(self, allowance: Allowance) -> Standing:
        span = _span(allowance, datetime.now(UTC))
        return Standing(allowance, await self._counts.used(span), span.ends_at)

    async def totals(self, workspaces: Sequence[UUID]) -> tuple[int, int]:
        """Writes and retrievals. They lack only what other processes have yet to flush."""
        with suppress(WritesRefused):
            await self.flush()
        query = """SELECT coalesce(sum(writes), 0)::bigint, coalesce(sum(retrievals), 0)::bigint
            FROM usage WHERE workspace = ANY(%s)"""
        async with self._flushing:
            [(writes, retrievals)] = await self._db.rows(query, (list(workspaces),))
            return (
                writes + sum(self._unflushed[one, "writes"] for one in workspaces),
                retrievals + sum(self._unflushed[one, "retrievals"] for one in workspaces),
            )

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
            await self._counts.save()

    async def run(self, stopped: asyncio.Event) -> None:
        """Flush until the last request has been answered, and once more."""
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), FLUSH_SECONDS)
            is_last = stopped.is_set()
            with suppress(Unavailable):
                await self.flush()
        await self._counts.close()
