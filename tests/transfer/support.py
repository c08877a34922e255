"""A workspace with something of every kind, every read of it, and ways to move it."""

import hashlib
import json

from tests.memories.support import SECRET, add, for_review, say, verdict
from tests.timeline import support as timeline

NOTES = "# Terms\r\n\n- Net 30 für Zürich 東京\n- the same\n- the same\n\x00end"
PENDING = "Freeze at midnight, zebra-pending."
RAW_MESSAGE = "Noted, zebra-raw."  # an assistant's turn, which teaches nothing
SUBJECTS = ({"user_id": "ann"}, {"user_id": "bob"}, {"agent_id": "bot"}, {})
KINDS = {"memory_file", "document", "path_file", "note", "conversation", "fact", "batch", "memory", "procedure"}
READABLE_KINDS = sorted(KINDS - {"conversation", "batch", "procedure"})


def ok(reply):
    assert reply.is_success, reply.text
    return reply.json()


def document(api, text, entity="ann", **params):
    return ok(api.post("/v1/documents", params={"entity_id": entity, **params}, content=text))["doc_id"]


def source(api, space="ann", **body):
    return ok(api.post("/v1/memories", json=body, headers={"X-Geniffy-Space": space}))


def procedure(api, route="create", **body):
    defaults = {"name": "release", "description": "how we ship", "visibility": "team"} if route == "create" else {}
    return api.v2(f"procedures/{route}", **defaults | body)["procedure"]["procedure_id"]


def fill(deployment, api):
    """Returns the ids of the items that tests look for."""
    person, bot = deployment.person(api.workspace), deployment.key(api.workspace, subject="agent:bot")
    ids = {}

    api.put_file("notes.md", NOTES, "ann", author="importer")
    ok(api.patch_file("notes.md", "ann", op="append_section", section="Terms", content="- the same"))
    api.put_file("notes.md", NOTES.replace("ü", "ö"), "ann", version=2)
    api.v2("history/restore", user_id="ann", name="notes.md", version=1)
    api.put_file("notes.md", "# Elsewhere\n", "ann", partition="eu")
    api.put_file("gone.md", "soon gone", "bob")
    ok(api.delete("/v1/memory/files/gone.md", params={"entity_id": "bob"}))
    lines = [ok(api.patch_file("cut.md", "ann", op="append", content=f"line {number}")) for number in range(4)]
    ok(api.delete(f"/v1/documents/{lines[1]['doc_id']}", params={"hard": True}))  # leaves a base, as pruning does

    document(api, "Ann drives a red Volvo. Her dog is called Rex.", tags="car", extract_facts=True)
    ids["moved"] = document(api, "Written for Ann, zebra-moved.")
    ok(api.put(f"/v1/documents/{ids['moved']}", params={"entity_id": "bob"}, content="Now it is about Bob."))

    timeline.put(api, "/a/plan.md", "Ann plans to visit Lisbon in May.", labels={"topic": "travel"})
    timeline.move(api, "/a/plan.md", "/b/plan.md")
    api.done(timeline.put(api, "/old.md", "Ann used to play the oboe."))
    timeline.remove(api, "/old.md")
    api.done(source(api, text="Ann likes green tea.", external_id="tea", title="Tea"))
    api.done(source(api, text=f"Ann likes green tea.\n\n{SECRET}", external_id="tea"))
    source(api, messages=[say("I run on Sundays."), say(RAW_MESSAGE, "assistant")], session="s1")
    api.done(source(api, messages=[say("I also swim."), say(SECRET)], session="s1"))

    said = ["I always take the night train.", "I am allergic to peanuts.", "I hate Mondays.", "I own a canoe."]
    turns = [say(text, id=f"m{index}") for index, text in enumerate(said)]
    ids["approved"], edited, ids["rejected"], erased = add(api, *turns, say(RAW_MESSAGE, "assistant"), session_id="s")
    add(api, said[0])
    api.v2("memory/update", id=edited, content="I am allergic to walnuts.", expected_version=1)
    api.v2("memory/delete", id=erased, hard=True)
    verdict(person, "approve", ids["approved"])
    verdict(person, "reject", ids["rejected"])
    api.v2("memory/delete", id=add(api, "I live in Oslo.", user_id="bob")[0])
    add(bot, say("I deploy on Fridays.", "assistant"), mode="agent", agent_id="bot")
    add(api, SECRET, user_id="bob")
    [ids["flagged"]] = [item["id"] for item in for_review(person) if item["subject_id"] == "bob"]
    add(api, f"Note that {SECRET}", user_id="carl")
    [ids["cleaned"]] = [item["id"] for item in for_review(person) if item["subject_id"] == "carl"]
    api.v2("memory/update", id=ids["cleaned"], content="I keep my password in a vault.", expected_version=1)
    verdict(person, "approve", ids["cleaned"], 2)

    ids["procedure"] = procedure(bot, content="Freeze at six.")
    procedure(bot, "update", procedure_id=ids["procedure"], content="Freeze at zebra-rejected.")
    verdict(person, "reject", ids["procedure"], 2)
    procedure(bot, "update", procedure_id=ids["procedure"], content="Freeze at seven.")
    verdict(person, "approve", ids["procedure"], 3)
    procedure(bot, "update", procedure_id=ids["procedure"], content=PENDING)
    retired = procedure(bot, content="Roll back first.", visibility="private", includes=[ids["procedure"]])
    bot.v2("procedures/retire", procedure_id=retired)
    api.settle()
    return ids


