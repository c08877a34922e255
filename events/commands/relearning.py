"""Queueing stored messages for the language model again."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.memories.distilling import may_learn_again
from events.domain.memories.model import Memory, Said
from events.domain.memories.parts import message_part
from events.domain.messages.model import Messages
from events.domain.model import Kind, Place
from events.errors import Conflict
from events.store import links, streams, tasks, undistilled
from events.store.head import Head, states_of
from events.store.log import Log
from events.store.pending import Lane
from events.store.streams import Selection
from events.store.transaction import Transaction

SOURCES_A_STEP = 50
NO_MODEL = "There is no language model to learn with. Set MEMFOLD_LLM_URL and MEMFOLD_LLM_MODEL on the server."


@dataclass
class Relearning:
    messages: int = 0
    characters: int = 0  # in those messages
    skipped: int = 0
    task: UUID | None = None  # None in a dry run


async def relearn(log: Log, caller: Caller, subject: str | None, *, dry_run: bool, has_model: bool) -> Relearning:
    """Of one subject, or of all that the caller may change. If it is cut short, what was queued stays so."""
    caller.require_write(Verb.ADMIN)
    caller.require_write(Verb.WRITE, None if subject is None else Place(caller.own_partition, subject))
    if not (has_model or dry_run):
        raise Conflict(NO_MODEL)
    selection = Selection.writable(caller, subject=subject, kinds=(Kind.BATCH, Kind.CONVERSATION), live=True)
    async with log.db.connection() as conn:
        sources = [row.stream for row in sorted(await streams.find(conn, selection), key=lambda row: row.at)]
    total, queued = Relearning(task=None if dry_run else tasks.new_id()), 0

    async def step(some: list[UUID], tx: Transaction) -> list[tuple[Head[Messages], list[int], int]]:
        heads = await (tx.reader.heads(tx.conn, tx.workspace, some) if dry_run else tx.lock_all(some))
        taught = {link.stream for link in await links.to_sources(tx.conn, tx.workspace, some) if link.active}
        memories = states_of(await tx.reader.heads(tx.conn, tx.workspace, taught))
        chosen = await asyncio.to_thread(_choose, list(heads.values()), list(memories.values()))
        if total.task:
            tx.continue_task(total.task, queued)
            for source, numbers, _ in chosen:
                if numbers:
                    places = {str(number): number for number in numbers}
                    await undistilled.add(tx.conn, source, places, after_seq=source.seq - 1, again=True)
                    await tx.revisit(source)
        return chosen

    for start in range(0, len(sources), SOURCES_A_STEP):
        work = partial(step, sources[start : start + SOURCES_A_STEP])
        for source, numbers, skipped in await log.transact(caller.workspace, caller.actor, work):
            said = (source.state.messages[number] for number in numbers)
            total.characters += sum(len(message.content) for message in said if message)
            total.messages, total.skipped = total.messages + len(numbers), total.skipped + skipped
            queued += bool(numbers)
    if total.task and not queued:
        async with log.db.connection() as conn:
            place = Place(caller.own_partition, subject or caller.subject or "")
            await tasks.record_finished(conn, caller.workspace, total.task, Kind.BATCH, place)
    log.wake([Lane.LEARN])
    return total


def _choose(sources: list[Head[Messages]], memories: list[Memory]) -> list[tuple[Head[Messages], list[int], int]]:
    """For each source, the numbers of the messages to read again, and how many are skipped."""
    taught: dict[Said, list[Memory]] = defaultdict(list)
    for memory in memories:
        for support in memory.supports:
            taught[support.said].append(memory)
    chosen = []
    for source in sources:
        numbers, skipped = [], 0
        for number, message in enumerate(source.state.messages if source.state.live else ()):
            own = taught[Said(source.stream, message_part(number, message))] if message else []
            if message is None or source.state.verbatim or not may_learn_again(own):
                skipped += 1
            elif own or message.role in source.state.roles:
                numbers.append(number)
        chosen.append((source, numbers, skipped))
    return chosen
