"""Finding an item by its id alone, in whichever of a caller's workspaces it is."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from events.access import Caller
from events.database import rows
from events.log.head import Head
from events.log.store import Log
from events.model import ById, Kind


async def by_id(log: Log, caller: Caller, kinds: Collection[Kind], stream: UUID) -> Head[Any] | None:
    """The stream's head. Whether the caller may see it is for the rules of its kind to say."""
    query = "SELECT workspace, kind FROM streams WHERE workspace = ANY(%s) AND stream = %s AND kind = ANY(%s)"
    async with log.db.connection() as conn:
        for workspace, kind in await rows(conn, query, (list(caller.workspaces), stream, [k.value for k in kinds])):
            return await log.reader.head(conn, ById(workspace, Kind(kind), stream))
    return None
