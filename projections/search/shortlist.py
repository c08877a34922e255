"""Chooses a bounded number of candidates from a scope that is too large to rank whole."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import combinations
from math import prod
from uuid import UUID

import numpy as np

from projections.search.candidates import WITH_ENTRY, Reader, Row, pool_of, term_counts
from projections.search.periods import DAY, DAYS_AFTER, DAYS_BEFORE
from projections.search.ranking import REACH, Question, Statistics, Weights, bm25, score

CANDIDATES = 200
"""From each source: vectors, keywords and dates."""
MATCHES = 1500
"""About so many keyword matches, or passages of a named period, are looked at."""
SCAN_LIMIT = 10_000
"""Up to this size a scope's vectors are scanned: HNSW would spend longer on other people's."""

_COMBINED_TERMS = 8
_WITH_CONTEXT = 40
_DISTANCE = "p.embedding <#> %(_vector)b::halfvec"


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
    rows: list[Row] = []
    if size > SCAN_LIMIT:
        rows = await _nearest(reader, "NOT in_graph AND embedding IS NOT NULL", _DISTANCE)
        kind = f"halfvec({reader.vector.dimensions():d})"
        distance = f"p.embedding::{kind} <#> %(_vector)b::{kind}"
        found = await _nearest(reader, "in_graph", distance)
        # With fewer, the search gave up among rows outside the scope or the filter.
        rows = rows + found if len(found) == CANDIDATES else []
    rows = rows or await _nearest(reader, "true", _DISTANCE)
    if len({row.stream for row in rows}) < streams:  # a few long files took every place
        best_of_each = f"""(
            SELECT DISTINCT ON (stream) * FROM search.passages p WHERE {{scope}}
            ORDER BY stream, {_DISTANCE}, key
        )"""
        rows += await reader.rows(best_of_each, f"ORDER BY {_DISTANCE}, p.stream LIMIT {streams:d}")
    return rows


async def _nearest(reader: Reader, condition: str, distance: str) -> list[Row]:
    # Sorting first lets the filter's lookups stop at the limit.
    ordered = f"""(
        SELECT workspace, stream, key FROM search.passages p WHERE {{scope}} AND {condition}
        ORDER BY {distance} OFFSET 0
    )"""
    statement = f"SELECT p.stream, p.key FROM {ordered} p, {WITH_ENTRY} LIMIT {CANDIDATES:d}"
    return await _load(reader, await reader.fetch(statement))


async def _load(reader: Reader, addresses: Sequence[tuple[UUID, bytes]]) -> list[Row]:
    if not addresses:
        return []
    source = """unnest(%(_streams)b::uuid[], %(_keys)b::bytea[]) wanted (s, k), LATERAL (
        SELECT * FROM search.passages WHERE workspace = %(_workspace)s AND stream = s AND key = k OFFSET 0
    )"""
    return await reader.rows(source, _streams=[s for s, _ in addresses], _keys=[k for _, k in addresses])


async def _by_keywords(reader: Reader, statistics: Statistics, count: int) -> list[Row]:
    subjects = list(reader.scope.corpora.values())
    named = [subject for some in subjects for subject in some or ()]
    statement = f"""
        SELECT p.stream, key, ts_filter(setweight(words, 'A', %(_terms)s::text[]), '{{{{a}}}}')::text, length
        FROM (
            SELECT * FROM search.passages WHERE words @@ %(_words)s::tsquery AND {{scope}}
            AND ARRAY[workspace] @> ARRAY[%(_workspace)s]
            {"" if None in subjects else "AND ARRAY[subject] && %(_named)s::text[]"} OFFSET 0
        ) p, {WITH_ENTRY} LIMIT {2 * MATCHES:d}"""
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
        SELECT p.* FROM search.entries said, LATERAL (
            SELECT * FROM search.passages WHERE stream = said.stream AND {{scope}} OFFSET 0
        ) p WHERE said.workspace = %(_workspace)s AND said_at BETWEEN %(_from)s AND %(_to)s LIMIT {MATCHES:d}
    )"""
    rows = []
    for period in question.periods:
        if period.year and period.month and reader.vector is not None:
            start, end = period.span(period.year)
            since, until = (
                datetime.fromtimestamp(t, UTC) for t in (start - DAYS_BEFORE * DAY, end + DAYS_AFTER * DAY)
            )
            rows += await reader.rows(
                source, f"ORDER BY {_DISTANCE} LIMIT {CANDIDATES:d}", _from=since, _to=until
            )
    return rows


async def _around(reader: Reader, rows: Sequence[Row]) -> list[Row]:
    places = {
        (row.thread, row.position + offset)
        for row in rows
        if row.thread
        for offset in range(-REACH, REACH + 1)
    }
    if not places:
        return []
    source = f"""unnest(%(_threads)b::bigint[], %(_positions)b::bigint[]) place (t, n), LATERAL (
        SELECT p.* FROM search.entries JOIN search.passages p USING (workspace, stream)
        WHERE workspace = %(_workspace)s AND thread = t AND position = n LIMIT {CANDIDATES:d}
    )"""
    return await reader.rows(source, _threads=[t for t, _ in places], _positions=[n for _, n in places])
