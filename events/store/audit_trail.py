"""The table of the access audit. A document's rows are erased with it."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal, NamedTuple
from uuid import UUID

from events.domain.access import Caller
from events.store import conditions
from events.store.database import Connection, Database, records

Action = Literal["read", "search_hit", "denied"]

KEPT_SECONDS = 90 * 86400
RESOURCE = "coalesce('query:' || a.query_id, 'document:' || a.doc_id)"
FILTERS = {
    "actor": "a.actor =",
    "resource": f"{RESOURCE} =",
    "action": "a.action =",
    "since": "a.at >=",
    "until": "a.at <=",
}

# The lock leaves out a stream that is being erased, where its foreign key would fail the read.
RECORD = """
INSERT INTO access_audit (workspace, actor, action, query_id, stream, doc_id)
SELECT s.workspace, %(actor)s, %(action)s, %(query_id)s::uuid, s.stream, d.doc_id
FROM json_to_recordset(%(documents)s) AS d (workspace uuid, stream uuid, doc_id uuid)
JOIN workspaces w ON w.id = d.workspace AND w.policy->>'audit_access' = 'true'
JOIN streams s ON (s.workspace, s.stream) = (d.workspace, d.stream)
ORDER BY s.stream FOR KEY SHARE OF s
"""


class Shown(NamedTuple):
    workspace: UUID
    stream: UUID
    doc_id: UUID


class Access(NamedTuple):
    at: datetime
    actor: str
    action: Action
    resource: str
    doc_id: UUID


async def is_on(db: Database, workspaces: Collection[UUID]) -> bool:
    query = "SELECT FROM workspaces WHERE id = ANY(%s) AND policy->>'audit_access' = 'true' LIMIT 1"
    return bool(await db.rows(query, (list(workspaces),)))


async def append(conn: Connection, actor: str, action: Action, shown: Collection[Shown], query_id: UUID | None) -> None:
    documents = records([document._asdict() for document in shown])
    await conn.execute(RECORD, {"actor": actor, "action": action, "query_id": query_id, "documents": documents})


async def page(
    db: Database, caller: Caller, wanted: dict[str, Any], offset: int, limit: int
) -> tuple[list[Access], int]:
    condition, parameters = conditions.readable(caller, "s")
    condition += "".join(f" AND {FILTERS[name]} %({name})s" for name in wanted if wanted[name] is not None)
    parameters |= wanted
    chosen = f"FROM access_audit a JOIN streams s USING (workspace, stream) WHERE {condition}"
    [(total,)] = await db.rows(f"SELECT count(*) {chosen}", parameters)
    found = await db.rows(
        f"""SELECT a.at, a.actor, a.action, {RESOURCE}, a.doc_id {chosen}
        ORDER BY a.at DESC, a.id DESC OFFSET %(offset)s LIMIT %(limit)s""",
        {**parameters, "offset": offset, "limit": limit},
    )
    return [Access(*row) for row in found], total


async def expire(conn: Connection) -> None:
    await conn.execute("DELETE FROM access_audit WHERE at < now() - %s * interval '1s'", (KEPT_SECONDS,))
