import random
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from math import log
from uuid import uuid4

import numpy as np
import pytest

from projections.search import shortlist, store
from projections.search.candidates import Reader
from projections.search.query import Scope, rank
from projections.search.ranking import FileWeights, Weights

pytestmark = pytest.mark.anyio

both_paths = pytest.mark.parametrize("exact", [True, False])
SAID_AT = datetime(2025, 1, 1, tzinfo=UTC)
NOTES = ["I drink green tea daily", "Tea, tea and more tea", "My bike is red", "Coffee keeps me awake"]


@both_paths
async def test_keyword_scores_are_bm25_summed_over_subjects(index, exact):
    said = partial(index.entry, said_at=SAID_AT)
    await index.put(said("tea tea cake"), said("tea"), said("cake jam", subject="bob"))
    await index.put(said("jam jam", subject="bob"), said("tea", subject="eve"))
    hits = await index.search("tea jam cake", index.scope("ann", "bob"), method="lexical", exact=exact)

    def term(count, length):  # every term is in two of four passages, whose mean length is 2
        return log(2) * count * 2.2 / (count + 1.2 * (0.6 + 0.4 * length / 2))

    bm25 = {
        "tea tea cake": term(2, 3) + term(1, 3),
        "cake jam": 2 * term(1, 2),
        "jam jam": term(2, 2),
        "tea": term(1, 1),
    }
    scale = hits[0].parts["keywords"] / bm25[hits[0].text]
    assert {hit.text: hit.parts["keywords"] / scale for hit in hits} == pytest.approx(bm25)
    assert {hit.lexical_rank: hit.text for hit in hits} == dict(enumerate(bm25, 1))


@both_paths
async def test_methods(index, exact):
    await index.put(*map(index.entry, NOTES))
    await index.put(index.entry("Not embedded yet"), embed=None)
    hybrid = await index.search("tea", exact=exact)
    assert len(hybrid) == 5
    assert [hit.score for hit in hybrid] == pytest.approx([sum(hit.parts.values()) for hit in hybrid])
    assert [hit.relevance for hit in hybrid] == sorted((hit.relevance for hit in hybrid), reverse=True)
    assert 0 <= hybrid[-1].relevance < hybrid[0].relevance <= 1

    by_vector = await index.search("cycling", method="vector", exact=exact)
    assert by_vector[0].text == "My bike is red"
    assert [hit.vector_rank for hit in by_vector] == [1, 2, 3, 4, None]
    assert await index.texts("cycling", method="lexical", exact=exact) == []
    no_model = await rank(index.conn, index.scope(), "tea", None, limit=10, exact=exact)
    assert {hit.text for hit in no_model} == set(NOTES[:2])
    assert len(await index.search("?!", exact=exact)) == 5


@both_paths
async def test_scope_and_filters_apply_before_the_cut(index, exact):
    subjects = ["john-doe", "john_doe", "john_roe"]
    await index.put(*(index.entry(f"tea {s}", subject=s, facets={"tag": s}) for s in subjects))
    [work] = await index.put(index.entry("tea work", subject="john_doe", partition="work", corpus="files"))

    async def found(scope, **options):
        return {text[4:] for text in await index.texts("tea", scope, exact=exact, **options)}

    everyone = Scope(index.workspace, {"memories": None, "files": None})
    assert await found(everyone) == {*subjects, "work"}
    assert await found(replace(everyone, subject_prefix="john_", partition="default")) == set(subjects[1:])
    assert await found(replace(everyone, subject_prefix="%")) == set()
    assert await found(replace(everyone, workspace=uuid4())) == set()
    assert await found(Scope(index.workspace, {"memories": ["john-doe"], "files": None})) == {
        "john-doe",
        "work",
    }
    assert await found(Scope(index.workspace, {"memories": []})) == set()
    assert await found(Scope(index.workspace, {})) == set()
    assert await found(everyone, exclude=[work.stream]) == set(subjects)
    where = ("facets->>'tag' = %(tag)s OR facets @> '{\"never\": 1}'", {"tag": "john_roe"})
    assert await found(everyone, where=where, limit=1) == {"john_roe"}


async def test_nothing_outside_the_scope_changes_a_result(index, open_index):
    said = {"thread": "t", "speaker": "Ann", "facets": {"served": True}}
    await index.put(*(index.entry(text, position=2 * n, **said) for n, text in enumerate(NOTES)))
    where = ("facets ? 'served'", {})
    before = await index.search("green tea for Bob", where=where)

    others = {**said, "position": 1, "speaker": "Bob"}
    *_, excluded = await index.put(
        index.entry("green tea?", subject="bob", **others),
        index.entry("green tea?", corpus="procedures", **others),
        (await open_index()).entry("green tea?", **others),
        index.entry("green tea?", **{**others, "facets": {}}),
        index.entry("green tea?", **others),
    )
    assert await index.search("green tea for Bob", where=where, exclude=[excluded.stream]) == before


