from uuid import uuid4

import pytest

from tests.memories.support import SECRET, add, code, say
from tests.timeline.support import put, remove
from tests.transfer.support import KINDS, document, export, load, ok, procedure, records, source


def test_nothing_of_the_subject_is_left_anywhere(server, api):
    who, word = f"user-{uuid4().hex}", f"zebra{uuid4().hex}"
    server.sql("""UPDATE workspaces SET policy = '{"audit_access": true}' WHERE id = %s""", (api.workspace,))
    own = server.key(api.workspace, subject=f"user:{who}")
    api.put_file("a.md", f"# {word}\n", who)
    api.put_file("a.md", f"In another partition, {word}.", who, partition="eu")
    ok(own.get(f"/v1/documents/{document(api, f'My dog is called {word}.', who, extract_facts=True)}"))
    api.done(put(api, f"/{word}.md", f"The cat is called {word}.", who))
    remove(api, f"/{word}.md", who)
    source(api, who, text=f"The fish is called {word}.")
    source(api, who, messages=[say(f"My boat is called {word}.")])
    add(api, f"I live in {word}.", f"In {word}, {SECRET}", user_id=who, session_id=word)
    procedure(own, content=f"Ask {word} first.")
    api.put_file("a.md", "Another user's.", "other")
    add(api, say("An agent of the same id stays.", "assistant"), mode="agent", agent_id="other")
    api.settle()
    assert server.tables_holding(word)

    erased = api.v2("subjects/erase", user_id=who)
    assert erased["erased"].keys() == KINDS
    assert (erased["erased"]["memory_file"], erased["erased"]["memory"]) == (2, 1)  # not the withheld one
    assert server.tables_holding(word) == []
    assert server.tables_holding(who) == ["public.api_keys"]
    api.done(erased)

    assert api.v2("subjects/erase", user_id=who)["erased"] == {}
    assert api.v2("subjects/erase", agent_id="other")["erased"] == {"batch": 1, "memory": 1}
    assert api.read_file("a.md", "other").is_success


def test_what_a_document_said_before_it_changed_hands_goes_too(full, api, person):
    load(person, full.file)
    api.v2("subjects/erase", user_id="ann")
    file = export(person)
    assert b"zebra-moved" not in file
    assert "user:ann" not in {item["subject"] for item in records(file, "item")}
    assert ok(api.get(f"/v1/documents/{full.ids['moved']}/text"))["text"] == "Now it is about Bob."


def test_more_than_one_transaction_holds_and_no_worker_has_seen(workerless):
    api = workerless.workspace()
    for _ in range(5):
        items = [{"text": f"Note {number}."} for number in range(100)]
        written = ok(api.post("/v1/memories/batch", json={"items": items}, headers={"X-Geniffy-Space": "ann"}))
    assert api.v2("subjects/erase", user_id="ann")["erased"] == {"note": 500}
    for table in ("streams", "events", "stream_keys", "pending"):
        assert workerless.sql(f"SELECT FROM {table} WHERE workspace = %s", (api.workspace,)) == []
    assert api.get(f"/api/v2/tasks/{written['task_id']}").status_code == 404


def test_an_import_s_task_does_not_wait_for_what_is_erased(workerless, full):
    api = workerless.workspace()
    file = export(full.key, user_id="bob")
    task = ok(api.post("/api/v2/workspace/import", content=file))["data"]["task_id"]
    waiting = "SELECT FROM tasks WHERE id = %s AND status = 'queued' AND kind = 'document'"
    assert workerless.sql(waiting, (task,))
    ok(api.delete(f"/v1/documents/{full.ids['moved']}", params={"hard": True}))
    assert not workerless.sql(waiting, (task,))


def test_a_key_erases_only_within_its_limits(server, api):
    for partition in ("eu", "us"):
        api.put_file("a.md", "text", "ann", partition=partition)
    for limits in ({"verbs": ["read", "write"]}, {"subject": "user:bob", "reads_workspace": True}):
        assert code(server.key(api.workspace, **limits), "subjects/erase", user_id="ann") == (403, "forbidden")

    key = server.key(api.workspace, subject="user:ann", partition="eu")
    erased = key.v2("subjects/erase", user_id="ann")
    assert erased["erased"] == {"memory_file": 1}
    key.done(erased)
    assert [api.read_file("a.md", "ann", partition=p).status_code for p in ("eu", "us")] == [404, 200]


@pytest.mark.parametrize("body", [{}, {"user_id": "ann", "agent_id": "bot"}, {"user_id": " "}, {"user_id": None}])
def test_it_names_exactly_one_subject(api, body):
    assert code(api, "subjects/erase", **body) == (400, "validation_error")
