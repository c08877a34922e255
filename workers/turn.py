"""The turn to replay. One replay has it at a time, and one that a person asked for comes before an upgrade's."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psycopg

from events.errors import Conflict
from events.store.database import Connection, Database, rows

SILENCE_SECONDS = 20  # after which Postgres takes the turn from a replay whose process has stalled
SILENCE_LIMITS = ("idle_session_timeout", "idle_in_transaction_session_timeout")
POLL_SECONDS = 0.2
TURN = "hashtextextended('replay', 0)"
ASKED = "hashtextextended('replay asked for', 0)"  # held by a person's replay, from before it has the turn


class AlreadyReplaying(Conflict):
    pass


@asynccontextmanager
async def sole_turn(db: Database, *, asked_for: bool = True) -> AsyncIterator[Connection]:
    """Be the only replay. Whatever a replay that has lost its turn must not do, it does on this connection."""
    async with db.session() as guard:

        async def take(lock: str) -> bool:
            return bool((await rows(guard, f"SELECT pg_try_advisory_lock({lock})"))[0][0])

        over = asyncio.Event()

        async def stay_alive() -> None:
            while not over.is_set():
                with suppress(psycopg.Error):  # the guard's next use finds out
                    await guard.execute("SELECT", prepare=False)
                with suppress(TimeoutError):
                    await asyncio.wait_for(over.wait(), SILENCE_SECONDS / 5)

        heartbeat = asyncio.create_task(stay_alive())
        try:
            if not await take(ASKED if asked_for else TURN):
                raise AlreadyReplaying("Another replay is running.")
            for limit in SILENCE_LIMITS:
                await guard.execute(f"SET {limit} = '{SILENCE_SECONDS}s'")
            while asked_for and not await take(TURN):  # an upgrade has it, and is about to give way
                await asyncio.sleep(POLL_SECONDS)
            yield guard
        finally:
            over.set()
            await heartbeat
            if not guard.broken:
                resets = "".join(f"RESET {limit};" for limit in SILENCE_LIMITS)
                await guard.execute(f"{resets} SELECT pg_advisory_unlock_all()", prepare=False)


async def is_asked_for(db: Database) -> bool:
    """Whether a person's replay is running or waiting, from the command line or as a task."""
    return bool(
        await db.rows(
            f"""SELECT FROM replay_request UNION ALL SELECT FROM pg_locks
            WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = {ASKED}
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
        )
    )
