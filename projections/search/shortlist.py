"""Chooses a bounded number of candidates from a scope that is too large to rank whole."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import combinations
from math import prod
from uuid import UUID

import numpy as np

from projections.search.candidates import DISTANCE, MATCHED, Reader, Row, pool_of, term_counts
from projections.search.periods import DAYS_AFTER, DAYS_BEFORE
from projections.search.ranking import REACH, Question, Statistics, Weights, bm25, score

CANDIDATES = 200
"""From each source: vectors, keywords and dates."""
MATCHES = 1500
"""About so many keyword matches, or passages of a named period, are looked at."""
SCAN_LIMIT = 10_000
"""Up to this size a scope's vectors are scanned: HNSW would spend longer on other people's."""

_COMBINED_TERMS = 8
_WITH_CONTEXT = 40


async def shortlist(
    reader: Reader, question: Question, statistics: Statistics, weights: Weights, streams: int
) -> list[Row]:
    """Candidates from at least so many streams, if the scope has them and there is a vector."""
    await reader.fetch(
        """SELECT set_config('hnsw.ef_search', %(_breadth)s, true),
                  set_config('hnsw.iterative_scan', 'relaxed_order', true),
                  set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)""",
        _breadth=str(CANDIDATES),
    )
    rows = await _by_keywords(reader, statistics, max(CANDIDATES, streams))
    rows += await _by_vector(reader, statistics.passages, streams)
    rows += await _by_date(reader, question)
    rows = _distinct(rows)
    if any(row.thread for row in rows):
        scores = np.sum(
            list(score(question, pool_of(rows, reader.terms), statistics, weights).values()), axis=0
        )
        rows += await _around(reader, [rows[index] for index in np.argsort(-scores)[:_WITH_CONTEXT]])
    return _distinct(rows)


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
    if len({row.stream for row in rows}) < streams:  # a few long files took every place
        statement = f"""
            SELECT stream, key FROM (
                SELECT DISTINCT ON (stream) stream, key, {DISTANCE} AS distance
                FROM search.passages p WHERE {{visible}} ORDER BY stream, distance, key
            ) best ORDER BY distance, stream LIMIT {streams:d}"""
        rows += await _load(reader, await reader.fetch(statement))
    return rows


async def _nearest(reader: Reader, condition: str, distance: str) -> list[Row]:
    nearest = f"""(
        SELECT * FROM search.passages p WHERE {{visible}} AND {condition} ORDER BY {distance} LIMIT {CANDIDATES:d}
    ) nearest"""
    return await reader.rows(nearest)


async def _load(reader: Reader, addresses: Sequence[tuple[UUID, bytes]]) -> list[Row]:
    if not addresses:
        return []
    source = """unnest(%(_streams)b::uuid[], %(_keys)b::bytea[]) wanted (s, k), LATERAL (
        SELECT * FROM search.passages WHERE workspace = %(_workspace)s AND stream = s AND key = k OFFSET 0
    ) found"""
    return await reader.rows(source, _streams=[s for s, _ in addresses], _keys=[k for _, k in addresses])


async def _by_keywords(reader: Reader, statistics: Statistics, count: int) -> list[Row]:
    subjects = list(reader.scope.corpora.values())
    named = [subject for some in subjects for subject in some or ()]
    statement = f"""
        SELECT stream, key, {MATCHED}, length FROM search.passages p
        WHERE words @@ %(_words)s::tsquery AND {{visible}} AND ARRAY[workspace] @> ARRAY[%(_workspace)s]
        {"" if None in subjects else "AND ARRAY[subject] && %(_named)s::text[]"} LIMIT {2 * MATCHES:d}"""
    matches: dict[tuple[UUID, bytes], tuple[str, int]] = {}
    for words in _keyword_queries(reader.terms, statistics):
        found = await reader.fetch(statement, _words=words, _named=named)
        matches |= {(stream, key): (matched, length) for stream, key, matched, length in found}
        if len({stream for stream, _ in matches}) >= count and "&" in words:
            break
    counts = term_counts([matched for matched, _ in matches.values()], reader.terms)
    scores = bm25(counts, np.array([length for _, length in matches.values()], float), statistics).sum(axis=1)
    addresses = list(matches)
    ranked = [addresses[index] for index in np.argsort(-scores, kind="stable")]
    best_of_each = dict(reversed(ranked))
    return await _load(
        reader, [(stream, key) for stream, key in ranked if best_of_each[stream] == key][:count]
    )


def _keyword_queries(terms: Sequence[str], statistics: Statistics) -> list[str]:
    """tsqueries for the passages that BM25 can rank high: those with a rare term, then those with a rare
    combination of common terms, and as a last resort those with any term.
    """
    known = sorted(
        (count, f"'{term}'") for count, term in zip(statistics.frequencies, terms, strict=True) if count
    )
    rare = int((np.cumsum([count for count, _ in known]) <= MATCHES).sum())
    queries = [" | ".join(term for _, term in known[:rare])]
    common = known[rare:][:_COMBINED_TERMS]

    def expected(group: Sequence[tuple[float, str]]) -> float:
        return statistics.passages * prod(count / statistics.passages for count, _ in group)

    groups = [group for size in range(2, len(common) + 1) for group in combinations(common, size)]
    chosen: list[Sequence[tuple[float, str]]] = []
    for group in sorted(groups, key=expected):
        # A smaller group takes in those that contain it.
        others = [other for other in chosen if not set(group) < set(other)]
        if chosen and sum(map(expected, [*others, group])) > MATCHES:
            break
        chosen = [*others, group]
    queries.append(" | ".join(" & ".join(term for _, term in group) for group in chosen))
    queries.append(" | ".join(term for _, term in known[rare:]))
    return [query for query in queries if query]


async def _by_date(reader: Reader, question: Question) -> list[Row]:
    source = f"""(
        SELECT * FROM search.passages p WHERE {{visible}} AND said_at BETWEEN %(_from)s AND %(_to)s
        LIMIT {SCAN_LIMIT:d}
    ) said ORDER BY {DISTANCE} LIMIT {CANDIDATES:d}"""
    rows = []
    for period in question.periods:
        if period.year and reader.vector is not None:
            start, end = (datetime.fromtimestamp(time, UTC) for time in period.span(period.year))
            rows += await reader.rows(
                source, _from=start - timedelta(DAYS_BEFORE), _to=end + timedelta(DAYS_AFTER)
            )
    return rows


async def _around(reader: Reader, rows: Sequence[Row]) -> list[Row]:
    messages = [row for row in rows if row.thread]
    source = f"""unnest(%(_threads)b::bigint[], %(_positions)b::bigint[]) message (t, n), LATERAL (
        SELECT * FROM (
            SELECT * FROM search.passages WHERE workspace = %(_workspace)s AND thread <> 0 AND thread = t
            AND position BETWEEN n - {REACH:d} AND n + {REACH:d} OFFSET 0
        ) p WHERE {{visible}} LIMIT {CANDIDATES:d}
    ) found"""
    return await reader.rows(
        source, _threads=[m.thread for m in messages], _positions=[m.position for m in messages]
    )
