"""Erasing a memory: with the messages that it was taken from, and whatever else holds its words."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from uuid import UUID

from events.commands import message_erasure
from events.commands.erasure import erase, erase_before
from events.domain.memories.events import LenderErased
from events.domain.memories.model import BACKGROUND, Memory
from events.domain.memories.repeats import Repeat, Repeats, is_copy, names_of, says_the_same
from events.domain.memories.restatements import Restatements
from events.domain.model import Kind
from events.store import links, streams
from events.store.head import Head, states_of
from events.store.streams import Selection
from events.store.transaction import Transaction


def sources_of(memories: Iterable[Memory]) -> set[UUID]:
    return {support.source for memory in memories for support in memory.supports}


async def erase_memory(tx: Transaction, head: Head[Memory]) -> None:
    """The memory is locked, after its subject's turn for ties was taken."""
    await erase_memories(tx, [head])


async def erase_memories(tx: Transaction, heads: Sequence[Head[Memory]]) -> None:
    """Of one subject and partition, and locked likewise."""
    head = heads[0]
    own, spared = dict[UUID, Memory](), set[str]()
    for one in heads:
        copies, names = await _with_copies(tx, one)
        own, spared = own | copies, spared | names
    memories, _ = await _with_followers(tx, own)
    saying = {stream: memory for stream, memory in memories.items() if stream in own or not memory.is_reply}
    if worded := [memory for memory in saying.values() if memory.is_own_words and not memory.is_reply]:
        saying |= await _in_background(tx, head, partial(says_the_same, worded=worded))
    lenders = await tx.lock_all({tie.anchor for memory in saying.values() for tie in memory.ties if tie.lends})
    questions = [stream for stream, lender in lenders.items() if lender.state.is_reply]
    untraced = {source for memory in saying.values() for source in memory.former_sources}
    untraced = {*untraced, *await links.untraced(tx.conn, tx.workspace, head.state.place, Kind.BATCH)}

    repeats = await _repeats(tx, list(saying.values()), spared, untraced)
    said = _as_first_said(saying, repeats)
    only_replies = all(one.state.is_reply for one in heads)
    restating = {} if only_replies else await _in_background(tx, head, partial(_restates, said))
    memories, borrowers = await _with_followers(tx, [*saying, *questions, *restating])
    if distilled := await _distilled_from_replies(tx, heads, memories.values()):
        memories, borrowers = await _with_followers(tx, [*memories, *distilled])
    messages = await message_erasure.behind(tx, memories.values())
    messages += await message_erasure.replying_to(tx, [*messages, *(repeat.slot for repeat in repeats)])
    messages += await message_erasure.restating(tx, untraced, said)

    await erase(tx, memories)
    for borrower in (await tx.lock_all(borrowers)).values():
        after = tx.add(borrower, LenderErased())
        await erase_before(tx, after, after.seq)
    await message_erasure.erase_messages(tx, messages, repeats)


async def _with_copies(tx: Transaction, head: Head[Memory]) -> tuple[dict[UUID, Memory], set[str]]:
    """It and its ended copies; and the names of its texts that a live memory, which stays, says too."""
    names = {*names_of(head.state), ""}  # a memory has none if another held its name when it got its text
    found = await streams.find(tx.conn, Selection.around(tx.workspace, head.kind, head.state.place, names=names))
    ended = states_of(await tx.lock_all([row.stream for row in found if not row.live]))
    copies = {stream: memory for stream, memory in ended.items() if is_copy(memory, head.state)}
    return {head.stream: head.state, **copies}, {
        row.place.name for row in found if row.live and row.stream != head.stream
    }


async def _repeats(tx: Transaction, saying: list[Memory], spared: set[str], batches: set[UUID]) -> list[Repeat]:
    if not batches:
        return []
    roles = {memory.role for memory in saying}  # the question before an answer is not what the memory says
    behind = (slot.message for slot in await message_erasure.behind(tx, saying))
    messages = [message for message in behind if message and (message.role in roles or "" in roles)]
    return await message_erasure.repeating(tx, batches, Repeats(saying, messages, spared))


def _as_first_said(own: Mapping[UUID, Memory], repeats: Iterable[Repeat]) -> Restatements:
    """A reply restates only what was said before it, which may be in a message that no longer supports the memory."""
    times = [memory.said_at for memory in own.values()]
    times += [support.said_at for memory in own.values() for support in memory.supports]
    times += [slot.message.said_at for slot, _ in repeats if slot.message and slot.message.said_at]
    return Restatements(
        {s: replace(one, supports=(), said_at=min(times)) for s, one in own.items() if not one.is_reply}
    )


def _restates(said: Restatements, reply: Memory) -> bool:
    """In any of its versions."""
    texts = (reply.revision, *reply.earlier) if reply.is_reply else ()
    return any(said.in_reply(text.content, reply.said_at) for text in texts)


async def _in_background(tx: Transaction, head: Head[Memory], wanted: Callable[[Memory], bool]) -> dict[UUID, Memory]:
    """Among the replies of the same subject, and the messages that are kept behind their facts."""

    def among(candidates: Mapping[UUID, Memory]) -> dict[UUID, Memory]:
        return {stream: memory for stream, memory in candidates.items() if wanted(memory)}

    rows = await streams.find(tx.conn, Selection.around(tx.workspace, head.kind, head.state.place, prefix=BACKGROUND))
    found: dict[UUID, Memory] = {}
    async for heads in message_erasure.in_steps(tx, [row.stream for row in rows]):
        found |= await asyncio.to_thread(among, states_of(heads))
    return found


async def _distilled_from_replies(
    tx: Transaction, heads: Iterable[Head[Memory]], doomed: Iterable[Memory]
) -> list[UUID]:
    """What a language model took from the assistant's messages that go. Erasing one such fact spares the others."""
    said = {support.said for one in doomed if one.is_reply and one.is_own_words for support in one.supports}
    said -= {support.said for head in heads if head.state.gist for support in head.state.supports}
    resting = await tx.lock_all({link.stream for link in await links.to_parts(tx.conn, tx.workspace, said)})
    return [stream for stream, one in resting.items() if one.state.is_reply and one.state.gist]


async def _with_followers(tx: Transaction, first: Collection[UUID]) -> tuple[dict[UUID, Memory], set[UUID]]:
    """These memories and those that go with them; and those that only borrowed from one."""
    doomed = new = states_of(await tx.lock_all(first))
    borrowers: set[UUID] = set()
    while new:
        tied = states_of(await tx.lock_all({*await links.followers(tx.conn, tx.workspace, new)} - doomed.keys()))
        new = {s: one for s, one in tied.items() if any(tie.anchor in new and not tie.lends for tie in one.ties)}
        doomed, borrowers = doomed | new, borrowers | tied.keys()
    return doomed, borrowers - doomed.keys()
