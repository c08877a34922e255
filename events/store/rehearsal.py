"""Running a command's own code to learn what it would do, while the database takes no writes."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any
from uuid import UUID

from events.domain.model import Actor
from events.store import foreseen
from events.store.draft import Draft
from events.store.head import Head
from events.store.log import Log
from events.store.transaction import Transaction


class Rehearsal(Transaction):
    """It locks nothing, and what it adds is only `foreseen`."""

    is_stored = False

    async def take_turn(self, name: str) -> None:
        pass

    async def lock_all(self, streams: Collection[UUID]) -> dict[UUID, Head[Any]]:
        await self.flush()
        return await self.reader.heads(self.conn, self.workspace, streams) if streams else {}

    async def _store(self, drafts: list[Draft]) -> None:
        for draft in drafts:
            assert draft.head is not None
            foreseen.add(draft.head)


async def rehearse(log: Log, workspace: UUID, actor: Actor, work: Callable[[Transaction], Awaitable[None]]) -> None:
    async with log.db.connection() as conn:
        tx = Rehearsal(conn, log.reader, workspace, actor)
        await work(tx)
        await tx.finish()
