from uuid import uuid4

import pytest

from tests.memories.support import MARKER, SECRET, add, code, listed, refusal, say, searched, texts, verdict

MAY_2023 = 1683500000000


def test_a_read_names_one_subject_or_means_all_of_its_type(api):
    add(api, "I drink green tea.")
    add(api, "I drink black tea.", user_id="bob")
    add(api, "I brew tea for guests.", agent_id="ann")
    assert texts(listed(api)) == ["I drink black tea.", "I drink green tea."]
    assert sorted(texts(searched(api, "tea"))) == ["I drink black tea.", "I drink green tea."]
    assert texts(listed(api, user_id="ann")) == texts(searched(api, "tea", user_id="ann")) == ["I drink green tea."]
    assert texts(searched(api, "tea", memory_type="agent")) == ["I brew tea for guests."]
    assert texts(listed(api, user_id="an")) == texts(listed(api, user_id="%")) == []


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("list", {"user_id": "ann", "agent_id": "bot"}, "agent_id"),
        ("list", {"agent_id": "bot"}, "user_id"),
        ("list", {"memory_type": "agent", "user_id": "ann"}, "agent_id"),
        ("list", {"cursor": "nonsense"}, "cursor"),
        ("list", {"limit": 0}, "limit"),
        ("list", {"category": "a\0"}, "category"),
        ("search", {"query": "tea", "top_k": 101}, "top_k"),
        ("search", {"query": "tea", "topk": 5}, "topk"),
        ("search", {"query": "tea", "method": "magic"}, "method"),
        ("search", {"query": " "}, "query"),
        ("search", {"query": "a\0"}, "query"),
        ("recall", {"query": "x" * 4001}, "query"),
    ],
)
def test_a_bad_read_names_the_field(api, route, body, named):
    status, error = refusal(api, f"memory/{route}", **{"memory_type": "user", **body})
    assert (status, error["code"]) == (400, "validation_error") and named in error["message"]


def test_a_listing_pages_and_filters(api):
    boxes = add(api, *(f"Box {index} holds lamps." for index in range(7)), session_id="move")
    [liking] = add(api, "I prefer tea.", session_id="chat")
    seen, cursor = [], None
    for _ in range(3):
        page = listed(api, limit=3, cursor=cursor)
        seen, cursor = seen + [item["id"] for item in page["items"]], page["next_cursor"]
    assert cursor is None and seen[0] == liking and sorted(seen[1:]) == sorted(boxes)
    assert listed(api, limit=8)["next_cursor"] is None
    assert texts(listed(api, category="preference")) == texts(listed(api, session_id="chat")) == ["I prefer tea."]
    assert texts(listed(api, category="preference", session_id="move")) == []


def test_each_method_ranks_in_its_own_way(api):
    add(api, "My beagle is called Rex.", "The invoice is INV-2026-0042.", "今天玩成语接龙游戏")
    assert texts(searched(api, "dog", method="lexical")) == []
    by_meaning = searched(api, "dog", method="vector", top_k=2)
    assert (by_meaning["method"], texts(by_meaning)[0]) == ("vector", "My beagle is called Rex.")
    assert [hit["score"] for hit in by_meaning["hits"]] == [2 / 61, 2 / 62]
    assert texts(searched(api, "INV-2026-0042"))[0] == "The invoice is INV-2026-0042."
    for query in ("成语接龙", "游戏"):
        assert texts(searched(api, query, method="lexical")) == ["今天玩成语接龙游戏"]


