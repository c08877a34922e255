"""Finding the messages that hold an erased memory's words, and taking them out of their batches."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from events.commands import sessions
from events.commands.erasure import erase, erase_before
from events.domain.memories.model import Memory
from events.domain.memories.parts import message_index, message_part
from events.domain.memories.repeats import Repeat, Repeats
from events.domain.memories.restatements import Restatements
from events.domain.messages.exchanges import BATCHES_AN_EXCHANGE, Slot, has_replies, slots_of, with_answered
from events.domain.messages.model import Messages, MessagesErased
from events.store import idempotency, links
from events.store.head import Head
from events.store.transaction import Transaction

HEADS_A_READ = 500


async def in_steps(tx: Transaction, streams: Collection[UUID]) -> AsyncIterator[dict[UUID, Head[Any]]]:
    listed = list(streams)
    for start in range(0, len(listed), HEADS_A_READ):
        yield await tx.reader.heads(tx.conn, tx.workspace, listed[start : start + HEADS_A_READ])


def _slots(batch: Head[Messages]) -> list[Slot]:
    """A batch that was rolled back still holds its words."""
    return slots_of(batch.stream, replace(batch.state, live=True))


async def behind(tx: Transaction, memories: Collection[Memory]) -> list[Slot]:
    """The messages that they rest on."""
    parts = {(link.source, link.part) for memory in memories for link in memory.links if link.active}
    sources = await tx.lock_all({source for source, _ in parts})
    slots = (slot for source in sources.values() if isinstance(source.state, Messages) for slot in _slots(source))
    return [slot for slot in slots if slot.message and (slot.source, message_part(slot.number, slot.message)) in parts]


async def repeating(tx: Transaction, batches: Collection[UUID], repeats: Repeats) -> list[Repeat]:
    def among(runs: list[tuple[list[Slot], Messages]]) -> list[Repeat]:
        return [repeat for slots, batch in runs for repeat in repeats.among(slots, batch.roles)]

    found = []
    async for heads in in_steps(tx, batches):
        runs = []
        for head in heads.values():
            before = []
            if repeats.has_answers and head.state.session and head.state.first_position:
                place = head.state.place
                before = await sessions.latest(tx.conn, tx.reader, tx.workspace, place, 1, before=head.stream)
            runs.append(([slot for one in (*before, head) for slot in _slots(one)], head.state))
        found += await asyncio.to_thread(among, runs)
    return [repeat for repeat in found if repeat.slot.source in batches]


async def restating(tx: Transaction, batches: Collection[UUID], said: Restatements) -> list[Slot]:
    """The assistant's messages in these batches that say a memory again."""

    def among(heads: Iterable[Head[Messages]]) -> list[Slot]:
        return [
            slot
            for head in heads
            for slot in (_slots(head) if has_replies(head.state) else ())
            if (one := slot.message) and one.role == "assistant" and said.in_reply(one.content, one.said_at or head.at)
        ]

    return [slot async for heads in in_steps(tx, batches) for slot in await asyncio.to_thread(among, heads.values())]


async def replying_to(tx: Transaction, doomed: Collection[Slot]) -> list[Slot]:
    """The assistant's messages that answer these, whether or not they were learned."""
    wanted, found = {(slot.source, slot.number) for slot in doomed}, []
    for source in (await tx.lock_all({slot.source for slot in doomed})).values():
        batches = [source, *await sessions.following(tx.conn, tx.reader, source, BATCHES_AN_EXCHANGE)]
        slots = [slot for batch in batches if has_replies(batch.state) for slot in _slots(batch)]
        found += [reply for reply, run in with_answered(slots) if any((s.source, s.number) in wanted for s in run)]
    return found


async def erase_messages(tx: Transaction, whole: Iterable[Slot], repeats: Iterable[Repeat]) -> None:
    doomed: dict[UUID, dict[int, str]] = defaultdict(dict)
    for slot, rest in (*repeats, *map(Repeat, whole)):
        doomed[slot.source][slot.number] = rest
    for source in (await tx.lock_all(doomed)).values():
        await _erase_from(tx, source, doomed[source.stream])


async def _erase_from(tx: Transaction, source: Head[Messages], rests: Mapping[int, str]) -> None:
    """`rests` has what may stay of each doomed message. It need not, if other memories already hold it."""
    batch, resting = source.state, await links.to_sources(tx.conn, tx.workspace, [source.stream])
    learned = {message_index(link.part) for link in resting if link.active}
    remains = tuple((number, rest) for number, rest in sorted(rests.items()) if rest and number not in learned)
    empties = not (remains or resting) and all(n in rests for n, message in enumerate(batch.messages) if message)
    await idempotency.outlive(tx.conn, source)
    if empties and not batch.session:
        await erase(tx, [source.stream])
        return
    up_to_date = await links.learned_seq(tx.conn, source) >= source.seq
    after = tx.add(
        source, MessagesErased(indexes=tuple(sorted(rests)), empties=empties, remains=remains), awaited=False
    )
    await erase_before(tx, after, after.seq)
    if up_to_date:  # an erasure teaches nothing, so the extractor is not run again
        await links.set_learned_seq(tx.conn, tx.workspace, [source.stream], after.seq)
