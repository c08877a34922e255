"""Making a database ready to serve. Any number of processes may do it at once."""

from dataclasses import dataclass
from uuid import UUID

import psycopg

from events.access import Verb
from events.database import Connection, rows
from events.errors import Invalid, Unavailable
from events.identity import keys, workspaces
from events.log.crypto import MasterKey
from memfold.migrations.runner import migrate
from memfold.settings import Settings
from projections import progress


@dataclass(frozen=True)
class Installation:
    id: UUID
    master_key: MasterKey


async def bootstrap(settings: Settings, database_url: str) -> Installation:
    try:
        conn = await psycopg.AsyncConnection.connect(database_url, connect_timeout=10)
    except (psycopg.OperationalError, psycopg.ProgrammingError) as error:
        raise Unavailable(f"Cannot connect to Postgres: {str(error).splitlines()[0]}") from None
    async with conn:
        await conn.execute("SELECT pg_advisory_xact_lock(hashtextextended('bootstrap', 0))")
        await migrate(conn)
        [(installation, key_name)] = await rows(conn, "SELECT id, master_key FROM installation")
        master_key = _master_key(settings, key_name)
        if key_name is None:
            await conn.execute("UPDATE installation SET master_key = %s", (master_key.name,))
        for name in progress.NAMES:
            if not await progress.exists(conn, name):
                await progress.create(conn, name, name, await progress.model_of(conn, name) or settings.embedding_model)
        await _first_start(conn, settings)
    return Installation(installation, master_key)


def _master_key(settings: Settings, expected: str | None) -> MasterKey:
    folder = settings.folder
    if settings.master_key:
        origin, key = "MEMFOLD_MASTER_KEY", MasterKey(settings.master_key.get_secret_value())
    elif folder.master_key.exists():
        origin, key = str(folder.master_key), MasterKey(folder.master_key.read_text(encoding="utf-8-sig"))
    elif expected is None:
        encoded = MasterKey.generate()
        folder.create()
        folder.write_secret(folder.master_key, encoded + "\n")
        return MasterKey(encoded)
    else:
        raise Invalid(
            f"This database is encrypted under master key {expected}, which is missing. "
            f"Put it back at {folder.master_key}, or set MEMFOLD_MASTER_KEY."
        )
    if expected not in (None, key.name):
        raise Invalid(f"This database is encrypted under master key {expected}, but {origin} holds {key.name}.")
    return key


async def _first_start(conn: Connection, settings: Settings) -> None:
    if workspace := await workspaces.create_default(conn):
        _, secret = await keys.create(
            conn, workspace.account, workspace.id, "admin", keys.Limits(verbs=frozenset(Verb))
        )
        # Before the commit: a start that dies here makes another key, and none is ever lost.
        folder = settings.folder
        folder.create()
        folder.write_secret(folder.admin_key, secret + "\n")
