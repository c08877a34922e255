"""Path files, notes, conversations and their facts."""

from uuid import UUID

from tests.canaries import canaries_in
from tests.erasure.file_writes import some_text
from tests.erasure.model import SOURCES
from tests.erasure.world import Skip, ok, write

PATHS = ("/a.md", "/b.md", "/c.md")


def record(world, kind, place, name, source, canaries, number=None):
    """The reply's source may be a new item, or a new version of one."""
    id_ = str(UUID(source["id"]))
    [item] = world.model.find(kind, id=id_) or [None]
    if item is None:
        return world.model.add(kind, place, canaries, id=id_, name=name)
    return item.write(canaries, number=number or item.version)


@write(5)
def write_path_file(world):
    place, path, texts = world.place(), world.choose(PATHS), dict([some_text(world), some_text(world)])
    body = {"path": path, "text": "".join(f"- {text}\n" for text in texts), "labels": {"boat": min(texts.values())}}
    request = {"json": body, "headers": {"Idempotency-Key": f"{world.rng.random()}"}}
    written = ok(world.key(place).put("/v1/files", **request))
    item = record(world, "path_file", place, path, written["source"], texts.values(), written["version"])
    world.retries.append((lambda: world.key(place).put("/v1/files", **request), item))


@write(2)
def move_path_file(world):
    item, target = world.pick("path_file", live=True), world.choose(PATHS)
    ok(world.key(item.place).post("/v1/files/move", json={"from": item.name, "to": target}), 409)
    item.name = target


@write(2)
def add_note(world):
    place, (text, canary) = world.place(), some_text(world)
    body = {"text": text, "external_id": world.choose(("note-1", "note-2")), "title": canary}
    added = ok(world.key(place).post("/v1/memories", json=body))
    record(world, "note", place, body["external_id"], added["source"], [canary])


@write(2)
def add_to_conversation(world):
    place, (text, canary) = world.place(), some_text(world)
    body = {"messages": [{"role": "user", "content": text}], world.choose(("session", "external_id")): "talk"}
    added = ok(world.key(place).post("/v1/memories", json=body))
    record(world, "conversation", place, "talk", added["source"], [canary])


@write(2)
def delete_source(world):
    item = world.pick(*SOURCES, live=True)
    ok(world.key(item.place).delete(f"/v1/sources/{item.id}"))
    item.live = False


@write(2)
def correct_or_delete_fact(world):
    place = world.pick(*SOURCES, live=True).place
    key = world.key(place)
    listed = ok(key.get("/v1/memories", params={"limit": 200}))["memories"]
    facts = {canary: fact["id"] for fact in listed for canary in canaries_in(fact["text"])}
    canary = world.choose(sorted(world.model.held(world.model.find(*SOURCES, place=place))))
    holders = [item for item in world.model.find(*SOURCES, place=place) if canary in item.canaries]
    if (fact := facts.get(canary)) is None:
        raise Skip
    if len(holders) > 1 or world.chance():
        ok(key.delete(f"/v1/memories/{fact}"), 404)
        return
    text, new = world.new_text()
    ok(key.patch(f"/v1/memories/{fact}", json={"text": text}), 404)
    world.model.add("correction", place, [new], goes_with=holders, notes={"corrected": [canary]})


@write(2, erases=True)
def erase_source(world):
    item = world.pick(*SOURCES)
    ok(world.key(item.place).delete(f"/v1/sources/{item.id}", params={"hard": True}))
    world.model.erase([item])


@write(2, erases=True)
def erase_by_name(world):
    """It takes the deleted ones that ended under that name too."""
    item = world.pick(*SOURCES)
    route, field = ("files", "path") if item.kind == "path_file" else ("sources", "external_id")
    ok(world.key(item.place).delete(f"/v1/{route}", params={field: item.name, "hard": True}))
    world.model.erase(world.model.find(item.kind, place=item.place, name=item.name))


@write(0.5, erases=True)
def erase_space(world):
    place = world.pick(*SOURCES).place
    ok(world.key(place).delete(f"/v1/spaces/{place.user}"))
    world.model.erase(world.model.find(*SOURCES, place=place))
