"""The access audit: who was shown which document, for workspaces whose policy asks for it."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from events.domain.access import Caller, Verb
from events.store import audit_trail
from events.store.audit_trail import Access, Action, Shown
from events.store.database import Database


async def record(
    db: Database, caller: Caller, action: Action, documents: Collection[Shown], query_id: UUID | None = None
) -> None:
    """Note an access to documents before they are shown: one that cannot be noted fails."""
    if not (caller.may_be_audited and documents):
        return
    await db.transact(lambda conn: audit_trail.append(conn, caller.actor.principal, action, documents, query_id))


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
    wanted = {"actor": actor, "resource": resource, "action": action, "since": since, "until": until}
    return await audit_trail.page(db, caller, wanted, offset, limit)
