"""Writing and checking the plain tables of a read model, whose rows are keyed by workspace and stream."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from events.database import Connection, records, rows

Row = dict[str, Any]


async def insert(conn: Connection, table: str, new: Sequence[Row]) -> None:
    if new:
        # Not prepared: a replay swaps the table, and its row type with it.
        query = f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s)"
        await conn.execute(query, (records(new),), prepare=False)


async def differing(
    conn: Connection, table: str, workspace: UUID, streams: Collection[UUID], expected: Sequence[Row]
) -> set[UUID]:
    """The streams whose rows are not exactly the expected ones."""
    query = f"""WITH expected AS (SELECT * FROM json_populate_recordset(NULL::{table}, %s)),
        stored AS (SELECT * FROM {table} WHERE workspace = %s AND stream = ANY(%s))
        SELECT stream
        FROM ((TABLE expected EXCEPT TABLE stored) UNION ALL (TABLE stored EXCEPT TABLE expected)) differences"""
    return {stream for (stream,) in await rows(conn, query, (records(expected), workspace, list(streams)))}
