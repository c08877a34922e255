"""The words that the screen objected to, wherever they came with a memory."""

import asyncio
from bisect import bisect_left
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple
from uuid import UUID

import orjson
import regex

from events.domain.memories.model import Memory
from events.domain.memories.parts import message_index
from events.domain.messages.model import Messages
from events.store.head import Head
from events.store.log import Log
from events.text.screen import instructs, screen

AROUND_CHARACTERS = 160
WORD_END = regex.compile(r"\S(?=\s|$)|[\p{Han}\p{Hiragana}\p{Katakana}]")


class Flagged(NamedTuple):
    where: str
    before: str
    words: str
    after: str


async def of(log: Log, heads: Collection[Head[Any]]) -> dict[UUID, list[Flagged]]:
    flagged = [head for head in heads if isinstance(head.state, Memory) and head.state.trust.flag]
    if not flagged:
        return {}
    sources = await log.heads(
        flagged[0].workspace, {one.source for head in flagged for one in head.state.supports[-1:]}
    )
    return await asyncio.to_thread(lambda: {head.stream: list(_found(head.state, sources)) for head in flagged})


def _found(memory: Memory, sources: dict[UUID, Head[Any]]) -> Iterator[Flagged]:
    texts = {"its text": memory.content, "the speaker's name": memory.speaker}
    for support in memory.supports[-1:]:
        source = sources[support.source].state if support.source in sources else None
        if not screen(memory.content):
            messages = source.messages[message_index(support.parts[0]) :] if isinstance(source, Messages) else ()
            said = messages[0].content if messages and messages[0] else support.quote
            texts["what it was taken from"] = said or ""
        texts["the session's id"] = support.session if support.session and instructs(support.session) else ""
        texts["a message's id"] = next(filter(instructs, support.message_ids), "")
        texts["its metadata"] = orjson.dumps(support.metadata).decode()
    return (_narrowed(where, text) for where, text in texts.items() if screen(text))


def _narrowed(where: str, text: str) -> Flagged:
    """The screen says only whether a text offends, so the first and shortest run of words that does is searched for."""
    ends = [found.end() for found in WORD_END.finditer(text)]
    last = min(bisect_left(ends, True, key=lambda end: bool(screen(text[:end]))), len(ends) - 1)
    end, starts = ends[last], [0, *ends[:last]]
    start = starts[max(bisect_left(starts, True, key=lambda start: not screen(text[start:end])) - 1, 0)]
    before = "…" * (start > AROUND_CHARACTERS) + text[max(start - AROUND_CHARACTERS, 0) : start]
    after = text[end : end + AROUND_CHARACTERS] + "…" * (len(text) > end + AROUND_CHARACTERS)
    return Flagged(where, before, text[start:end], after)
