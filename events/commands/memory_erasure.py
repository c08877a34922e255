"""Erasing a memory: with the messages that it was taken from, and whatever else holds its words."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from uuid import UUID

from events.commands import sessions
from events.commands.erasure import erase, erase_before
from events.domain.memories.events import LenderErased
from events.domain.memories.model import BACKGROUND, Memory
from events.domain.memories.parts import message_part
from events.domain.memories.restatements import Restatements
from events.domain.messages.exchanges import BATCHES_AN_EXCHANGE, has_replies, slots_of, with_answered
from events.domain.messages.model import Messages, MessagesErased
from events.domain.model import Kind
from events.store import links, streams
from events.store.head import Head, states_of
from events.store.streams import Selection
from events.store.transaction import Transaction

HEADS_A_READ = 500

Doomed = dict[UUID, set[int]]  # the numbers of messages, by their batch


def sources_of(memories: Iterable[Memory]) -> set[UUID]:
    return {support.source for memory in memories for support in memory.supports}


async def erase_memory(tx: Transaction, head: Head[Memory]) -> None:
    """The memory is locked, after its subject's turn for ties was taken."""
    said = Restatements({} if head.state.background else {head.stream: head.state})
    lenders = await tx.lock_all([tie.anchor for tie in head.state.ties if tie.lends])
    questions = [stream for stream, lender in lenders.items() if lender.state.background]
    memories, borrowers = await _with_followers(tx, [head.stream, *questions, *await _restating(tx, head, said)])

    parts = {(link.source, link.part) for memory in memories.values() for link in memory.links}
    sources = await tx.lock_all(sources_of(memories.values()))
    doomed: Doomed = defaultdict(set)
    for source in sources.values():
        if isinstance(source.state, Messages):
            for number, message in enumerate(source.state.messages):
                if message and (source.stream, message_part(number, message)) in parts:
                    doomed[source.stream].add(number)
    if head.kind is Kind.MEMORY:
        for stream, number in [*await _replies_to(tx, sources, doomed), *await _queued_replies(tx, head, said)]:
            doomed[stream].add(number)

    await erase(tx, memories)
    for borrower in (await tx.lock_all(borrowers)).values():
        after = tx.add(borrower, LenderErased())
        await erase_before(tx, after, after.seq)
    for source in (await tx.lock_all(doomed)).values():
        await _erase_messages(tx, source, doomed[source.stream])


async def _restating(tx: Transaction, head: Head[Memory], said: Restatements) -> list[UUID]:
    """The replies that say it again, in any of their versions."""

    def among(candidates: Mapping[UUID, Memory]) -> list[UUID]:
        return [
            stream
            for stream, one in candidates.items()
            if one.is_reply and any(said.in_reply(text.content, one.said_at) for text in (one.revision, *one.earlier))
        ]

    if head.state.background:
        return []
    rows = await streams.find(tx.conn, Selection.around(tx.workspace, head.kind, head.state.place, prefix=BACKGROUND))
    found = []
    for start in range(0, len(rows), HEADS_A_READ):
        heads = await tx.reader.heads(tx.conn, tx.workspace, [row.stream for row in rows[start : start + HEADS_A_READ]])
        found += await asyncio.to_thread(among, states_of(heads))
    return found


async def _with_followers(tx: Transaction, first: Collection[UUID]) -> tuple[dict[UUID, Memory], set[UUID]]:
    """These memories and those that go with them; and those that only borrowed from one."""
    doomed = new = states_of(await tx.lock_all(first))
    borrowers: set[UUID] = set()
    while new:
        tied = states_of(await tx.lock_all({*await links.followers(tx.conn, tx.workspace, new)} - doomed.keys()))
        new = {s: one for s, one in tied.items() if any(tie.anchor in new and not tie.lends for tie in one.ties)}
        doomed, borrowers = doomed | new, borrowers | tied.keys()
    return doomed, borrowers - doomed.keys()


async def _replies_to(
    tx: Transaction, sources: Mapping[UUID, Head[Messages]], doomed: Doomed
) -> list[tuple[UUID, int]]:
    """The assistant's messages that answer doomed ones, whether or not they were learned."""
    found = []
    for source in (sources[stream] for stream in doomed if has_replies(sources[stream].state)):
        batches = [source, *await sessions.following(tx.conn, tx.reader, source, BATCHES_AN_EXCHANGE)]
        slots = [slot for batch in batches if has_replies(batch.state) for slot in slots_of(batch.stream, batch.state)]
        for reply, answered in with_answered(slots):
            if any(slot.number in doomed.get(slot.source, ()) for slot in answered):
                found.append((reply.source, reply.number))
    return found


async def _queued_replies(tx: Transaction, head: Head[Memory], said: Restatements) -> list[tuple[UUID, int]]:
    """The assistant's messages that restate it and wait for a worker, which could no longer tell."""
    waiting = await links.unlearned(tx.conn, tx.workspace, head.state.place, Kind.BATCH)
    batches: dict[UUID, Messages] = states_of(await tx.reader.heads(tx.conn, tx.workspace, waiting))
    return await asyncio.to_thread(
        lambda: [
            (stream, number)
            for stream, batch in batches.items()
            for number, one in enumerate(batch.messages if has_replies(batch) else ())
            if one and one.role == "assistant" and said.in_reply(one.content, one.said_at or batch.created_at)
        ]
    )


async def _erase_messages(tx: Transaction, source: Head[Messages], numbers: Collection[int]) -> None:
    batch = source.state
    empties = all(number in numbers for number, message in enumerate(batch.messages) if message)
    empties = empties and not await links.to_sources(tx.conn, tx.workspace, [source.stream])
    if empties and not batch.session:
        await erase(tx, [source.stream])
        return
    up_to_date = await links.learned_seq(tx.conn, source) >= source.seq
    after = tx.add(source, MessagesErased(indexes=tuple(sorted(numbers)), empties=empties), awaited=False)
    await erase_before(tx, after, after.seq)
    if up_to_date:  # an erasure teaches nothing, so the extractor is not run again
        await links.set_learned_seq(tx.conn, tx.workspace, [source.stream], after.seq)
