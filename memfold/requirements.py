"""What memfold needs of a Postgres and a Redis that are not its own. Each refusal is one line that says what to do."""

from contextlib import suppress

import psycopg
from psycopg import errors, sql
from redis import RedisError, ResponseError

from events.errors import Conflict, Invalid
from events.store.database import Connection, rows
from memfold.migrations.runner import KNOWN, tables_made_by
from projections import registry
from workers import wake

OLDEST_POSTGRES = 14
OLDEST_PGVECTOR = (0, 7)
# Which of two connections asks each time. It is irregular, or a pooler that takes turns could pass for none.
_PROBES = (0, 0, 1, 0, 1, 1, 0, 0, 0, 1)


async def installed_in(conn: Connection) -> str | None:
    """The schema on the search path that has memfold's log, if any has."""
    found = await rows(
        conn,
        """SELECT name::text FROM unnest(current_schemas(false)) WITH ORDINALITY path (name, place)
        WHERE to_regclass(format('%I.installation', name)) IS NOT NULL
            AND to_regclass(format('%I.stream_keys', name)) IS NOT NULL ORDER BY place""",
    )
    return found[0][0] if found else None


async def check_postgres(conn: Connection) -> tuple[str, ...]:
    """Returns the schema for the log's tables, then pgvector's, which is installed if it is missing."""
    if (major := conn.info.server_version // 10_000) < OLDEST_POSTGRES:
        raise Invalid(f"This is Postgres {major}, and memfold needs {OLDEST_POSTGRES} or newer.")
    [(database, role, first_schema, may_create_schemas)] = await rows(
        conn,
        """SELECT quote_ident(current_database()), quote_ident(current_user), current_schema()::text,
            has_database_privilege(current_database(), 'CREATE')""",
    )
    installed = await installed_in(conn)
    if not installed and (encoding := conn.info.parameter_status("server_encoding")) != "UTF8":
        raise _ask(
            f"The database's encoding is {encoding}, and memfold needs UTF8",
            ["CREATE DATABASE memfold ENCODING 'UTF8' TEMPLATE template0"],
        )
    home, lacks, grants = installed or first_schema, [], []
    if not (vectors := await _pgvector(conn)):
        lacks.append("the extension pgvector")
        grants.append("CREATE EXTENSION vector")
    elif not await _may(conn, "USAGE", vectors):
        lacks.append("the use of pgvector's schema")
        grants.append(f"GRANT USAGE ON SCHEMA {_quoted(vectors)} TO {role}")
    if not (home and await _may(conn, "CREATE", home)):
        lacks.append("a schema in which it may create tables")
        own = f"CREATE SCHEMA AUTHORIZATION {role}"
        grants.append(f"GRANT CREATE ON SCHEMA {_quoted(installed)} TO {role}" if installed else own)
    if not (installed or may_create_schemas):
        lacks.append("the right to create schemas")
        grants.append(f"GRANT CREATE ON DATABASE {database} TO {role}")
    if lacks or not vectors:
        raise _ask(f"In the database {database}, the role {role} lacks {' and '.join(lacks)}", grants)
    if not installed:
        await _refuse_taken_names(conn, home)
    return tuple(dict.fromkeys((home, vectors)))


async def is_pooled(conn: Connection, url: str) -> bool:
    """Whether a pooler at `url` lends a connection for a transaction at a time. `conn` must be in none."""
    if await _backend(conn) == conn.info.backend_pid:  # a pooler makes up the second
        return False
    async with await psycopg.AsyncConnection.connect(url, prepare_threshold=None, connect_timeout=10) as other:
        seen = {(turn, await _backend((conn, other)[turn])) for turn in _PROBES}
    return not len(seen) == len({backend for _, backend in seen}) == 2


def check_redis(url: str) -> None:
    """A Redis that does not answer is an outage, which memfold rides out."""
    with suppress(RedisError), wake.connect(url) as redis:
        try:
            clustered = redis.info("cluster").get("cluster_enabled")
        except ResponseError as error:  # to the choice of a database other than 0
            clustered = "cluster mode" in str(error)
        if clustered:
            raise Invalid(
                "The server at MEMFOLD_REDIS_URL is in cluster mode, in which the job queue cannot work. "
                "Use a Redis or Valkey with cluster mode off."
            )


async def _backend(conn: Connection) -> int:
    async with conn.transaction():
        pid: int = (await rows(conn, "SELECT pg_backend_pid()"))[0][0]
    return pid


async def _pgvector(conn: Connection) -> str | None:
    """Its schema. None if it is not in the database, and this role may not put it there."""
    if not await rows(conn, "SELECT FROM pg_available_extensions WHERE name = 'vector'"):
        raise Invalid("This Postgres server does not have pgvector. Install its package there, then start again.")
    with suppress(errors.InsufficientPrivilege, errors.InvalidSchemaName):
        async with conn.transaction():
            await conn.execute("CREATE EXTENSION IF NOT EXISTS vector")
    query = "SELECT nspname::text, extversion FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace"
    for schema, version in await rows(conn, f"{query} WHERE extname = 'vector'"):
        if tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
            raise _ask(
                f"The database has pgvector {version}, and memfold needs 0.7 or newer, so update its package",
                ["ALTER EXTENSION vector UPDATE"],
            )
        return str(schema)
    return None


async def _refuse_taken_names(conn: Connection, home: str) -> None:
    """A replay drops the schemas that it takes for its own, so this is checked before there is any."""
    schemas = [f"{name}{suffix}" for name in registry.NAMES for suffix in ("", "_next", "_old")]
    if taken := await rows(conn, "SELECT nspname::text FROM pg_namespace WHERE nspname = ANY(%s)", (schemas,)):
        raise Conflict(f"memfold needs the schema name {taken[0][0]}, which is taken. Give it a database of its own.")
    query = """SELECT relname::text, quote_ident(current_user) FROM pg_class
        WHERE relnamespace = to_regnamespace(%s) AND relname = ANY(%s) ORDER BY 1"""
    for table, role in await rows(conn, query, (_quoted(home), list(tables_made_by(KNOWN)))):
        raise _ask(
            f"memfold needs the table name {table}, which is taken in the schema {home}, so give it its own schema",
            [f"CREATE SCHEMA AUTHORIZATION {role}"],
        )


async def _may(conn: Connection, privilege: str, schema: str) -> bool:
    return bool(await rows(conn, "SELECT WHERE has_schema_privilege(%s, %s)", (schema, privilege)))


def _quoted(name: str) -> str:
    return sql.Identifier(name).as_string()


def _ask(problem: str, statements: list[str]) -> Invalid:
    return Invalid(f"{problem}. Have an administrator run: {'; '.join(statements)};")