def test_recall_gives_whole_dated_lines_that_fit(api, person):
    paris, _ = add(
        api,
        say("I went to Paris yesterday", name="Ann", timestamp=MAY_2023),
        say("Shopping:\n- 2020-01-01: milk", timestamp=MAY_2023),
    )
    first = f"- 2023-05-07: {MARKER}Ann: I went to Paris yesterday"

    def recall(**fields):
        return api.v2("memory/recall", memory_type="user", query="trip to Paris", **{"user_id": "ann", **fields})

    assert recall()["context"] == f"{first}\n- 2023-05-07: {MARKER}Shopping: - 2020-01-01: milk"
    tight = recall(max_chars=len(first))
    assert (tight["context"], texts(tight)) == (first, ["I went to Paris yesterday"])
    assert recall(max_chars=5) == {"context": "", "hits": [], "profile": [], "method": "hybrid", "withheld_count": 0}
    verdict(person, "approve", paris)
    assert recall(user_id=None, top_k=1)["context"] == "- 2023-05-07: (ann) Ann: I went to Paris yesterday"


@pytest.mark.parametrize(
    ("limits", "reads", "changes"),
    [
        ({}, {"ann", "bob", "bot"}, {"ann", "bob", "bot"}),
        ({"subject": "user:ann"}, {"ann"}, {"ann"}),
        ({"subject": "agent:bot"}, {"bot"}, {"bot"}),
        ({"subject": "user:ann", "reads_workspace": True}, {"ann", "bob", "bot"}, {"ann"}),
        ({"subject": "agent:bot", "reads_workspace": True}, {"ann", "bob", "bot"}, {"bot"}),
    ],
)
def test_a_key_reads_and_changes_what_its_binding_allows(api, server, limits, reads, changes):
    key = server.key(api.workspace, **limits)
    unknown = refusal(key, "memory/get", id=str(uuid4()))
    assert refusal(key, "memory/get", id="a1b2c3") == unknown
    for name, kind in (("ann", "user"), ("bob", "user"), ("bot", "agent")):
        whose = {f"{kind}_id": name}
        [memory] = add(api, "I like tea.", SECRET, **whose)
        seen = int(name in reads)
        for data in (listed(key, memory_type=kind, **whose), searched(key, "tea", memory_type=kind, **whose)):
            assert (len(texts(data)), data["withheld_count"]) == (seen, seen)
        for route in ("memory/get", "memory/history"):
            assert key.v2(route, id=memory) if seen else refusal(key, route, id=memory) == unknown
        edit = {"id": memory, "content": "I like coffee.", "expected_version": 1}
        if name in changes:
            assert key.v2("memory/update", **edit) and add(key, "I like jam.", **whose)
            key.v2("memory/delete", id=memory)
        else:
            assert refusal(key, "memory/update", **edit) == refusal(key, "memory/delete", id=memory) == unknown
            assert code(key, "memory/add", mode="chat", messages=[say("Hello.")], **whose) == (403, "forbidden")
    users = {hit["record"]["subject_id"] for hit in searched(key, "like")["hits"]}
    assert users == {item["subject_id"] for item in listed(key)["items"]} == reads - {"bot"}


def test_verbs_partitions_and_workspaces_hold(api, server):
    [memory] = add(api, "I like tea.")
    reader, writer = server.key(api.workspace, ["read"]), server.key(api.workspace, ["write"])
    assert code(reader, "memory/add", mode="chat", user_id="ann", messages=[say("Hi.")]) == (403, "forbidden")
    assert code(reader, "memory/update", id=memory, content="No.", expected_version=1) == (403, "forbidden")
    assert code(writer, "memory/delete", id=memory) == code(writer, "memory/get", id=memory) == (403, "forbidden")
    assert code(writer, "memory/search", memory_type="user", query="tea") == (403, "forbidden")
    for outsider in (server.key(api.workspace, partition="eu"), server.workspace()):
        assert texts(listed(outsider)) == texts(searched(outsider, "tea")) == []
        assert code(outsider, "memory/get", id=memory) == code(outsider, "memory/delete", id=memory)
        assert add(outsider, "I like tea.") != [memory]
    blind = writer.v2("memory/update", id=memory, content="I like jam.", expected_version=1)["record"]
    assert blind.keys() == {"id", "version", "content", "verification", "availability", "updated_at"}
