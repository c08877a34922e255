"""Erasures under faults. Each text has a canary, which must afterwards be in no reply and no table."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import cycle
from typing import Any

from bench.faults.client import Client
from bench.faults.history import Rule, Violation
from bench.faults.items import Unanswered, coin, v2
from bench.faults.transport import Request
from tests.canaries import canaries_in, new_canary, sentence

SUBJECT_PREFIX = "erased-"  # the checker of writes leaves these subjects to this module
PAUSE_SECONDS = 0.3
ATTEMPTS = 20


class Owner:
    """A subject that writes something, and gives the request that erases it. A write in doubt ends its turn."""

    def __init__(self, client: Client, name: str) -> None:
        self.client, self.name = client, name
        self.canaries: list[str] = []

    def text(self) -> str:
        self.canaries.append(new_canary(self.client.rng))
        return sentence(self.canaries[-1], len(self.canaries))

    async def write(self, request: Request) -> Any:
        if not (reply := await self.client.send(request)) or reply.status >= 300:
            raise Unanswered
        return reply.body

    async def task_of(self, written: Any, wait: float) -> Any:
        return await self.write(Request("GET", f"/api/v2/tasks/{written['task_id']}", {"wait": wait}))

    async def memory_file(self) -> Request:
        path, query = "/v1/memory/files/memory.md", {"entity_id": self.name}
        for _ in range(2):
            written = await self.write(Request("PATCH", path, query, {"op": "append", "content": self.text()}))
        await self._let_a_worker_start(written)
        return Request("DELETE", path, {**query, "hard": "true"})

    async def document(self) -> Request:
        query = {"entity_id": self.name, "wait": 0}
        made = await self.write(Request("POST", "/v1/documents", {**query, "extract_facts": "true"}, self.text()))
        path = f"/v1/documents/{made['doc_id']}"
        await self._let_a_worker_start(await self.write(Request("PUT", path, query, self.text())))
        return Request("DELETE", path, {"hard": "true"})

    async def path_file(self) -> Request:
        for _ in range(2):
            body = {"space": self.name, "path": "/a.md", "text": self.text()}
            await self._let_a_worker_start(await self.write(Request("PUT", "/v1/files", body=body)))
        return Request("DELETE", "/v1/files", {"space": self.name, "path": "/a.md", "hard": "true"})

    async def memory(self) -> Request:
        """With a reply, and a repeat that may still be queued."""
        said = self.text()
        messages = [{"role": "user", "content": said}, {"role": "assistant", "content": self.text()}]
        add = v2("memory/add", mode="chat", user_id=self.name, session_id="only", messages=messages)
        if not (learned := (await self.task_of(await self.write(add), 5)).get("memory_ids")):
            raise Unanswered
        await self.write(add)
        return v2("memory/delete", id=learned[0], hard=True)

    async def subject(self) -> Request:
        for kind in (self.memory_file, self.document, self.path_file):
            await kind()
        messages = [{"role": "user", "content": self.text()}]
        await self.write(v2("memory/add", mode="chat", user_id=self.name, messages=messages))
        return v2("subjects/erase", user_id=self.name)

    async def _let_a_worker_start(self, written: Any) -> None:
        """An erasure comes before a worker's step, in the middle of it or after it."""
        if coin(self.client):
            await self.task_of(written, round(self.client.rng.uniform(0, 1), 2))


KINDS: list[Callable[[Owner], Awaitable[Request]]] = [
    Owner.document,
    Owner.path_file,
    Owner.memory,
    Owner.memory_file,
    Owner.subject,
]


class Erasures:
    def __init__(self) -> None:
        self.count = 0
        self._erased: dict[str, str] = {}  # what was erased with each canary
        self._kept: set[str] = set()
        self._kinds = cycle(KINDS)
        self._owners = 0

    async def run(self, client: Client) -> None:
        kept = False
        while not client.shared.stopping:
            self._owners += 1
            owner = Owner(client, f"{SUBJECT_PREFIX}{self._owners}")
            with suppress(Unanswered):
                if kept:
                    await self._write_and_erase(owner, next(self._kinds))
                else:  # if the search for canaries could not find these, its silence would mean nothing
                    await owner.path_file()
                    self._kept.update(owner.canaries)
                    kept = True
            await asyncio.sleep(client.rng.uniform(0, 3) if client.shared.has_enough else PAUSE_SECONDS)

    async def _write_and_erase(self, owner: Owner, kind: Callable[[Owner], Awaitable[Request]]) -> None:
        client, erasure, in_doubt = owner.client, await kind(owner), False
        for _ in range(ATTEMPTS):
            reply = await client.send(erasure)
            if reply and (reply.status == 200 or (reply.status == 404 and in_doubt)):
                break
            in_doubt |= reply is None or (reply.status >= 500 and not reply.is_busy)
        else:
            raise Unanswered
        self.count += 1
        self._erased |= dict.fromkeys(owner.canaries, f"{kind.__name__} of {owner.name}")
        for read in (
            v2("history/list", user_id=owner.name),
            v2("search", user_id=owner.name, query=" ".join(owner.canaries), method="lexical"),
        ):
            if (reply := await client.send(read)) and reply.status == 200 and canaries_in(repr(reply.body)):
                client.shared.violations.append(Violation(Rule.CANARY, f"{read.path} shows {owner.name}'s words"))

    def check(self, stored: Mapping[str, Collection[str]]) -> Iterator[Violation]:
        """`stored` says where in the database each canary is."""
        for canary in self._erased.keys() & stored.keys():
            yield Violation(Rule.CANARY, f"the {self._erased[canary]} is in {', '.join(sorted(stored[canary]))}")
        for canary in self._kept - stored.keys():
            yield Violation(Rule.LOST, f"{canary} was not erased, and is in no table")
