import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.memories.support import MARKER, add, code, listed, record, refusal, say, searched, texts

JANUARY, APRIL, JUNE = 1673000000000, 1681000000000, 1686000000000
NIGHT_TRAIN = {
    "mode": "chat",
    "session_id": "s_17",
    "user_id": "ann@example.com",
    "idempotency_key": "add-s17-0001",
    "messages": [say("I always take the night train to Berlin.", id="m1"), say("Noted.", "assistant")],
}


def test_storing_returns_a_task_and_search_returns_the_record(api):
    reply = api.post("/api/v2/memory/add", json=NIGHT_TRAIN)
    data = reply.json()["data"]
    assert reply.json()["request_id"] == reply.headers["x-request-id"]
    assert data == {
        "task_id": reply.headers["x-task-id"],
        "status": "queued",
        "accepted_messages": 2,
        "idempotent_replay": False,
        "created_at": data["created_at"],
    }
    [memory] = api.done(reply)["memory_ids"]

    found = searched(api, "how do they prefer to travel", user_id="ann@example.com", top_k=5)
    [hit] = found["hits"]
    assert (found["method"], found["withheld_count"]) == ("hybrid", 0)
    assert (round(hit["score"], 4), hit["rank"], hit["vector_rank"]) == (0.0328, 1, 1)
    expected = {
        "id": memory,
        "memory_type": "user",
        "subject_id": "ann@example.com",
        "session_id": "s_17",
        "content": MARKER + "I always take the night train to Berlin.",
        "confidence": 0.9,
        "version": 1,
        "verification": "unverified",
        "availability": "served",
        "said_at": data["created_at"],
        "source_message_ids": ["m1"],
    }
    assert expected.items() <= hit["record"].items()
    assert hit["record"] == record(api, memory)


@pytest.mark.parametrize("session", ["s_17", None])
def test_ten_parallel_adds_under_one_key_give_one_task_and_one_memory(api, session):
    body = NIGHT_TRAIN | {"session_id": session}
    with ThreadPoolExecutor(10) as threads:
        replies = list(threads.map(lambda _: api.v2("memory/add", **body), range(10)))
    assert len({(reply["task_id"], reply["created_at"]) for reply in replies}) == 1
    assert sum(not reply["idempotent_replay"] for reply in replies) == 1
    api.done(replies[0])
    assert len(listed(api)["items"]) == len(api.get("/api/v2/tasks").json()["data"]["items"]) == 1
    assert api.v2("memory/add", **body)["status"] == "succeeded"


def test_an_idempotency_key_belongs_to_one_request_of_one_subject_and_partition(api, server):
    api.v2("memory/add", **NIGHT_TRAIN)
    assert code(api, "memory/add", **NIGHT_TRAIN | {"session_id": "s_18"}) == (409, "idempotency_key_reused")
    assert not api.v2("memory/add", **NIGHT_TRAIN | {"user_id": "bob"})["idempotent_replay"]
    assert not server.key(api.workspace, partition="eu").v2("memory/add", **NIGHT_TRAIN)["idempotent_replay"]


def test_the_mode_says_whose_turns_teach(api):
    turns = [say("I live in Oslo."), say("The deploy needs a VPN.", "assistant"), say("Be brief, always.", "system")]
    add(api, *turns)
    add(api, *turns, mode="agent", agent_id="bot")
    assert texts(listed(api)) == ["I live in Oslo."]
    assert texts(listed(api, memory_type="agent")) == ["The deploy needs a VPN."]


def test_a_repeat_supports_the_same_memory_and_the_marker_is_not_stored(api, server):
    [memory] = add(api, say("I use vim", id="first"))
    for index, again in enumerate(["I use vim", "i use vim.", MARKER + "I use vim", "I use vim!", "I  use vim"]):
        turns = [say(again, id=f"again-{index}"), say(again, "assistant"), say("ok"), say("Noted.", "assistant")]
        assert add(api, *turns) == [memory]
    [only] = listed(api)["items"]
    assert (only["content"], only["version"]) == (MARKER + "I use vim", 1)
    assert only["source_message_ids"] == [*(f"again-{index}" for index in (4, 3, 2, 1, 0)), "first"]
    sizes = server.sql("SELECT max(size) FROM current.messages WHERE workspace = %s", (api.workspace,))
    assert sizes == [(len("I use vim!" * 2 + "okNoted."),)]


def test_the_newer_statement_comes_first_and_the_older_stays_dated(api):
    add(api, say("I work at Acme", timestamp=JANUARY))
    add(api, say("I now work at Globex", timestamp=APRIL))
    found = searched(api, "where do I work")
    assert texts(found) == ["I now work at Globex", "I work at Acme"]
    assert [hit["record"]["said_at"] for hit in found["hits"]] == [APRIL, JANUARY]
    add(api, say("I work at Acme", timestamp=JUNE))
    assert texts(searched(api, "where do I work")) == ["I work at Acme", "I now work at Globex"]


def test_a_session_counts_its_messages_across_batches(api, server):
    def store(index):
        return add(api, f"Box {index} holds lamps.", f"Crate {index} holds books.", session_id="move")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(store, range(4)))
    add(api, "The van is blue.", session_id="move", user_id="bob")
    query = "SELECT subject, array_agg(position ORDER BY position) FROM search.passages WHERE workspace = %s GROUP BY 1"
    assert dict(server.sql(query, (api.workspace,))) == {"user:ann": list(range(8)), "user:bob": [0]}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"agent_id": "bot"}, "agent_id"),
        ({"user_id": None}, "user_id"),
        ({"workspace_id": "w"}, "workspace_id"),
        ({"mode": "both"}, "mode"),
        ({"messages": []}, "messages"),
        ({"messages": [say("hi")] * 501}, "messages"),
        ({"messages": [say("x" * 100_001)]}, "messages.0.content"),
        ({"messages": [say("hi", timestamp=1787475991)]}, "messages.0.timestamp"),
        ({"messages": [say("hi", timestamp="1787475991675")]}, "messages.0.timestamp"),
        ({"messages": [say("a\0b")]}, "messages.0.content"),
        ({"messages": [say("hi \ud83d")]}, "messages.0.content"),
        ({"messages": [say("hi", name="a\0")]}, "messages.0.name"),
        ({"session_id": "\ud83d"}, "session_id"),
    ],
)
def test_a_bad_batch_names_the_field_and_stores_nothing(api, change, named):
    headers = {"Content-Type": "application/json"}
    reply = api.post("/api/v2/memory/add", content=json.dumps(NIGHT_TRAIN | change), headers=headers)
    error = reply.json()["error"]
    assert (reply.status_code, error["code"], error["type"]) == (400, "validation_error", "invalid_request_error")
    assert named in error["message"]
    assert api.get("/api/v2/tasks").json()["data"]["items"] == []


def test_a_body_past_the_limit_is_too_large(api):
    status, error = refusal(api, "memory/add", **NIGHT_TRAIN | {"messages": [say("x" * 100_000)] * 42})
    assert (status, error["code"]) == (413, "too_large")
