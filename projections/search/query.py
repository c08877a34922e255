"""The one ranked search that every API uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import Any, Literal
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from projections.search.candidates import EXACT_LIMIT, Filter, Scope
from projections.search.cues import possible_names, without_names
from projections.search.embedding import DEFAULT_MODEL
from projections.search.fitted import Sense, fitted
from projections.search.gist import gist_of
from projections.search.named_file import Embed, with_name_likeness
from projections.search.ordering import Asking, ByCosine, Ordering, Placed, looks_back
from projections.search.ranking import MAX_QUERY_TERMS, Floats, Pool, Question, Statistics, Weights, bm25
from projections.search.reranking import DEPTH
from projections.search.shelved import Index, source_of
from projections.search.shortlist import shortlist
from projections.search.store import as_vector
from projections.search.traits import intents_of, without_framing

__all__ = ["PLAINLY", "Asking", "Hit", "Method", "Scope", "rank", "topic"]

Method = Literal["hybrid", "vector", "lexical"]

PLAINLY = Asking()

_DEFAULT_WEIGHTS = Weights()
_RELEVANCE_SCALE = 10.0
_ATTEMPTS = 3


@dataclass(frozen=True)
class Hit:
    stream: UUID
    corpus: str
    text: str
    rarity: Mapping[str, float]
    """Of each of the query's terms."""
    start: int
    indexed_seq: int
    """The stream's last event that the index has."""
    score: float
    relevance: float
    """From 0 to 1, for display. It never rises down the list."""
    fit: float
    """The chance that it, or a hit below it, speaks of what was asked. It is low for all when nothing does."""
    doubt: float
    """The chance that it is chatter, or not meant seriously."""
    worth_telling: bool
    """Whether it should take room in a prompt."""
    followed_by: UUID | None
    """The item that likely replaced it. That one ranks higher, unless the query is about the past."""
    similarity: float | None
    vector_rank: int | None
    lexical_rank: int | None
    """Its place among the candidate passages by cosine, and by BM25, counted from 1."""
    parts: dict[str, float]
    """What the score is the sum of."""

    @cached_property
    def gist(self) -> str:
        """The run of sentences in `text` that is most worth showing. It is all of a short one."""
        return gist_of(self.text, self.rarity)


async def topic(
    index: Index, scope: Scope, query: str, *, where: Filter | None = None, exclude: Sequence[UUID] = ()
) -> str:
    """The text to embed for a search: the query without its framing, and without the names of the scope's speakers.

    What Ann says of herself does not contain "Ann", while greetings to her do. `rank` weighs who spoke.
    """
    names = await source_of(index, scope, where, exclude).present(possible_names(query)[:MAX_QUERY_TERMS])
    return without_names(without_framing(fitted(), query), names)


async def rank(
    index: Index,
    scope: Scope,
    query: str,
    vector: NDArray[np.floating[Any]] | None,
    *,
    limit: int,
    model: str | None = DEFAULT_MODEL,
    method: Method = "hybrid",
    where: Filter | None = None,
    exclude: Sequence[UUID] = (),
    asking: Asking = PLAINLY,
    exact: bool | None = None,
    weights: Weights = _DEFAULT_WEIGHTS,
    embed: Embed | None = None,
) -> list[Hit]:
    """The best passage of each of the best streams, best first.

    `vector` ranks by cosine alone. `lexical`, and any search without a vector, gives only passages that
    have a word of the query. `where` is a condition on `facets`, whose parameters must not start with "_".
    `embed` gives the vector of a file's name, by the model that gave `vector`.
    """
    by_vector = as_vector(vector) if vector is not None and method != "lexical" else None
    cosine_only = by_vector is not None and method == "vector"
    sense = Sense.of(model if by_vector else None)
    intents = intents_of(fitted(), query, vector if sense is Sense.KNOWN_MODEL else None)
    worded = "" if cosine_only else query
    question = Question.of(worded, asking.now, asking.zone, without_framing(fitted(), worded))
    superseded = asking.past and looks_back(question, intents)
    source = source_of(index, scope, where, exclude, question.terms, by_vector, superseded)
    for _ in range(_ATTEMPTS):
        size, length = await source.size()
        if not size or (size <= EXACT_LIMIT if exact is None else exact):
            pooled, kept = await source.whole(), None
        else:
            kept = await source.statistics(size, length)
            pooled = await shortlist(source, question, kept, weights, max(limit, DEPTH))
        if pooled is None:
            return []
        if embed and by_vector and question.terms:
            pooled = await with_name_likeness(source, pooled, embed)
        ordering = (ByCosine if cosine_only else Ordering)(
            question, vector, intents, pooled, kept, asking, sense, fitted(), weights
        )
        best, row_at = ordering.candidates(limit), pooled.row
        found = await source.details(list(map(row_at, best)))
        details = {row: detail for row, detail in zip(best, found, strict=True) if detail}
        if len(details) == len(best):  # or else a passage was replaced meanwhile, and its stream is still due
            break
    if not details:
        return []

    pool, placed = ordering.pool, ordering.placed(details, limit)
    scores = np.array([one.score for one in placed])
    if cosine_only:
        relevance = scores.clip(0, 1)
    else:
        below_best = (scores - scores[0]) / _RELEVANCE_SCALE
        relevance = _confidence(pool, ordering.statistics, placed[0].row) * np.exp(below_best)
    keywords = bm25(pool.counts, pool.length, ordering.statistics).sum(axis=1)
    rarity = dict(zip(question.terms, ordering.statistics.rarity.tolist(), strict=True))

    def hit(one: Placed, relevance: float) -> Hit:
        row, detail, cosine = row_at(one.row), details[one.row], float(pool.similarity[one.row])
        return Hit(
            stream=UUID(bytes=row.stream),
            corpus=detail.corpus,
            text=detail.text.decode(),
            rarity=rarity,
            start=detail.start,
            indexed_seq=detail.indexed_seq,
            score=one.score,
            relevance=relevance,
            fit=one.fit,
            doubt=one.doubt,
            worth_telling=one.worth_telling,
            followed_by=None if one.followed_by is None else UUID(bytes=row_at(one.followed_by).stream),
            similarity=None if isnan(cosine) else max(-1.0, min(1.0, cosine)),
            vector_rank=None if isnan(cosine) else _place(pool.similarity, one.row),
            lexical_rank=_place(keywords, one.row) if keywords[one.row] else None,
            parts=one.parts,
        )

    return list(map(hit, placed, relevance.tolist()))


def _confidence(pool: Pool, statistics: Statistics, index: int) -> float:
    """How well a passage matches by itself: by its cosine, or by the share of the query that it has."""
    covered = (pool.counts[index] > 0) @ statistics.rarity / (statistics.rarity.sum() or 1)
    cosine = min(np.fmax(pool.similarity[index], 0), 1)
    return float(1 - (1 - cosine) * (1 - 0.8 * covered))


def _place(values: Floats, index: int) -> int:
    return 1 + int(np.count_nonzero(values > values[index]))
