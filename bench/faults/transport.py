"""HTTP to API processes that come and go. It is minimal because it shares the cores with them."""

import asyncio
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlencode

import orjson

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    body: str | Mapping[str, Any] | None = None  # markdown or JSON
    headers: Mapping[str, str] = field(default_factory=dict)

    def encoded(self, key: str) -> bytes:
        content = self.body.encode() if isinstance(self.body, str) else orjson.dumps(self.body) if self.body else b""
        headers = {
            "Host": "localhost",
            "Authorization": f"Bearer {key}",
            "Content-Type": "text/markdown" if isinstance(self.body, str) else "application/json",
            "Content-Length": len(content),
            **self.headers,
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{self.method} {self.path}?{urlencode(self.query)} HTTP/1.1\r\n{lines}\r\n".encode() + content


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: Any  # without the envelope of /api/v2

    @property
    def is_busy(self) -> bool:
        """Nothing was written, and the same request may be sent again."""
        return self.status == 429 or (self.status == 503 and self.body.get("code", "").endswith("_busy"))


class Endpoint:
    """One life of one API process."""

    def __init__(self, host: str, port: int) -> None:
        self._address = host, port
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self._idle:
            reader, writer = self._idle.pop()
            if not (reader.at_eof() or writer.is_closing()):  # the server closes one that stays idle
                return reader, writer
            writer.close()
        return await asyncio.open_connection(*self._address)

    async def send(self, message: bytes) -> Reply:
        reader, writer = await self._connection()
        try:
            writer.write(message)
            status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.lower().split(": ", 1) for line in lines)
            body = orjson.loads(await reader.readexactly(int(headers["content-length"])))
        except BaseException:
            writer.close()
            raise
        self._idle.append((reader, writer))
        return Reply(int(status.split()[1]), headers, body.get("data", body))

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()


class Balancer:
    """Sends each request to any API process that is up."""

    def __init__(self) -> None:
        self.endpoints: list[Endpoint] = []

    async def send(self, message: bytes, rng: random.Random, patience: float = TIMEOUT_SECONDS) -> Reply | None:
        """None if no reply came."""
        while not self.endpoints:
            await asyncio.sleep(0.05)
        try:
            async with asyncio.timeout(patience):
                return await rng.choice(self.endpoints).send(message)
        except (OSError, asyncio.IncompleteReadError):
            return None
