"""Sync and async from one source.

An operation is a generator that yields what it needs done: a request to send, a pause, or an item for its caller.
It does no I/O itself. `Sync` and `Async` do that, and `@operation` and `@listing` make a method of either sort.
"""

import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from dataclasses import dataclass
from functools import update_wrapper, wraps
from typing import IO, Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

import httpx

P = ParamSpec("P")
T = TypeVar("T")

PIECE_BYTES = 2**18


@dataclass(frozen=True)
class Send:
    """Answered with the `httpx.Response`, or with the `httpx.RequestError` that came instead."""

    arguments: dict[str, Any]
    source: IO[bytes] | None = None  # sent whole as the body
    sink: Callable[[bytes], None] | None = None  # given a successful answer's body, piece by piece

    def streamed(self, wrap: Callable[[Iterator[bytes]], Any]) -> dict[str, Any]:
        if (file := self.source) is None:
            return self.arguments
        headers = {"Content-Length": str(file.seek(0, os.SEEK_END)), "Content-Type": "application/x-ndjson"}
        file.seek(0)
        content = wrap(iter(lambda: file.read(PIECE_BYTES), b""))
        return self.arguments | {"headers": headers | self.arguments["headers"], "content": content}


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class Item(Generic[T]):
    value: T


Steps = Generator[Send | Pause, Any, T]
Items = Generator[Send | Pause | Item[T], Any, None]


class Sync:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    def run(self, steps: Steps[T]) -> T:
        answer = None
        while True:
            try:
                step = steps.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result
            answer = self._do(step)

    def iterate(self, steps: Items[T]) -> Iterator[T]:
        answer = None
        while step := _next(steps, answer):
            answer = (yield step.value) if isinstance(step, Item) else self._do(step)

    def _do(self, step: Send | Pause) -> Any:
        if isinstance(step, Pause):
            return time.sleep(step.seconds)
        try:
            if step.sink is None:
                return self.http.request(**step.streamed(iter))
            with self.http.stream(**step.arguments) as response:
                if not response.is_success:
                    response.read()
                    return response
                for piece in response.iter_bytes():
                    step.sink(piece)
                return response
        except httpx.RequestError as error:
            return error


class Async:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.http = http

    async def run(self, steps: Steps[T]) -> T:
        answer = None
        while True:
            try:
                step = steps.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result
            answer = await self._do(step)

    async def iterate(self, steps: Items[T]) -> AsyncIterator[T]:
        answer = None
        while step := _next(steps, answer):
            answer = (yield step.value) if isinstance(step, Item) else await self._do(step)

    async def _do(self, step: Send | Pause) -> Any:
        import asyncio  # slow to import, and only this driver needs it

        if isinstance(step, Pause):
            return await asyncio.sleep(step.seconds)
        try:
            if step.sink is None:
                return await self.http.request(**step.streamed(_awaited))
            async with self.http.stream(**step.arguments) as response:
                if not response.is_success:
                    await response.aread()
                    return response
                async for piece in response.aiter_bytes():
                    step.sink(piece)
                return response
        except httpx.RequestError as error:
            return error


async def _awaited(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece


def _next(steps: Items[T], answer: Any) -> Send | Pause | Item[T] | None:
    try:
        return steps.send(answer)
    except StopIteration:
        return None


def collected(steps: Items[T]) -> Steps[list[T]]:
    """A whole listing, as one operation."""
    values, answer = [], None
    while step := _next(steps, answer):
        if isinstance(step, Item):
            values.append(step.value)
        answer = None if isinstance(step, Item) else (yield step)
    return values


Mode = TypeVar("Mode", Sync, Async)
Mode_co = TypeVar("Mode_co", covariant=True)


class Driven(Protocol[Mode_co]):
    @property
    def _driver(self) -> Mode_co: ...


class operation(Generic[P, T]):
    """A method that returns its result, or an awaitable of it under the async driver.

    Another operation includes it with `yield from Class.method.steps(instance, ...)`.
    """

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self.steps = steps
        update_wrapper(self, steps)  # type: ignore[arg-type]

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Driven[Sync], owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Driven[Async], owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        steps, driver = self.steps.__get__(instance), instance._driver

        def call(*args: Any, **kwargs: Any) -> Any:
            return driver.run(steps(*args, **kwargs))

        # Frameworks that take a method as a tool ask whether it is a coroutine function.
        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        return wraps(steps)(call_async if isinstance(driver, Async) else call)


class listing(Generic[P, T]):
    """A method that returns an iterator, or an async one under the async driver."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Items[T]]) -> None:
        self.steps = steps
        update_wrapper(self, steps)  # type: ignore[arg-type]

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Driven[Sync], owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, instance: Driven[Async], owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        steps = self.steps.__get__(instance)
        return wraps(steps)(lambda *args, **kwargs: instance._driver.iterate(steps(*args, **kwargs)))
