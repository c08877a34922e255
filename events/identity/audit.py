"""The access audit: who was shown which document, for workspaces whose policy asks for it."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.files.memory_files import doc_id
from events.domain.model import Kind
from events.store import audit_trail
from events.store.audit_trail import Access, Action, Shown
from events.store.database import Connection, Database
from events.store.head import Head


async def record(
    db: Database | Connection,
    caller: Caller,
    action: Action,
    documents: Collection[Shown],
    query_id: UUID | None = None,
) -> None:
    """Note an access to documents before they are shown: one that cannot be noted fails.

    A write that shows text passes its own connection, so that it is never stored and then reported as failed.
    """
    if not (caller.may_be_audited and documents):
        return
    note = partial(audit_trail.append, actor=caller.actor.principal, action=action, shown=documents, query_id=query_id)
    if not isinstance(db, Database):
        await note(db)
    # A person's policy is not known ahead, and a database that takes no writes must still show them their files.
    elif not caller.is_person or await audit_trail.is_on(db, caller.workspaces):
        await db.transact(note)


async def record_read(db: Database | Connection, caller: Caller, versions: Iterable[tuple[Head[Any], int]]) -> None:
    """Note that text of these versions of items is about to be shown."""
    await record(db, caller, "read", documents_in(versions))


def documents_in(versions: Iterable[tuple[Head[Any], int]]) -> set[Shown]:
    """Only documents and memory files are noted."""
    return {
        Shown(head.workspace, head.stream, head.stream if head.kind is Kind.DOCUMENT else doc_id(head.stream, version))
        for head, version in versions
        if version and head.kind in (Kind.DOCUMENT, Kind.MEMORY_FILE)
    }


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
