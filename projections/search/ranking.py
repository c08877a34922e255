"""Scores a pool of passages for a query. Pure: no database, model or clock.

A score is a sum of named parts. Keyword and vector scores are scaled by the best of the pool, never by
its mean, so a pool of good candidates ranks as the whole scope would.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from projections.search.cues import asks_when, named_speakers
from projections.search.periods import Period, named_periods, nearness
from projections.search.words import is_identifier, query_terms

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

MAX_QUERY_TERMS = 64
REACH = 2
"""How many messages away, on either side, a message's context extends."""

_SATURATION = 1.2  # BM25's k1
_LENGTH_DISCOUNT = 0.4  # BM25's b
_BACKGROUND_RANK = 100
# How much a word counts when it is in the message so many places away.
_WINDOW = {-2: 0.7, -1: 1.0, 1: 0.7, 2: 0.5}
_OWN_CONTEXT = 0.5
_ORDINARY_LENGTH = 25


@dataclass(frozen=True)
class Weights:
    """What each part of the score counts for. Zero switches a part off."""

    keywords: float = 1.5
    """BM25."""
    meaning: float = 3.0
    """Similarity of the vectors."""
    identifier: float = 30.0
    """It has the query's identifiers. This outweighs everything else."""
    nearby_keywords: float = 3.0
    """BM25 of the message and its neighbours together."""
    nearby_meaning: float = 0.7
    """Similarity of its neighbours."""
    answer: float = 1.0
    """Similarity of the question to which it replies."""
    thread_keywords: float = 1.5
    """BM25 of its whole conversation."""
    thread_meaning: float = 1.0
    """The best similarity in its conversation."""
    speaker: float = 2.5
    """The query names who said it."""
    date: float = 5.0
    """It was said near a date that the query names, or names that date itself."""
    when: float = 2.0
    """The query asks when, and it tells a time."""
    substance: float = 0.8
    """It is long enough to tell something, and tells rather than asks."""
    newer: bool = True
    """A statement goes above an older one that it corrects."""


@dataclass(frozen=True)
class Question:
    text: str
    terms: list[str]
    periods: list[Period]

    @classmethod
    def of(cls, query: str) -> "Question":
        terms = sorted(query_terms(query), key=lambda term: not is_identifier(term))
        return cls(query, terms[:MAX_QUERY_TERMS], named_periods(query))


@dataclass(frozen=True)
class Pool:
    """Passages, as one array for each attribute."""

    counts: Floats
    """How often each passage (a row) has each of the question's terms (a column)."""
    length: Floats
    similarity: Floats
    """NaN without a vector."""
    asking: Floats
    tells_time: NDArray[np.bool_]
    speaker: NDArray[np.str_]
    said_at: Floats
    """Seconds since the epoch, or NaN."""
    thread: Integers
    """0 outside a conversation."""
    position: Integers


@dataclass(frozen=True)
class Statistics:
    """What BM25 needs to know of the scope."""

    passages: int
    mean_length: float
    frequencies: Floats
    """How many passages have each of the question's terms."""

    @classmethod
    def of(cls, pool: Pool) -> "Statistics":
        return cls(len(pool.length), float(pool.length.mean()), (pool.counts > 0).sum(axis=0).astype(float))

    @property
    def rarity(self) -> Floats:
        return np.log1p((self.passages - self.frequencies + 0.5) / (self.frequencies + 0.5))


def bm25(counts: Floats, length: Floats, statistics: Statistics) -> Floats:
    """Each term's share of each passage's BM25 score."""
    stretch = 1 - _LENGTH_DISCOUNT + _LENGTH_DISCOUNT * length / max(statistics.mean_length, 1)
    return statistics.rarity * counts * (_SATURATION + 1) / (counts + _SATURATION * stretch[:, np.newaxis])


