"""Copying the tables of `public` out and in. They are found in Postgres's catalog, so there is no list to keep."""

from graphlib import TopologicalSorter
from typing import IO

from psycopg import sql

from events.store.database import Connection, rows
from memfold.backup.archive import BLOCK_BYTES

# COPY's text must mean the same on any server, and may take its time.
SESSION = """SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres';
    SET extra_float_digits = 3; SET bytea_output = 'hex'; SET statement_timeout = 0;
    SET idle_in_transaction_session_timeout = 0"""
# Those of extensions are their own affair.
OURS = """c.relkind = 'r' AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')"""


def named(table: str) -> sql.Identifier:
    return sql.Identifier("public", table)


async def columns(conn: Connection) -> dict[str, list[str]]:
    """Each table's stored columns, with a table after those that it refers to."""
    found = await rows(
        conn,
        f"""SELECT c.relname::text,
            ARRAY(SELECT attname::text FROM pg_attribute
                  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum),
            ARRAY(SELECT relname::text FROM pg_constraint k JOIN pg_class other ON other.oid = k.confrelid
                  WHERE k.conrelid = c.oid AND other.oid <> c.oid)
        FROM pg_class c WHERE c.relnamespace = 'public'::regnamespace AND {OURS} ORDER BY 1""",
    )
    stored = {table: names for table, names, _ in found}
    order = TopologicalSorter({table: parents for table, _, parents in found}).static_order()
    return {table: stored[table] for table in order if table in stored}


async def any_exist(conn: Connection) -> bool:
    query = f"""SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname !~ '^(pg_|information_schema$)' AND {OURS} LIMIT 1"""
    return bool(await rows(conn, query))


def _copy(table: str, names: list[str], direction: str) -> sql.Composed:
    listed = sql.SQL(", ").join(map(sql.Identifier, names))
    return sql.SQL("COPY {} ({}) {}").format(named(table), listed, sql.SQL(direction))


async def copy_out(conn: Connection, table: str, names: list[str], target: IO[bytes]) -> int:
    cursor, block = conn.cursor(), bytearray()
    async with cursor.copy(_copy(table, names, "TO STDOUT")) as copy:
        async for row in copy:
            block += row
            if len(block) >= BLOCK_BYTES:
                target.write(block)
                block.clear()
    target.write(block)
    return cursor.rowcount


async def copy_in(conn: Connection, table: str, names: list[str], source: IO[bytes]) -> None:
    async with conn.cursor().copy(_copy(table, names, "FROM STDIN")) as copy:
        while block := source.read(BLOCK_BYTES):
            await copy.write(block)
