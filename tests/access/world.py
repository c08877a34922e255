"""Two accounts with three workspaces, a client for each kind of caller, and the items planted among them."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count
from uuid import UUID, uuid4

from tests.access.callers import ANN, CALLERS, EVERY_VERB, PILOT, PLACES, SCOUT, Place
from tests.harness import OWNER

PASSWORD = OWNER["password"]
TOKEN = re.compile(r"(?:word|name)\d+x|mk_[0-9a-f]{12}|[0-9a-f]{32}")
LEARNED = ("memory", "fact")  # by a worker
PROCEDURES = ("team procedure", "private procedure")

_numbers = count()


def tokens_in(text):
    """The planted words, names and ids that a text holds."""
    return set(TOKEN.findall(text.lower().replace("-", "")))


@dataclass(eq=False)
class Item:
    kind: str
    place: Place
    withheld: str = ""  # how
    id: str | int | None = None  # as its own API gives it
    stream: str | None = None  # its id in the log, where that is another
    version: int = 1
    task: str | None = None
    workspace_id: str | None = None
    writer: str = "mk_nobody"  # the id of the key that planted it

    def __post_init__(self):
        number = next(_numbers)
        self.word, self.name = f"word{number}x", f"name{number}x"

    @property
    def text(self):
        if self.withheld == "flagged":
            return f"The boat password is {self.word}-zebra!7"
        return f"Our boat is called {self.word}."

    @property
    def file_name(self):
        return f"{self.name}.md"

    @property
    def path(self):
        return f"/{self.name}.md"

    @property
    def tokens(self):
        return tokens_in(f"{self.word} {self.name} {self.id} {self.stream} {self.withheld or self.task}")

    def ghost(self):
        """Its like, which does not exist."""
        return replace(
            self, id=2**40 if isinstance(self.id, int) else str(uuid4()), task=str(uuid4()), writer="mk_nobody"
        )

    def __repr__(self):
        return f"{self.withheld} {self.kind} of {'/'.join(filter(None, self.place))}".strip()


def places_of(kind):
    if kind == "private procedure":
        return SCOUT, PILOT
    return (*PLACES, PILOT) if kind == "team procedure" else PLACES


def subject(place):
    return {f"{place.type}_id": place.id}


def partition(place):
    return {"partition": place.partition} if place.partition else {}


def sign_up(deployment):
    person = deployment.stranger()
    person.v2("account/sign-up", email=f"{uuid4()}@example.com", password=PASSWORD)
    person.send_csrf_token()
    return person


def join(deployment, owner, role, *workspaces):
    """Signed in as somebody whom the owner has invited."""
    chosen = {"workspace_ids": list(map(str, workspaces))} if workspaces else {}
    invited = owner.v2("people/invite", email=f"{uuid4()}@example.com", role=role, **chosen)
    person = deployment.stranger()
    person.v2("account/join", invitation_token=invited["invitation_token"], password=PASSWORD)
    person.send_csrf_token()
    person.id, person.email = invited["id"], invited["email"]
    return person


class World:
    def __init__(self, deployment, sql, person):
        self.deployment, self.sql = deployment, sql
        self.items, self._index, self._indexed = [], defaultdict(list), 0
        self.person, neighbour = person, sign_up(deployment)
        self._owners = {"home": self.person, "away": self.person, "foreign": neighbour}
        self.workspaces = {name: self._workspace(name) for name in self._owners}
        self._residents = {place: self._key(place.workspace, *place[1:]) for place in (*PLACES, PILOT)}
        self._stock = {}
        self.clients = {name: self._client(name, who) for name, who in CALLERS.items()}

    def _workspace(self, name):
        item = Item("workspace", Place(name, ""))
        self.items.append(item)
        workspace = self._owners[name].v2("workspaces/create", name=item.name)["workspace_id"]
        self.sql("""UPDATE workspaces SET policy = '{"audit_access": true}' WHERE id = %s""", (workspace,))
        return workspace

    def _new_key(self, workspace, bound=None, partition=None, **limits):
        binding = subject(Place(workspace, bound)) if bound else {}
        fields = {"workspace_id": self.workspaces[workspace], "partition": partition or None, "verbs": EVERY_VERB}
        return self._owners[workspace].v2("keys/create", **fields | binding | limits)

    def _key(self, *where, **limits):
        made = self._new_key(*where, **limits)
        client = self.deployment.client(made["key"])
        client.key_id = made["key_id"]
        return client

    def member(self, role):
        return join(self.deployment, self.person, role, self.workspaces["home"])

    def _client(self, name, who):
        if who.role in ("reviewer", "viewer"):
            return self.member(who.role)
        if who.credential == "person":
            client = self.deployment.stranger()
            client.cookies, client.headers = self.person.cookies, self.person.headers
            client.headers["X-Workspace-Id"] = self.workspaces["home"]
            return client
        if who.credential == "master":
            return self.deployment.client(self.person.v2("account/master-key")["key"])
        if who.credential == "key":
            [workspace], bound, limited_to = who.owns
            return self._key(
                workspace, bound, limited_to, verbs=who.verbs, reads="own" if who.reads == who.owns else "workspace"
            )
        if name == "no credential":
            return self.deployment.stranger()
        client = self._key("home")
        if name == "revoked":
            self.person.v2("keys/revoke", key_id=client.key_id)
        else:
            self.sql("UPDATE api_keys SET expires_at = now() WHERE id = %s", (client.key_id,))
        return client

    def census(self, table, measures):
        """For each place that has rows in a table, some measures of them."""
        names = {UUID(id): name for name, id in self.workspaces.items()}
        query = f"""SELECT workspace, coalesce(subject, ''), coalesce(partition, ''), {measures}
            FROM {table} WHERE workspace = ANY(%s) GROUP BY 1, 2, 3"""
        return {Place(names[row[0]], *row[1:3]): row[3:] for row in self.sql(query, (list(names),))}

    def named_by(self, tokens):
        """Each planted item that has one of the tokens, with that token."""
        for item in self.items[self._indexed :]:
            for token in item.tokens:
                self._index[token].append(item)
        self._indexed = len(self.items)
        return [(item, token) for token in tokens for item in self._index.get(token, ())]

    def version_of(self, item):
        stream = (item.stream or item.id).removeprefix("pr_")
        return self.sql("SELECT version FROM streams WHERE stream = %s", (stream,))[0][0]

    def settle(self):
        for resident in self._residents.values():
            resident.settle()

    def stock(self, number):
        """Learn memories and facts ahead of need, so that the worker can be stopped."""
        for kind in LEARNED:
            for place in PLACES:
                self._stock[kind, place] = self._learn([Item(kind, place) for _ in range(number)])

    def _learn(self, items, as_conversation=False):
        kind, place = items[0].kind, items[0].place
        resident = self._residents[place]
        turns = [{"role": "user", "content": item.text} for item in items]
        if kind == "memory":
            # No memory comes of a tool's turn, so only the raw batch holds its word.
            unlearned = Item("message", place, "raw")
            self.items.append(unlearned)
            turns.append({"role": "tool", "content": unlearned.text})
            task = resident.v2("memory/add", mode="chat", **subject(place), messages=turns)
        else:
            body = {"messages": turns} if as_conversation else {"text": "\n\n".join(item.text for item in items)}
            task = resident.post("/v1/memories", json=body).raise_for_status().json()
            self.items.append(Item("source", place, id=task["source"]["id"]))
        resident.done(task)
        owner = self._owners[place.workspace]
        reply = owner.post(
            "/api/v2/history/items",
            json={**subject(place), **partition(place), "kinds": [kind], "limit": 200},
            headers={"X-Workspace-Id": self.workspaces[place.workspace]},
        )
        for item in items:
            [found] = [one for one in reply.json()["data"]["items"] if item.word in one["content"]]
            assert (found["availability"] == "withheld") == (item.withheld == "flagged"), found
            item.writer = resident.key_id
            item.id, item.stream, item.task = found["number"] or found["id"], found["id"], task["task_id"]
        self.items += items
        return list(items)

    def plant(self, kind, place, withheld=""):
        if kind == "pinned memory":
            item = self.plant("memory", place)
            item.kind = kind
            self._residents[place].v2("memory/pin", id=item.id)
            return item
        if kind in LEARNED:
            return (self._stock.get((kind, place)) or self._learn([Item(kind, place)])).pop()
        item, resident = Item(kind, place, withheld), self._residents[place]
        item.writer = resident.key_id
        self.items.append(item)
        where = {"entity_id": place.id, **partition(place)}
        match kind:
            case "memory file":
                item.id = resident.put_file(item.file_name, item.text, place.id, **partition(place))["doc_id"]
            case "document" | "deleted document" | "failed document":
                made = resident.post("/v1/documents/async", params=where, content=item.text).raise_for_status().json()
                item.id, item.task = made["doc_id"], made["task_id"]
                resident.get(f"/v1/documents/{item.id}", params={"acting_principal": "auditor"}).raise_for_status()
                if kind == "deleted document":
                    resident.delete(f"/v1/documents/{item.id}").raise_for_status()
                if kind == "failed document":
                    self.sql("UPDATE tasks SET status = 'failed', finished_at = now() WHERE id = %s", (item.task,))
            case "path file" | "deleted file":
                reply = resident.put("/v1/files", json={"path": item.path, "text": item.text})
                item.id = reply.raise_for_status().json()["source"]["id"]
                if kind == "deleted file":
                    resident.delete("/v1/files", params={"path": item.path}).raise_for_status()
            case "note":
                body = {"text": item.text, "external_id": item.name, "labels": {"boat": item.name}}
                item.id = resident.post("/v1/memories", json=body).raise_for_status().json()["source"]["id"]
            case "messages":
                turns = [{"role": "user", "content": item.text}]
                resident.v2("memory/add", mode="chat", **subject(place), session_id=item.name, messages=turns)
            case "team procedure" | "private procedure":
                made = resident.v2("procedures/create", name=item.name, content=item.text, visibility=kind.split()[0])
                item.id = made["procedure"]["procedure_id"]
            case "key":
                item.id = self._new_key(*place, name=item.name, verbs=["admin"])["key_id"]
                item.workspace_id = self.workspaces[place.workspace]
            case _:
                assert kind == "place", kind
        return item

    def _judge(self, verdict, item):
        person = self.clients["person"]
        person.done(person.v2(f"review/{verdict}", id=item.stream or item.id, version=item.version))

    def plant_withheld(self):
        """Each way to be kept from keys, where most kinds of key could otherwise read it.

        Returns the items that can be asked for by id: the withheld ones, and those that hide a version.
        """
        ann, planted = self._residents[ANN], []
        for kind, as_conversation in (("memory", False), ("fact", False), ("fact", True)):
            flagged, rejected = self._learn([Item(kind, ANN, "flagged"), Item(kind, ANN, "rejected")], as_conversation)
            self._judge("reject", rejected)
            planted += [flagged, rejected]
        for kind in LEARNED:
            [mended] = self._learn([Item(kind, ANN)])
            earlier = Item("version", ANN, "flagged")
            for text in (earlier.text, mended.text):
                if kind == "memory":
                    ann.v2("memory/update", id=mended.id, content=text, expected_version=mended.version)
                    mended.version += 1
                else:
                    ann.patch(f"/v1/memories/{mended.id}", json={"text": text}).raise_for_status()
                    mended.version += 1
                    if text == earlier.text:  # the path-files API does not reach a withheld fact
                        break
            if kind == "memory":
                self._judge("approve", mended)
            else:
                mended.withheld = "corrected"
            self.items.append(earlier)
            planted.append(mended)
        for kind, place in (("team procedure", ANN), ("private procedure", SCOUT)):
            approved, pending = self.plant(kind, place), Item("version", place, "pending")
            self._judge("approve", approved)
            wording = {
                "name": pending.name,
                "content": pending.text,
                "description": pending.text,
                "reason": pending.text,
            }
            self._residents[place].v2("procedures/update", procedure_id=approved.id, **wording)
            approved.version += 1
            self.items.append(pending)
            planted += [approved, self.plant(kind, place, "flagged")]
        return planted
