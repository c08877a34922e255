"""Restoring an item, and what a key's restore or rollback cannot do."""

import pytest

from tests.memories.support import MARKER, SECRET, record, verdict
from tests.timeline.support import files, mark, move, put, refusal, remember, remove, set_policy, standing


@pytest.fixture
def person(server, api):
    return server.person(api.workspace)


def served_facts(api):
    listed = api.get("/v1/memories", headers={"X-Geniffy-Space": "ann"}).json()
    assert listed["total"] == len(listed["memories"])
    return [fact["text"].removeprefix(MARKER) for fact in listed["memories"]]


def test_an_old_version_comes_back_as_a_new_one(api):
    api.put_file("memory.md", "Net 30\n")
    api.put_file("memory.md", "Net 45\n", version=1)
    named = {"user_id": "acme", "name": "memory.md"}
    assert refusal(api, "history/restore", **named, version=1, expected_version=1) == (409, "version_conflict")

    reply = api.post("/api/v2/history/restore", json={**named, "version": 1, "expected_version": 2})
    restored = reply.json()["data"]
    assert (restored["item"]["version"], restored["changed"]) == (3, True)
    assert reply.headers["x-task-id"] == restored["task_id"]
    api.done(restored)
    assert api.read_file("memory.md").json()["content"] == "Net 30\n"
    assert len(api.search("Net 30")) == 1
    assert api.v2("history/list", **named)["items"][0]["restored_version"] == 1

    again = api.v2("history/restore", **named, version=1)
    assert (again["item"]["version"], again["changed"]) == (3, False)
    api.done(again)
    api.delete("/v1/memory/files/memory.md", params={"entity_id": "acme"})
    assert api.v2("history/restore", **named)["item"]["deleted"] is False
    assert api.read_file("memory.md").json()["version"] == 3


def test_a_deleted_path_file_returns_with_its_facts_unless_its_path_is_taken(api):
    api.done(put(api, "/a", "Ann drinks green tea."))
    [first] = api.v2("history/items", user_id="ann", kinds=["path_file"])["items"]
    remove(api, "/a")
    put(api, "/a", "")
    assert refusal(api, "history/restore", id=first["id"]) == (409, "already_exists")
    move(api, "/a", "/b")
    api.done(api.v2("history/restore", user_id="ann", path="/a"))
    assert files(api) == {"/a": "Ann drinks green tea.", "/b": ""}
    assert list(standing(api, "fact").values()) == ["Ann drinks green tea."]


def test_a_deleted_memory_returns_with_an_old_text(api):
    memory = remember(api, "I live in Oslo.")
    api.v2("memory/update", id=memory, content="I live in Lima.", expected_version=1)
    api.v2("memory/delete", id=memory)
    api.done(api.v2("history/restore", id=memory, version=1))
    [hit] = api.v2("memory/search", memory_type="user", user_id="ann", query="Oslo")["hits"]
    assert memory in str(hit) and "Oslo" in str(hit)
    assert remember(api, "I live in Oslo.") == memory


def test_a_fact_returns_only_while_a_source_says_it(api):
    api.done(put(api, "/notes", "Ann drinks green tea."))
    [fact] = api.v2("history/items", user_id="ann", kinds=["fact"])["items"]
    api.done(api.delete(f"/v1/memories/{fact['number']}", headers={"X-Geniffy-Space": "ann"}))
    assert served_facts(api) == []
    api.done(api.v2("history/restore", id=str(fact["number"])))
    assert served_facts(api) == ["Ann drinks green tea."]

    api.done(put(api, "/notes", "Ann drinks black coffee."))
    assert refusal(api, "history/restore", id=fact["id"]) == (409, "conflict")
    assert served_facts(api) == ["Ann drinks black coffee."]


def test_a_memory_that_a_rollback_took_can_be_restored_alone(api):
    at = mark()
    memory = remember(api, "I live in Oslo.")
    api.done(api.v2("history/rollback", user_id="ann", at=at))
    api.done(api.v2("history/restore", id=memory))
    assert "Oslo" in api.v2("memory/recall", memory_type="user", user_id="ann", query="Oslo")["context"]


