"""Selecting and counting the live items of kinds that share a table."""

from collections.abc import Sequence

from events.domain.access import Caller, Verb
from events.domain.model import Kind
from events.domain.registry import RULES
from events.store import streams
from events.store.conditions import Condition
from events.store.log import Log
from projections.kinds.registry import VIEWS
from projections.queried import tables_for


async def selection(
    log: Log,
    caller: Caller,
    kinds: Sequence[Kind],
    subject: str | None = None,
    prefix: str = "",
    *,
    ended: bool = False,
) -> Condition:
    """`FROM ... WHERE ...` for those that a read covers."""
    caller.require(Verb.READ)
    view, tables = VIEWS[kinds[0]], await tables_for(log, caller.workspaces, kinds, _subjects(caller, kinds, subject))
    condition, parameters = view.listed(caller, subject)
    if prefix and not subject:
        condition += " AND starts_with(subject, %(prefix)s)"
    of_kind = "%(kind)s" if len(kinds) == 1 else "ANY(%(kinds)s)"  # an equality keeps the index's order
    parameters |= {"kind": kinds[0].value, "kinds": [kind.value for kind in kinds], "prefix": prefix}
    table, parameters = tables[f"current.{view.table}"], parameters | tables.parameters
    condition += "" if ended else " AND live"
    return f"FROM {table} t WHERE {condition} AND {view.kind_sql} = {of_kind}", parameters


async def count_withheld(
    log: Log, caller: Caller, kinds: Sequence[Kind], subject: str | None = None, prefix: str = ""
) -> int:
    """It takes no query and no filter, so that asking again cannot narrow it."""
    caller.require(Verb.READ)
    async with log.db.connection() as conn:  # mostly there are none, which the log says with nothing to project
        if not await streams.any_withheld(conn, caller.workspaces, kinds, _subjects(caller, kinds, subject)):
            return 0
    source, parameters = await selection(log, caller, kinds, subject, prefix)
    query = f"SELECT count(*) {source} AND withheld AND NOT {VIEWS[kinds[0]].background_sql}"
    return int((await log.db.rows(query, parameters))[0][0])


def _subjects(caller: Caller, kinds: Sequence[Kind], subject: str | None) -> list[str] | None:
    """Whose items a read may cover. None is anyone's."""
    is_shared = any(RULES[kind].shared for kind in kinds)
    return None if is_shared else caller.readable_subjects([subject] if subject else None)
