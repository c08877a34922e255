"""Changing or deleting many of the Memory API's memories at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import UUID

from events.commands.memory_writes import judging
from events.domain import expiry
from events.domain.access import Caller
from events.domain.expiry import Expiry
from events.domain.memories.model import Memory
from events.domain.memories.rules import NO_SUCH_MEMORY, Correct, Forget, Relabel, decide, may_see
from events.domain.model import Event, Kind
from events.domain.review import unmarked
from events.errors import NotFound
from events.store.head import Head
from events.store.log import Log
from events.store.transaction import Transaction

MEMORIES_A_STEP = 64


@dataclass(frozen=True, kw_only=True)
class Change:
    """What is None stays as it is."""

    stream: UUID
    content: str | None = None
    metadata: dict[str, Any] | None = None
    expiry: Expiry | None = None


async def change_all(log: Log, caller: Caller, changes: Sequence[Change]) -> list[Head[Memory]]:
    """All of them, or none. Of a memory that is then withheld, show a key only what it sent."""
    caller.require_write()
    for change in changes:
        expiry.check_future(change.expiry, datetime.now(UTC))

    async def work(tx: Transaction) -> list[Head[Memory]]:
        heads = await _locked(tx, caller, [change.stream for change in changes])
        for change in changes:
            head = heads[change.stream]
            if events := await _events(tx, caller, head, change):
                heads[change.stream] = tx.add(head, *events)
                await tx.flush()  # the next text may be the same, and must find that this one holds its name
        return [heads[change.stream] for change in changes]

    return await log.transact(caller.workspace, caller.actor, work)


async def _events(tx: Transaction, caller: Caller, head: Head[Memory], change: Change) -> list[Event]:
    memory, events = head.state, []
    if change.metadata is not None or change.expiry is not None:
        events += decide(memory, Relabel(change.metadata or {}), caller) + expiry.decide(memory, change.expiry, caller)
    if change.content is not None:
        content = unmarked(change.content, "text")
        events += decide(memory, Correct(content, *await judging(tx, head, content)), caller)
    return events


async def delete_all(log: Log, caller: Caller, streams: Collection[UUID]) -> None:
    """Softly: all of them, or none."""
    caller.require_delete(hard=False)

    async def work(tx: Transaction) -> None:
        await _take_turns(tx, streams)
        for head in (await _locked(tx, caller, streams)).values():
            tx.add(head, *decide(head.state, Forget(), caller))

    await log.transact(caller.workspace, caller.actor, work)


async def delete_found(log: Log, caller: Caller, streams: Sequence[UUID]) -> int:
    """Softly and in steps, passing over those that the caller cannot delete now. Returns how many went."""
    caller.require_delete(hard=False)

    async def step(some: Sequence[UUID], tx: Transaction) -> int:
        await _take_turns(tx, some)
        heads = [head for head in (await tx.lock_all(some)).values() if _is_theirs(caller, head)]
        standing = [head for head in heads if may_see(caller, head.state) and not head.state.is_gone]
        for head in standing:
            tx.add(head, *decide(head.state, Forget(), caller))
        return len(standing)

    steps = (streams[start : start + MEMORIES_A_STEP] for start in range(0, len(streams), MEMORIES_A_STEP))
    return sum([await log.transact(caller.workspace, caller.actor, partial(step, some)) for some in steps])


async def _take_turns(tx: Transaction, streams: Collection[UUID]) -> None:
    heads = await tx.reader.heads(tx.conn, tx.workspace, streams)
    for scope in sorted({(head.state.place.partition, head.state.place.subject) for head in heads.values()}):
        await tx.take_ties_turn(*scope)


def _is_theirs(caller: Caller, head: Head[Any]) -> bool:
    return head.kind is Kind.MEMORY and caller.may_change(head.state.place)


async def _locked(tx: Transaction, caller: Caller, streams: Collection[UUID]) -> dict[UUID, Head[Memory]]:
    heads = await tx.lock_all(set(streams))
    if not all(stream in heads and _is_theirs(caller, heads[stream]) for stream in streams):
        raise NotFound(NO_SUCH_MEMORY)
    return heads
