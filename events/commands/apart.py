"""Running a command that cannot go in steps, because it is all or nothing, without holding up the event loop."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from events.domain.access import Caller
from events.store import streams
from events.store.log import Log

P = ParamSpec("P")
T = TypeVar("T")

FEW_STREAMS = 200  # a command cannot take long over fewer, and a new connection would cost it more


def apart(
    command: Callable[Concatenate[Log, Caller, P], Awaitable[T]],
) -> Callable[Concatenate[Log, Caller, P], Awaitable[T]]:
    """Give it a thread with an event loop, a connection and a cache of heads of its own."""

    @wraps(command)
    async def run(log: Log, caller: Caller, /, *arguments: P.args, **options: P.kwargs) -> T:
        async def alone() -> T:
            async with log.twin() as own:
                return await command(own, caller, *arguments, **options)

        if await _holds_few(log, caller):
            return await command(log, caller, *arguments, **options)
        return await asyncio.to_thread(lambda: asyncio.run(alone()))

    return run


async def _holds_few(log: Log, caller: Caller) -> bool:
    async with log.db.connection() as conn:
        found = [await streams.some(conn, streams.Selection(workspace=one), FEW_STREAMS) for one in caller.workspaces]
    return sum(map(len, found)) < FEW_STREAMS
