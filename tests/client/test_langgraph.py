"""The LangGraph store, beside LangGraph's own `InMemoryStore` and in compiled graphs."""

import asyncio
from datetime import UTC, datetime
from typing import TypedDict

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, InvalidNamespaceError, ListNamespacesOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from memfold_client import InvalidRequestError, MemfoldError, Memory, TooLargeError, check_name
from memfold_client.langgraph import MemfoldStore, _layout
from tests.recipes import recipes

NOTES = ("users", "alice")
DEEP = tuple(f"level-{number}-{'x' * 20}" for number in range(6))
NAMESPACES = [
    ("users",),
    NOTES,
    ("users", "alice2"),
    ("users", "Alice", "notes"),
    ("users", "a/b c%,", "notes"),
    ("笔记", "*", "\n"),
    ("-", "x" * 300),
    DEEP,
    (*DEEP[:-1], "notes"),
]
KEYS = ["alice", "", "../a.md", "clé\0" + "k" * 300]
FILTERS = [
    {"n": 3},
    {"n": {"$gt": 3, "$lte": 20.5}},
    {"n": {"$ne": 3}, "even": True},
    {"n": {"$gte": "30"}},
    {"n": {"$lt": 2}, "absent": None},
    {"nested": {"third": {"$eq": 1}}},
    {"nested": {"pair": ("a", {"$gt": 30})}},
    {"nested": {"pair": ["a"]}},
    {"text": {"n": 1}},
]


@pytest.fixture
def store(memory):
    return MemfoldStore(memory)


def keys(items):
    return [item.key for item in items]


def plain(items):
    return sorted((item.namespace, item.key, item.value) for item in items)


def test_it_answers_as_langgraphs_own_store_does(memory):
    ours, theirs = MemfoldStore(memory, wait=False), InMemoryStore()
    memory.files.append("lg.notes.md", "Not an item.")
    places = [(namespace, key) for namespace in NAMESPACES for key in KEYS]
    for store in (ours, theirs):
        store.put(NOTES, "alice", {"replaced": True})
        for n, place in enumerate(places):
            nested = {"third": n % 3, "pair": ["a", n]}
            store.put(*place, {"n": n, "even": n % 2 == 0, "nested": nested, "text": "é\0\u2028\r\n---\n# ```"})
        store.put(NOTES, "empty", {})
        assert store.get(NOTES, "empty").value == {}
        store.delete(NOTES, "empty")
        store.delete(NOTES, "never there")

    assert plain(ours.get(*place) for place in places) == plain(theirs.get(*place) for place in places)
    assert ours.get(NOTES, "empty") is ours.get(DEEP[:-1], "alice") is None
    prefixes = {namespace[:depth] for namespace in NAMESPACES for depth in range(7)} | {("user",), ("*",)}
    for prefix, wanted in [*((prefix, None) for prefix in prefixes), *(((), wanted) for wanted in FILTERS)]:
        found = [plain(store.search(prefix, filter=wanted, limit=99)) for store in (ours, theirs)]
        assert found[0] == found[1], (prefix, wanted)
    for asked in [
        {},
        {"max_depth": 2},
        {"limit": 3, "offset": 2},
        {"prefix": NOTES},
        {"prefix": ("users", "*", "notes")},
        {"prefix": DEEP[:-1], "suffix": ("notes",)},
        {"suffix": ("*", "notes"), "max_depth": 1},
    ]:
        assert ours.list_namespaces(**asked) == theirs.list_namespaces(**asked) != [], asked

    batch = [PutOp(NOTES, "k", {"v": 1}), GetOp(NOTES, "k"), PutOp(NOTES, "k", {"v": 2}), ListNamespacesOp(limit=1)]
    assert ours.batch(iter(batch)) == theirs.batch(batch)
    assert ours.get(NOTES, "k").value == theirs.get(NOTES, "k").value


