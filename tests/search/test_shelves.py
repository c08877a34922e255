"""A process's copy of a scope gives what Postgres gives."""

import asyncio
import gc
import random
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zlib import crc32

import numpy as np
import pytest

from events.store.database import Database
from events.store.head import CACHE_SECONDS
from events.store.server import Server
from memfold.settings import Settings
from projections.search import shelf, shelves, shortlist, store
from projections.search.candidates import Reader
from projections.search.profile import profile
from projections.search.query import Asking, rank, topic
from projections.search.shelf_columns import Batch
from projections.search.shelved import Outdated
from projections.search.shelves import Shelves

pytestmark = pytest.mark.anyio

START = datetime(2024, 3, 1, tzinfo=UTC)
WORDS = [f"w{number}x" for number in range(60)]


@pytest.fixture
async def db(index_url):
    await (database := Database(Server(index_url), size=4, configure=store.configure)).open()
    yield database
    await database.close()


def embed(text):
    total = sum(np.random.default_rng(crc32(word.encode())).normal(size=384) for word in text.split())
    return total / np.linalg.norm(total)


def words(chance, count):
    return " ".join(chance.choices(WORDS, [1 / (number + 6) for number in range(len(WORDS))], k=count))


def entry(index, chance, number):
    if number % 25 == 24:
        sections = "".join(f"# {words(chance, 1)}\n{words(chance, 8)}\n" for _ in range(6))
        return index.entry(sections, corpus="files", markdown=True, name=f"2024-03-0{number % 9 + 1}.md")
    return index.entry(
        words(chance, 9) + chance.choice(["", "?", " yesterday"]),
        said_at=START + timedelta(hours=number),
        thread=str(number // 20),
        position=number % 20,
        speaker=chance.choice(["Ann", "Bob"]) if number < 40 else "",
        role="assistant" if number % 3 == 2 else "",
        superseded=number % 11 == 0,
        pinned=number % 37 == 0,
        standing=number % 41 == 0,
        partition=chance.choice(["default", "work"]),
    )


def essence(hits):
    return [(h.stream, h.text, h.start, h.followed_by, h.lexical_rank, h.worth_telling) for h in hits]


async def test_every_way_to_rank_agrees_with_postgres_through_writes_and_erasures(index, db, monkeypatch):
    for module, name, value in [
        (store, "OUTSIDE_GRAPH", 100),
        (shortlist, "CANDIDATES", 15),
        (shortlist, "MATCHES", 80),
        (shelf, "WIDE_VECTORS", 330),
    ]:
        monkeypatch.setattr(module, name, value)
    chance, cache = random.Random(0), Shelves(db, 50 * 10**6)
    stored = list(await index.put(*(entry(index, chance, number) for number in range(250)), embed=embed))
    await index.put(index.entry(words(chance, 5), subject="bob"), embed=embed)
    for step in range(12):
        if step % 3 == 0:
            new = (entry(index, chance, 250 + 10 * step + number) for number in range(20))
            stored += await index.put(*new, embed=embed if step else None)
        elif step % 3 == 1:
            await index.put(*(replace(one, text=words(chance, 7)) for one in chance.sample(stored, 3)), embed=embed)
        else:
            await index.erase(*(stored.pop(chance.randrange(len(stored))) for _ in range(5)))
        monkeypatch.setattr(shortlist, "SCAN_LIMIT", 200 if step % 2 else 10_000)
        scope = index.scope(partition="work" if step % 5 == 4 else None)
        sides = await cache.checked(scope), index.conn
        exclude = [one.stream for one in chance.sample(stored, step % 4)]
        for method in ("hybrid", "vector", "lexical"):
            query = words(chance, 3) + chance.choice(["", " on 4 March 2024", " Bob"])
            assert await topic(sides[0], scope, query) == await topic(sides[1], scope, query)
            for exact in (True, False):
                asking = Asking(START, assistant=step > 3, past=True, by_message=True)
                options = {"limit": 10, "method": method, "exact": exact, "exclude": exclude, "asking": asking}
                ours, theirs = [await rank(side, scope, query, embed(query), **options) for side in sides]
                assert essence(ours) == essence(theirs) != [], (step, query, options)
                assert [hit.score for hit in ours] == pytest.approx([hit.score for hit in theirs], abs=1e-3)
        ours, theirs = [await profile(side, scope, None, where=None, exclude=exclude, limit=12) for side in sides]
        assert ours == theirs != []


async def test_a_large_shelf_finds_the_nearest_vectors_from_their_signs(index, db, monkeypatch):
    for module, name, value in [
        (store, "OUTSIDE_GRAPH", 0),
        (shortlist, "CANDIDATES", 50),
        (shortlist, "SCAN_LIMIT", 0),
    ]:
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(shelf, "WIDE_VECTORS", 0)
    monkeypatch.setattr(shortlist, "_WIDEST_SEARCH", 20)
    chance = random.Random(4)
    await index.put(*(index.entry(words(chance, 6)) for _ in range(600)), embed=embed)
    cached, compared, cosines = await Shelves(db, 10**8).checked(index.scope()), [], shelf.Shelf.cosines
    for query in (words(chance, 3) for _ in range(10)):
        exact = await rank(cached, index.scope(), query, embed(query), limit=3, method="vector", exact=True)
        with monkeypatch.context() as counting:
            counting.setattr(shelf.Shelf, "cosines", lambda *given: compared.append(len(given[2])) or cosines(*given))
            rough = await rank(cached, index.scope(), query, embed(query), limit=3, method="vector", exact=False)
        assert [hit.stream for hit in rough] == [hit.stream for hit in exact]
    assert max(compared) == 100


async def test_a_named_file_is_ranked_as_postgres_ranks_it(index, db):
    chance = random.Random(3)
    for name in ("w1x.md", "w2x.md"):
        sections = "".join(f"# {words(chance, 1)}\n{words(chance, 8)}\n" for _ in range(6))
        await index.put(index.entry(sections, corpus="files", markdown=True, name=name), embed=embed)

    async def embed_name(name):
        return embed(name)

    sides, query = (await Shelves(db, 10**7).checked(index.scope()), index.conn), "w2x w7x"
    for exact in (True, False):
        options = {"limit": 2, "exact": exact, "embed": embed_name}
        ours, theirs = [await rank(side, index.scope(), query, embed(query), **options) for side in sides]
        assert essence(ours) == essence(theirs)
        assert sum("beyond_name" in hit.parts for hit in ours) == 1
        assert [hit.parts for hit in ours] == [pytest.approx(hit.parts, abs=1e-3) for hit in theirs]


async def test_a_write_reads_only_what_is_new(index, db, monkeypatch):
    chance, cache, read, batch_of = random.Random(1), Shelves(db, 10**7), [], Batch.of
    first, *_ = await index.put(*(entry(index, chance, number) for number in range(20)), embed=embed)
    monkeypatch.setattr(Batch, "of", lambda records: read.append(len(records)) or batch_of(records))
    before = await cache.checked(index.scope())
    assert (await cache.checked(index.scope(subject_prefix="a"))).shelf is before.shelf
    for change in (entry(index, chance, 21), entry(index, chance, 0), replace(first, text="w1x")):
        await index.put(change, embed=embed)
        after = await cache.checked(index.scope())
    assert (read, after.shelf.size) == ([20, 1, 1, 1], 22)


@pytest.mark.parametrize(("filler", "all_fit"), [("plain words", True), ("1 2 3 4 5 6 7 8", False)])
async def test_a_small_subjects_texts_are_all_read_after_a_few_searches_and_once_only(
    index, db, monkeypatch, filler, all_fit
):
    cache, asked, details = Shelves(db, 10**7), [], Reader.details
    await index.put(*(index.entry(f"{WORDS[number % 50]} {filler}") for number in range(250)), embed=embed)
    monkeypatch.setattr(
        Reader, "details", lambda *given, **more: asked.append(len(given[1])) or details(*given, **more)
    )
    for word in WORDS[:8]:
        hits = await rank(await cache.checked(index.scope()), index.scope(), word, None, limit=10)
        assert [hit.text for hit in hits] == [f"{word} {filler}"] * 5
    assert asked == [5, 5, 240] + ([] if all_fit else [5] * 5)


async def test_a_shelf_takes_no_more_than_it_is_weighed_at(index, db):
    chance, cache = random.Random(4), Shelves(db, 10**8)
    await index.put(*(entry(index, chance, number) for number in range(600)), embed=embed)
    await rank(await Shelves(db, 10**8).checked(index.scope()), index.scope(), "w1x", embed("w1x"), limit=10)
    gc.collect()
    tracemalloc.start()
    try:
        for word in WORDS[:10]:
            await rank(await cache.checked(index.scope()), index.scope(), word, embed(word), limit=10)
        await cache.checked(index.scope())
        gc.collect()
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cache.bytes / 3 < taken < cache.bytes


def test_a_subject_of_100_000_passages_leaves_a_quarter_of_the_default_cache_to_others():
    default = Settings.model_fields["search_cache_mb"].default * 10**6
    assert shelf.bytes_for(100_000, terms=20 * 100_000, dimension=384) < default * 3 / 4


async def test_a_passage_that_went_after_the_check_is_not_served(index, db):
    [note] = await index.put(index.entry("w1x"), embed=embed)
    cached = await Shelves(db, 10**7).checked(index.scope())
    await index.erase(note)
    with pytest.raises(Outdated):
        await rank(cached, index.scope(), "w1x", None, limit=1)


async def test_it_keeps_within_its_room(index, db):
    chance, cache = random.Random(2), Shelves(db, 400_000)
    for subject, count in (*((f"s{number}", 30) for number in range(8)), ("large", 200)):
        await index.put(*(index.entry(words(chance, 9), subject=subject) for _ in range(count)), embed=embed)
        assert (await cache.checked(index.scope(subject)) is None) == (subject == "large")
        assert 0 < cache.bytes <= 400_000
    assert await Shelves(db, 0).checked(index.scope("s0")) is None


async def test_a_large_scope_is_read_while_postgres_answers(index, db, monkeypatch):
    monkeypatch.setattr(shelves, "WAITED_FOR", 2)
    await index.put(*(index.entry(word) for word in WORDS[:5]), embed=embed)
    cache = Shelves(db, 10**7)
    assert await cache.checked(index.scope()) is None
    await asyncio.gather(*cache._updates.values())
    assert (await cache.checked(index.scope())).shelf.size == 5


async def test_erased_text_leaves_memory_without_another_search(index, db):
    secret, _ = await index.put(index.entry("w1x zebra"), index.entry("w1x"), embed=embed)
    erasing, other = Shelves(db, 10**7), Shelves(db, 10**7)

    def texts(cache):
        return sorted(detail.text for _, kept in cache._kept.values() for detail in kept.details.known.values())

    for cache in (erasing, other):
        await rank(await cache.checked(index.scope()), index.scope(), "w1x", None, limit=5)
        assert texts(cache) == [b"w1x", b"w1x zebra"]
    await index.erase(secret)
    erasing.note_erasure(index.workspace)
    erasing.tidy()
    await erasing._tidying
    assert texts(erasing) == [b"w1x"]
    assert len(other._kept.expire(other._kept.timer() + CACHE_SECONDS)) == 1
    assert other.bytes == 0
