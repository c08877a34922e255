"""The things that clients write and read: for each request, what it should do to the item.

Several clients work on an item at once, until it has had its share of writes and another takes its place.
"""

import asyncio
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
        raise Unanswered
    return reply.body if reply.status == 200 else None


def shown(body: Any, text: str | None = None) -> State:
    if not body:
        return GONE
    content = {"text": body[text].removeprefix("[unverified] ")} if text else {}
    return {"live": True, "version": body["version"], **content}


def coin(client: Client) -> bool:
    return client.rng.random() < 0.5


class MemoryFile(Item):
    names_principals = True

    def _request(self, method: str, body: Any = None, headers: dict[str, str] | None = None, **query: Any) -> Request:
        return Request(method, "/v1/memory/files/memory.md", {"entity_id": self.name, **query}, body, headers or {})

    async def erase(self, client: Client) -> None:
        await self._write(client, "erase", self._request("DELETE", hard="true"), sets(), erases=True)

    @property
    def views(self) -> Sequence[View]:
        return self.get_file, self.list_files, self.search_files

    async def get_file(self, client: Client) -> Seen:
        return {"": shown(await fetch(client, self._request("GET")), "content")}

    async def list_files(self, client: Client) -> Seen:
        files = (await fetch(client, Request("GET", "/v1/memory/files", {"entity_id": self.name})))["files"]
        return {"": shown(files and files[0])}

    async def search_files(self, client: Client) -> Seen:
        """Search may lack a file, but what it serves is current."""
        request = Request("GET", "/v1/search", {"q": "entry", "entity_id": self.name, "include_content": "true"})
        hits = (await fetch(client, request))["results"]
        return {"": shown(hits[0] | hits[0]["memory_file"], "content")} if hits else {}


class Ledger(MemoryFile):
    """Blind appends alone, which also race to create it. It lives long enough to get a snapshot."""

    lifespan = 1000

    async def change(self, client: Client) -> Reply | None:
        line = self.line
        request = self._request("PATCH", {"op": "append", "content": line})
        return await self._write(client, "append", request, becomes(lambda text: text + line), keyed=coin(client))


class Profile(MemoryFile):
    """Section edits and rewrites, blind and conditional. It is deleted and written again."""

    lifespan = 80

    async def open(self, client: Client) -> bool:
        return bool(await self.change(client))

    async def change(self, client: Client) -> Reply | None:
        line, known, keyed, dice = self.line, self._known[""], coin(client), client.rng.random()
        whole, unchanged = f"## Status\n{line}## Log\n", {"live": True, "version": known["version"]}
        edit, condition = {"content": line, "create_if_missing": False}, at_version(known["version"])
        if not known["live"]:
            request = self._request("PUT", whole, {"If-None-Match": "*"})
            return await self._write(client, "create", request, becomes(whole), keyed=keyed, requires=GONE)
        if dice < 0.03:
            return await self._write(client, "delete", self._request("DELETE"), sets(**GONE), requires={"live": True})
        if dice < 0.2:
            request = self._request("PUT", whole, condition)
            return await self._write(client, "rewrite", request, becomes(whole), keyed=keyed, requires=unchanged)
        if dice < 0.45:
            request = self._request("PATCH", {"op": "replace_section", "section": "Status", **edit}, condition)
            effect = becomes(lambda text: whole + text.partition("## Log\n")[2])
            return await self._write(client, "replace_section", request, effect, keyed=keyed, requires=unchanged)
        section = "Status" if dice < 0.7 else "Log"
        request = self._request("PATCH", {"op": "append_section", "section": section, **edit})
        effect = becomes(lambda text: text + line if section == "Log" else text.replace("## Log", f"{line}## Log"))
        return await self._write(client, "append_section", request, effect, keyed=keyed, requires={"live": True})


