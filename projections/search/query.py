"""The one ranked search that every API uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from events.text.words import terms
from projections.search import corrections
from projections.search.candidates import Detail, Filter, Reader, Row, Scope, pool_of
from projections.search.cues import possible_names, without_names
from projections.search.ranking import (
    MAX_QUERY_TERMS,
    Floats,
    Pool,
    Question,
    Statistics,
    Weights,
    bm25,
    score,
)
from projections.search.shortlist import shortlist
from projections.search.store import Connection, as_vector

__all__ = ["EXACT_LIMIT", "Hit", "Method", "Scope", "rank", "topic"]

Method = Literal["hybrid", "vector", "lexical"]

EXACT_LIMIT = 3000
"""A scope of up to so many passages is ranked whole."""

_DEFAULT_WEIGHTS = Weights()
_RELEVANCE_SCALE = 10.0
_ATTEMPTS = 3


@dataclass(frozen=True)
class Hit:
    stream: UUID
    corpus: str
    text: str
    start: int
    indexed_seq: int
    """The stream's last event that the index has."""
    score: float
    relevance: float
    """From 0 to 1, for display. It never rises down the list."""
    similarity: float | None
    vector_rank: int | None
    lexical_rank: int | None
    """Its place among the candidate passages by cosine, and by BM25, counted from 1."""
    parts: dict[str, float]
    """What the score is the sum of."""


async def topic(
    conn: Connection, scope: Scope, query: str, *, where: Filter | None = None, exclude: Sequence[UUID] = ()
) -> str:
    """The text to embed for a search: the query without the names of the scope's speakers.

    What Ann says of herself does not contain "Ann", while greetings to her do. `rank` weighs who spoke.
    """
    names = await Reader(conn, scope, where, exclude).present(possible_names(query)[:MAX_QUERY_TERMS])
    return without_names(query, names)


async def rank(
    conn: Connection,
    scope: Scope,
    query: str,
    vector: NDArray[np.floating[Any]] | None,
    *,
    limit: int,
    method: Method = "hybrid",
    where: Filter | None = None,
    exclude: Sequence[UUID] = (),
    exact: bool | None = None,
    weights: Weights = _DEFAULT_WEIGHTS,
) -> list[Hit]:
    """The best passage of each of the best streams, best first.

    `vector` ranks by cosine alone. `lexical`, and any search without a vector, gives only passages that
    have a word of the query. `where` is a condition on `facets`, whose parameters must not start with "_".
    """
    by_vector = as_vector(vector) if vector is not None and method != "lexical" else None
    cosine_only = by_vector is not None and method == "vector"
    question = Question.of("" if cosine_only else query)
    reader = Reader(conn, scope, where, exclude, question.terms, by_vector)
    wanted = max(limit, corrections.DEPTH)
    for _ in range(_ATTEMPTS):
        size, length = await reader.size()
        if not size or (size <= EXACT_LIMIT if exact is None else exact):
            rows, kept = sorted(await reader.rows()), None
        else:
            kept = await reader.statistics(size, length)
            async with conn.transaction(force_rollback=True):  # which undoes its planner settings
                rows = await shortlist(reader, question, kept, weights, wanted)
        if not rows:
            return []
        pool = pool_of(rows, question.terms)
        # Counted from the rows themselves, so that not even a filtered-out passage has a say.
        statistics = kept or Statistics.of(pool)
        if cosine_only:
            parts = {"meaning": np.nan_to_num(pool.similarity, nan=-1)}
        else:
            parts = score(question, pool, statistics, weights)
        scores = np.sum(list(parts.values()), axis=0)
        order = np.lexsort((-np.nan_to_num(pool.said_at), -scores))
        if by_vector is None:
            order = order[pool.counts[order].any(axis=1)]
        best = _first_of_each_stream(rows, order.tolist(), wanted)
        found = await reader.details([rows[index] for index in best])
        details = {index: detail for index, detail in zip(best, found, strict=True) if detail}
        if len(details) == len(best):  # or else a passage was replaced meanwhile, and its stream is still due
            break
    if not details:
        return []

    best = list(details)
    if weights.newer and not cosine_only:
        compared = [
            index
            for index in best[: corrections.DEPTH]
            if corrections.is_one_dated_fact(details[index].text.decode(), pool.said_at[index])
        ]
        statements = [_statement(question, pool, index, details[index]) for index in compared]
        parts["newer"] = np.zeros(len(rows))
        parts["newer"][compared] = corrections.lifts(question, statements, scores[compared].tolist())
        scores += parts["newer"]
        best.sort(key=lambda index: -scores[index])
    if cosine_only:
        relevance = scores.clip(0, 1)
    else:
        below_best = (scores - scores[best[0]]) / _RELEVANCE_SCALE
        relevance = _confidence(pool, statistics, best[0]) * np.exp(below_best)
    keywords = bm25(pool.counts, pool.length, statistics).sum(axis=1)
    return [
        Hit(
            stream=UUID(bytes=rows[index].stream),
            corpus=details[index].corpus,
            text=details[index].text.decode(),
            start=details[index].start,
            indexed_seq=details[index].indexed_seq,
            score=float(scores[index]),
            relevance=float(relevance[index]),
            similarity=None if rows[index].similarity is None else max(-1.0, min(1.0, float(pool.similarity[index]))),
            vector_rank=None if rows[index].similarity is None else _place(pool.similarity, index),
            lexical_rank=_place(keywords, index) if keywords[index] else None,
            parts={name: float(part[index]) for name, part in parts.items() if part[index]},
        )
        for index in best[:limit]
    ]


def _first_of_each_stream(rows: Sequence[Row], order: Sequence[int], count: int) -> list[int]:
    first: dict[bytes, int] = {}
    for index in order:
        first.setdefault(rows[index].stream, index)
        if len(first) == count:
            break
    return list(first.values())


def _statement(question: Question, pool: Pool, index: int, detail: Detail) -> corrections.Statement:
    return corrections.Statement(
        text=detail.text.decode(),
        author=(detail.corpus, detail.partition, detail.subject, pool.speaker[index]),
        said_at=float(pool.said_at[index]),
        thread=int(pool.thread[index]),
        position=int(pool.position[index]),
        matched=frozenset(compress(question.terms, pool.counts[index])).difference(terms(pool.speaker[index])),
        vector_rank=_place(pool.similarity, index),
        similarity=float(pool.similarity[index]),
        vector=detail.vector.to_numpy().astype(np.float32)
        if detail.vector and not np.isnan(pool.similarity[index])
        else None,
    )


def _confidence(pool: Pool, statistics: Statistics, index: int) -> float:
    """How well a passage matches by itself: by its cosine, or by the share of the query that it has."""
    covered = (pool.counts[index] > 0) @ statistics.rarity / (statistics.rarity.sum() or 1)
    cosine = np.nan_to_num(pool.similarity[index]).clip(0, 1)
    return float(1 - (1 - cosine) * (1 - 0.8 * covered))


def _place(values: Floats, index: int) -> int:
    return 1 + int(np.count_nonzero(values > values[index]))
