"""One window of a line: read it, ask the model, and log its facts together with the progress."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from events.commands import learning
from events.domain.memories import distilling
from events.domain.memories.model import Memory
from events.domain.policy import Policy
from events.identity import workspaces
from events.store import links, undistilled
from events.store.head import Head
from events.store.log import Log
from events.store.transaction import Transaction
from events.store.undistilled import Turn, Waiting
from projections.search.finder import Finder
from workers.distilling import known
from workers.distilling.reading import Reading, read
from workers.extraction import wording
from workers.language_model.facts import Fact
from workers.language_model.model import LanguageModel
from workers.language_model.windows import Passage, Window

RECORDING_TRIES = 5  # each loses only to a write within milliseconds


class Step:
    """With no model, as after one was taken out of the settings, what waits is learned in its own words."""

    def __init__(self, log: Log, finder: Finder, turn: Turn, waiting: Sequence[Waiting]) -> None:
        self._log, self._finder, self._turn, self._waiting = log, finder, turn, waiting
        self.parts: set[str] | None = None  # those that were sent, and so are to blame for a failure
        self.changed: list[Head[Any]] = []

    async def run(self, source: Head[Any], model: LanguageModel | None) -> None:
        async with self._log.db.connection() as conn:
            policy = await workspaces.policy(conn, source.workspace)
        reading = await read(self._log, source, self._waiting, policy)
        if model is None and self._waiting[0].again:
            reading.passages.clear()
        learned = [passage for passage in reading.passages if passage.learn]
        if model is None or not learned:
            await self._record(reading, learned, _in_own_words(source, learned), [])
            return
        window = Window.opening(reading.passages, model.provider, policy.extraction_instructions, self._turn.setbacks)
        self.parts = reading.parts_of(window.learned)
        candidates = await self._known(reading, window)
        window = window.knowing(map(known.as_known, candidates))
        shown = {memory.id for memory in window.known.values()}
        facts = await model.distil(window)
        for _ in range(RECORDING_TRIES):
            if not await self._try_recording(window, facts, [one for one in candidates if one.stream in shown], policy):
                return

    async def _known(self, reading: Reading, window: Window) -> list[Head[Memory]]:
        found = await known.likeliest(self._finder, reading.source, list(window.passages.values()))
        if not self._waiting[0].again:
            return found
        messages = reading.read_again(window.learned)
        last = max(passage.said_at for passage in window.learned if passage.said_at)
        return [head for head in found if not distilling.is_up_for_review(head.state, messages, last)]

    async def _try_recording(
        self, window: Window, facts: list[Fact], shown: list[Head[Memory]], policy: Policy
    ) -> bool:
        """True if it is worth another try. The reply is dropped if anything that the model read has gone since."""
        stream = self._waiting[0].stream
        heads = await self._log.heads(self._turn.workspace, [stream, *(head.stream for head in shown)])
        if stream not in heads or not all(_still_says(heads.get(head.stream), head) for head in shown):
            return False
        reading = await read(self._log, heads.pop(stream), self._waiting, policy)
        if not set(map(_words, window.passages.values())) <= set(map(_words, reading.passages)):
            return False
        return not await self._record(reading, window.learned, facts, list(heads.values()))

    async def _record(
        self, reading: Reading, learned: Sequence[Passage], facts: Sequence[Fact], shown: Sequence[Head[Any]]
    ) -> bool:
        source, again = reading.source, reading.read_again(learned)
        findings = await asyncio.to_thread(lambda: [*reading.own_words(again), *reading.findings(facts)])
        taught = [head.stream for head in reading.consulted if isinstance(head.state, Memory)]
        rule = (
            partial(distilling.decide_again, again)
            if again
            else partial(distilling.decide_first, reading.messages_of(learned))
        )
        async with self._log.db.connection() as conn:
            author = await links.author(conn, source)

        async def work(tx: Transaction) -> list[Head[Any]] | None:
            if not await learning.lock_unchanged(tx, source, [*reading.consulted, *shown]):
                return None
            if await undistilled.is_first(tx.conn, self._turn, self._waiting[0]):
                await learning.teach(tx, source, findings, taught=taught, rule=rule)
                await undistilled.settle(tx.conn, tx.workspace, source.stream, *reading.progress(learned))
            return tx.appended

        appended = await self._log.transact(source.workspace, author, work) if author else None
        self.changed = appended or []
        return appended is not None


def _words(passage: Passage) -> tuple[str, str, bool]:
    """Without its time, which for a note moves with each edit."""
    return passage.part, passage.text, passage.learn


def _still_says(now: Head[Memory] | None, then: Head[Memory]) -> bool:
    return bool(now and now.state.live and not now.state.withheld and now.state.content == then.state.content)


def _in_own_words(source: Head[Any], passages: Sequence[Passage]) -> list[Fact]:
    roles = getattr(source.state, "roles", ("",))
    kept = (one for one in passages if one.role in roles and not wording.is_filler(one.text))
    return [Fact(text=one.text, category=wording.category_of(one.text), sources=(one,)) for one in kept]
