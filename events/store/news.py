"""Waiting for something to be committed, without asking Postgres over and over.

News names a workspace that was written to, or a task or a stream whose work has ended. It is only a hint to look
again: whoever waits also looks every few seconds, and often while no news can arrive.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

RECHECK_SECONDS = 3
FIRST_PAUSE_SECONDS, LAST_PAUSE_SECONDS = 0.005, 0.25


class News:
    def __init__(self, announce: Callable[[Collection[UUID]], None] = lambda _: None) -> None:
        self.announce = announce
        """Tell every process, after the commit. Any thread may."""
        self.is_wanted = asyncio.Event()
        self.is_arriving = False
        self.is_closed = False
        self._waiting: dict[UUID, set[asyncio.Event]] = {}

    def heard(self, topics: Iterable[UUID]) -> None:
        for topic in topics:
            for stirred in self._waiting.get(topic, ()):
                stirred.set()

    def set_arriving(self, arriving: bool) -> None:
        """Some may have been missed just before or after."""
        if arriving != self.is_arriving:
            self.is_arriving = arriving
            self.heard(self._waiting)

    def close(self) -> None:
        """The process is draining, so every long poll should answer with what it has."""
        self.is_closed = True
        self.heard(self._waiting)

    @contextmanager
    def watch(self, topics: Collection[UUID], seconds: float) -> Iterator["Watch"]:
        """Enter before the first look, so that nothing falls between a look and the wait."""
        stirred, topics = asyncio.Event(), set(topics)
        for topic in topics:
            self._waiting.setdefault(topic, set()).add(stirred)
        try:
            yield Watch(self, stirred, seconds)
        finally:
            for topic in topics:
                self._waiting[topic].remove(stirred)
                if not self._waiting[topic]:
                    del self._waiting[topic]


class Watch:
    def __init__(self, news: News, stirred: asyncio.Event, seconds: float) -> None:
        self._news = news
        self._stirred = stirred
        self._deadline = time.monotonic() + seconds
        self._pause = FIRST_PAUSE_SECONDS

    @property
    def is_over(self) -> bool:
        return self._news.is_closed or time.monotonic() >= self._deadline

    async def wait(self, at_least: float = 0) -> None:
        """Until it is worth looking again. The pause grows with each look, which bounds the cost of others' news."""
        self._news.is_wanted.set()
        await asyncio.sleep(min(max(self._pause, min(at_least, RECHECK_SECONDS)), self._deadline - time.monotonic()))
        self._pause = min(self._pause * 1.25, LAST_PAUSE_SECONDS)
        if self._news.is_arriving:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(RECHECK_SECONDS, self._deadline - time.monotonic())):
                    await self._stirred.wait()
        self._stirred.clear()
