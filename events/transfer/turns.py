"""An export or an import holds a database connection for as long as it runs, so only a few run at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from events.errors import Busy

AT_ONCE = 2  # in one process
WAIT_SECONDS = 20

_turns = asyncio.Semaphore(AT_ONCE)


@asynccontextmanager
async def turn() -> AsyncIterator[None]:
    try:
        await asyncio.wait_for(_turns.acquire(), WAIT_SECONDS)
    except TimeoutError:
        raise Busy("Other exports or imports are under way. Try again when they end.", retry_after=30) from None
    try:
        yield
    finally:
        _turns.release()