def reads(key, person=None):
    """What a key, and a person too, are answered on the routes that read. Workspace and request ids are left out."""
    found = {}

    def note(name, reply):
        assert reply.status_code < 500, reply.text
        body = json.loads(reply.text.replace(str(key.workspace), "here"))
        body.pop("request_id", None)
        found[name] = reply.status_code, body
        return body

    def get(path, space=None, /, **params):
        headers = {"X-Geniffy-Space": space} if space else {}
        return note(f"{path} {space} {params}", key.get(path, params=params, headers=headers))

    def v2(client, route, **body):
        who = "key" if client is key else "person"
        return note(f"{who} {route} {body}", client.post(f"/api/v2/{route}", json=body)).get("data")

    for file in get("/v1/memory/files")["files"]:
        where = {"entity_id": file["entity_id"], **({"partition": "eu"} if file.get("partition") else {})}
        get(f"/v1/memory/files/{file['name']}/versions", **where)
        for version in range(1, file["version"] + 1):
            get(f"/v1/memory/files/{file['name']}", **where, version=version)
    for record in get("/v1/documents")["documents"]:
        get(f"/v1/documents/{record['doc_id']}/text")
    get("/v1/partitions")
    get("/v1/spaces")
    get("/v1/files", "ann", prefix="/")
    get("/v1/files", "ann", path="/b/plan.md")
    get("/v1/sources", "ann")
    for fact in get("/v1/memories", "ann")["memories"]:
        get(f"/v1/memories/{fact['id']}", "ann")

    for client in filter(None, (key, person)):
        for memory_type in ("user", "agent"):
            for memory in v2(client, "memory/list", memory_type=memory_type)["items"]:
                v2(client, "memory/history", id=memory["id"])
        for listed in v2(client, "procedures/list")["items"]:
            v2(client, "procedures/get", procedure_id=listed["procedure_id"])
            v2(client, "procedures/history", procedure_id=listed["procedure_id"])
    for subject in SUBJECTS if person else ():
        v2(person, "history/list", **subject, all_partitions=True, kinds=[*READABLE_KINDS, "procedure"], limit=200)
        everything = {"all_partitions": True, "kinds": READABLE_KINDS, "include_deleted": True, "limit": 200}
        for item in v2(person, "history/items", **subject, **everything)["items"]:
            if item["kind"] in ("memory_file", "path_file"):
                v2(person, "history/blame", id=item["id"])
    if person:
        v2(person, "review/list")
    for query in ("night train", "Lisbon", "freeze", "Volvo"):
        hits = key.v2("search", query=query, top_k=3, method="lexical")["hits"]
        found[f"search {query}"] = sorted((hit["id"], hit["text"]) for hit in hits)
    return found


def export(client, **subject):
    reply = client.post("/api/v2/workspace/export", json=subject)
    assert reply.status_code == 200, reply.text
    return reply.content


def send(client, file):
    return client.post("/api/v2/workspace/import", content=file, headers={"Content-Type": "application/x-ndjson"})


def load(client, file):
    imported = ok(send(client, file))["data"]
    client.done(imported)
    return imported


def records(file, record=None):
    return [found for found in map(json.loads, file.splitlines()) if record in (None, found["record"])]


def resealed(edited):
    """A file of these records, with a checksum that matches."""
    lines = b"".join(json.dumps(record).encode() + b"\n" for record in edited[:-1])
    return lines + json.dumps(edited[-1] | {"sha256": hashlib.sha256(lines).hexdigest()}).encode()
