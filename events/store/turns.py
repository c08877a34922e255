"""Sharing a process's scarce things, such as connections and threads, among workspaces and their subjects."""

import asyncio
import os
from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

WORKSPACE_SHARE = 3 / 4  # of what the other workspaces leave
SUBJECT_SHARE = 2 / 3  # of what the other subjects leave of that


class Party(NamedTuple):
    workspace: Hashable
    subject: Hashable


# Whom the running task works for. With nobody, it works for the whole process, and may take whatever is free.
acting_for: ContextVar[Party | None] = ContextVar("acting_for", default=None)

_alone = WeakValueDictionary[Party | None, asyncio.Lock]()


def one_at_a_time() -> asyncio.Lock:
    """For work that keeps Python busy. Several threads of it finish no sooner, and each delays the event loop."""
    return _alone.setdefault(acting_for.get(), asyncio.Lock())


class Turns:
    """Nobody may take all that is left, so a newcomer need not wait for a holder, however long that holds on."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._by_workspace = Counter[Hashable]()
        self._by_party = Counter[Party]()
        self._waiting: dict[Party | None, deque[asyncio.Future[None]]] = {}

    def has_room(self, party: Party | None) -> bool:
        if party is None:
            return self._free > 0
        by_workspace, by_subject = self._by_workspace[party.workspace], self._by_party[party]
        room = WORKSPACE_SHARE * (self._free + by_workspace) - by_workspace
        return room > 0 and by_subject < SUBJECT_SHARE * (room + by_subject)

    def take_if_free(self, party: Party | None) -> bool:
        if taken := self.has_room(party):
            self._count(party, 1)
        return taken

    def take_anyway(self, party: Party) -> None:
        self._count(party, 1)

    async def take(self, party: Party | None, timeout: float | None = None) -> None:
        if self.take_if_free(party):
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(party, deque()).append(turn)
        try:
            async with asyncio.timeout(timeout):
                await turn
        except BaseException:
            if not turn.cancelled():  # it came just too late
                self.give_back(party)
            raise

    def give_back(self, party: Party | None) -> None:
        self._count(party, -1)
        while due := [waiter for waiter in self._waiting if self.has_room(waiter)]:
            party = min(due, key=self._holdings)
            queue = self._waiting.pop(party)
            if not (turn := queue.popleft()).cancelled():
                self._count(party, 1)
                turn.set_result(None)
            if queue:
                self._waiting[party] = queue  # now the last among equals

    def _holdings(self, party: Party | None) -> tuple[int, int]:
        return (self._by_workspace[party.workspace], self._by_party[party]) if party else (0, 0)

    def _count(self, party: Party | None, change: int) -> None:
        self._free -= change
        if party:
            self._by_workspace[party.workspace] += change
            self._by_party[party] += change
            if not self._by_party[party]:
                del self._by_party[party]
            if not self._by_workspace[party.workspace]:
                del self._by_workspace[party.workspace]


class SharedThreads(ThreadPoolExecutor):
    """As a loop's default executor, it makes every `asyncio.to_thread` wait for its party's turn."""

    def __init__(self, size: int = min(32, (os.cpu_count() or 1) + 4)) -> None:
        super().__init__(size, "shared")
        self._turns = Turns(size)

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        party, loop = acting_for.get(), asyncio.get_running_loop()
        if not self._turns.take_if_free(party):
            return asyncio.run_coroutine_threadsafe(self._in_turn(party, partial(work, *arguments, **options)), loop)
        # At once, as each pass of the loop would wait for whatever else is ready.
        started = super().submit(work, *arguments, **options)
        started.add_done_callback(lambda _: loop.call_soon_threadsafe(self._turns.give_back, party))
        return started

    async def _in_turn(self, party: Party | None, work: Callable[[], T]) -> T:
        await self._turns.take(party)
        try:
            return await asyncio.wrap_future(super().submit(work))
        finally:
            self._turns.give_back(party)
