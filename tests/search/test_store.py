import asyncio
import random
from collections import Counter
from dataclasses import replace

import pytest

from events.text.words import terms
from projections.search import store
from projections.search.candidates import Reader
from projections.search.chunking import passages
from projections.search.embedding import DEFAULT_MODEL, load_embedder

pytestmark = pytest.mark.anyio

WORDS = ["apple", "pear", "plum", "fig", "lime", "kiwi", "date", "melon"]
NOTES = "".join(f"# Part {number}\nNote {number}.\n" for number in range(5))


async def assert_statistics_describe(index, entries):
    frequencies, sizes, lengths = Counter(), Counter(), Counter()
    for entry in entries:
        frequencies.update((entry.subject, term) for term in set(terms(entry.text)))
        sizes[entry.subject] += 1
        lengths[entry.subject] += len(terms(entry.text))
    assert await index.rows("subject, term, passages", "terms") == sorted((*k, n) for k, n in frequencies.items())
    assert await index.rows("subject, passages, length", "sizes") == sorted(
        (s, n, lengths[s]) for s, n in sizes.items()
    )


async def churn(index, rng, streams, live):
    for _ in range(15):
        batch = [
            index.entry(" ".join(rng.choices(WORDS, k=4)), stream=stream, subject=rng.choice(["ann", "bob"]))
            for stream in rng.sample(streams, 3)
        ]
        await index.put(*batch, embed=None)
        live.update({entry.stream: entry for entry in batch})
        await index.erase(live.pop(batch[0].stream))


async def test_statistics_follow_concurrent_writes_moves_and_erasures(index, open_index):
    live = {}
    writers = [await open_index(index.workspace) for _ in range(4)]
    await asyncio.gather(
        *(churn(w, random.Random(n), [f"{n}-{i}" for i in range(6)], live) for n, w in enumerate(writers))
    )
    assert live
    await assert_statistics_describe(index, live.values())


async def test_batches_that_span_workspaces_do_not_deadlock(open_index):
    one, other = await open_index(), await open_index()

    async def rewrite(first, second, name):
        for count in range(15):
            batch = first.entry(f"v{count}", stream=name), second.entry("same", stream=f"{name}{count}")
            await first.put(*batch, embed=None)

    await asyncio.gather(rewrite(one, other, "a"), rewrite(other, one, "b"))
    assert await one.rows("term, passages", "terms") == [("same", 15), ("v14", 1)]


@pytest.mark.parametrize("by_cascade", [True, False])
async def test_removal_leaves_nothing(index, by_cascade):
    [entry] = await index.put(index.entry("zebra-771", name="secret.md", speaker="Ann"))
    if by_cascade:
        await index.erase(entry)
    else:
        async with index.conn.transaction():
            await store.write(index.conn, "search", [(index.workspace, entry.stream, None, [])], {}, None)
    for table in ("entries", "passages", "terms", "sizes"):
        assert await index.rows("1", table) == []


async def test_an_edit_touches_only_the_rows_that_differ(index):
    [entry] = await index.put(index.entry(NOTES, markdown=True))
    before, entry_before = (
        await index.rows("text, xmin::text", "passages"),
        await index.rows("xmin::text", "entries"),
    )
    await index.put(entry)
    assert await index.rows("xmin::text", "entries") == entry_before

    edited = replace(entry, text=NOTES.replace("Note 0.", "A longer nöte."), facets={"version": 2})
    await index.put(edited)
    after = await index.rows("text, xmin::text", "passages")
    assert [text for text, _ in set(before) - set(after)] == [b"Note 0."]
    assert [text.decode() for text, _ in set(after) - set(before)] == ["A longer nöte."]
    [hit] = await index.search("note 4")
    assert edited.text.encode()[hit.start :] == b"Note 4.\n"


async def test_vectors_can_follow_later_and_be_reused(index):
    entry = index.entry(NOTES, markdown=True)
    digests = {passage.digest for passage in passages(entry, load_embedder(DEFAULT_MODEL))}
    stream = (index.workspace, entry.stream)
    await index.put(entry, embed=None)
    assert await store.stored_digests(index.conn, "search", *stream) == digests
    assert await store.known_vectors(index.conn, "search", [stream]) == {}

    await index.put(entry)
    known = await store.known_vectors(index.conn, "search", [stream])
    assert known.keys() == digests
    [hit] = await index.search("note 4")

    renamed = replace(entry, name="walrus.md")
    async with index.conn.transaction():
        await store.write(index.conn, "search", [(*stream, renamed, passages(renamed, None))], known, DEFAULT_MODEL)
    assert (await index.search("note 4"))[0].similarity == hit.similarity
    assert len(await index.search("walrus", method="lexical")) == 1


async def test_only_a_workspaces_later_vectors_enter_the_graph(index, monkeypatch):
    monkeypatch.setattr(store, "OUTSIDE_GRAPH", 3)
    await index.put(*map(index.entry, WORDS[:2]))
    await index.put(*map(index.entry, WORDS[2:6]))
    assert Counter(await index.rows("in_graph", "passages")) == {(False,): 3, (True,): 3}


async def test_nul_and_sql_stay_text(index):
    text = "before\0after '); DROP TABLE x; -- %s {scope} \\ a&b|!c:*"
    await index.put(index.entry(text), index.entry(""), index.entry("..."))
    for exact in (True, False):
        assert await index.texts(text, method="lexical", exact=exact) == [text]


async def test_a_workspace_that_the_planner_has_not_seen_is_read_by_the_right_index(index, open_index):
    await index.put(*(index.entry(f"note {number}") for number in range(2000)), embed=None)
    await index.conn.execute("ANALYZE search.passages")
    unseen = await open_index()
    reader = Reader(unseen.conn, unseen.scope("new"), None, ())
    for condition, name in [
        ("{visible}", "passages_by_scope"),
        ("workspace = %(_workspace)s AND stream = %(_workspace)s", "passages_pkey"),
    ]:
        assert name in str(await reader.fetch(f"EXPLAIN SELECT * FROM search.passages p WHERE {condition}"))