def score(question: Question, pool: Pool, statistics: Statistics, weights: Weights) -> dict[str, Floats]:
    """Each part of each passage's score, weighted."""
    by_term = bm25(pool.counts, pool.length, statistics)
    keywords = by_term.sum(axis=1)
    best = keywords.max() or 1.0
    meaning = _standing(pool.similarity)
    around = _Conversations(pool)
    related = meaning.clip(min=0)
    window = [by_term, *(share * around.neighbour(by_term, offset) for offset, share in _WINDOW.items())]
    in_thread = around.best_of_thread(by_term).sum(axis=1)
    parts = {
        "keywords": keywords / best,
        "meaning": meaning,
        "identifier": _identifiers(question, pool, statistics),
        "nearby_keywords": np.max(window, axis=0).sum(axis=1) / best,
        "nearby_meaning": sum(around.neighbour(related, offset, _OWN_CONTEXT) for offset in (-2, -1, 1)),
        "answer": around.neighbour(related * (pool.asking > 0), -1),
        "thread_keywords": in_thread / (in_thread.max() or 1.0),
        "thread_meaning": around.best_of_thread(related),
        "speaker": _speakers(question, pool),
        "date": _dates(question, pool),
        "when": pool.tells_time * float(asks_when(question.text)),
        "substance": _substance(pool),
    }
    return {name: np.asarray(part, float) * getattr(weights, name) for name, part in parts.items()}


def _standing(similarity: Floats) -> Floats:
    """1 for the most similar and 0 for the hundredth, whatever range the model's cosines keep to."""
    known = np.sort(similarity[~np.isnan(similarity)])[-_BACKGROUND_RANK:]
    if not len(known) or known[0] == known[-1]:
        return np.zeros(len(similarity))
    standing: Floats = np.nan_to_num((similarity - known[0]) / (known[-1] - known[0]))
    return standing


def _identifiers(question: Question, pool: Pool, statistics: Statistics) -> Floats:
    # A date is met as well by what was said on that day.
    dates = {period.wording for period in question.periods}
    wanted = np.array([is_identifier(term) and term not in dates for term in question.terms], bool)
    found: Floats = (pool.counts > 0) @ (statistics.rarity * wanted)
    return found / (found.max() or 1.0)


def _speakers(question: Question, pool: Pool) -> Floats:
    """The first one named is usually the one asked about."""
    named = named_speakers(question.text, set(pool.speaker.tolist()))
    favour: Floats = (np.isin(pool.speaker, named[:1]) * 1.0 + np.isin(pool.speaker, named)) / 2
    return favour


def _dates(question: Question, pool: Pool) -> Floats:
    near = nearness(question.periods, pool.said_at)
    for period in question.periods:
        wording = set(query_terms(period.wording))
        if columns := [column for column, term in enumerate(question.terms) if term in wording]:
            near[pool.counts[:, columns].all(axis=1)] = 1
    return near


def _substance(pool: Pool) -> Floats:
    """For messages only: a line of a file is not small talk for being short."""
    length = np.log((pool.length + 1) / _ORDINARY_LENGTH).clip(-1, 1)
    substance: Floats = (length - 2 * pool.asking) * (pool.thread != 0)
    return substance


class _Conversations:
    """Finds the messages around each passage. A passage outside a conversation is alone in its own."""

    def __init__(self, pool: Pool) -> None:
        threads = np.unique(pool.thread, return_inverse=True)[1]
        alone = len(threads) + np.arange(len(threads))
        self._thread = np.where(pool.thread != 0, threads, alone)
        self._place = (self._thread << 33) + pool.position
        self._places, self._message = np.unique(self._place, return_inverse=True)

    def neighbour(self, values: Floats, offset: int, own_share: float = 0.0) -> Floats:
        """The best value of the message `offset` places on, or else a share of the passage's own."""
        at = np.searchsorted(self._places, self._place + offset).clip(max=len(self._places) - 1)
        exists = self._places[at] == self._place + offset
        found = own_share * values
        found[exists] = _best_of_groups(values, self._message)[at[exists]]
        return found

    def best_of_thread(self, values: Floats) -> Floats:
        return _best_of_groups(values, self._thread)[self._thread]


def _best_of_groups(values: Floats, groups: Integers) -> Floats:
    best = np.zeros((groups.max() + 1, *values.shape[1:]))
    nonzero = np.nonzero(values)
    np.maximum.at(best, (groups[nonzero[0]], *nonzero[1:]), values[nonzero])
    return best