def test_a_put_is_found_by_meaning_at_once(store):
    store.put(NOTES, "food", {"text": "I am allergic to peanuts."})
    store.put(NOTES, "travel", {"text": "My train leaves at nine."})
    store.put(("users", "alice2"), "other", {"text": "Which food must I avoid?"})
    best, second = store.search(NOTES, query="Which food must I avoid?")
    assert (best.key, second.key) == ("food", "travel") and 1 >= best.score > second.score >= 0

    store.put(NOTES, "food", {"text": "The invoice is due."})
    store.put(NOTES, "travel", {"text": "Gluten makes me ill."})
    assert keys(store.search(NOTES, query="Which food must I avoid?\0" + " Food." * 1000, limit=1)) == ["travel"]
    changed = store.get(NOTES, "food")
    assert changed.created_at == best.created_at < changed.updated_at
    store.delete(NOTES, "travel")
    assert keys(store.search(NOTES, query="gluten")) == ["food"]
    store.put(NOTES, "travel", {})
    assert store.get(NOTES, "travel").created_at == second.created_at


def test_only_the_indexed_fields_count(memory):
    store = MemfoldStore(memory, fields=["title"])
    store.put(NOTES, "hidden", {"title": "Sailing boats"})
    store.put(NOTES, "hidden", {"title": "Sailing boats"}, index=False)
    store.put(NOTES, "untitled", {"body": "Sailing boats"})
    store.put(NOTES, "default", {"title": "Tax forms", "body": "Sailing boats"})
    store.put(NOTES, "own", {"title": "Tax forms", "parts": [{"t": "Soup"}, {"t": "A yacht"}]}, index=["parts[*].t"])
    found = store.search(NOTES, query="Sailing boats")
    assert keys(found) == ["own", "default", "untitled", "hidden"]
    assert [item.score is None for item in found] == [False, False, True, True]
    assert memory.files.search("yacht")[0].passage == "A yacht"


def test_filters_come_before_pages(store, monkeypatch):
    monkeypatch.setattr("memfold_client.langgraph._store.HITS_A_PAGE", 2)
    texts = ["Green tea", "A hot drink", "Tea with milk", "Fresh bread", "Tax forms", "Tea leaves", "A red car"]
    values = [{"text": text, "day": f"2026-05-0{n + 1}"} for n, text in enumerate(texts)]
    store.batch([PutOp(NOTES, str(n), value, ["text"] if n else False) for n, value in enumerate(values)])
    store.put(NOTES, "undated", {"text": "Tea"})
    late = {"day": {"$gte": "2026-05-04"}}
    assert keys(store.search(NOTES, filter=late)) == ["6", "5", "4", "3"]
    either = {"$or": [{"text": "Tea"}, {"$and": [late, {"text": {"$gt": "Te"}}]}]}
    assert keys(store.search(NOTES, filter=either)) == ["undated", "5"]
    ranked = store.search(NOTES, query="tea", filter=late)
    assert keys(ranked)[:2] == ["5", "3"] and all(item.score is not None for item in ranked) and len(ranked) == 4
    for asked in ({}, {"query": "tea"}, {"filter": late}, {"query": "tea", "filter": late}):
        pages = [store.search(NOTES, **asked, limit=3, offset=offset) for offset in (0, 3, 6)]
        assert [item for page in pages for item in page] == store.search(NOTES, **asked)
    assert store.search(NOTES, query="tea", limit=0) == []


def test_only_changed_items_are_fetched_again(api, store):
    sent = []
    with httpx.Client(event_hooks={"request": [sent.append]}, trust_env=False) as http:
        reader = MemfoldStore(Memory("company:acme", url=api.url, api_key=api.key, http_client=http))
        store.batch([PutOp(NOTES, key, {"n": 1}) for key in "abc"])
        reader.search(NOTES)[-1].value["n"] = "changed by the caller"
        store.batch([PutOp(NOTES, "b", {"n": 2}), PutOp(NOTES, "c", None)])
        sent.clear()
        assert [(item.key, item.value) for item in reader.search(NOTES)] == [("b", {"n": 2}), ("a", {"n": 1})]
        assert [request.url.path for request in sent] == ["/v1/memory/files", "/v1/memory/files/lg.users.alice.-b.md"]


