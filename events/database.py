"""The connection pool, and what Postgres's failures mean to a caller."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import orjson
import psycopg
from psycopg import errors
from psycopg.types.json import set_json_dumps, set_json_loads
from psycopg_pool import AsyncConnectionPool

from events.errors import Busy, Unavailable

Connection = psycopg.AsyncConnection[Any]
T = TypeVar("T")

CONNECTION_WAIT_SECONDS = 5
RACE_ATTEMPTS = 8
# The second limit frees the locks of a process that was paused in mid-transaction.
TRANSACTION_LIMITS = "SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '20s'"
LOST_RACE = (errors.UniqueViolation, errors.DeadlockDetected)


class Database:
    """Connections are in autocommit mode: a lone statement is its own transaction."""

    def __init__(self, url: str, *, size: int, configure: Callable[[Connection], Awaitable[None]]) -> None:
        async def prepare(conn: Connection) -> None:
            set_json_dumps(orjson.dumps, conn)
            set_json_loads(orjson.loads, conn)
            await configure(conn)

        self.url = url
        self._pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            url,
            min_size=1,
            max_size=size,
            open=False,
            configure=prepare,
            timeout=CONNECTION_WAIT_SECONDS,
            # Giving up early lets the next request try again, instead of waiting out a long backoff.
            reconnect_timeout=1,
            kwargs={"autocommit": True, "connect_timeout": CONNECTION_WAIT_SECONDS},
        )

    async def open(self) -> None:
        await self._pool.open()

    async def close(self) -> None:
        await self._pool.close()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        conn = None
        try:
            conn = await self._pool.getconn()
            yield conn
        except errors.LockNotAvailable as error:
            raise Busy("The item stayed busy with other writes. Nothing was written; try again.") from error
        except errors.DeadlockDetected:
            raise
        except (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout) as error:
            if conn is not None and conn.broken:
                await self._pool.drain()  # the server went away, so the idle connections are dead too
            cause = "out of disk space" if isinstance(error, errors.DiskFull) else "unavailable"
            raise Unavailable(f"The database is {cause}. Try again shortly.") from error
        finally:
            if conn is not None:
                await self._pool.putconn(conn)

    async def transact(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Run `work` in a transaction, and again from the start if it loses a race."""
        for attempt in range(RACE_ATTEMPTS):
            try:
                async with self.connection() as conn, conn.transaction():
                    await conn.execute(TRANSACTION_LIMITS, prepare=False)
                    return await work(conn)
            except LOST_RACE:
                await asyncio.sleep(random.uniform(0, 0.005 * 2**attempt))
        raise Busy("The write kept colliding with others. Nothing was written; try again.")

    async def rows(self, query: str, parameters: Any = None) -> list[Any]:
        async with self.connection() as conn:
            return await rows(conn, query, parameters)


async def rows(conn: Connection, query: str, parameters: Any = None) -> list[Any]:
    return await (await conn.execute(query, parameters, binary=True)).fetchall()


def records(items: Any) -> str:
    """Rows as one JSON parameter for `json_to_recordset`: far cheaper to send than an array a column."""
    return orjson.dumps(items, default=lambda data: "\\x" + data.hex()).decode()
