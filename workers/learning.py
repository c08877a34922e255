"""Learning what is new in a source in its own words, and queueing it for the language model if there is one."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from events.commands import learning, sessions
from events.domain.files.model import File
from events.domain.memories.learning import Finding
from events.domain.memories.model import Support
from events.domain.memories.parts import message_index, message_part, parts_read, statement_part
from events.domain.messages.exchanges import BATCHES_AN_EXCHANGE
from events.domain.messages.model import Messages
from events.errors import MemfoldError
from events.store import links
from events.store.head import Head
from events.store.log import Log
from events.text.screen import screen, strip_marker
from workers.extraction import Statement, verbatim
from workers.transcript import Transcript, in_order, other_sources


class Lesson(NamedTuple):
    findings: Sequence[Finding]
    gone: Collection[str]  # the parts that the source no longer has
    context: Collection[Head[Messages]] = ()  # the other batches that the findings depend on
    for_model: Mapping[str, int] | None = None  # the parts to distil, each with its place in the source


class Learner:
    def __init__(self, log: Log, *, with_model: bool = False) -> None:
        self._log = log
        self._with_model = with_model

    async def learn(self, source: Head[Any]) -> bool:
        """Whether the source, as it is at this head, has now been learned from."""
        async with self._log.db.connection() as conn:
            learned_seq = await links.learned_seq(conn, source)
            if learned_seq >= source.seq:
                return True
            linked = {
                link.part for link in await links.to_sources(conn, source.workspace, [source.stream]) if link.active
            }
            author = await links.author(conn, source)
        if author is None:
            return False
        lesson: Lesson | None = Lesson([], linked)
        if source.state.live and isinstance(source.state, File):
            lesson = await self._from_note(source, linked, learned_seq)
        elif source.state.live:
            lesson = await self._from_messages(source, linked, learned_seq)
        if lesson is None:
            return False
        return await self._log.transact(source.workspace, author, lambda tx: learning.record(tx, source, *lesson))

    async def _from_note(self, source: Head[File], linked: set[str], learned_seq: int) -> Lesson:
        file = source.state
        statements = await asyncio.to_thread(lambda: verbatim.from_note(strip_marker(file.content.decode())))
        parts = {statement_part(statement.text): statement for statement in statements}
        # A statement may have taught nothing, or a memory that has since been erased.
        seen = linked if parts.keys() <= linked else linked | await self._read_before(source, learned_seq, linked)
        if self._with_model:
            places = {part: place for place, part in enumerate(parts) if part not in seen}
            return Lesson([], linked - parts.keys(), for_model=places)
        fresh = [statement for part, statement in parts.items() if part not in seen]

        def finding(statement: Statement) -> Finding:
            support = note_support(source, (statement_part(statement.text),), statement.other_words)
            return statement.finding(support, screen(statement.quote))

        return Lesson(await asyncio.to_thread(lambda: list(map(finding, fresh))), linked - parts.keys())

    async def _from_messages(self, source: Head[Messages], linked: set[str], learned_seq: int) -> Lesson | None:
        """None while a batch that it continues has yet to be learned from."""
        batch = source.state
        parts = {message_part(index, message) for index, message in enumerate(batch.messages) if message}
        seen = linked | await self._read_before(source, learned_seq, linked)
        # An erased message takes only the memory that was deleted with it, not the others that it taught.
        erased = {index for index, message in enumerate(batch.messages) if message is None}
        gone = {part for part in linked - parts if message_index(part) not in erased}
        if parts <= seen:
            return Lesson([], gone)
        earlier = await batches_before(self._log, source)
        new = {message_index(part) for part in parts - seen}

        def read() -> tuple[Transcript, list[Finding]]:
            transcript = Transcript(source, earlier, new)
            own = transcript.behind_facts() if self._with_model else transcript.in_own_words()
            return transcript, [*own, *transcript.replies()]

        transcript, findings = await asyncio.to_thread(read)
        needed = other_sources(findings)
        if not await self._are_learned(source.workspace, needed):
            return None
        for_model = {str(number): number for number in transcript.to_distil()} if self._with_model else None
        return Lesson(in_order(findings), gone, [one for one in earlier if one.stream in needed], for_model)

    async def _are_learned(self, workspace: UUID, sources: Collection[UUID]) -> bool:
        if not sources:
            return True
        async with self._log.db.connection() as conn:
            to_be_tried = await links.learning_of(conn, workspace, sources)
        if not all(to_be_tried.values()):
            raise MemfoldError("It answers a message whose task failed. Retry that task first, and then this one.")
        return not to_be_tried

    async def _read_before(self, source: Head[Any], learned_seq: int, linked: set[str]) -> set[str]:
        if not learned_seq:
            return set()
        async with self._log.db.connection() as conn:
            then = await self._log.reader.at(conn, source.workspace, {source.stream: learned_seq})
        return await asyncio.to_thread(parts_read, then[source.stream].state, linked) if then else set()


async def batches_before(log: Log, source: Head[Messages]) -> list[Head[Messages]]:
    """The batches before it in its session, in order, as far back as its first exchange may begin."""
    batch = source.state
    if not (batch.session and batch.first_position):
        return []
    opens_exchange = batch.messages[0] and batch.messages[0].role == "user"
    limit = 2 if opens_exchange else BATCHES_AN_EXCHANGE
    async with log.db.connection() as conn:
        found = await sessions.latest(conn, log.reader, source.workspace, batch.place, limit, before=source.stream)
    return found[::-1]


def note_support(note: Head[File], parts: tuple[str, ...], quote: str | None) -> Support:
    said_at, zone = note.state.attributes.get("said_at"), note.state.attributes.get("zone", "")
    when = datetime.fromisoformat(said_at) if said_at else note.state.updated_at
    return Support(source=note.stream, parts=parts, said_at=when, quote=quote, zone=zone)
