"""The access audit: who was shown which document, for workspaces whose policy asks for it."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import UUID

from events.domain.access import Caller, Verb
from events.store import conditions
from events.store.database import Connection, Database, records

Action = Literal["read", "search_hit", "denied"]

KEPT_SECONDS = 90 * 86400
RESOURCE = "coalesce('query:' || a.query_id, 'document:' || a.doc_id)"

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


async def record(
    db: Database, caller: Caller, action: Action, documents: Collection[Shown], query_id: UUID | None = None
) -> None:
    """Note an access to documents before they are shown: one that cannot be noted fails."""
    if not (caller.may_be_audited and documents):
        return
    parameters = {
        "actor": caller.actor.principal,
        "action": action,
        "query_id": query_id,
        "documents": records([document._asdict() for document in documents]),
    }
    await db.transact(lambda conn: conn.execute(RECORD, parameters))


async def accesses(
    db: Database,
    caller: Caller,
    *,
    actor: str | None,
    resource: str | None,
    action: str | None,
    since: datetime | None,
    until: datetime | None,
    offset: int,
    limit: int,
) -> tuple[list[Access], int]:
    """A page of the accesses to what the caller may read, newest first, and how many there are."""
    caller.require(Verb.ADMIN)
    condition, parameters = conditions.readable(caller, "s")
    for name, test, value in (
        ("actor", "a.actor =", actor),
        ("resource", f"{RESOURCE} =", resource),
        ("action", "a.action =", action),
        ("since", "a.at >=", since),
        ("until", "a.at <=", until),
    ):
        if value is not None:
            condition += f" AND {test} %({name})s"
            parameters[name] = value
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
