"""The kinds of item, with the writes and the views of each."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bench.faults.client import Client
from bench.faults.history import Not, State
from bench.faults.items import GONE, KEYS, Item, Seen, View, at_version, becomes, coin, fetch, sets, shown, v2
from bench.faults.transport import Reply, Request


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
