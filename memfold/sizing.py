"""How many processes `serve` runs, and how many of Postgres's connections each may hold."""

from typing import NamedTuple

from events.store.database import rows
from events.store.server import Server
from memfold.bootstrap import connect
from memfold.settings import SMALLEST_POOL, Settings
from workers.machine import Machine

BESIDE_THE_POOL = 2  # in each process: for a rollback or an undo, and to find out whether Postgres is frozen
AMPLE_POOL = 8  # rather fewer processes than smaller pools
FOR_COMMANDS = 4  # such as a backup

# By the tightest of the server's, the database's and the role's limits.
_FREE = """
WITH others AS (
    SELECT datid, usesysid FROM pg_stat_activity
    WHERE datid IS NOT NULL AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
)
SELECT least(
    current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer
        - coalesce(current_setting('reserved_connections', true)::integer, 0) - (SELECT count(*) FROM others),
    nullif(d.datconnlimit, -1) - (SELECT count(*) FROM others WHERE datid = d.oid),
    nullif(r.rolconnlimit, -1) - (SELECT count(*) FROM others WHERE usesysid = r.oid))
FROM pg_database d, pg_roles r WHERE d.datname = current_database() AND r.rolname = session_user"""


class Plan(NamedTuple):
    api_processes: int
    workers: int
    pool_size: int
    warning: str | None = None


async def plan_here(server: Server, settings: Settings, apis: int | None, workers: int | None) -> Plan:
    free = None  # behind a pooler, whose work it is to fit
    if not server.pooled:
        async with connect(server.url, "the start") as conn:
            [(free,)] = await rows(conn, _FREE)
    return plan(Machine.here(), free, settings, apis, workers)


def plan(machine: Machine, free: int | None, settings: Settings, apis: int | None, workers: int | None) -> Plan:
    """What was asked for stands. The rest suits the machine, and shrinks until it fits the `free` connections."""
    least_pool = settings.pool_size if "pool_size" in settings.model_fields_set else SMALLEST_POOL
    least_apis, least_workers = apis or 1, 1 if workers is None else workers
    apis, workers = apis or machine.api_processes, machine.workers if workers is None else workers
    if free is None:
        return Plan(apis, workers, settings.pool_size)
    spare = FOR_COMMANDS + machine.replay_processes - 1
    wanted_pool = max(least_pool, min(AMPLE_POOL, settings.pool_size))

    while (pool := (free - spare) // (apis + workers) - BESIDE_THE_POOL) < wanted_pool:
        if workers > least_workers and (apis == least_apis or 2 * workers > apis):
            workers -= 1
        elif apis > least_apis:
            apis -= 1
        else:
            break
    if pool >= least_pool:
        return Plan(apis, workers, min(pool, settings.pool_size))
    wanted = (apis + workers) * (least_pool + BESIDE_THE_POOL) + spare
    warning = (
        f"Postgres has {free} connections free, and under load memfold may want {wanted}. "
        "Raise its limit, or run fewer processes or smaller pools."
    )
    return Plan(apis, workers, least_pool, warning)