async def test_ties_do_not_depend_on_the_order_of_writing(index):
    entries = await index.put(*(index.entry("the same note") for _ in range(30)))
    before = await index.search("note")
    await index.erase(*entries)
    await index.put(*reversed(entries))
    assert await index.search("note") == before


@both_paths
async def test_a_long_file_takes_one_place(index, monkeypatch, exact):
    monkeypatch.setattr(shortlist, "CANDIDATES", 5)
    text = "".join(f"# Brew {number}\nCoffee recipe.\n" for number in range(30))
    [long] = await index.put(index.entry(text, corpus="files", markdown=True))
    await index.put(*map(index.entry, NOTES))
    hits = await index.search("coffee recipe", limit=4, exact=exact)
    assert hits[0].stream == long.stream
    assert len({hit.stream for hit in hits}) == 4


async def test_the_approximate_path_finds_what_the_exact_one_does(index, monkeypatch):
    for module, name, value in [
        (store, "OUTSIDE_GRAPH", 100),
        (shortlist, "SCAN_LIMIT", 100),
        (shortlist, "MATCHES", 100),
    ]:
        monkeypatch.setattr(module, name, value)
    rng, numbers = random.Random(0), np.random.default_rng(0)
    vocabulary = {f"w{n}x": numbers.normal(size=384) for n in range(150)}

    def words(count):
        return " ".join(rng.choices(list(vocabulary), [1 / (n + 2) for n in range(150)], k=count))

    def embed(text):
        total = sum(vocabulary[word] for word in text.split())
        return total / np.linalg.norm(total)

    await index.put(
        *(index.entry(words(8), thread=str(n // 20), position=n, facets={"n": n}) for n in range(1200)),
        embed=embed,
    )

    async def top(query, **options):
        return {hit.stream for hit in await rank(index.conn, index.scope(), query, embed(query), limit=10, **options)}

    queries = [words(3) for _ in range(15)]
    for options in ({}, {"method": "vector"}, {"method": "lexical"}):
        kept = [await top(q, exact=True, **options) & await top(q, exact=False, **options) for q in queries]
        assert sum(map(len, kept)) >= 0.95 * 10 * len(queries), options
    assert len(await top(queries[0], exact=False, where=("(facets->'n')::int %% 100 = 0", {}))) == 10


@pytest.mark.parametrize(
    ("said_at", "without"), [(SAID_AT, Weights(keywords=0)), (None, Weights(files=FileWeights(keywords=0)))]
)
async def test_a_part_can_be_switched_off(index, said_at, without):
    await index.put(*(index.entry(note, said_at=said_at) for note in NOTES))
    assert "keywords" in (await index.search("tea"))[0].parts
    assert "keywords" not in (await index.search("tea", weights=without))[0].parts


async def test_a_file_that_is_edited_during_a_search_is_still_found(index, open_index, monkeypatch):
    [entry] = await index.put(index.entry("Terms are net 30"))
    writer, details = await open_index(index.workspace), Reader.details

    async def after_an_edit(reader, rows):
        await writer.put(replace(entry, text="Terms are net 45"))
        return await details(reader, rows)

    monkeypatch.setattr(Reader, "details", after_an_edit)
    assert await index.texts("terms") == ["Terms are net 45"]


async def test_a_search_leaves_its_callers_transaction_as_it_was(index):
    await index.put(index.entry("tea"))
    async with index.conn.transaction():
        assert await index.texts("tea", exact=False) == ["tea"]
        assert await (await index.conn.execute("SHOW enable_sort")).fetchone() == ("on",)


@pytest.mark.parametrize("method", ["hybrid", "lexical"])
async def test_the_shortlist_has_what_was_said_on_a_named_date(index, monkeypatch, method):
    monkeypatch.setattr(shortlist, "MATCHES", 10)
    monkeypatch.setattr(shortlist, "CANDIDATES", 5)
    january, may = datetime(2023, 1, 9, tzinfo=UTC), datetime(2023, 5, 8, tzinfo=UTC)
    await index.put(*(index.entry("Lunch with the team", said_at=january) for _ in range(100)))
    await index.put(*(index.entry("The printer jammed", said_at=may) for _ in range(30)))
    await index.put(index.entry("After the dentist I had soup for lunch", said_at=may))
    for exact in (True, False):
        found = await index.texts("lunch on 8 May 2023", method=method, exact=exact, limit=3)
        assert found[0] == "After the dentist I had soup for lunch", exact
