from concurrent.futures import ThreadPoolExecutor

from tests.memories.support import MARKER, add, code, listed, record, refusal, say, searched, texts


def test_an_update_adds_a_version_and_search_follows(api):
    [memory] = add(api, "Invoices are Net 30.")
    reply = api.post(
        "/api/v2/memory/update", json={"id": memory, "content": MARKER + "Invoices are Net 45.", "expected_version": 1}
    )
    assert reply.json()["data"]["record"] == record(api, memory)
    assert reply.json()["data"]["task_id"] == api.done(reply)["task_id"]
    assert texts(searched(api, "Net 30")) == ["Invoices are Net 45."]
    assert add(api, "Invoices are Net 45.") == [memory]

    first = api.v2("memory/history", id=memory, limit=1)
    second = api.v2("memory/history", id=memory, limit=1, cursor=first["next_cursor"])
    assert [(item["version"], item["content"]) for item in first["items"] + second["items"]] == [
        (2, MARKER + "Invoices are Net 45."),
        (1, MARKER + "Invoices are Net 30."),
    ]
    assert second["next_cursor"] is None
    assert code(api, "memory/update", id=memory, content=MARKER, expected_version=2) == (400, "validation_error")


def test_of_parallel_updates_of_one_version_one_wins(api):
    [memory] = add(api, "The desk is grey.")

    def update(index):
        body = {"id": memory, "content": f"The desk has {index} drawers.", "expected_version": 1}
        return api.post("/api/v2/memory/update", json=body).status_code

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(update, range(6))) == [200] + [409] * 5
    _, error = refusal(api, "memory/update", id=memory, content="Late.", expected_version=1)
    assert (error["code"], error["current_version"]) == ("version_conflict", 2)


def test_a_memory_may_be_updated_to_what_another_says(api):
    tea, coffee = add(api, "I drink tea.", "I drink coffee.")
    api.done(api.v2("memory/update", id=coffee, content="I drink tea.", expected_version=1))
    assert texts(listed(api)) == ["I drink tea."] * 2
    assert add(api, "I drink tea.") == [tea]


def test_a_soft_delete_keeps_the_history_until_a_hard_one(api):
    [memory] = add(api, "I keep bees.")
    api.done(api.v2("memory/delete", id=memory))
    assert texts(listed(api)) == texts(searched(api, "bees")) == []
    assert code(api, "memory/get", id=memory) == code(api, "memory/delete", id=memory) == (404, "not_found")
    assert code(api, "memory/update", id=memory, content="No.", expected_version=1) == (404, "not_found")
    history = api.v2("memory/history", id=memory)
    assert (history["status"], texts(history)) == ("deleted", ["I keep bees."])
    api.done(api.v2("memory/delete", id=memory, hard=True))
    assert code(api, "memory/history", id=memory) == (404, "not_found")


def test_a_hard_delete_erases_the_words_in_every_batch_and_leaves_the_other_memories(api, server):
    zebra, piano = add(api, "The locker is zebra-771.", "I play the piano.", say("Noted.", "assistant"))
    add(api, "The locker is zebra-771.")
    task = api.v2("memory/delete", id=zebra, hard=True)

    assert server.tables_holding("zebra-771") == []
    assert api.done(task) and texts(listed(api)) == texts(searched(api, "zebra-771")) == ["I play the piano."]
    assert record(api, piano)["version"] == 1
    query = """SELECT s.kind, e.type, e.payload IS NULL FROM streams s JOIN events e USING (workspace, stream)
        WHERE workspace = %s ORDER BY 1, e.seq"""
    assert server.sql(query, (api.workspace,)) == [
        ("batch", "messages_stored", True),
        ("batch", "messages_erased", True),
        ("memory", "learned", False),
    ]
    listed(api)
    assert add(api, "I play the piano.") == [piano] and len(listed(api)["items"]) == 1
