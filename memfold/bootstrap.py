"""Making a database ready to serve. Any number of processes may do it at once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import UUID

import psycopg

from events.domain.access import Verb
from events.errors import Unavailable
from events.identity import keys, workspaces
from events.store.crypto import MasterKey
from events.store.database import OUTAGES, Connection, rows
from memfold import master_keys
from memfold.migrations.runner import migrate
from memfold.settings import Settings
from projections import versions


@dataclass(frozen=True)
class Installation:
    id: UUID
    master_key: MasterKey


async def bootstrap(settings: Settings, database_url: str) -> Installation:
    async with connect(database_url, "the start") as conn:
        await take_turn(conn)
        return await prepare(conn, settings)


@asynccontextmanager
async def connect(database_url: str, work: str) -> AsyncIterator[Connection]:
    """A transaction on a connection of its own, outside the pool."""
    try:
        conn = await psycopg.AsyncConnection.connect(database_url, connect_timeout=10)
    except (psycopg.OperationalError, psycopg.ProgrammingError) as error:
        raise Unavailable(f"Cannot connect to Postgres: {str(error).splitlines()[0]}") from None
    try:
        async with conn:
            yield conn
    except OUTAGES as error:
        raise Unavailable(f"Postgres broke off {work}: {str(error).splitlines()[0]}") from error


async def take_turn(conn: Connection) -> None:
    await conn.execute("SELECT pg_advisory_xact_lock(hashtextextended('bootstrap', 0))")


async def prepare(conn: Connection, settings: Settings) -> Installation:
    """Migrate, check the master key and make what is missing, in the transaction that has the turn."""
    await migrate(conn)
    [(installation, key_name)] = await rows(conn, "SELECT id, master_key FROM installation")
    if key_name:
        master_key = MasterKey(master_keys.require(settings, key_name))
    else:
        master_key = MasterKey(master_keys.find(settings, None) or master_keys.keep(settings, MasterKey.generate()))
        await conn.execute("UPDATE installation SET master_key = %s", (master_key.name,))
    await versions.prepare(conn, settings.embedding_model)
    await _first_start(conn, settings)
    return Installation(installation, master_key)


async def _first_start(conn: Connection, settings: Settings) -> None:
    if workspace := await workspaces.create_default(conn):
        _, secret = await keys.create(
            conn, workspace.account, workspace.id, "admin", keys.Limits(verbs=frozenset(Verb))
        )
        # Before the commit: a start that dies here makes another key, and none is ever lost.
        folder = settings.folder
        folder.create()
        folder.write_secret(folder.admin_key, secret + "\n")
