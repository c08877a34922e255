"""Listing and counting procedures."""

from events.domain.access import Caller
from events.domain.model import Kind
from events.domain.procedures.model import Procedure
from events.domain.procedures.rules import may_see
from events.store.head import Head
from events.store.log import Log
from projections.current.cursor_pages import Listing, Position, newest_first
from projections.current.live_items import count_withheld, selection


async def withheld_count(log: Log, caller: Caller) -> int:
    return await count_withheld(log, caller, [Kind.PROCEDURE])


async def list_procedures(log: Log, caller: Caller, *, after: Position | None = None, limit: int) -> Listing[Procedure]:
    """Newest first. A person is given the withheld ones too."""
    condition, parameters = await selection(log, caller, [Kind.PROCEDURE])
    if not caller.is_person:
        condition += " AND NOT withheld"

    def holds(head: Head[Procedure]) -> bool:
        return head.state.live and may_see(caller, head.state)

    source = f"SELECT workspace, stream, created_at {condition}"
    return await newest_first(log, source, parameters, holds, after=after, limit=limit)