class Document(Item):
    """Blind updates, soft deletes and restores."""

    names_principals = True
    _path: str | None = None

    async def open(self, client: Client) -> bool:
        request = Request("POST", "/v1/documents", {"entity_id": self.name, "wait": 0}, self.line)
        reply = await self._write(client, "insert", request, becomes(self.line), keyed=coin(client))
        self._path = reply and f"/v1/documents/{reply.body['doc_id']}"
        return bool(reply)

    async def change(self, client: Client) -> Reply | None:
        if not self._known[""]["live"]:
            request = Request("POST", f"{self._path}/restore", {"wait": 0})
            return await self._write(client, "restore", request, sets(live=True), requires=GONE)
        if client.rng.random() < 0.05:
            request = Request("DELETE", f"{self._path}")
            return await self._write(client, "delete", request, sets(**GONE), requires={"live": True})
        request = Request("PUT", f"{self._path}", {"entity_id": self.name, "wait": 0}, self.line)
        return await self._write(client, "update", request, becomes(self.line), requires={"live": True})

    async def erase(self, client: Client) -> None:
        await self._write(client, "erase", Request("DELETE", f"{self._path}", {"hard": "true"}), sets(), erases=True)

    @property
    def views(self) -> Sequence[View]:
        return (self.get_document, self.list_documents) if self._path else (self.list_documents,)

    async def get_document(self, client: Client) -> Seen:
        body = await fetch(client, Request("GET", f"{self._path}/text"))
        return {"": {"live": True, "text": body["text"]} if body else GONE}

    async def list_documents(self, client: Client) -> Seen:
        found = (await fetch(client, Request("GET", "/v1/documents", {"entity_id": self.name})))["documents"]
        return {"": shown(found and found[0])}


class Folder(Item):
    """Two path files, which are rewritten alone, and moved and deleted together."""

    FILES = ("a.md", "b.md")

    def _request(self, method: str, path: str = "/v1/files", **details: Any) -> Request:
        return Request(method, path, {"space": self.name, **details.pop("query", {})}, **details)

    async def _put(self, client: Client, path: str, headers: dict[str, str], **details: Any) -> Reply | None:
        text = f"Invoice {self.turn} is paid.\n"
        request = self._request("PUT", body={"path": path, "text": text}, headers=headers)
        return await self._write(
            client, "put", request, becomes(text, path=path), part=path.rpartition("/")[2], **details
        )

    async def open(self, client: Client) -> bool:
        return all(
            [await self._put(client, f"/0/{file}", {"If-None-Match": "*"}, keyed=coin(client)) for file in self.FILES]
        )

    async def change(self, client: Client) -> Reply | None:
        file, dice = client.rng.choice(self.FILES), client.rng.random()
        path, version = self._known[file]["path"] or f"/0/{file}", self._known[file]["version"]
        if self.is_last_turn and dice < 0.5:
            request = self._request("DELETE", query={"prefix": "/"})
            return await self._write(client, "delete", request, sets(**GONE, path=None), streams=2)
        if dice < 0.2:
            return await self._move(client, path.rpartition("/")[0], f"/{self.turn}")
        if dice < 0.6:
            return await self._put(client, path, {"If-Match": "*"}, keyed=coin(client), requires={"path": path})
        requires = {"path": path, "version": version}
        return await self._put(client, path, at_version(version), keyed=coin(client), requires=requires)

    async def _move(self, client: Client, origin: str, target: str) -> Reply | None:
        def effect(state: State) -> State:
            return {"path": state["path"] and state["path"].replace(f"{origin}/", f"{target}/")}

        request = self._request("POST", "/v1/files/move", body={"from": origin, "to": target})
        if reply := await self._write(client, "move", request, effect, streams=2):
            self._known |= {file: {**self._known[file], "path": f"{target}/{file}"} for file in self.FILES}
        return reply

    @property
    def views(self) -> Sequence[View]:
        return self.list_paths, self.get_paths

    async def list_paths(self, client: Client) -> Seen:
        files = (await fetch(client, self._request("GET", query={"prefix": "/"})))["files"]
        listed = {file["path"].rpartition("/")[2]: {**shown(file), "path": file["path"]} for file in files}
        return dict.fromkeys(self.FILES, GONE) | listed

    async def get_paths(self, client: Client) -> Seen:
        seen: Seen = {}
        for file in self.FILES:
            if path := self._known[file]["path"]:
                body = await fetch(client, self._request("GET", query={"path": path}))
                seen[file] = {**shown(body, "text"), "path": path} if body else {"path": Not(path)}
        return seen


def v2(route: str, **body: Any) -> Request:
    return Request("POST", f"/api/v2/{route}", body=body)