@pytest.mark.parametrize("route", ["restore", "rollback"])
@pytest.mark.parametrize("harm", ["update", "delete"])
def test_only_a_person_brings_approval_back(api, person, route, harm):
    memory = remember(api, "I live in Oslo.")
    verdict(person, "approve", memory)
    back = {"at": mark(), **({"id": memory} if route == "restore" else {"user_id": "ann"})}
    edit = {"content": "I live on the moon.", "expected_version": 1} if harm == "update" else {}
    api.v2(f"memory/{harm}", id=memory, **edit)

    api.v2(f"history/{route}", **back)
    assert record(api, memory)["content"] == MARKER + "I live in Oslo."

    api.v2("memory/update", id=memory, content="I live on Mars.", expected_version=record(api, memory)["version"])
    person.v2(f"history/{route}", **back)
    assert record(api, memory)["content"] == "I live in Oslo."


def test_a_key_cannot_go_back_to_before_a_memory_was_withheld(api, person):
    flagged, rejected = remember(api, "I live in Oslo."), remember(api, "I use vim for everything.")
    at = mark()
    api.v2("memory/update", id=flagged, content=SECRET, expected_version=1)
    verdict(person, "reject", rejected)

    for memory in (flagged, rejected):
        for route in ("restore", "read"):
            assert refusal(api, f"history/{route}", id=memory, at=at) == (404, "not_found")
    done = api.v2("history/rollback", user_id="ann", at=at)
    assert (done["changes"], done["withheld_count"]) == ([], 2)
    assert standing(api, "memory") == standing(api, "memory", at=at) == {}
    assert api.v2("history/list", user_id="ann")["items"] == []

    person.v2("history/rollback", user_id="ann", at=at)  # it undoes the edit, but no verdict
    assert standing(api, "memory") == {flagged: "I live in Oslo."}
    assert refusal(api, "history/restore", id=flagged, version=2) == (404, "not_found")
    assert "hunter2" not in str(api.v2("history/list", id=flagged))
    assert "hunter2" in str(person.v2("history/list", id=flagged))


def test_a_restored_text_is_judged_as_a_new_one_would_be(server, api, person):
    edited, held = remember(api, "I live in Oslo."), remember(api, "I use vim for everything.")
    api.v2("memory/update", id=edited, content="I live in Lima.", expected_version=1)
    verdict(person, "reject", remember(api, "I live in Oslo."))
    restored = api.v2("history/restore", id=edited, version=1)["item"]
    assert (restored["availability"], restored["content"]) == ("withheld", None)

    api.v2("memory/delete", id=held)
    set_policy(server, api, hold_unverified=True)
    assert api.v2("history/restore", id=held)["item"]["availability"] == "withheld"
    assert standing(api, "memory") == {}


def test_a_restored_file_does_not_bring_back_a_rejected_fact(api, person):
    api.done(put(api, "/notes", "Ann drinks bleach daily.\n\nAnn owns a red bicycle.\n"))
    [poison] = [fact for fact, text in standing(api, "fact").items() if "bleach" in text]
    verdict(person, "reject", poison)
    api.done(remove(api, "/notes"))
    api.done(api.v2("history/restore", user_id="ann", path="/notes"))
    assert served_facts(api) == ["Ann owns a red bicycle."]


def test_a_keys_limits_hold(workerless):
    api = workerless.workspace()
    at = mark()
    file = api.put_file("memory.md", "one\n", "ann")["file_id"]
    api.put_file("memory.md", "two\n", "ann", version=1)

    for limits in ({"subject": "user:bob"}, {"partition": "other"}):
        stranger = workerless.key(api.workspace, **limits)
        for route in ("list", "read", "diff", "blame", "restore"):
            assert refusal(stranger, f"history/{route}", id=file) == (404, "not_found")
        assert stranger.v2("history/items", user_id="ann")["items"] == stranger.v2("feed")["items"] == []
        assert stranger.v2("history/rollback", user_id="ann", at=at, dry_run=True)["changes"] == []

    onlooker = workerless.key(api.workspace, subject="user:bob", reads_workspace=True)
    assert onlooker.v2("history/read", id=file, version=1)["content"] == "one\n"
    assert refusal(onlooker, "history/restore", id=file, version=1) == (404, "not_found")
    assert refusal(onlooker, "history/rollback", user_id="ann", at=at) == (403, "forbidden")
    assert refusal(workerless.key(api.workspace, ["read"]), "history/restore", id=file) == (403, "forbidden")
    no_delete = workerless.key(api.workspace, ["read", "write"])
    assert refusal(no_delete, "history/rollback", user_id="ann", at=at) == (403, "forbidden")
    assert api.read_file("memory.md", "ann").json()["version"] == 2
