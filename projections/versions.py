"""Which version each live read model is at, and keeping an older one usable until its rebuild replaces it."""

from typing import NamedTuple

from events.errors import Conflict
from events.store import pending
from events.store.database import Connection, rows
from projections import progress, registry

RETRY_SECONDS = 60


class Outdated(NamedTuple):
    name: str
    version: int
    rebuilt_streams: int | None  # None until a worker has begun
    error: str | None  # why the last try stopped
    is_due: bool


async def prepare(conn: Connection, default_model: str) -> None:
    """Make this release's code able to use every read model, in the one transaction that is starting up."""
    models = registry.read_models()
    live = await refuse_newer(conn)
    if older := [name for name in models if name in live and live[name] < models[name].version]:
        # In a swap's order, so that neither can hold what the other waits for.
        await progress.hold(conn, sorted(older, key=lambda name: not models[name].embeds), "write", alone=True)
        live = await refuse_newer(conn)
    for name in older:
        for version in range(live[name], models[name].version):
            await progress.run_in(conn, name, models[name].bridges[version])
        await conn.execute(
            "UPDATE read_models SET bridged_to = %s, rebuilt_streams = NULL, rebuild_after = NULL WHERE schema = %s",
            (models[name].version, name),
        )
    if missing := [name for name in models if not await progress.exists(conn, name)]:
        for name in missing:
            await progress.create(conn, models[name], name, await progress.model_of(conn, name) or default_model)
        await pending.mark_everything(conn)


async def refuse_newer(conn: Connection) -> dict[str, int]:
    """Refuse tables that a later release has changed. Returns the version that each live read model's tables fit."""
    query = "SELECT schema, bridged_to FROM read_models JOIN pg_namespace ON nspname = schema"
    live = dict(await rows(conn, query))
    for name, model in registry.read_models().items():
        if live.get(name, 0) > model.version:
            raise Conflict(
                f"This database was written by a newer memfold (its read model `{name}` is at version {live[name]}, "
                f"and this memfold has version {model.version}). Upgrade memfold."
            )
    return live


async def outdated(conn: Connection) -> list[Outdated]:
    """The live read models that this release has bridged, and is to rebuild."""
    models = registry.read_models()
    found = await rows(
        conn,
        """SELECT schema, version, rebuilt_streams, rebuild_error, coalesce(rebuild_after <= now(), true)
        FROM read_models JOIN unnest(%s::text[], %s::integer[]) AS ours (schema, bridged_to) USING (schema, bridged_to)
        WHERE version < bridged_to ORDER BY schema""",
        (list(models), [model.version for model in models.values()]),
    )
    return [Outdated(*row) for row in found]


async def record_progress(conn: Connection, name: str, streams: int) -> None:
    await conn.execute(
        "UPDATE read_models SET rebuilt_streams = %s, rebuild_error = NULL WHERE schema = %s AND version < bridged_to",
        (streams, name),
    )


async def record_failure(conn: Connection, name: str, reason: str) -> None:
    await conn.execute(
        "UPDATE read_models SET rebuild_error = %s, rebuild_after = now() + %s * interval '1s' WHERE schema = %s",
        (reason, RETRY_SECONDS, name),
    )
