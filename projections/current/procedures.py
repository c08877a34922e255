"""Listing and counting procedures."""

from typing import Any

from events.domain.access import Caller, Verb
from events.domain.model import Kind
from events.domain.procedures.model import Procedure
from events.domain.procedures.rules import may_see
from events.store import conditions
from events.store.head import Head
from events.store.log import Log
from projections.current.cursor_pages import Listing, Position, newest_first
from projections.runner import catch_up


async def _selection(log: Log, caller: Caller, owner: str | None = None) -> tuple[str, dict[str, Any]]:
    """The caller's active procedures, as SQL on `current.procedures p`, which is first brought up to date."""
    caller.require(Verb.READ)
    await catch_up(log, caller.workspaces, [Kind.PROCEDURE])
    condition, parameters = conditions.within(caller, "p", None)
    if caller.subject is not None:
        condition += " AND (visibility = 'team' OR subject = %(bound_to)s)"
    if owner:
        condition += " AND (visibility = 'team' OR subject = %(owner)s)"
    return f"{condition} AND live", {**parameters, "owner": owner, "bound_to": caller.subject}


async def withheld_count(log: Log, caller: Caller, owner: str | None = None) -> int:
    condition, parameters = await _selection(log, caller, owner)
    query = f"SELECT count(*) FROM current.procedures p WHERE {condition} AND withheld"
    return int((await log.db.rows(query, parameters))[0][0])


async def list_procedures(log: Log, caller: Caller, *, after: Position | None = None, limit: int) -> Listing[Procedure]:
    """Newest first. A person is given the withheld ones too."""
    condition, parameters = await _selection(log, caller)
    if not caller.is_person:
        condition += " AND NOT withheld"

    def holds(head: Head[Procedure]) -> bool:
        return head.state.live and may_see(caller, head.state)

    source = f"SELECT workspace, stream, created_at FROM current.procedures p WHERE {condition}"
    return await newest_first(log, source, parameters, holds, after=after, limit=limit)
