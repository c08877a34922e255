"""An item is something that clients write and read. It records each request and what that should do to it.

Several clients work on an item at once, until it has had its share of writes and another takes its place.
"""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from bench.faults.client import Client
from bench.faults.history import ABSENT, History, Not, Read, State, Write
from bench.faults.transport import Reply, Request

KEYS = 40  # an item of an API without `acting_principal` takes each write from another key
GONE: State = {"live": False}

Effect = Callable[[State], State]
Seen = dict[str, State]  # by part
View = Callable[[Client], Awaitable[Seen]]


def becomes(text: str | Callable[[str], str], **fields: Any) -> Effect:
    """A new version, with this text or with what this function makes of the old one."""
    return lambda state: {
        "live": True,
        "version": state["version"] + 1,
        "text": text if isinstance(text, str) else text(state["text"]),
        **fields,
    }


def sets(**fields: Any) -> Effect:
    return lambda _: fields


def at_version(version: int) -> dict[str, str]:
    return {"If-Match": f'"{version}"'}


class Item(ABC):
    lifespan: ClassVar[int] = KEYS  # in writes
    names_principals: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.history = History(name)
        self.doomed = False  # to be erased, which takes its idempotency keys: no request may be left in flight
        self._known: dict[str, State] = defaultdict(lambda: ABSENT)  # to base writes on; it may be out of date

    @property
    def turn(self) -> int:
        return len(self.history.writes)

    @property
    def line(self) -> str:
        """Text that no other write to the item has. It is short, since workers embed it."""
        return f"entry {self.turn}\n"

    @property
    def is_last_turn(self) -> bool:
        return self.turn == self.lifespan - 1

    async def open(self, client: Client) -> bool:
        """Create it, and say whether that is known to have worked."""
        return True

    @abstractmethod
    async def change(self, client: Client) -> Reply | None:
        """Make one write. The reply is given only if it is an acknowledgement."""

    @property
    @abstractmethod
    def views(self) -> Sequence[View]:
        """The ways to read it. The first tells a writer what it needs to know."""

    @property
    def final_views(self) -> Sequence[View]:
        return self.views

    async def read(self, client: Client, view: View, *, final: bool = False) -> None:
        """Record what a view shows. Raises `Unanswered` if it got no answer."""
        sent = time.monotonic()
        for part, saw in (await view(client)).items():
            self.history.reads.append(Read(view.__name__, part, saw, sent, time.monotonic(), final))
            self._known[part] = {**self._known[part], **{k: v for k, v in saw.items() if not isinstance(v, Not)}}

    async def _write(
        self, client: Client, action: str, request: Request, effect: Effect, *, keyed: bool = False, **details: Any
    ) -> Reply | None:
        turn = self.turn
        key = client.shared.keys[0 if self.names_principals else turn]
        principal = f"turn-{turn}" if self.names_principals else key.principal
        if self.names_principals:
            request = replace(request, query={**request.query, "acting_principal": principal})
        if keyed:
            request = self._with_key(request, f"turn-{turn}")
        write = Write(action=action, principal=principal, effect=effect, **details)
        self.history.writes.append(write)
        if reply := await client.write(write, request, key, keyed=keyed, may_hang_up=not self.doomed):
            known = self._known[write.part]
            self._known[write.part] = known = {**known, **effect(known)}
            write.version = (reply.body.get("record") or reply.body.get("procedure") or reply.body).get("version")
            known["version"] = write.version or known["version"]
        return reply

    def _with_key(self, request: Request, key: str) -> Request:
        return replace(request, headers={**request.headers, "Idempotency-Key": key})


class Unanswered(Exception):
    pass


async def fetch(client: Client, request: Request) -> Any:
    """The body of a read's reply, or None for a 404."""
    reply = await client.send(request)
    if reply is None or reply.status not in (200, 404):
        raise Unanswered(f"{request.method} {request.path} got {reply or 'no reply'}")
    return reply.body if reply.status == 200 else None


def shown(body: Any, text: str | None = None) -> State:
    if not body:
        return GONE
    content = {"text": body[text].removeprefix("[unverified] ")} if text else {}
    return {"live": True, "version": body["version"], **content}


def coin(client: Client) -> bool:
    return client.rng.random() < 0.5


def v2(route: str, **body: Any) -> Request:
    return Request("POST", f"/api/v2/{route}", body=body)
