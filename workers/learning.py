"""Running the extractor on what is new in a source."""

import asyncio
from collections.abc import Collection, Sequence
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
from events.domain.registry import TEACHES
from events.errors import MemfoldError
from events.store import links
from events.store.head import Head
from events.store.log import Log
from events.text.screen import screen, strip_marker
from projections.search.finder import MAX_QUERY_CHARACTERS, Finder
from projections.search.query import Scope
from workers.extraction import Known, Statement, verbatim
from workers.extraction.llm import LanguageModel
from workers.transcript import Transcript, in_order, other_sources

KNOWN_QUERIES = 8
KNOWN_A_QUERY = 12


class Lesson(NamedTuple):
    findings: Sequence[Finding]
    gone: Collection[str]  # the parts that the source no longer has
    context: Collection[Head[Messages]] = ()  # the other batches that the findings depend on


class Learner:
    def __init__(self, log: Log, finder: Finder, model: LanguageModel | None) -> None:
        self._log = log
        self._finder = finder
        self.model = model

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
        fresh = [statement for part, statement in parts.items() if part not in seen]
        if self.model and fresh:
            fresh = await self.model.distil_note(fresh, known=await self._known(source, [s.text for s in fresh]))
        said_at = file.attributes.get("said_at")
        when = datetime.fromisoformat(said_at) if said_at else file.updated_at
        zone = file.attributes.get("zone", "")

        def finding(statement: Statement) -> Finding:
            part = statement_part(statement.quote if self.model else statement.text)
            support = Support(source=source.stream, parts=(part,), said_at=when, quote=statement.other_words, zone=zone)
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
        earlier = await self._earlier(source)

        def read() -> tuple[Transcript, list[Finding]]:
            transcript = Transcript(source, earlier, seen)
            return transcript, [*([] if self.model else transcript.in_own_words()), *transcript.replies()]

        transcript, findings = await asyncio.to_thread(read)
        needed = other_sources(findings)
        if not await self._are_learned(source.workspace, needed):
            return None
        if self.model:
            turns = await asyncio.to_thread(lambda: transcript.turns)
            known = await self._known(source, [turn.text for turn in turns if turn.role in batch.roles])
            statements = await self.model.distil(turns, roles=batch.roles, known=known)
            findings += await asyncio.to_thread(transcript.findings, statements)
        return Lesson(in_order(findings), gone, [one for one in earlier if self.model or one.stream in needed])

    async def _earlier(self, source: Head[Messages]) -> list[Head[Messages]]:
        """The batches before it in its session, in order, as far back as its first exchange may begin."""
        batch = source.state
        if not (batch.session and batch.first_position):
            return []
        opens_exchange = batch.messages[0] and batch.messages[0].role == "user"
        limit = 2 if opens_exchange else BATCHES_AN_EXCHANGE
        async with self._log.db.connection() as conn:
            found = await sessions.latest(
                conn, self._log.reader, source.workspace, batch.place, limit, before=source.stream
            )
        return found[::-1]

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

    async def _known(self, source: Head[Any], texts: Sequence[str]) -> list[Known]:
        """The subject's memories that these texts are likeliest to repeat or contradict."""
        place = source.state.place
        scope = Scope(source.workspace, {TEACHES[source.kind].value: [place.subject]}, partition=place.partition)
        size = max(1, -(-len(texts) // KNOWN_QUERIES))
        known = {}
        for start in range(0, len(texts), size):
            query = "\n".join(texts[start : start + size])[:MAX_QUERY_CHARACTERS]
            for found in await self._finder.find(scope, query, limit=KNOWN_A_QUERY):
                memory = found.head.state
                known[found.head.stream] = Known(str(found.head.stream), memory.content, memory.said_at)
        return list(known.values())
