"""Approving and rejecting: the only way that anything becomes trusted, or stops being withheld."""

from typing import Any
from uuid import UUID

from events.domain.access import Caller
from events.domain.memories.model import Memory, Revived, Superseded
from events.domain.model import MEMORY_KINDS, Kind, Named
from events.domain.procedures.model import Procedure
from events.domain.review import Reviewed, Verdict, check_version
from events.errors import NotFound
from events.store import rejections
from events.store.head import Head
from events.store.log import Log
from events.store.streams import by_id
from events.store.transaction import Transaction

KINDS = (*MEMORY_KINDS, Kind.PROCEDURE)
NOTHING_TO_REVIEW = "There is no such memory or procedure."


async def give(log: Log, caller: Caller, stream: UUID, version: int, verdict: Verdict) -> Head[Any]:
    """Record a person's verdict on the version they saw. The head's `task` is the write's."""
    caller.require_person()
    seen = await by_id(log, caller, KINDS, stream)
    if seen is None:
        raise NotFound(NOTHING_TO_REVIEW)
    reviewed = Reviewed(version=version, verdict=verdict)

    async def work(tx: Transaction) -> Head[Any]:
        head = await tx.lock(seen.address)
        if head is None:
            raise NotFound(NOTHING_TO_REVIEW)
        return await (_on_procedure if head.kind is Kind.PROCEDURE else _on_memory)(tx, head, reviewed)

    return await log.transact(seen.workspace, caller.actor, work)


async def _on_procedure(tx: Transaction, head: Head[Procedure], reviewed: Reviewed) -> Head[Any]:
    edition, approved = head.state.newest, head.state.approved
    if reviewed.verdict == "rejected" and approved and approved.version == reviewed.version:
        edition = approved
    check_version(reviewed.version, edition.version)
    await rejections.note(tx.conn, head, edition.wording.content, reviewed.verdict)
    return tx.add(head, reviewed)


async def _on_memory(tx: Transaction, head: Head[Memory], reviewed: Reviewed) -> Head[Any]:
    memory = head.state
    check_version(reviewed.version, memory.version)
    await rejections.note(tx.conn, head, memory.content, reviewed.verdict)
    rivals: dict[UUID, Head[Memory]] = await tx.lock_all(memory.replaces)
    after = tx.add(head, reviewed)
    for rival in rivals.values():
        if reviewed.verdict == "approved":
            if memory.would_supersede(rival.state):
                tx.add(rival, Superseded(by=head.stream))
        elif rival.state.ending == "superseded" and rival.state.superseded_by == head.stream:
            holder = await tx.lock(Named(tx.workspace, rival.kind, rival.state.place))
            if holder is None or holder.stream == rival.stream:  # otherwise it has been learned afresh
                tx.add(rival, Revived(name=rival.state.place.name))
    return after
