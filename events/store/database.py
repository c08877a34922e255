"""The connection pool, and what Postgres's failures mean to a caller."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import orjson
import psycopg
from cachetools import TTLCache
from psycopg import errors
from psycopg.types.json import set_json_dumps, set_json_loads
from psycopg_pool import AsyncConnectionPool

from events.errors import Busy, NeedsSession, Overran, Unavailable, WritesRefused
from events.store.server import Server, connection_settings
from events.store.turns import Turns, acting_for
from events.store.watchdog import Watchdog

Connection = psycopg.AsyncConnection[Any]
T = TypeVar("T")

CONNECTION_WAIT_SECONDS = 5
OUTAGE_WAIT_SECONDS = 1  # once the server has gone, until it gives a connection again
RACE_ATTEMPTS = 8
LOCK_WAIT_SECONDS = 5
BRIEF_LOCK_WAIT_SECONDS = 0.02
ROWS_AT_A_TIME = 250  # reading more in one go would hold up the event loop
# The second limit frees the locks of a process that was paused in mid-transaction.
TRANSACTION_LIMITS = "SET LOCAL lock_timeout = '{:.0f}ms'; SET LOCAL idle_in_transaction_session_timeout = '20s'"
LOST_RACE = (errors.UniqueViolation, errors.DeadlockDetected)
# A standby, or a managed server whose disk is full, turns read-only.
OUTAGES = (
    psycopg.OperationalError,
    errors.IdleInTransactionSessionTimeout,
    errors.IdleSessionTimeout,
    errors.ReadOnlySqlTransaction,
)
REFUSALS: dict[type[Exception], str] = {
    errors.DiskFull: "out of disk space",
    errors.ReadOnlySqlTransaction: "read-only",
}
OVERRUNS = (errors.QueryCanceled, errors.IdleInTransactionSessionTimeout, errors.ProgramLimitExceeded)
REFUSAL_SECONDS = 60


class Database:
    """Connections are in autocommit mode: a lone statement is its own transaction."""

    def __init__(self, server: Server, *, size: int, configure: Callable[[Connection], Awaitable[None]]) -> None:
        async def prepare(conn: Connection) -> None:
            set_json_dumps(orjson.dumps, conn)
            set_json_loads(orjson.loads, conn)
            if server.pooled:
                conn.prepare_threshold = None
            async with conn.transaction():
                await conn.execute(connection_settings(server.schemas, "LOCAL" if server.pooled else "SESSION"))
                await configure(conn)

        self.server, self.configure = server, configure
        self._pooled_settings = f"; {connection_settings(server.schemas, 'LOCAL')}" if server.pooled else ""
        # Why writes were refused lately, until one is taken. No probe can tell: a full disk has room for some.
        self.refusals: TTLCache[str, None] = TTLCache(len(REFUSALS), REFUSAL_SECONDS)
        self._wait: float = CONNECTION_WAIT_SECONDS
        self._connections = Turns(size)
        self._holders: list[asyncio.Task[Any] | None] = []
        self._lock_waits = Turns(size // 2)
        self._watchdog = Watchdog(server, self._server_lost)
        self._pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            server.url,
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
        self._watching = asyncio.create_task(self._watchdog.watch())

    async def close(self) -> None:
        self._watching.cancel()
        await self._pool.close()

    async def _server_lost(self) -> None:
        self._wait = OUTAGE_WAIT_SECONDS
        await self._pool.drain()  # the idle connections are dead too

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        conn, task = None, asyncio.current_task()
        # Holders who each waited their turn for a second connection would wait for one another.
        party = None if task in self._holders else acting_for.get()
        try:
            await self._connections.take(party, self._wait)
        except TimeoutError:
            raise Unavailable("No database connection came free in time. Try again shortly.") from None
        self._holders.append(task)
        try:
            conn = await self._pool.getconn(self._wait)
            self._wait, self._watchdog.lent[conn] = CONNECTION_WAIT_SECONDS, time.monotonic()
            yield conn
        except errors.LockNotAvailable as error:
            raise Busy("The item stayed busy with other writes. Nothing was written; try again.") from error
        except errors.DeadlockDetected:
            raise
        except OUTAGES as error:
            if conn is not None and (conn.broken or isinstance(error, errors.ReadOnlySqlTransaction)):
                await self._server_lost()
            if cause := REFUSALS.get(type(error)):
                self.refusals[cause] = None
                raise WritesRefused(f"The database is {cause}. Try again shortly.") from error
            if isinstance(error, OVERRUNS):
                raise Overran("The database gave up on work that was too large or too slow for it.") from error
            raise Unavailable("The database is unavailable. Try again shortly.") from error
        finally:
            self._holders.remove(task)
            self._connections.give_back(party)
            if conn is not None:
                del self._watchdog.lent[conn]
                await self._pool.putconn(conn)

    @asynccontextmanager
    async def transaction(self, *, snapshot: bool = False) -> AsyncIterator[Connection]:
        """One that may take as long as it needs, and is not run again. A snapshot only reads."""
        level = "REPEATABLE READ, READ ONLY" if snapshot else "READ COMMITTED"
        async with self.connection() as conn, conn.transaction():
            await conn.execute(f"SET TRANSACTION ISOLATION LEVEL {level}{self._pooled_settings}", prepare=False)
            yield conn

    @asynccontextmanager
    async def session(self) -> AsyncIterator[Connection]:
        """A connection that keeps its settings and locks from one transaction to the next."""
        if not self.server.pooled:
            async with self.connection() as conn:
                yield conn
            return
        if not self.server.direct_url:
            raise NeedsSession(
                "This needs a Postgres session of its own, and MEMFOLD_DATABASE_URL is a pooler in transaction mode. "
                "Set MEMFOLD_DATABASE_SESSION_URL to the same database without that pooler."
            )
        direct = Database(Server(self.server.direct_url, self.server.schemas), size=2, configure=self.configure)
        await direct.open()
        try:
            async with direct.connection() as conn:
                yield conn
        finally:
            await direct.close()

    async def transact(self, work: Callable[[Connection], Awaitable[T]], *, lock_wait: float = LOCK_WAIT_SECONDS) -> T:
        """Run `work` in a transaction, and again from the start if it loses a race.

        Only some of the connections may be used to wait for a lock. Other transactions let go of theirs and come back.
        """
        party, deadline = acting_for.get(), time.monotonic() + lock_wait
        while True:
            may_wait = self._lock_waits.take_if_free(party)
            seconds = max(deadline - time.monotonic() if may_wait else 0, BRIEF_LOCK_WAIT_SECONDS)
            try:
                return await self._transact(work, seconds)
            except Busy as error:
                if not isinstance(error.__cause__, errors.LockNotAvailable) or may_wait or time.monotonic() > deadline:
                    raise
            finally:
                if may_wait:
                    self._lock_waits.give_back(party)
            waited = time.monotonic() - deadline + lock_wait
            await asyncio.sleep(random.uniform(0, min(waited, lock_wait / 5)))

    async def _transact(self, work: Callable[[Connection], Awaitable[T]], lock_wait: float) -> T:
        for attempt in range(RACE_ATTEMPTS):
            try:
                async with self.connection() as conn, conn.transaction():
                    await conn.execute(
                        TRANSACTION_LIMITS.format(lock_wait * 1000) + self._pooled_settings, prepare=False
                    )
                    return await work(conn)
            except LOST_RACE:
                await asyncio.sleep(random.uniform(0, 0.005 * 2**attempt))
        raise Busy("The write kept colliding with others. Nothing was written; try again.")

    async def rows(self, query: str, parameters: Any = None) -> list[Any]:
        async with self.connection() as conn:
            return await rows(conn, query, parameters)


async def rows(conn: Connection, query: str, parameters: Any = None) -> list[Any]:
    cursor = await conn.execute(query, parameters, binary=True)
    found = await cursor.fetchmany(ROWS_AT_A_TIME)
    while len(found) < cursor.rowcount:
        await asyncio.sleep(0)
        found += await cursor.fetchmany(ROWS_AT_A_TIME)
    return found


def records(items: Any) -> str:
    """Rows as one JSON parameter for `json_to_recordset`: far cheaper to send than an array a column."""
    return orjson.dumps(items, default=lambda data: "\\x" + data.hex()).decode()
