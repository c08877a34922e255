"""Copying memfold's tables out and in. Its schema must be first on the search path."""

from collections.abc import Collection
from graphlib import TopologicalSorter
from typing import IO

from psycopg import sql

from events.store.database import Connection, rows
from memfold.backup.archive import BLOCK_BYTES
from memfold.migrations.runner import tables_made_by

# COPY's text must mean the same on any server, and may take its time.
SETTINGS = """SET LOCAL client_encoding = 'UTF8'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL statement_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = 0"""


async def columns(conn: Connection, migrations: Collection[str]) -> dict[str, list[str]]:
    """The stored columns of each table that these migrations made, with a table after those that it refers to."""
    found = await rows(
        conn,
        """SELECT c.relname::text,
            ARRAY(SELECT attname::text FROM pg_attribute
                  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum),
            ARRAY(SELECT relname::text FROM pg_constraint k JOIN pg_class other ON other.oid = k.confrelid
                  WHERE k.conrelid = c.oid AND other.oid <> c.oid)
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = current_schema() AND c.relname = ANY(%s) ORDER BY 1""",
        (list(tables_made_by(migrations)),),
    )
    stored = {table: names for table, names, _ in found}
    order = TopologicalSorter({table: parents for table, _, parents in found}).static_order()
    return {table: stored[table] for table in order if table in stored}


async def sequences(conn: Connection, tables: Collection[str]) -> dict[str, int | None]:
    """The last value of each sequence that one of these tables owns."""
    query = """SELECT s.relname::text, pg_sequence_last_value(s.oid)
        FROM pg_depend JOIN pg_class s ON s.oid = objid AND classid = 'pg_class'::regclass
        WHERE s.relkind = 'S' AND refclassid = classid AND refobjid = ANY(%s::text[]::regclass[])"""
    return dict(await rows(conn, query, (list(tables),)))


def _copy(table: str, names: list[str], direction: str) -> sql.Composed:
    listed = sql.SQL(", ").join(map(sql.Identifier, names))
    return sql.SQL("COPY {} ({}) {}").format(sql.Identifier(table), listed, sql.SQL(direction))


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
