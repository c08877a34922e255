"""Finding an item by its id alone, in whichever of a caller's workspaces it is."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import ById, Kind
from events.store.database import rows
from events.store.head import Head
from events.store.log import Log


async def by_id(log: Log, caller: Caller, kinds: Collection[Kind], stream: UUID) -> Head[Any] | None:
    """The stream's head. Whether the caller may see it is for the rules of its kind to say."""
    query = "SELECT workspace, kind FROM streams WHERE workspace = ANY(%s) AND stream = %s AND kind = ANY(%s)"
    async with log.db.connection() as conn:
        for workspace, kind in await rows(conn, query, (list(caller.workspaces), stream, [k.value for k in kinds])):
            return await log.reader.head(conn, ById(workspace, Kind(kind), stream))
    return None
