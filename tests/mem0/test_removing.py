"""Delete-all is soft, and deleting an entity erases it."""

from uuid import uuid4

import pytest

from tests.mem0.support import ANN, ended, listed, put, refused
from tests.memories import support as native
from tests.memories.support import say

A, B, C = "The anchor is rusty.", "The boom is bent.", "The cleats are loose."
EVERYONE = {"OR": [{"user_id": "*"}, {"agent_id": "*"}]}


def test_delete_all_takes_one_scope_and_spares_what_was_also_said_elsewhere(api, mem0):
    ended(mem0, mem0.add([say(A), say(B), say("I will order a new boom.", "assistant")], run_id="one", **ANN))
    shared = put(mem0, A, run_id="two")
    put(mem0, C, user_id="bob", run_id="one")
    assert ended(mem0, mem0.delete_all(user_id="ann", run_id="one"))["status"] == "SUCCEEDED"
    assert listed(mem0, EVERYONE) == [A, C] and mem0.get(shared)["run_id"] == "two"
    assert native.texts(native.listed(api, include_assistant=True, **ANN)) == [A]
    mem0.delete_all(filters={"run_id": "*"})
    assert listed(mem0, EVERYONE) == [] and mem0.history(shared)[-1]["event"] == "DELETE"


def test_delete_all_by_metadata_or_filters_takes_what_a_listing_shows(mem0):
    put(mem0, A, metadata={"old": True})
    mem0.update(put(mem0, B, metadata={"old": True}), metadata={"old": False})
    put(mem0, C)
    for wrong in ({}, {"metadata": {"old": True}}, {"filters": {}}, {**ANN, "metadata": "[object Object]"}):
        with refused(400, "at least one of user_id|JSON object"):
            mem0.delete_all(**wrong)
    with refused(400, "categories: this route does not support"):
        mem0.delete_all(categories="plan", **ANN)
    mem0.delete_all(filters={"run_id": ""})
    mem0.delete_all(metadata={"old": True}, **ANN)
    assert listed(mem0) == [B, C]
    mem0.delete_all(filters={"AND": [ANN, {"keywords": {"icontains": "boom"}}]})
    assert listed(mem0) == [C]


def test_messages_that_wait_for_a_worker_teach_nothing_after_delete_all(deploy, connect):
    deployment = deploy()
    deployment.start_api()
    mem0 = connect(deployment.workspace())
    added = mem0.add(A, **ANN)
    mem0.delete_all(**ANN)
    deployment.start_worker()
    assert ended(mem0, added)["status"] == "SUCCEEDED" and listed(mem0) == []


def test_undo_takes_back_a_delete_all_and_a_change_of_metadata(server, api, connect, mem0):
    memory = put(mem0, A, metadata={"state": "open"})
    mem0.update(memory, text=B)
    for change in (
        lambda other: other.update(memory, metadata={"state": "shut"}),
        lambda other: other.delete_all(**ANN),
    ):
        key = server.key(api.workspace)
        change(connect(key))
        api.done(api.v2("history/undo", key_id=key.key_id, since=10**12))
        assert listed(mem0) == [B] and mem0.get(memory)["metadata"] == {"state": "open"}


def test_entities_are_listed_and_reset_erases_them_all(api, mem0):
    put(mem0, A, **ANN, agent_id="scout", app_id="shop", run_id="a/b c")
    put(mem0, B, agent_id="scout")
    mem0.delete(put(mem0, C, user_id="bob"))
    users = mem0.users()
    assert {(one["type"], one["name"]): one["total_memories"] for one in users["results"]} == {
        ("user", "ann"): 1,
        ("user", "bob"): 0,
        ("agent", "scout"): 2,
        ("app", "shop"): 1,
        ("run", "a/b c"): 1,
    }
    assert (users["count"], users["total_users"], users["total_runs"], users["next"]) == (5, 2, 1, None)
    mem0.reset()
    assert mem0.users()["results"] == [] and '"record":"item"' not in api.post("/api/v2/workspace/export").text


@pytest.mark.parametrize("entity", ["agent_id", "app_id", "run_id"])
def test_an_erased_entity_leaves_no_trace_and_takes_nothing_else(server, api, person, mem0, entity):
    name, word, unlearned = (f"z{uuid4().hex[:10]}" for _ in range(3))
    said = f"My sailing boat is called {word} and lies in the north harbour."
    chat = [say(said), say(unlearned, "tool"), say(A), say(f"Noted: {word}.", "assistant")]
    ended(mem0, mem0.add(chat, **ANN, **{entity: name}))
    ended(mem0, mem0.add([say(A), say(B), say(said.replace("My", "Your"), "assistant")], **ANN))
    assert server.tables_holding(word) and server.tables_holding(name)

    mem0.delete_users(**{entity: name})
    export = person.post("/api/v2/workspace/export").text
    for gone in (name, word, unlearned):
        assert server.tables_holding(gone) == [] and gone not in export
    assert listed(mem0) == [A, B]
