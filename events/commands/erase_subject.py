"""Erasing all that one subject has, in every API."""

from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from events.commands.erasure import erase_before, erase_where
from events.domain.access import Caller, Verb
from events.domain.model import ById, Kind, Place
from events.store import conditions
from events.store.log import Log
from events.store.transaction import Transaction

# The documents that once were in a scope, each with the last event of the write that took it out for good.
MOVED_AWAY = """
SELECT m.stream, max(w.seq) FROM events m,
LATERAL (SELECT * FROM events WHERE (workspace, stream, seq) = (m.workspace, m.stream, m.seq - 1) OFFSET 0) s,
LATERAL (SELECT seq FROM events WHERE (workspace, stream, task) = (m.workspace, m.stream, m.task) OFFSET 0) w
WHERE m.type = 'moved' AND m.workspace = %(workspace)s AND {scope} GROUP BY m.stream
"""


@dataclass(frozen=True)
class Erasure:
    counts: dict[Kind, int]  # deleted items too; withheld ones only for a person
    task: UUID


async def erase_subject(log: Log, caller: Caller, subject: str) -> Erasure:
    """Erase it in every partition that the caller may change. If this is cut short, repeating it finishes it."""
    caller.require_write(Verb.DELETE, Place(caller.own_partition, subject))
    workspace = caller.workspace
    scope, parameters = conditions.writable(caller, "s")
    scope += " AND s.subject = %(subject)s"
    parameters |= {"subject": subject, "workspace": workspace, "sees_withheld": caller.is_person}
    streams = f"{scope} AND (s.holds_name OR NOT s.holds_name)"  # each half has an index

    # Counted first, since a memory goes with its source before its own turn comes.
    query = f"SELECT kind, count(*) FROM streams s WHERE {streams} AND (NOT withheld OR %(sees_withheld)s) GROUP BY 1"
    counts = {Kind(kind): count for kind, count in await log.db.rows(query, parameters)}
    await erase_where(log, workspace, caller.actor, streams, parameters)
    for stream, seq in await log.db.rows(MOVED_AWAY.format(scope=scope), parameters):
        await log.transact(workspace, caller.actor, partial(_erase_past, stream, seq))
    return Erasure(counts, await log.transact(workspace, caller.actor, partial(_finish, caller, scope, parameters)))


async def _erase_past(stream: UUID, seq: int, tx: Transaction) -> None:
    head = await tx.lock(ById(tx.workspace, Kind.DOCUMENT, stream))
    if head and seq > head.base_seq:
        await erase_before(tx, head, seq)


async def _finish(caller: Caller, scope: str, parameters: dict[str, Any], tx: Transaction) -> UUID:
    """Tasks hold no content, but they name their subject. That of the erasure names only the caller's own."""
    await tx.conn.execute(f"DELETE FROM tasks s WHERE {scope} AND status = 'succeeded'", parameters)
    return await tx.finished_task(Kind.MEMORY, Place(caller.own_partition, caller.subject_named(None)))
