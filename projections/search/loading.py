"""Loading a model once for a process, so that nobody has to wait for a hub that does not answer."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from events.errors import Unavailable

RETRY_SECONDS = 30.0
POLL_SECONDS = 0.02

T = TypeVar("T")


@dataclass
class _Attempt:
    failure: str | None  # its own once it has ended, and until then that of the one before
    thread: threading.Thread = field(init=False)
    asked_hub_at: float = math.inf
    ended_at: float = math.inf


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


def downloading() -> None:
    """The load under way needs the network from here on, so `at_hand` stops waiting for it."""
    if attempt := _attempt.get(None):
        attempt.asked_hub_at = min(attempt.asked_hub_at, time.monotonic())


def cache_first(load: Callable[[bool], T]) -> T:
    """The hub's clients ask the network even about cached files, unless told to use only those."""
    try:
        return load(True)
    except (OSError, ValueError):
        downloading()
        return load(False)


class Loader(Generic[T]):
    """Each load has a thread of its own. A failure raises Unavailable, and stands for RETRY_SECONDS."""

    def __init__(self, what: str, open_model: Callable[[str], T]) -> None:
        self._what = what
        self._open = open_model
        self._loaded: dict[str, T] = {}
        self._attempts: dict[str, _Attempt] = {}
        self._lock = threading.Lock()

    def load(self, name: str) -> T:
        """Blocks for as long as it takes."""
        if name not in self._loaded:
            self._start(name).thread.join()
        return self._result(name)

    async def at_hand(self, name: str, *, download_seconds: float = 0) -> T:
        """Waits for a first load from the disk, for so much of a first download, and never for a second try."""
        if name not in self._loaded:
            attempt = self._start(name)
            while (
                attempt.thread.is_alive()
                and not attempt.failure
                and time.monotonic() < attempt.asked_hub_at + download_seconds
            ):
                await asyncio.sleep(POLL_SECONDS)
        return self._result(name)

    def _result(self, name: str) -> T:
        with suppress(KeyError):
            return self._loaded[name]
        raise Unavailable(self._attempts[name].failure or f"The {self._what} {name!r} is still being downloaded.")

    def _start(self, name: str) -> _Attempt:
        with self._lock:
            last = self._attempts.get(name)
            if last and time.monotonic() < last.ended_at + RETRY_SECONDS:
                return last
            attempt = self._attempts[name] = _Attempt(last.failure if last else None)
            attempt.thread = threading.Thread(target=self._run, args=(name, attempt), name="loader", daemon=False)
            attempt.thread.start()
            return attempt

    def _run(self, name: str, attempt: _Attempt) -> None:
        _attempt.set(attempt)
        try:
            self._loaded[name] = self._open(name)
        except Exception as error:  # the hub, the tokenizer and each runtime have errors of their own
            attempt.failure = f"The {self._what} {name!r} could not be loaded: {error}"
            attempt.ended_at = time.monotonic()
