"""Every write that takes an idempotency key: a repeat gets the first reply, whatever came between."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.memory_files.support import FILE, MARKDOWN
from tests.timeline.support import set_policy


def memory_file(api, text, key):
    sent = MARKDOWN | ({"If-Match": "*"} if api.get(FILE).is_success else {"If-None-Match": "*"})
    return lambda: api.put(FILE, content=text, headers=sent | key)


def section(api, text, key):
    sent = {"If-Match": "*"} if api.get(FILE).is_success else {"If-None-Match": "*"}
    return lambda: api.patch(FILE, json={"op": "replace_section", "section": "A", "content": text}, headers=sent | key)


def posted(method, route, body):
    return lambda api, text, key: lambda: api.request(method, route, json=body(text), headers=key)


def document(route):
    return lambda api, text, key: lambda: api.post(route, content=text, headers=key)


def batch(api, text, key):
    body = {"mode": "chat", "user_id": "ann", "messages": [{"role": "user", "content": text}]}
    keyed = {"idempotency_key": key["Idempotency-Key"]} if key else {}
    return lambda: api.post("/api/v2/memory/add", json=body | keyed)


# Each takes a client, a text and the key's header, and gives a request that can be sent again and again.
REPLACING = {
    "memory file": memory_file,
    "section": section,
    "path file": posted("PUT", "/v1/files", lambda text: {"path": "/a", "text": text}),
    "note": posted("POST", "/v1/memories", lambda text: {"external_id": "n", "text": text}),
    "conversation": posted(
        "POST", "/v1/memories", lambda text: {"external_id": "c", "messages": [{"role": "user", "content": text}]}
    ),
}
ADDING = {
    "messages": batch,
    "mem0's messages": posted(
        "POST",
        "/mem0/v3/memories/add/",
        lambda text: {"user_id": "ann", "messages": [{"role": "user", "content": text}]},
    ),
    "document": document("/v1/documents?wait=0"),
    "async document": document("/v1/documents/async"),
}
WRITES = REPLACING | ADDING


@pytest.fixture
def api(workerless):
    return workerless.workspace()


def new_key():
    return {"Idempotency-Key": uuid4().hex}


def events(deployment, api):
    return deployment.sql("SELECT count(*) FROM events WHERE workspace = %s", (api.workspace,))[0][0]


def told(reply):
    assert reply.is_success, reply.text
    body = reply.json()
    if "data" in body:
        body = body["data"] | {"idempotent_replay": None}
    return reply.status_code, reply.headers.get("etag"), reply.headers["x-task-id"], body


@pytest.mark.parametrize("write", REPLACING.values(), ids=REPLACING)
def test_a_repeat_of_a_write_that_changed_nothing_does_not_undo_a_later_one(workerless, api, write):
    told(write(api, "Apples.", {})())
    before, key = events(workerless, api), new_key()
    unchanged = write(api, "Apples.", key)
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(lambda _: unchanged(), range(4)))
    assert sum("idempotent-replayed" in reply.headers for reply in replies) == 3
    assert events(workerless, api) == before

    told(write(api, "Bananas.", {})())
    again = unchanged()
    assert all(told(reply) == told(again) for reply in replies) and again.headers["idempotent-replayed"] == "true"
    assert write(api, "Cherries.", key)().status_code == 409
    assert events(workerless, api) == before + 1


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_repeat_is_free_and_is_answered_past_the_allowance(workerless, api, write):
    set_policy(workerless, api, write_allowance=2)
    first = write(api, "Apples.", new_key())
    assert told(first()) == told(first())
    last = write(api, "Bananas.", new_key())
    assert told(last()) == told(last())
    for key in ({}, new_key()):
        for text in ("Bananas.", "Cherries."):
            assert write(api, text, key)().status_code in (402, 429)
    assert (events(workerless, api), api.v2("workspace/usage")["writes"]) == (2, 2)


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_repeat_names_a_task_that_can_be_looked_up(workerless, api, write):
    request = write(api, "Apples.", new_key())
    told(request())
    workerless.sql("DELETE FROM tasks WHERE workspace = %s", (api.workspace,))
    api.done(request())


def test_a_repeated_erasure_spares_what_was_written_since(workerless, api):
    api.put_file("old.md", "old", "ann")
    first = api.v2("subjects/erase", user_id="ann", idempotency_key="k")
    api.put_file("new.md", "new", "ann")
    assert api.v2("subjects/erase", user_id="ann", idempotency_key="k") == first
    assert first["erased"] == {"memory_file": 1} and api.read_file("new.md", "ann").is_success
    assert api.v2("subjects/erase", user_id="ann", idempotency_key="other")["erased"] == {"memory_file": 1}


def test_the_key_of_a_write_that_changed_nothing_is_erased_with_the_item(workerless, api):
    for key in ({}, new_key()):
        told(REPLACING["path file"](api, "Apples.", key)())
    receipts = "SELECT FROM receipts WHERE workspace = %s", (api.workspace,)
    assert workerless.sql(*receipts)
    assert api.delete("/v1/files", params={"path": "/a", "hard": True}).is_success
    assert not workerless.sql(*receipts)
