"""Which streams are due to expire, known without a query for every request.

A process trusts its answer for `TRUST_SECONDS`. In return, a write that sets an expiry nearer than that is
acknowledged only after so long, by when every process has asked again.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from cachetools import LRUCache

from events.domain.access import Caller
from events.domain.expiry import is_due
from events.store import conditions, foreseen
from events.store.database import Database
from events.store.head import Head

TRUST_SECONDS = 0.25
STREAMS_A_STEP = 100

NEXT = """SELECT min(s.expires_at) FROM unnest(%s::uuid[]) w, LATERAL (
    SELECT expires_at FROM streams WHERE workspace = w AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) s"""


class Whose(NamedTuple):
    workspace: UUID
    partition: str
    subject: str


class Expiries:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._asked: LRUCache[tuple[UUID, ...], tuple[float, asyncio.Task[Any]]] = LRUCache(10_000)

    async def any_due(self, workspaces: tuple[UUID, ...]) -> bool:
        asked_at, asking = self._asked.get(workspaces) or (0, None)
        if asking is None or time.monotonic() - asked_at >= TRUST_SECONDS or _has_failed(asking):
            asking = asyncio.create_task(self._db.rows(NEXT, (list(workspaces),)))
            self._asked[workspaces] = time.monotonic(), asking
        [(soonest,)] = asking.result() if asking.done() else await asyncio.shield(asking)
        return soonest is not None and soonest <= datetime.now(UTC)

    async def due(self, caller: Caller | None, *, but: Collection[UUID] = ()) -> dict[Whose, list[UUID]]:
        """Some of those that the caller may read or, with no caller, of any workspace. The longest due come first."""
        readable, parameters = conditions.readable(caller, "s") if caller else ("true", {})
        query = f"""SELECT workspace, partition, subject, stream FROM {foreseen.streams()} s
            WHERE {readable} AND expires_at <= %(now)s AND stream <> ALL(%(but)s)
            ORDER BY expires_at LIMIT {STREAMS_A_STEP}"""
        found = defaultdict(list)
        for *whose, stream in await self._db.rows(query, parameters | {"now": datetime.now(UTC), "but": list(but)}):
            found[Whose(*whose)].append(stream)
        return found


def _has_failed(asking: asyncio.Task[Any]) -> bool:
    return asking.done() and (asking.cancelled() or asking.exception() is not None)


async def until_known(committed: Iterable[Head[Any]]) -> None:
    soon = datetime.now(UTC) + timedelta(seconds=TRUST_SECONDS)
    if any(is_due(head.state, soon) for head in committed):
        await asyncio.sleep(TRUST_SECONDS)
