"""Learning what is new in a source in its own words, and queueing it for the language model if there is one."""

import asyncio
import time
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from cachetools import TTLCache

from events.commands import learning, sessions
from events.domain.files.model import File
from events.domain.memories.learning import Finding
from events.domain.memories.model import Support
from events.domain.memories.parts import message_index, parts_of, parts_read, statement_part
from events.domain.messages.exchanges import BATCHES_AN_EXCHANGE
from events.domain.messages.model import Messages, MessagesAppended
from events.errors import MemfoldError
from events.store import links
from events.store.head import CACHE_SECONDS, Head
from events.store.log import Log
from events.text.screen import screen, strip_marker
from workers.extraction import verbatim
from workers.lessons import Lesson, Piece, pieces_of
from workers.transcript import Transcript, in_order, other_sources

CHANGES_CACHED = 120_000


class Progress(NamedTuple):
    finished: bool  # the source, as it was at this head, has been learned from
    memories: Sequence[UUID] = ()  # those that steps short of the last one changed


class Learner:
    def __init__(self, log: Log, *, with_model: bool = False) -> None:
        self._log = log
        self._with_model = with_model
        self._unfinished: TTLCache[bytes, Lesson] = TTLCache(  # by the hash of the source's head
            CHANGES_CACHED, CACHE_SECONDS, getsizeof=lambda lesson: min(len(lesson), CHANGES_CACHED)
        )

    async def learn(self, source: Head[Any]) -> Progress:
        """Take the next step with a source. Most need only one."""
        lesson = self._unfinished.pop(source.hash, None)
        async with self._log.db.connection() as conn:
            learned_seq, place = await links.learning_place(conn, source)
            if learned_seq >= source.seq:
                return Progress(True)
            author = await links.author(conn, source)
        started = time.monotonic()
        if lesson is None or place < lesson.start:
            lesson = await self._lesson(source, learned_seq)
        if author is None or lesson is None:
            return Progress(False)
        # Another step may have to read the source again, which must not come to take most of the time.
        until, memories = 2 * time.monotonic() - started, list[UUID]()
        while True:
            stride, lesson = lesson.split(place)
            changed = await self._log.transact(source.workspace, author, partial(learning.record, source, stride))
            if changed is None or stride.end is None:
                return Progress(changed is not None, memories)
            place, memories = stride.end, memories + changed
            if time.monotonic() >= until:
                self._unfinished[source.hash] = lesson
                return Progress(False, memories)

    async def _lesson(self, source: Head[Any], learned_seq: int) -> Lesson | None:
        if (appended := await self._only_appended(source, learned_seq)) is not None:
            return await self._from_new_messages(source, appended, [])
        async with self._log.db.connection() as conn:
            linked = await links.parts_in_use(conn, source)
        if not source.state.live:
            return Lesson(gone=list(linked))
        if isinstance(source.state, File):
            return await self._from_note(source, linked, learned_seq)
        return await self._from_messages(source, linked, learned_seq)

    async def _only_appended(self, source: Head[Any], learned_seq: int) -> range | None:
        """The numbers of a conversation's new messages, if nothing else has changed. The old ones need no reading."""
        if not isinstance(source.state, Messages) or learned_seq < max(source.base_seq, 1):
            return None
        async with self._log.db.connection() as conn:
            events = [one.event for one in await self._log.reader.recorded(conn, source, after=learned_seq)]
        added = [len(event.messages) for event in events if isinstance(event, MessagesAppended)]
        total = len(source.state.messages)
        return range(total - sum(added), total) if len(added) == source.seq - learned_seq else None

    async def _from_note(self, source: Head[File], linked: set[str], learned_seq: int) -> Lesson:
        content = source.state.content
        parts = await asyncio.to_thread(
            lambda: {statement_part(one.text): one for one in verbatim.from_note(strip_marker(content.decode()))}
        )
        # A statement may have taught nothing, or a memory that has since been erased.
        seen = linked if parts.keys() <= linked else linked | await self._read_before(source, learned_seq, linked)

        def piece(place: int, part: str) -> Piece:
            if self._with_model:
                return Piece(place, (), part)
            statement = parts[part]
            support = note_support(source, (part,), statement.other_words)
            return Piece(place, (statement.finding(support, screen(statement.quote)),), None)

        def lesson() -> Lesson:
            pieces = [piece(place, part) for place, part in enumerate(parts) if part not in seen]
            return Lesson(pieces=pieces, gone=[part for part in linked if part not in parts])

        return await asyncio.to_thread(lesson)

    async def _from_messages(self, source: Head[Messages], linked: set[str], learned_seq: int) -> Lesson | None:
        batch = source.state
        parts = await asyncio.to_thread(parts_of, batch)
        seen = linked | await self._read_before(source, learned_seq, linked)
        # An erased message takes only the memory that was deleted with it, not the others that it taught.
        erased = {index for index, message in enumerate(batch.messages) if message is None}
        gone = [part for part in linked - parts if message_index(part) not in erased]
        return await self._from_new_messages(source, {message_index(part) for part in parts - seen}, gone)

    async def _from_new_messages(self, source: Head[Messages], new: Collection[int], gone: list[str]) -> Lesson | None:
        """None while a batch that it continues has yet to be learned from."""
        if not new:
            return Lesson(gone=gone)
        batch, earlier = source.state, await batches_before(self._log, source)
        with_model = self._with_model and not batch.verbatim

        def read() -> tuple[Transcript, list[Finding]]:
            transcript = Transcript(source, earlier, new)
            own = transcript.behind_facts() if with_model else transcript.in_own_words()
            return transcript, [*own, *transcript.replies()]

        transcript, findings = await asyncio.to_thread(read)
        needed = other_sources(findings)
        if not await self._are_learned(source.workspace, needed):
            return None
        for_model = {number: str(number) for number in transcript.to_distil()} if with_model else {}
        placed = (((one.support.position or 0) - batch.first_position, one) for one in in_order(findings))
        context = [one for one in earlier if one.stream in needed]
        return Lesson(pieces=pieces_of(placed, for_model), gone=gone, context=context)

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
