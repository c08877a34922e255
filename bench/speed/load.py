"""A minimal HTTP client. It shares the cores with the server, where a full client would be what is measured."""

import asyncio
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

import orjson
import uvloop


def request(method: str, target: str, key: str, body: Any = None) -> bytes:
    content = b"" if body is None else orjson.dumps(body)
    head = (
        f"{method} {target} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
    )
    return head.encode() + content


class Connection:
    async def open(self, url: str) -> "Connection":
        address = urlsplit(url)
        self._reader, self._writer = await asyncio.open_connection(address.hostname, address.port, limit=2**22)
        return self

    async def send(self, message: bytes) -> bytes:
        """The body of the reply, which must be a success."""
        self._writer.write(message)
        head = await self._reader.readuntil(b"\r\n\r\n")
        body = await self._reader.readexactly(int(head.partition(b"content-length:")[2].partition(b"\r")[0]))
        if head[9:10] != b"2":
            raise RuntimeError(f"{head[9:12].decode()}: {body[:300].decode()}")
        return body

    def close(self) -> None:
        self._writer.close()


def throughput(
    url: str, nth: Callable[[int], bytes], *, clients: int, seconds: float, most: int, also: Sequence[str] = ()
) -> tuple[int, float]:
    """Send numbered requests from several clients, until time or requests run out. Returns their count and time.

    With `also`, the requests go to those servers and the first in turn.
    """

    async def run() -> tuple[int, float]:
        connections = [[await Connection().open(one) for one in (url, *also)] for _ in range(clients)]
        numbers, answered, started = itertools.count(), 0, time.perf_counter()

        async def client(own: list[Connection]) -> None:
            nonlocal answered
            while time.perf_counter() - started < seconds and (number := next(numbers)) < most:
                await own[number % len(own)].send(nth(number))
                answered += 1
            for connection in own:
                connection.close()

        await asyncio.gather(*map(client, connections))
        return answered, time.perf_counter() - started

    return uvloop.run(run())


def latencies(url: str, messages: list[bytes]) -> list[float]:
    """Milliseconds for each request, sent one at a time."""

    async def run() -> list[float]:
        connection, taken = await Connection().open(url), []
        for message in messages:
            started = time.perf_counter()
            await connection.send(message)
            taken.append((time.perf_counter() - started) * 1000)
        connection.close()
        return taken

    return uvloop.run(run())
