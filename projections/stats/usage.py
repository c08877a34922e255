"""What a workspace has used: requests, bytes of text, and the language model."""

from dataclasses import dataclass

from events.domain.access import Caller, Verb
from events.identity import workspaces
from events.identity.allowances import Meter, Standing
from events.store import conditions, model_state
from events.store.log import Log
from events.store.model_state import ModelUsage
from projections import registry
from projections.kinds.registry import ALL
from projections.queried import tables_for


@dataclass(frozen=True)
class Usage:
    writes: int
    retrievals: int
    stored_bytes: int  # within the caller's subject and partition
    allowances: list[Standing]
    language_model: ModelUsage


async def usage(log: Log, meter: Meter, caller: Caller) -> Usage:
    """Summed over the workspaces that the caller spans."""
    caller.require(Verb.READ)
    tables = await tables_for(
        log, caller.workspaces, subjects=caller.readable_subjects(None), read_models=registry.plain()
    )
    readable, parameters = conditions.readable(caller, "t")
    history = {"versions": tables["history.versions"]}
    sizes = " UNION ALL ".join(
        f"""SELECT {view.stored_bytes_sql.format_map(history)} AS size
        FROM {tables[f"current.{view.table}"]} t WHERE {readable}"""
        for view in ALL
    )
    [(stored,)] = await log.db.rows(
        f"SELECT coalesce(sum(size), 0)::bigint FROM ({sizes}) stored", parameters | tables.parameters
    )
    async with log.db.connection() as conn:
        policies = {workspace: await workspaces.policy(conn, workspace) for workspace in caller.workspaces}
        spent = await model_state.usage(conn, caller.workspaces)
    standings = [await meter.standing(one) for id_, policy in policies.items() for one in policy.allowances(id_)]
    return Usage(*await meter.totals(caller.workspaces), stored, standings, spent)
