"""Telling a frozen Postgres from a slow query, which no timeout on the query can."""

import asyncio
import os
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from events.store.server import Server

SUSPICIOUS_SECONDS = 1
PROBE_SECONDS = 2  # the least that libpq allows
PROBES = 2  # one could also time out because this process stood still


class Watchdog:
    """While a query is slow it tries a new connection. If that meets silence too, it cuts off all who wait."""

    def __init__(self, server: Server, on_frozen: Callable[[], Awaitable[None]]) -> None:
        self.lent: dict[psycopg.AsyncConnection[Any], float] = {}  # since when, on the monotonic clock
        self._url = server.session_url or server.url
        self._meets_pooler = server.pooled and not server.session_url  # which takes a connection in Postgres's place
        self._on_frozen = on_frozen

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(SUSPICIOUS_SECONDS / 2)
            if await self._is_frozen():
                for conn in self.lent:
                    _cut_off(conn)
                await self._on_frozen()

    async def _is_frozen(self) -> bool:
        for _ in range(PROBES):
            before = time.monotonic() - SUSPICIOUS_SECONDS
            slow = any(
                since < before and conn.info.transaction_status == TransactionStatus.ACTIVE
                for conn, since in self.lent.items()
            )
            if not (slow and await self._meets_silence()):
                return False
        return True

    async def _meets_silence(self) -> bool:
        try:
            probe = await psycopg.AsyncConnection.connect(self._url, connect_timeout=PROBE_SECONDS, autocommit=True)
        except psycopg.OperationalError as error:  # a refusal, such as for too many clients, is an answer
            return isinstance(error, psycopg.errors.ConnectionTimeout)
        try:
            return self._meets_pooler and not await _answers(probe)
        finally:
            await probe.close()


async def _answers(conn: psycopg.AsyncConnection[Any]) -> bool:
    # Not under a timeout: a query that is cancelled waits for the server to agree.
    asking = asyncio.create_task(conn.execute("SELECT", prepare=False))
    try:
        answered, _ = await asyncio.wait([asking], timeout=PROBE_SECONDS)
        return bool(answered)
    finally:
        _cut_off(conn)
        with suppress(psycopg.Error):
            await asking


def _cut_off(conn: psycopg.AsyncConnection[Any]) -> None:
    """Unlike closing it, this wakes the query that waits on the socket."""
    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(conn.fileno())) as line:
        line.shutdown(socket.SHUT_RDWR)
