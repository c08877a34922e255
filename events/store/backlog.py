"""Holding back a workspace that writes faster than workers can follow."""

import asyncio
from contextlib import suppress
from uuid import UUID

from events.errors import RateLimited, Unavailable
from events.store.database import Database

COUNT_EVERY_SECONDS = 1
RETRY_SECONDS = 5


class Backlog:
    """Counted in the background, so no write pays for it and a second's writes can overshoot the limit."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._limit = 0
        self._full: set[UUID] = set()

    async def enforce(self, limit: int) -> None:
        """Run by the processes that take callers' writes. Workers' own writes are never held back."""
        self._limit = limit
        query = "SELECT workspace FROM pending WHERE lane <> 'project' GROUP BY workspace HAVING count(*) >= %s"
        while limit:
            with suppress(Unavailable):
                self._full = {workspace for (workspace,) in await self._db.rows(query, (limit,))}
            await asyncio.sleep(COUNT_EVERY_SECONDS)

    def admit(self, workspace: UUID) -> None:
        if workspace in self._full:
            raise RateLimited(
                f"This workspace has reached its limit of {self._limit} items waiting to be indexed. "
                "Nothing was written; try again when workers have caught up.",
                retry_after=RETRY_SECONDS,
            )
