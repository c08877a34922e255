"""Chooses a bounded number of candidates from a scope that is too large to rank whole."""

from collections.abc import Sequence
from itertools import combinations
from math import prod

import numpy as np

from projections.search.candidates import Pooled
from projections.search.conversations import REACH
from projections.search.ranking import Integers, Question, Statistics, Weights, match
from projections.search.source import Source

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
_NONE: Integers = np.empty(0, np.int64)

_Term = tuple[float, str]
"""How many passages have it, and the term."""


async def shortlist(
    source: Source, question: Question, statistics: Statistics, weights: Weights, streams: int
) -> Pooled | None:
    """Candidates from at least so many streams, if the scope has them and there is a vector."""
    # With no keywords to make up for what HNSW misses, it searches as widely as it can.
    async with source.picking(2 * CANDIDATES if question.terms else _WIDEST_SEARCH):
        picked = [
            await _by_keywords(source, statistics, streams, question.days),
            await _by_vector(source, statistics.passages, streams),
        ]
        for period in question.periods:
            if period.reach:
                picked.append(await source.said_in(period.reach, CANDIDATES, among=SCAN_LIMIT))
        places = np.concatenate(picked)
        if not len(places):
            return None
        in_threads = question.text and source.sketch(places).thread.any()
        for count, reach in _CONTEXT_ROUNDS if in_threads else ():
            pool = (await source.pooled(places)).pool
            parts = match(question, pool, statistics).weighted(weights)
            best = np.argsort(-np.sum(list(parts.values()), axis=0))[:count]
            best = best[pool.thread[best] != 0]
            places = np.append(places, await source.around(pool.thread[best], pool.position[best], reach, CANDIDATES))
        return await source.pooled(places, with_siblings=True)


async def _by_vector(source: Source, size: int, streams: int) -> Integers:
    if source.vector is None:
        return _NONE
    graph = size > SCAN_LIMIT
    places = await source.nearest(CANDIDATES, in_graph=True) if graph else _NONE
    if len(places) == CANDIDATES:
        places = np.append(places, await source.nearest(CANDIDATES, in_graph=False))
    else:  # also when HNSW gave up among rows outside the scope or the filter
        places = await source.nearest(CANDIDATES)
    if 2 * source.sketch(places).assistant.sum() > len(places):  # long replies crowd out the user
        for in_graph in (True, False) if graph else (None,):
            places = np.append(places, await source.nearest(CANDIDATES, in_graph=in_graph, replies=False))
    found = source.sketch(places)
    if _distinct(found.item[~found.assistant]) < streams:  # a few long files
        places = np.append(places, await source.nearest_of_streams(streams))
    return places


async def _by_keywords(source: Source, statistics: Statistics, streams: int, days: Sequence[str]) -> Integers:
    async def matching(groups: Sequence[Sequence[_Term]]) -> Integers:
        return await source.matching([[term for _, term in one] for one in groups], 2 * MATCHES) if groups else _NONE

    known = sorted(term for term in zip(statistics.frequencies, source.terms, strict=True) if term[0])
    rare = int((np.cumsum([count for count, _ in known]) <= MATCHES).sum())
    picked = [
        await matching([[term] for term in known[:rare]]),
        await matching(_rare_groups(known[rare:][:_COMBINED_TERMS], statistics.passages)),
        await matching([[(0, day)] for day in days]),  # daily notes
    ]
    if _distinct(source.sketch(np.concatenate(picked)).item) < streams:
        picked.append(await matching([[term] for term in known[rare:]]))
    return np.concatenate(picked)


def _distinct(numbers: Integers) -> int:
    return int(np.count_nonzero(np.bincount(numbers)))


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
