"""Making a database ready to serve. Any number of processes may do it at once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import UUID

import psycopg

from events.domain.access import Verb
from events.errors import Invalid, Unavailable
from events.identity import keys, workspaces
from events.store.crypto import MasterKey
from events.store.database import OUTAGES, Connection, rows
from events.store.server import Server, connection_settings
from memfold import master_keys, requirements
from memfold.migrations.runner import migrate
from memfold.settings import Settings
from projections import versions


@dataclass(frozen=True)
class Installation:
    id: UUID
    master_key: MasterKey
    server: Server


async def bootstrap(settings: Settings, database_url: str) -> Installation:
    async with connect(database_url, "the start") as conn:
        pooled = await requirements.is_pooled(conn, database_url)
        server = Server(database_url, await begin(conn), pooled, settings.database_session_url)
        if server.session_url:
            await _check_session_url(server.session_url)
        try:
            return Installation(*await prepare(conn, settings), server)
        except psycopg.ProgrammingError as error:  # such as a table that is another role's, or a name that is taken
            raise Invalid(f"Postgres refused the start, and kept none of it: {error.diag.message_primary}") from error


async def _check_session_url(url: str) -> None:
    async with connect(url, "the start") as conn:
        if await requirements.is_pooled(conn, url):
            raise Invalid("MEMFOLD_DATABASE_SESSION_URL is a pooler in transaction mode too. Point it at Postgres.")


@asynccontextmanager
async def connect(database_url: str, work: str) -> AsyncIterator[Connection]:
    """A transaction on a connection of its own, outside the pool."""
    try:
        conn = await psycopg.AsyncConnection.connect(database_url, connect_timeout=10, prepare_threshold=None)
    except (psycopg.OperationalError, psycopg.ProgrammingError) as error:
        raise Unavailable(f"Cannot connect to Postgres: {str(error).splitlines()[0]}") from None
    try:
        async with conn:
            yield conn
    except OUTAGES as error:
        raise Unavailable(f"Postgres broke off {work}: {str(error).splitlines()[0]}") from error


async def begin(conn: Connection) -> tuple[str, ...]:
    """Take the turn to change the database, check it, and use memfold's schemas until commit. Returns those."""
    await conn.execute("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0")
    await conn.execute("SELECT pg_advisory_xact_lock(hashtextextended('bootstrap', 0))")
    schemas = await requirements.check_postgres(conn)
    await conn.execute(connection_settings(schemas, "LOCAL"))
    return schemas


async def prepare(conn: Connection, settings: Settings) -> tuple[UUID, MasterKey]:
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
    return installation, master_key


async def _first_start(conn: Connection, settings: Settings) -> None:
    if workspace := await workspaces.create_default(conn):
        _, secret = await keys.create(
            conn, workspace.account, workspace.id, "admin", keys.Limits(verbs=frozenset(Verb))
        )
        # Before the commit: a start that dies here makes another key, and none is ever lost.
        folder = settings.folder
        folder.create()
        folder.write_secret(folder.admin_key, secret + "\n")
