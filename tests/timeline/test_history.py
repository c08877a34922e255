"""History, and reads of the past."""

import pytest

from tests.timeline.support import mark, move, pages, put, refusal, remember, remove, standing


def test_an_items_events_say_who_when_and_what(api):
    before = mark()
    api.put_file("memory.md", "one\n", author="ann")
    api.patch_file("memory.md", op="append", content="two\n")
    api.delete("/v1/memory/files/memory.md", params={"entity_id": "acme"})

    deleted, appended, created = api.v2("history/list", user_id="acme", name="memory.md")["items"]
    assert [(e["type"], e["seq"], e["version"]) for e in (created, appended, deleted)] == [
        ("created", 1, 1),
        ("appended", 2, 2),
        ("deleted", 3, 2),
    ]
    assert (created["author"], created["key_id"], created["name"]) == ("ann", api.key_id, "memory.md")
    assert before < created["at"] <= appended["at"] <= deleted["at"] <= mark()
    assert appended["diff"]["text"] == "--- v1\n+++ v2\n@@ -1,1 +1,2 @@\n one\n+two\n"
    assert deleted["diff"] is None
    assert api.v2("history/list", id=created["id"])["items"] == [deleted, appended, created]
    assert api.v2("history/read", id=created["id"], at=appended["at"])["content"] == "one\ntwo\n"


def test_a_subjects_events_page_newest_first_and_leave_out_batches(api):
    memory = remember(api, "I use vim for everything.")
    api.v2("memory/update", id=memory, content="I use emacs.", expected_version=1)
    api.put_file("a.md", "a", "ann")
    api.put_file("other.md", "a", "bob")
    put(api, "/dir/x", "")
    put(api, "/dir/y", "")
    move(api, "/dir", "/new")

    whole = api.v2("history/list", user_id="ann")["items"]
    assert [e["type"] for e in whole] == ["moved", "moved", "created", "created", "created", "updated", "learned"]
    assert {(e["previous_path"], e["path"]) for e in whole[:2]} == {("/dir/x", "/new/x"), ("/dir/y", "/new/y")}
    assert whole[0]["at"] == whole[1]["at"]
    assert [e["path"] for e in whole[2:4]] == ["/dir/y", "/dir/x"]
    assert "-[unverified] I use vim for everything.\n+[unverified] I use emacs.\n" in whole[5]["diff"]["text"]
    assert pages(api, "history/list", user_id="ann", limit=1) == whole
    assert api.v2("history/list", user_id="ann", kinds=["memory"])["items"] == whole[5:]
    assert api.v2("history/list")["items"] == []


def test_a_long_change_is_cut_short_but_counted_whole(api):
    api.put_file("big.md", "".join(f"línea {n}\n" for n in range(5000)))
    [event] = api.v2("history/list", user_id="acme")["items"]
    assert event["diff"]["truncated"] and len(event["diff"]["text"].encode()) <= 4096
    assert event["diff"]["added_lines"] == 5000


def test_a_path_means_the_file_that_had_it_at_the_time(workerless):
    api = workerless.workspace()
    empty = mark()
    put(api, "/a", "first")
    put(api, "/gone", "doomed")
    start = mark()
    move(api, "/a", "/b")
    put(api, "/b", "first, edited")
    put(api, "/a", "second")
    remove(api, "/gone")

    def paths(**more):
        return {i["path"]: i["deleted"] for i in pages(api, "history/items", user_id="ann", limit=1, **more)}

    def read(path, **more):
        return api.v2("history/read", user_id="ann", path=path, **more)

    assert paths(at=empty) == {}
    assert paths(at=start) == {"/a": False, "/gone": False}
    assert paths() == {"/a": False, "/b": False}
    assert paths(include_deleted=True) == {"/a": False, "/b": False, "/gone": True}
    assert (read("/a", at=start)["content"], read("/a", at=start)["current_version"]) == ("first", 2)
    assert read("/a")["content"] == "second"
    assert (read("/b", version=1)["content"], read("/b", version=1)["path"]) == ("first", "/a")
    assert (read("/gone")["content"], read("/gone")["deleted"]) == ("doomed", True)
    assert refusal(api, "history/read", user_id="ann", path="/b", at=start) == (404, "not_found")
    assert refusal(api, "history/read", user_id="ann", path="/b", version=3) == (404, "not_found")

    diff = api.v2("history/diff", user_id="ann", path="/b", from_at=start)
    assert (diff["from_version"], diff["to_version"], diff["diff"]["added_lines"]) == (1, 2, 1)
    assert api.v2("history/diff", user_id="ann", path="/b") == diff
    assert api.v2("history/diff", user_id="ann", path="/b", from_at=empty)["diff"]["removed_lines"] == 0

    remove(api, "/gone", hard=True)
    listing = api.v2("history/items", user_id="ann", at=start)
    assert ([item["path"] for item in listing["items"]], listing["erased_count"]) == (["/a"], 1)
    missing = api.post("/api/v2/history/read", json={"user_id": "ann", "path": "/gone", "at": start}).json()["error"]
    assert missing["erased_count"] == 1 and "erased" in missing["message"]


def test_memories_and_facts_as_they_stood(api):
    memory = remember(api, "I live in Oslo.")
    api.done(put(api, "/notes", "Ann drinks green tea."))
    then = mark()
    api.v2("memory/update", id=memory, content="I live in Lima.", expected_version=1)
    api.done(put(api, "/notes", "Ann drinks black coffee."))

    assert standing(api, "memory", at=then) == {memory: "I live in Oslo."}
    assert list(standing(api, "fact", at=then).values()) == ["Ann drinks green tea."]
    [fact] = api.v2("history/items", user_id="ann", kinds=["fact"])["items"]
    assert api.v2("history/read", id=str(fact["number"]))["content"] == "[unverified] Ann drinks black coffee."
    assert api.v2("history/read", id=memory, version=1)["content"] == "[unverified] I live in Oslo."
    assert refusal(api, "history/blame", id=memory) == (400, "validation_error")


def test_only_a_person_reads_a_note_since_it_holds_the_words_of_withheld_facts(server, api):
    start = mark()
    added = api.post("/v1/memories", json={"text": "My password is hunter2-zebra.", "space": "ann"})
    api.done(added)
    note, person = added.json()["source"]["id"], server.person(api.workspace)

    def texts(client):
        [event] = client.v2("history/list", id=note)["items"]
        return str(event), str(client.v2("history/rollback", user_id="ann", at=start, dry_run=True))

    assert "hunter2" in person.v2("history/read", id=note)["content"]
    assert refusal(api, "history/read", id=note) == (403, "forbidden")
    assert [["hunter2" in text for text in texts(client)] for client in (person, api)] == [[True] * 2, [False] * 2]


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("read", {}, "id"),
        ("read", {"name": "a", "path": "/a"}, "only one"),
        ("read", {"id": "1", "user_id": "ann"}, "user_id"),
        ("read", {"name": "a\0"}, "name"),
        ("read", {"name": "a", "at": 1_700_000_000}, "at"),
        ("restore", {"name": "a", "at": 1_700_000_000_000, "version": 1}, "not both"),
        ("list", {"cursor": "nonsense"}, "cursor"),
        ("list", {"kinds": ["batch"]}, "kinds"),
        ("list", {"name": "a", "all_partitions": True}, "all_partitions"),
        ("rollback", {"user_id": "ann"}, "at"),
    ],
)
def test_bad_input_names_its_cause(api, route, body, field):
    reply = api.post(f"/api/v2/history/{route}", json=body)
    assert reply.status_code == 400 and field in reply.json()["error"]["message"]
