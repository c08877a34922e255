"""Storing a batch of messages, for a worker to learn from."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from uuid import UUID

from events.commands import sessions
from events.domain.access import Caller, Verb
from events.domain.expiry import check_future
from events.domain.memories.model import BACKGROUND, name_of
from events.domain.memories.rules import check_supersedable
from events.domain.messages import rules
from events.domain.messages.model import Message
from events.domain.messages.rules import Add
from events.domain.model import ById, Kind, Place
from events.store import links, streams, tasks
from events.store.database import Database
from events.store.idempotency import Idempotency, first_use
from events.store.log import Log
from events.store.transaction import Transaction
from events.text.recalled import doubtful

DOUBTFUL_LINES = 1000
UNMARKED_BATCHES = 1000


@dataclass(frozen=True)
class Stored:
    task: UUID
    at: datetime
    status: tasks.Status = "queued"
    replayed: bool = False


@dataclass(frozen=True)
class Taught:
    served: list[UUID]  # the memories that rest on a batch, in the order of its messages
    withheld_count: int


async def add(log: Log, caller: Caller, subject: str, command: Add, *, idempotency_key: str | None = None) -> Stored:
    place = Place(caller.own_partition, subject, command.session or "")
    caller.require_write(Verb.WRITE, place)
    scope = [place.partition, subject, "memory/add"]
    idempotency, pasted = await asyncio.to_thread(
        lambda: (
            Idempotency.of(idempotency_key, scope, command.request, caller=caller),
            _doubtful_lines(command.messages),
        )
    )
    stored = await _stored_lines(log, caller.workspace, place, pasted)
    cleaned = replace(command, messages=await asyncio.to_thread(rules.own_words, command.messages, stored))

    async def work(tx: Transaction) -> Stored:
        last = None
        if command.session:
            await tx.take_turn(f"{tx.workspace} {place}")  # its other batches wait until this transaction ends
            last = next(iter(await sessions.latest(tx.conn, tx.reader, tx.workspace, place, 1)), None)
        if first := await first_use(tx.conn, tx.workspace, idempotency):
            assert first.task is not None
            await tasks.record_finished(tx.conn, tx.workspace, first.task, Kind.BATCH, place)  # it may have expired
            return Stored(first.task, first.at, replayed=True)
        check_future(command.expires_at, datetime.now(UTC))
        await _check_superseded(tx, caller, place, command.supersedes)
        known = await links.linked(tx.conn, tx.workspace, rules.marks_of(place, cleaned.messages)) if last else ()
        inherited = await _older_marks(tx, place) if last and rules.is_unmarked(last.state) else ()
        event = rules.decide(place, cleaned, last.state if last else None, known, inherited)
        # The ids of a session's batches rise, whatever this host's clock says.
        stream = max(tasks.new_id(), UUID(int=last.stream.int + 1 if last else 0))
        draft = tx.draft(ById(tx.workspace, Kind.BATCH, stream), None)
        batch = draft.add([event], tx.actor, tasks.new_id(), idempotency=idempotency)
        return Stored(batch.task, batch.at)

    done = await log.transact(caller.workspace, caller.actor, work)
    return replace(done, status=(await tasks.get(log.db, caller, done.task)).status) if done.replayed else done


def _doubtful_lines(messages: Sequence[Message]) -> list[str]:
    return list(dict.fromkeys(line for message in messages for line in doubtful(message.content)))[:DOUBTFUL_LINES]


async def _stored_lines(log: Log, workspace: UUID, place: Place, lines: Collection[str]) -> set[str]:
    """Those that one of the subject's memories says, with or without a speaker."""
    if not lines:
        return set()
    readings = ((line, name_of(*said)) for line in lines for said in (("", line), line.partition(": ")[::2]))
    names = {(Kind.MEMORY, replace(place, name=name)): line for line, name in readings}
    async with log.db.connection() as conn:
        return {names[name] for name in await streams.holders(conn, workspace, names)}


async def _check_superseded(tx: Transaction, caller: Caller, place: Place, named: Collection[UUID]) -> None:
    heads = await tx.reader.heads(tx.conn, tx.workspace, named) if named else {}
    for stream in named:
        head = heads.get(stream)
        check_supersedable(caller, place, head.state if head and head.kind is Kind.MEMORY else None)


async def _older_marks(tx: Transaction, place: Place) -> list[UUID]:
    older = await sessions.latest(tx.conn, tx.reader, tx.workspace, place, UNMARKED_BATCHES)
    return [mark for one in older if rules.is_unmarked(one.state) for mark in rules.marks_of(place, one.state.messages)]


async def taught(db: Database, found: Collection[tasks.Task], *, background: bool = False) -> dict[UUID, Taught]:
    """For each task that stored a batch."""
    batches = {task.id: (task.workspace, task.stream) for task in found if task.kind == Kind.BATCH}
    if not batches:
        return {}
    async with db.connection() as conn:
        served = await links.served(conn, batches, unless_prefix=None if background else BACKGROUND)
        withheld = await links.withheld(conn, batches, unless_prefix=BACKGROUND)
    return {task: Taught(served[task], withheld[task]) for task in batches}
