"""Writing and checking the plain tables of a read model, whose rows are keyed by workspace and stream."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from events.store.database import Connection, records, rows

Row = dict[str, Any]


async def insert(conn: Connection, table: str, new: Sequence[Row]) -> None:
    """Each row has at least the table's columns. They go in binary, as a file's content can be large."""
    if not new:
        return
    cursor = await conn.execute(f"SELECT * FROM {table} LIMIT 0", prepare=False)
    columns = {column.name: column.type_code for column in cursor.description or ()}
    async with cursor.copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(list(columns.values()))
        for row in new:
            await copy.write_row([row[name] for name in columns])


async def differing(
    conn: Connection, table: str, workspace: UUID, streams: Collection[UUID], expected: Sequence[Row]
) -> set[UUID]:
    """The streams whose rows are not exactly the expected ones."""
    query = f"""WITH expected AS (SELECT * FROM json_populate_recordset(NULL::{table}, %s)),
        stored AS (SELECT * FROM {table} WHERE workspace = %s AND stream = ANY(%s))
        SELECT stream
        FROM ((TABLE expected EXCEPT TABLE stored) UNION ALL (TABLE stored EXCEPT TABLE expected)) differences"""
    return {stream for (stream,) in await rows(conn, query, (records(expected), workspace, list(streams)))}
