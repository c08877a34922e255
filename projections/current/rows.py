"""One row for each stream, made from its head."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.messages.model import Messages
from events.domain.model import subject_id
from events.store.database import Connection
from events.store.head import Head
from events.store.reader import Reader
from projections import tables
from projections.current.facets import facets_of
from projections.tables import Row

TABLES = ("files", "memories", "messages", "procedures")


async def apply(conn: Connection, reader: Reader, schema: str, workspace: UUID, heads: Sequence[Head[Any]]) -> None:
    for table, new in _rows(heads).items():
        if new:
            query = f"DELETE FROM {schema}.{table} WHERE workspace = %s AND stream = ANY(%s)"
            await conn.execute(query, (workspace, [row["stream"] for row in new]))
            await tables.insert(conn, f"{schema}.{table}", new)


async def differing(conn: Connection, reader: Reader, workspace: UUID, heads: Sequence[Head[Any]]) -> set[UUID]:
    streams, found = [head.stream for head in heads], set[UUID]()
    for table, expected in _rows(heads).items():
        found |= await tables.differing(conn, f"current.{table}", workspace, streams, expected)
    return found


def _rows(heads: Sequence[Head[Any]]) -> dict[str, list[Row]]:
    by_table: dict[str, list[Row]] = {table: [] for table in TABLES}
    for head in heads:
        state = head.state
        table, particulars = _particulars(head)
        by_table[table].append(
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
                **particulars,
            }
        )
    return by_table


def _particulars(head: Head[Any]) -> tuple[str, Row]:
    match head.state:
        case File() as file:
            return "files", {
                "entity": subject_id(file.place.subject) or "",
                "revision": file.revision,
                "size": len(file.content),
                "characters": len(file.content.decode()),
                "content_hash": file.content_hash,
                "op": file.op,
                "author": file.author,
                "principal": file.principal,
                "attributes": file.attributes,
                "facets": facets_of(head),
                "content": file.content,
            }
        case Memory() as memory:
            return "memories", {
                "verification": memory.trust.verification,
                "category": memory.category,
                "content": memory.content,
                "said_at": memory.said_at,
                "facets": facets_of(head),
            }
        case Messages() as batch:
            size = sum(len(message.content.encode()) for message in batch.messages if message)
            return "messages", {"size": size, "attributes": batch.attributes}
        case procedure:
            return "procedures", {
                "visibility": procedure.visibility,
                "pending_version": procedure.pending_version,
                "verification": procedure.newest.trust.verification,
                "size": len(procedure.newest.wording.content.encode()),
            }