def test_without_waiting_it_needs_no_worker(workerless):
    api = workerless.workspace()
    with Memory("app", url=api.url, api_key=api.key) as memory:
        store = MemfoldStore(memory, wait=False)
        store.put(NOTES, "a", {"text": "Green tea"})
        assert [(item.key, item.score) for item in store.search(NOTES, query="tea")] == [("a", None)]


def test_bad_input_is_refused_by_its_cause(store, memory):
    good = PutOp(NOTES, "good", {})
    for error, cause, op in [
        (TypeError, "datetime", PutOp(NOTES, "a", {"at": datetime.now(UTC)})),
        (TypeError, "are a list", PutOp(NOTES, "a", {}, index="text")),
        (InvalidNamespaceError, "periods", PutOp(("a.b",), "a", {})),
        (ValueError, "in minutes", PutOp(NOTES, "a", {}, ttl=0)),
        (ValueError, r"\$nor cannot", SearchOp(NOTES, {"$nor": [{"a": 1}]})),
        (ValueError, r"\$or takes a list", SearchOp(NOTES, {"$or": {"a": 1}})),
        (ValueError, r"\$in is not", SearchOp(NOTES, {"a": {"$in": []}})),
        (ValueError, "negative", SearchOp(NOTES, limit=-1)),
    ]:
        with pytest.raises(error, match=cause):
            store.batch([good, op])
    with pytest.raises(TooLargeError):
        store.put(NOTES, "a", {"text": "x" * 600_000})
    with pytest.raises(InvalidRequestError, match="name one"):
        MemfoldStore(memory.of())
    assert store.list_namespaces() == []

    store.batch([good])
    memory.files.edit("lg.users.alice.-good.md", lambda text: text.replace("{}", "{"))
    with pytest.raises(MemfoldError, match=r"-good\.md no longer holds"):
        store.search(NOTES)
    store.batch([good])
    assert keys(store.search(NOTES)) == ["good"]


def test_parallel_nodes_of_an_async_graph_share_it(store):
    class State(TypedDict):
        found: list[str]

    def writer(text):
        async def write(state: State, runtime: Runtime):
            await runtime.store.aput(NOTES, text, {"text": text})
            await runtime.store.aput(("status",), "last", {"text": text})

        return write

    async def recall(state: State, runtime: Runtime):
        await runtime.store.adelete(NOTES, "A kitten")
        return {"found": keys(await runtime.store.asearch(NOTES, query="a pet", limit=1))}

    texts = ["Tax forms", "A puppy", "A kitten", "Steel pipes"]
    builder = StateGraph(State).add_node(recall)
    for text in texts:
        builder.add_node(text, writer(text)).add_edge(START, text)
    graph = builder.add_edge(texts, "recall").compile(store=store)
    assert asyncio.run(graph.ainvoke({"found": []})) == {"found": ["A puppy"]}
    assert asyncio.run(store.aget(("status",), "last")).value["text"] in texts
    assert asyncio.run(store.alist_namespaces()) == [("status",), NOTES]


@pytest.mark.parametrize("recipe", recipes("docs/langgraph.md"), ids=lambda recipe: recipe.title)
def test_recipe(recipe, api):
    assert recipe.output is not None
    recipe.run(api)


LABELS = st.lists(st.sampled_from(["a", "-", "_", "é", "x" * 18, "x" * 35]), min_size=1, max_size=2).map("".join)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sets(st.tuples(st.lists(LABELS, min_size=1, max_size=5).map(tuple), LABELS), max_size=6))
def test_every_item_has_a_valid_name_of_its_own_beneath_each_of_its_prefixes(places):
    names = {check_name(_layout.name_of(*place)): place[0] for place in places}
    assert len(names) == len(places)
    for name, namespace in names.items():
        assert all(name.startswith(_layout.prefix_of(namespace[:depth])) for depth in range(6))
        assert _layout.namespace_in(_layout.folder_of(name)) in (namespace, None)
