"""Running the extractor on what is new in a source."""

import asyncio
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from events.commands import learning
from events.domain.files.model import File
from events.domain.memories.learning import Finding
from events.domain.memories.model import Support
from events.domain.memories.parts import message_index, message_part, parts_read, statement_part
from events.domain.messages.model import Messages
from events.domain.model import Kind
from events.domain.registry import TEACHES
from events.store import links
from events.store.head import Head
from events.store.log import Log
from events.text.screen import screen, strip_marker
from projections.search.finder import MAX_QUERY_CHARACTERS, Finder
from projections.search.query import Scope
from workers.extraction import Known, Statement, Turn, verbatim
from workers.extraction.llm import LanguageModel

KNOWN_QUERIES = 8
KNOWN_A_QUERY = 12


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
        findings: list[Finding] = []
        gone: Collection[str] = linked
        if source.state.live and isinstance(source.state, File):
            findings, gone = await self._from_note(source, linked, learned_seq)
        elif source.state.live:
            findings, gone = await self._from_messages(source, linked, learned_seq)
        return await self._log.transact(
            source.workspace, author, lambda tx: learning.record(tx, source, findings, gone)
        )

    async def _from_note(
        self, source: Head[File], linked: set[str], learned_seq: int
    ) -> tuple[list[Finding], set[str]]:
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

        def finding(statement: Statement) -> Finding:
            part = statement_part(statement.quote if self.model else statement.text)
            support = Support(source=source.stream, parts=(part,), said_at=when, quote=_quote(source, statement))
            return _finding(statement, "", support, screen(statement.quote))

        return await asyncio.to_thread(lambda: list(map(finding, fresh))), linked - parts.keys()

    async def _from_messages(
        self, source: Head[Messages], linked: set[str], learned_seq: int
    ) -> tuple[list[Finding], set[str]]:
        batch = source.state
        messages = {message_part(index, message): message for index, message in enumerate(batch.messages) if message}
        seen = linked | await self._read_before(source, learned_seq, linked)
        # An erased message takes only the memory that was deleted with it, not the others that it taught.
        erased = {index for index, message in enumerate(batch.messages) if message is None}
        gone = {part for part in linked - messages.keys() if message_index(part) not in erased}
        first = next((place for place, part in enumerate(messages) if part not in seen), None)
        if first is None:
            return [], gone
        turns = [
            Turn(part, message.role, strip_marker(message.content), message.speaker, message.said_at)
            for part, message in list(messages.items())[max(first - 1, 0) :]  # a reply needs its question
        ]
        if self.model:
            known = await self._known(source, [turn.text for turn in turns if turn.role in batch.roles])
            statements = await self.model.distil(turns, roles=batch.roles, known=known)
        else:
            statements = await asyncio.to_thread(verbatim.from_turns, turns, roles=batch.roles)

        def findings() -> list[Finding]:
            # The whole message is screened: a secret cut in two may look harmless in halves.
            flags = {turn.key: screen(turn.text) or screen(turn.speaker) for turn in turns if turn.role in batch.roles}
            found = []
            for statement in statements:
                part = statement.turns[0]
                if part not in seen:
                    support = Support(
                        source=source.stream,
                        parts=statement.turns,
                        said_at=messages[part].said_at or batch.created_at,
                        quote=_quote(source, statement),
                        message_ids=tuple(id_ for key in statement.turns if (id_ := messages[key].id)),
                        session=batch.session,
                        position=batch.first_position + message_index(part),
                    )
                    found.append(_finding(statement, messages[part].speaker, support, flags.get(part)))
            return found

        return await asyncio.to_thread(findings), gone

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


def _quote(source: Head[Any], statement: Statement) -> str | None:
    """A batch's words are not copied: erasing one of its messages must leave them nowhere."""
    return None if source.kind is Kind.BATCH or statement.quote == statement.text else statement.quote


def _finding(statement: Statement, speaker: str, support: Support, flag: str | None) -> Finding:
    return Finding(
        text=statement.text,
        speaker=speaker,
        category=statement.category,
        confidence=statement.confidence,
        support=support,
        flag=flag or (screen(statement.text) if statement.text != statement.quote else None),
        supersedes=tuple(map(UUID, statement.supersedes)),
    )
