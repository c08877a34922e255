"""Storing a batch of messages, for a worker to learn from."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.messages.model import LEARNED_ROLES, Message, Messages, MessagesStored, Mode
from events.domain.model import ById, Kind, Place
from events.store import links, streams, tasks
from events.store.database import Database
from events.store.draft import Idempotency
from events.store.head import Head
from events.store.log import Log
from events.store.streams import Selection
from events.store.transaction import Transaction
from events.text.screen import strip_marker


@dataclass(frozen=True)
class Stored:
    batch: Head[Messages]  # its `task` is the write's
    status: tasks.Status
    replayed: bool


async def add(
    log: Log,
    caller: Caller,
    subject: str,
    messages: Sequence[Message],
    *,
    mode: Mode = "chat",
    session: str | None = None,
    idempotency_key: str | None = None,
) -> Stored:
    place = Place(caller.own_partition, subject, session or "")
    caller.require_write(Verb.WRITE, place)
    unmarked = await asyncio.to_thread(lambda: tuple(replace(m, content=strip_marker(m.content)) for m in messages))
    idempotency = Idempotency.of(idempotency_key, [place.partition, subject, "memory/add"], [mode, session, unmarked])

    async def work(tx: Transaction) -> tuple[Head[Messages], bool]:
        first_position = await _next_position(tx, place) if session else 0
        if earlier := await tx.earlier(idempotency):
            await tasks.record_finished(tx.conn, tx.workspace, earlier.task, Kind.BATCH, place)  # it may have expired
            return earlier, True
        stored = MessagesStored(
            place=place, messages=unmarked, roles=LEARNED_ROLES[mode], session=session, first_position=first_position
        )
        # An id that sorts by time lets the next batch of the session find this one.
        draft = tx.draft(ById(tx.workspace, Kind.BATCH, tasks.new_id()), None)
        return draft.add([stored], tx.actor, tasks.new_id(), idempotency=idempotency), False

    batch, replayed = await log.transact(caller.workspace, caller.actor, work)
    return Stored(batch, (await tasks.get(log.db, caller, batch.task)).status if replayed else "queued", replayed)


async def _next_position(tx: Transaction, place: Place) -> int:
    """How many messages the session holds. Its other batches wait until this transaction ends."""
    await tx.take_turn(f"{tx.workspace} {place}")
    session = Selection(
        workspace=tx.workspace,
        kinds=[Kind.BATCH],
        partition=place.partition,
        subject=place.subject,
        name=place.name,
        holds_name=False,
    )
    heads = await tx.reader.heads(tx.conn, tx.workspace, await streams.latest(tx.conn, session))
    return sum(head.state.first_position + len(head.state.messages) for head in heads.values())


async def memory_ids(db: Database, found: Collection[tasks.Task]) -> dict[UUID, list[UUID]]:
    """For each task that stored a batch: the served memories that rest on it, in the order of its messages."""
    batches = {task.id: (task.workspace, task.stream) for task in found if task.kind == Kind.BATCH}
    if not batches:
        return {}
    async with db.connection() as conn:
        return await links.served(conn, batches)
