"""Erasing all that one subject has, in every API."""

from dataclasses import dataclass, replace
from uuid import UUID

from events.commands.scope_erasure import erase_scope
from events.domain.access import Caller
from events.domain.model import Kind, Place
from events.store import tasks
from events.store.database import Connection
from events.store.idempotency import Idempotency, first_use, record_erasure
from events.store.log import Log
from events.store.streams import Selection
from events.store.transaction import Transaction


@dataclass(frozen=True)
class Erasure:
    counts: dict[Kind, int]  # deleted items too; withheld ones only for a person
    task: UUID
    replayed: bool = False


async def erase_subject(log: Log, caller: Caller, subject: str, *, idempotency_key: str | None = None) -> Erasure:
    """Erase it in every partition that the caller may change. If this is cut short, repeating it finishes it."""
    caller.require_delete(Place(caller.own_partition, subject), hard=True)
    # A person's counts include what is withheld, so a key is never given that reply.
    scope = ["subjects/erase", caller.partition, subject, caller.is_person]
    idempotency = Idempotency.of(idempotency_key, scope, [], caller=caller)

    async def repeated(conn: Connection) -> Erasure | None:
        if not (first := await first_use(conn, caller.workspace, idempotency)):
            return None
        assert first.task is not None
        return Erasure({Kind(kind): count for kind, count in first.counts}, first.task, replayed=True)

    if first := await log.db.transact(repeated):
        return first
    theirs = Selection.writable(caller, subject=subject)
    # Counted first, since a memory goes with its source before its own turn comes.
    counts = await log.count(theirs if caller.is_person else replace(theirs, withheld=False))
    await erase_scope(log, caller.actor, theirs)

    async def finish(tx: Transaction) -> Erasure:
        if first := await repeated(tx.conn):
            return first
        await tasks.forget(tx.conn, caller, subject)
        task = await tx.finished_task(Kind.MEMORY, Place(caller.own_partition, caller.subject_named(None)))
        if idempotency:
            await record_erasure(tx.conn, tx.workspace, idempotency, task, list(counts.items()))
        return Erasure(dict(counts), task)

    return await log.transact(caller.workspace, caller.actor, finish)
