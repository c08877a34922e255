"""Chooses a bounded number of candidates from a scope that is too large to rank whole."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from math import prod

import numpy as np
from psycopg.types.json import Json

from projections.search.candidates import DISTANCE, MATCHED, Reader, Row, pool_of
from projections.search.conversations import REACH
from projections.search.ranking import Question, Statistics, Weights, match

CANDIDATES = 200
"""The nearest so many vectors are candidates, and the closest so many passages of each period that the query names."""
MATCHES = 1500
"""So are about so many matches of rare terms, and as many of rare combinations."""
SCAN_LIMIT = 10_000
"""Up to this size a scope's vectors are scanned: HNSW would spend longer on other people's."""

_COMBINED_TERMS = 8
_WIDEST_SEARCH = 1000
# So many of the best get so many messages on either side: first their neighbours, then their conversations.
_CONTEXT_ROUNDS = ((100, REACH), (25, 10 * REACH))
_SETTINGS: dict[str, object] = {
    # The scope is known to be large, whatever the planner estimates: it is to use HNSW and GIN.
    "enable_sort": "off",
    "enable_seqscan": "off",
    "jit": "off",
    "plan_cache_mode": "force_custom_plan",
}
# Before pgvector 0.8, HNSW cannot go on past rows outside the scope. Where it then finds too few, the scope is scanned.
_CONFIGURE = """
    SELECT set_config(key, value, true) FROM json_each_text(%(_settings)s) UNION ALL
    SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true) FROM pg_extension
    WHERE extname = 'vector' AND NOT starts_with(extversion, '0.7.')"""

_Term = tuple[float, str]
"""How many passages have it, and the term."""


async def shortlist(
    reader: Reader, question: Question, statistics: Statistics, weights: Weights, streams: int
) -> list[Row]:
    """Candidates from at least so many streams, if the scope has them and there is a vector."""
    # With no keywords to make up for what HNSW misses, it searches as widely as it can.
    settings = _SETTINGS | {"hnsw.ef_search": 2 * CANDIDATES if question.terms else _WIDEST_SEARCH}
    await reader.fetch(_CONFIGURE, _settings=Json(settings))
    rows = await _by_keywords(reader, statistics, streams, question.days)
    rows += await _by_vector(reader, statistics.passages, streams)
    rows += await _by_date(reader, question)
    rows = _distinct(rows)
    for count, reach in _CONTEXT_ROUNDS if question.text and any(row.thread for row in rows) else ():
        parts = match(question, pool_of(rows, reader.terms), statistics).weighted(weights)
        best = np.argsort(-np.sum(list(parts.values()), axis=0))[:count]
        rows = _distinct(rows + await _around(reader, [rows[index] for index in best], reach))
    return await reader.with_siblings(rows)


def _distinct(rows: Iterable[Row]) -> list[Row]:
    return sorted({row[:2]: row for row in rows}.values())


async def _by_vector(reader: Reader, size: int, streams: int) -> list[Row]:
    if reader.vector is None:
        return []
    kind = f"halfvec({reader.vector.dimensions():d})"
    graph_distance = f"embedding::{kind} <#> %(_vector)b::{kind}"
    rows = await _nearest(reader, "in_graph", graph_distance) if size > SCAN_LIMIT else []
    if len(rows) == CANDIDATES:
        rows += await _nearest(reader, "NOT in_graph AND embedding IS NOT NULL", DISTANCE)
    else:  # also when HNSW gave up among rows outside the scope or the filter
        rows = await _nearest(reader, "true", DISTANCE)
    if 2 * sum(row.assistant for row in rows) > len(rows):  # long replies crowd out the user's words
        graph = size > SCAN_LIMIT
        rows += await _nearest(reader, "in_graph AND NOT assistant", graph_distance) if graph else []
        rows += await _nearest(reader, "NOT in_graph AND NOT assistant" if graph else "NOT assistant", DISTANCE)
    if len({row.stream for row in rows if not row.assistant}) < streams:  # a few long files took every place
        source = f"""(
            SELECT DISTINCT ON (stream) * FROM search.passages p WHERE {{visible}} AND NOT assistant
            ORDER BY stream, {DISTANCE}, key
        ) best ORDER BY {DISTANCE}, stream LIMIT {streams:d}"""
        rows += await reader.rows(source)
    return rows


async def _nearest(reader: Reader, condition: str, distance: str) -> list[Row]:
    nearest = f"""(
        SELECT * FROM search.passages p WHERE {{visible}} AND {condition}
        ORDER BY {distance} LIMIT {CANDIDATES:d}
    ) nearest"""
    return await reader.rows(nearest)


async def _by_keywords(reader: Reader, statistics: Statistics, streams: int, days: Sequence[str]) -> list[Row]:
    subjects = list(reader.scope.corpora.values())
    named = [subject for some in subjects for subject in some or ()]
    source = f"""(
        SELECT * FROM search.passages WHERE words @@ %(_words)s::tsquery
        AND ARRAY[workspace] @> ARRAY[%(_workspace)s]
        {"" if None in subjects else "AND ARRAY[subject] && %(_named)s::text[]"} OFFSET 0
    ) p WHERE {{visible}} LIMIT {2 * MATCHES:d}"""

    async def matching(words: str) -> list[Row]:
        return await reader.rows(source, _words=words, _named=named) if words else []

    known = sorted(term for term in zip(statistics.frequencies, reader.terms, strict=True) if term[0])
    rare = int((np.cumsum([count for count, _ in known]) <= MATCHES).sum())
    rows = await matching(_any_of([term] for term in known[:rare]))
    rows += await matching(_any_of(_rare_groups(known[rare:][:_COMBINED_TERMS], statistics.passages)))
    rows += await matching(_any_of([(0, day)] for day in days))  # daily notes
    if len({row.stream for row in rows}) < streams:
        rows += await matching(_any_of([term] for term in known[rare:]))
    return rows


def _any_of(groups: Iterable[Sequence[_Term]]) -> str:
    """A tsquery for the passages that have every term of some group."""
    return " | ".join(" & ".join(f"'{term}'" for _, term in group) for group in groups)


def _rare_groups(common: Sequence[_Term], passages: int) -> list[Sequence[_Term]]:
    """The rarest combinations of common terms, which are those that BM25 ranks highest."""

    def expected(group: Sequence[_Term]) -> float:
        return passages * prod(count / passages for count, _ in group)

    groups = [group for size in range(1, len(common) + 1) for group in combinations(common, size)]
    chosen: list[Sequence[_Term]] = []
    for group in sorted(groups, key=expected):
        wider = [*(other for other in chosen if not set(group) < set(other)), group]
        if chosen and sum(map(expected, wider)) > MATCHES:
            break
        chosen = wider
    return chosen


async def _by_date(reader: Reader, question: Question) -> list[Row]:
    closest = f"length({MATCHED}) DESC, length, stream, key" if reader.vector is None else DISTANCE
    source = f"""(
        SELECT * FROM search.passages p WHERE {{visible}}
        AND said_at BETWEEN to_timestamp(%(_from)s) AND to_timestamp(%(_to)s) LIMIT {SCAN_LIMIT:d}
    ) said ORDER BY {closest} LIMIT {CANDIDATES:d}"""
    rows = []
    for period in question.periods:
        if period.reach:
            rows += await reader.rows(source, _from=period.reach.start, _to=period.reach.end)
    return rows


async def _around(reader: Reader, rows: Sequence[Row], reach: int) -> list[Row]:
    messages = [row for row in rows if row.thread]
    source = f"""unnest(%(_threads)b::bigint[], %(_positions)b::bigint[]) message (t, n), LATERAL (
        SELECT * FROM (
            SELECT * FROM search.passages WHERE workspace = %(_workspace)s AND thread <> 0 AND thread = t
            AND position BETWEEN n - {reach:d} AND n + {reach:d} OFFSET 0
        ) p WHERE {{visible}} LIMIT {CANDIDATES:d}
    ) found"""
    return await reader.rows(source, _threads=[m.thread for m in messages], _positions=[m.position for m in messages])