class Conversation(Item):
    """Messages, each of which must teach exactly one memory. Those come later, so it is read only at the end."""

    lifespan = 20

    async def change(self, client: Client) -> Reply | None:
        part, text = f"message-{self.turn}", f"I keep bike {self.turn} in Lisbon."
        message = {"role": "user", "content": text, "id": part}
        request = v2("memory/add", mode="chat", user_id=self.name, session_id="only", messages=[message])
        return await self._write(client, "add", request, becomes(text), keyed=coin(client), part=part)

    def _with_key(self, request: Request, key: str) -> Request:
        assert isinstance(request.body, dict)
        return replace(request, body={**request.body, "idempotency_key": key})

    @property
    def views(self) -> Sequence[View]:
        return ()

    @property
    def final_views(self) -> Sequence[View]:
        return (self.list_learned,)

    async def _memories(self, client: Client) -> Any:
        return (await fetch(client, v2("memory/list", memory_type="user", user_id=self.name)))["items"]

    async def list_learned(self, client: Client) -> Seen:
        seen: Seen = {write.part: GONE for write in self.history.writes}
        for memory in await self._memories(client):
            part = " ".join(memory["source_message_ids"])
            seen[f"{part} again" if seen.get(part, GONE)["live"] else part] = shown(memory, "content")
        return seen


class Memory(Conversation):
    """One learned memory, with conditional updates and perhaps a delete."""

    lifespan = KEYS
    _id: str | None = None

    async def open(self, client: Client) -> bool:
        if not (reply := await super().change(client)):
            return False
        task = Request("GET", f"/api/v2/tasks/{reply.body['task_id']}", {"wait": 1})
        while not (self._id or client.shared.stopping):
            if (reply := await client.send(task)) and reply.status == 404:
                return False
            if reply and reply.body.get("memory_ids"):
                self._id = reply.body["memory_ids"][0]
                self._known[""] = self.history.initial = self._known["message-0"]
            await asyncio.sleep(0.05)
        return bool(self._id)

    async def change(self, client: Client) -> Reply | None:
        if self.is_last_turn and coin(client):
            return await self._write(client, "delete", v2("memory/delete", id=self._id), sets(**GONE))
        text, version = self.line.strip(), self._known[""]["version"]
        request = v2("memory/update", id=self._id, content=text, expected_version=version)
        return await self._write(client, "update", request, becomes(text), requires={"live": True, "version": version})

    @property
    def views(self) -> Sequence[View]:
        return (self.get_memory, self.list_memories) if self._id else ()

    @property
    def final_views(self) -> Sequence[View]:
        return self.views or super().final_views

    async def get_memory(self, client: Client) -> Seen:
        body = await fetch(client, v2("memory/get", id=self._id))
        return {"": shown(body and body["record"], "content")}

    async def list_memories(self, client: Client) -> Seen:
        found = await self._memories(client)
        return {"": shown(found and found[0], "content")}


class Procedure(Item):
    """Blind and conditional updates, and perhaps its retirement."""

    id: str | None = None

    async def open(self, client: Client) -> bool:
        text = self.line.strip()
        request = v2("procedures/create", name=self.name, content=text, visibility="team")
        reply = await self._write(client, "create", request, becomes(text))
        self.id = reply and reply.body["procedure"]["procedure_id"]
        return bool(reply)

    async def change(self, client: Client) -> Reply | None:
        if self.is_last_turn and coin(client):
            return await self._write(client, "retire", v2("procedures/retire", procedure_id=self.id), sets(**GONE))
        text, version = self.line.strip(), self._known[""]["version"] if coin(client) else None
        request = v2("procedures/update", procedure_id=self.id, content=text, expected_version=version)
        requires = {"live": True, "version": version} if version else {"live": True}
        return await self._write(client, "update", request, becomes(text), requires=requires)

    @property
    def views(self) -> Sequence[View]:
        return (self.get_procedure,) if self.id else ()

    async def get_procedure(self, client: Client) -> Seen:
        body = await fetch(client, v2("procedures/get", procedure_id=self.id))
        return {"": shown(body["procedure"], "content") if body and body["procedure"]["status"] == "active" else GONE}
