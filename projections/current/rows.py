"""One row for each stream, made from its head."""

import asyncio
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from events.store.database import Connection
from events.store.head import Head
from events.store.reader import Reader
from projections import tables
from projections.kinds.registry import ALL, VIEWS
from projections.tables import Row

THREAD_FROM_BYTES = 32 * 2**10  # screening more text would hold up the event loop


async def apply(conn: Connection, reader: Reader, schema: str, workspace: UUID, heads: Sequence[Head[Any]]) -> None:
    for table, new in (await rows_of(conn, reader, heads)).items():
        if new:
            query = f"DELETE FROM {schema}.{table} WHERE workspace = %s AND stream = ANY(%s)"
            await conn.execute(query, (workspace, [row["stream"] for row in new]))
            await tables.insert(conn, f"{schema}.{table}", new)


async def differing(conn: Connection, reader: Reader, workspace: UUID, heads: Sequence[Head[Any]]) -> set[UUID]:
    streams, found = [head.stream for head in heads], set[UUID]()
    for table, expected in (await rows_of(conn, reader, heads)).items():
        found |= await tables.differing(conn, f"current.{table}", workspace, streams, expected)
    return found


async def rows_of(conn: Connection, reader: Reader, heads: Sequence[Head[Any]]) -> dict[str, list[Row]]:
    is_large = sum(head.state.weight for head in heads) > THREAD_FROM_BYTES
    return await asyncio.to_thread(_rows, heads) if is_large else _rows(heads)


def _rows(heads: Sequence[Head[Any]]) -> dict[str, list[Row]]:
    by_table: dict[str, list[Row]] = {view.table: [] for view in ALL}
    for head in heads:
        state, view = head.state, VIEWS[head.kind]
        by_table[view.table].append(
            {
                "workspace": head.workspace,
                "stream": head.stream,
                "kind": head.kind,
                "partition": state.place.partition,
                "subject": state.place.subject,
                "name": state.place.name,
                "live": state.live,
                "withheld": state.withheld,
                "version": state.version,
                "created_at": state.created_at,
                "updated_at": state.updated_at,
                **view.row(head),
            }
        )
    return by_table
