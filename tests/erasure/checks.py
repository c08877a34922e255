"""What must be gone after an erasure, and what must have stayed."""

import re
from base64 import b64decode

from tests.canaries import canaries_in, stored
from tests.erasure.model import OF_MESSAGES, SOURCES
from tests.erasure.world import PLACES


def check_erasure(world, before):
    """`before` has the records of just before it."""
    model, export = world.model, world.export()
    left = {canary: places for canary, places in stored(world.deployment).items() if canary in model.erased}
    assert not left, f"erased words are stored: {left}"
    uploads = (b64decode(data).decode("latin-1") for data in re.findall(r'"data":"([^"]*)"', export))
    exported = canaries_in(" ".join([export, *uploads]))
    assert not exported - model.held(), f"erased words are exported: {exported - model.held()}"
    assert not (lost := model.held() - exported), f"lost: {[item for item in model.items if item.canaries & lost]}"

    after = world.records(export)
    for item in model.items:
        if item.id:
            assert item.id in after, f"{item} is gone"
            assert _state(after[item.id]) == _state(before[item.id])
    for item in model.find("document", live=True):
        for hidden in item.versions[-1].canaries.intersection(model.behind.values()):
            assert hidden in world.api.get(f"/v1/documents/{item.id}/download").text, f"{item} has lost its file"
    for id_, record in before.items():
        theirs = model.held(model.find(*OF_MESSAGES, place=record["place"]))
        if record["kind"] == "memory" and record["canaries"] and record["canaries"] <= theirs:
            assert id_ in after and after[id_]["content"] == record["content"], f"{record} should have stayed"
    for id_ in before.keys() - after.keys():
        assert world.person.post("/api/v2/history/read", json={"id": id_}).status_code == 404


def _state(record):
    return record["place"], record["name"], record["live"], record["version"], record["canaries"]


def check_replies(world, place):
    """No read shows an erased canary, to a key of the place, to one of the whole workspace or to a person."""
    erased, user = world.model.erased, {"user_id": place.user}
    asked = {"query": " ".join(["boat", *sorted(erased)[:40]]), "top_k": 100}
    memories = {"memory_type": "user", **user}
    for client in (world.key(place), world.api, world.person):
        bodies = {
            "search": asked | {"method": "lexical"},
            "memory/recall": asked | memories | {"method": "lexical"},
            "memory/list": memories | {"include_assistant": True},
            "history/list": user | {"all_partitions": True, "limit": 200},
            "feed": {"limit": 1000},
            "workspace/export": {},
        }
        replies = [client.post(f"/api/v2/{route}", json=body) for route, body in bodies.items()]
        if client is world.person:
            replies += [client.post("/api/v2/review/list", json=body) for body in ({}, {"kinds": ["file"]})]
        else:
            replies += [
                client.get("/v1/memories", params={"space": place.user}),
                client.get("/v1/sources", params={"space": place.user}),
                client.get("/v1/documents"),
                client.post("/v1/memory/files/grep", json={"pattern": "boat"}),
            ]
        for reply in replies:
            assert reply.is_success, reply.text
            assert not canaries_in(reply.text) & erased, f"{reply.request.url} shows erased words"


def check_at_rest(world):
    """With the worker done: it brought nothing back, and an erasure kept it from learning nothing else."""
    if world.converting:
        world.worker.resume()
        world.follow_conversions()
    before = world.records()
    world.settle()
    assert not world.api.get("/api/v2/tasks", params={"status": "failed"}).json()["data"]["items"]
    check_erasure(world, before)
    records = world.records().values()

    def taught(kind, place):
        return {c for one in records if (one["kind"], one["place"]) == (kind, place) for c in one["canaries"]}

    corrected = {canary for item in world.model.items for canary in item.notes.get("corrected", ())}
    for record in (one for one in records if one["live"] and one["kind"] in (*SOURCES, "batch")):
        said = [one["content"] for one in record.get("messages", ()) if one and one["role"] == "user"]
        canaries = canaries_in(record.get("content") or " ".join(said)) - corrected
        assert canaries <= taught("memory" if record["kind"] == "batch" else "fact", record["place"]), record
    check_replies(world, world.rng.choice(PLACES))
