"""Scores a pool of passages for a query. Pure: no database, model or clock.

A score is a sum of named parts. Keyword and vector scores are scaled by the best of the pool, never by
its mean, so a pool of good candidates ranks as the whole scope would.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from events.text.words import is_identifier, query_terms
from projections.search.conversations import Conversations
from projections.search.cues import asks_when, named_speakers
from projections.search.files import Layout
from projections.search.periods import Period, named_periods, nearness, overlap

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

T = TypeVar("T")

MAX_QUERY_TERMS = 64

_SATURATION = 1.2  # BM25's k1
_LENGTH_DISCOUNT = 0.4  # BM25's b
_BACKGROUND_RANK = 100
_BELOW_BACKGROUND = 0.4  # down there a cosine says less
# How much a word counts when it is in the message so many places away.
_WINDOW = {-2: 0.7, -1: 1.0, 1: 0.7, 2: 0.5}
_OWN_CONTEXT = 0.5
_TIME_UNASKED = 0.2
_ORDINARY_LENGTH = 25
_PASSAGES_A_SECTION, _PASSAGES_A_FILE = 2, 30  # the lengths that BM25 takes as ordinary
_LEAST_SCALE = 0.1
_LEAST_RANGE = 0.05  # of cosines
_OF_ANY_KIND = ("identifier", "date", "when", "name")


@dataclass(frozen=True)
class FileWeights:
    """What ranks the passages of files among themselves."""

    meaning: float = 2.6
    section_meaning: float = 5.0
    """The best similarity in its file, less what its section's mean falls short of the best section's."""
    named_file: float = 2.2
    """Its file's name is part of the query."""
    beyond_name: float = 4.3
    """Its section is less like that name than the file's others are."""
    keywords: float = 5.6
    """The share of the query's words that it has."""
    section_keywords: float = 3.2
    """BM25 of its whole section."""
    file_keywords: float = 1.6
    """BM25 of its whole file."""
    file_topic: float = 5.5
    """How much of its file has the query's words."""
    opening: float = 0.4
    """It opens its section, and so is likely to say what that is about."""


@dataclass(frozen=True)
class Weights:
    """What each part of the score counts for. Zero switches a part off."""

    keywords: float = 0.8
    """BM25."""
    meaning: float = 2.5
    """Similarity of the vectors."""
    identifier: float = 30.0
    """It has the query's identifiers. This outweighs everything else."""
    nearby_keywords: float = 3.5
    """BM25 of the message and its neighbours together."""
    nearby_meaning: float = 0.5
    """Similarity of its neighbours."""
    answer: float = 1.0
    """Similarity of the question to which it replies."""
    first_mention: float = 0.8
    """BM25 of the words that it is the first in its conversation to use."""
    thread_keywords: float = 1.5
    """BM25 of its whole conversation."""
    thread_meaning: float = 1.0
    """The best similarity in its conversation."""
    speaker: float = 2.5
    """The query names who said it."""
    date: float = 5.5
    """It was said near a date that the query names, or names that date itself."""
    when: float = 2.5
    """It tells a time, as reports of events do. This counts in full only if the query asks when."""
    substance: float = 0.6
    """It is long enough to tell something, and tells rather than asks."""
    name: float = 12.0
    """The query is its file's name."""
    doubt: float = 1.0
    """Taken off for what seems chatter, or not meant seriously."""
    assistant: float = 6.0
    """Taken off for an assistant's words, unless the query asks about them."""
    files: FileWeights = FileWeights()


@dataclass(frozen=True)
class Question:
    text: str
    terms: list[str]
    periods: list[Period]

    @classmethod
    def of(cls, query: str, now: datetime | None = None, zone: tzinfo = UTC, about: str = "") -> "Question":
        """`about` is the part of it that has its terms, if not all."""
        terms = sorted(query_terms(about or query), key=lambda term: not is_identifier(term))
        return cls(query, terms[:MAX_QUERY_TERMS], named_periods(query, now, zone))

    @property
    def days(self) -> list[str]:
        return [period.day for period in self.periods if period.day]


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
    speaker: Sequence[str]
    said_at: Floats
    """Seconds since the epoch, or NaN."""
    thread: Integers
    """0 outside a conversation."""
    position: Integers
    assistant: NDArray[np.bool_]
    layer: NDArray[np.int8]
    traits: Floats
    """The log-odds of each trait (a column)."""
    told: Floats
    """The times that passages speak of: a row of (passage, start, end) for each."""
    layout: Layout
    name_likeness: Floats | None = None
    """Similarity to its file's name, in the file that the query names. NaN elsewhere."""
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    def derived(self, derive: Callable[["Pool"], T]) -> T:
        """For what no query changes. A pool that `replace` makes from this one shares it."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        found: T = self._derived[derive]
        return found

    @property
    def around(self) -> Conversations:
        return self.derived(_conversations)

    @property
    def speakers(self) -> dict[str, int]:
        """Each with a number of its own."""
        return self.derived(_numbered_speakers)[0]


def _numbered_speakers(pool: Pool) -> tuple[dict[str, int], Integers]:
    numbers = {speaker: number for number, speaker in enumerate(set(pool.speaker))}
    return numbers, np.fromiter(map(numbers.__getitem__, pool.speaker), np.int64, len(pool.speaker))


def _conversations(pool: Pool) -> Conversations:
    return Conversations(pool.thread, pool.position)


@dataclass(frozen=True)
class Matches:
    """How each passage of a pool meets a question."""

    parts: dict[str, Floats]
    """Not yet weighted."""
    rarity: Floats
    in_file: NDArray[np.bool_]
    file_parts: dict[str, Floats]

    def weighted(self, weights: Weights) -> dict[str, Floats]:
        """A file's own parts are scaled so that the best file stands where it would as a statement."""
        plain = {name: part * getattr(weights, name) for name, part in self.parts.items()}
        own = {name: part * getattr(weights.files, name) for name, part in self.file_parts.items()}
        if not own:
            return plain
        replaced = {name: part for name, part in plain.items() if name not in _OF_ANY_KIND}
        due, best = (np.sum(list(parts.values()), axis=0)[self.in_file].max() for parts in (replaced, own))
        scale = max(due / best, _LEAST_SCALE) if best > 0 else 1.0
        return plain | {
            name: np.where(self.in_file, scale * own.get(name, 0), replaced.get(name, 0)) for name in replaced | own
        }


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

    @cached_property
    def rarity(self) -> Floats:
        return np.log1p((self.passages - self.frequencies + 0.5) / (self.frequencies + 0.5))


def bm25(counts: Floats, length: Floats, statistics: Statistics) -> Floats:
    """Each term's share of each passage's BM25 score."""
    stretch = 1 - _LENGTH_DISCOUNT + _LENGTH_DISCOUNT * length / max(statistics.mean_length, 1)
    return statistics.rarity * counts * (_SATURATION + 1) / (counts + _SATURATION * stretch[:, np.newaxis])


def match(question: Question, pool: Pool, statistics: Statistics) -> Matches:
    by_term = bm25(pool.counts, pool.length, statistics)
    keywords = by_term.sum(axis=1)
    # When even the best match has little of the query, its words are more likely to be chance.
    trust = min(1.0, keywords.max() / (statistics.rarity.sum() or 1.0)) ** 0.5
    scale = trust / (keywords.max() or 1.0)
    meaning = _standing(pool.similarity)
    around = pool.around
    related = meaning.clip(min=0)
    window = np.max(around.neighbours(by_term, _WINDOW), axis=0).clip(min=by_term)
    in_thread = around.best_of_thread(by_term).sum(axis=1)
    parts = {
        "keywords": keywords * scale,
        "meaning": meaning,
        "identifier": _identifiers(question, pool, statistics),
        "nearby_keywords": window.sum(axis=1) * scale,
        "nearby_meaning": np.sum(around.neighbours(related, {-2: 1, -1: 1, 1: 1}, _OWN_CONTEXT), axis=0),
        "answer": around.neighbours(related * (pool.asking > 0), {-1: 1})[0],
        "first_mention": (by_term * around.first_of_thread(by_term > 0)).sum(axis=1) * scale,
        "thread_keywords": in_thread * trust / (in_thread.max() or 1.0),
        "thread_meaning": around.best_of_thread(related),
        "speaker": _speakers(question, pool),
        "date": _dates(question, pool),
        "when": pool.tells_time * (1.0 if asks_when(question.text) else _TIME_UNASKED * (pool.thread != 0)),
        "substance": pool.derived(_substance),
        "name": _names(question, pool),
    }
    in_file = np.isnan(pool.said_at)
    file_parts = _file_parts(pool, statistics, meaning) if in_file.any() else {}
    floats = {name: np.asarray(part, float) for name, part in parts.items()}
    return Matches(floats, statistics.rarity, in_file, file_parts)


def _file_parts(pool: Pool, statistics: Statistics, meaning: Floats) -> dict[str, Floats]:
    """Which of the words a passage has tells more than how often: its headings repeat them."""
    layout, has, whole = pool.layout, (pool.counts > 0).astype(float), statistics.rarity.sum() or 1.0
    file = bm25(layout.of_item(pool.counts), layout.size * statistics.mean_length / _PASSAGES_A_FILE, statistics)
    spread = np.sqrt(layout.of_item(has) / (layout.size + 1)[:, np.newaxis])
    section = bm25(layout.of_section(pool.counts), layout.of_section(pool.length) / _PASSAGES_A_SECTION, statistics)
    meaning = np.maximum(meaning, _BELOW_BACKGROUND * meaning)
    # Sections are compared within their file only, or a long text without headings would lose to any short one.
    mean = layout.mean_of_section(meaning)
    return {
        "meaning": meaning,
        "section_meaning": layout.best_of_item(meaning) - (layout.best_of_item(mean) - mean),
        **_name_parts(pool),
        "keywords": has.sum(axis=1) / (has.shape[1] or 1),
        "section_keywords": section.sum(axis=1) / whole,
        "file_keywords": file.sum(axis=1) / whole,
        "file_topic": spread @ statistics.rarity / whole,
        "opening": layout.opening.astype(float),
    }


def _name_parts(pool: Pool) -> dict[str, Floats]:
    if pool.name_likeness is None or np.isnan(pool.name_likeness).all():
        return {}
    background, best = _range(pool.similarity)
    # On the scale of `meaning`. It sums to zero, so that it only chooses among the file's sections.
    beyond = np.nan_to_num(np.nanmean(pool.name_likeness) - pool.name_likeness) / max(best - background, _LEAST_RANGE)
    return {"named_file": np.isfinite(pool.name_likeness) * 1.0, "beyond_name": pool.layout.mean_of_section(beyond)}


def _names(question: Question, pool: Pool) -> NDArray[np.bool_]:
    asked = question.text.strip().lower()
    days = {period.day for period in question.periods if period.wording == asked}
    by_day = pool.layout.has_title(days)
    named: NDArray[np.bool_] = by_day | pool.layout.titled(question.text, np.flatnonzero(pool.counts.all(axis=1)))
    return named


def _standing(similarity: Floats) -> Floats:
    """1 for the most similar and 0 for the hundredth, whatever range the model's cosines keep to."""
    background, best = _range(similarity)
    if background == best:
        return np.zeros(len(similarity))
    standing: Floats = np.nan_to_num((similarity - background) / (best - background))
    return standing


def _range(similarity: Floats) -> tuple[float, float]:
    known = np.sort(similarity[~np.isnan(similarity)])[-_BACKGROUND_RANK:]
    return (known[0], known[-1]) if len(known) else (0.0, 0.0)


def _identifiers(question: Question, pool: Pool, statistics: Statistics) -> Floats:
    # A date is met as well by what was said on that day.
    dates = {period.wording for period in question.periods}
    if not any(wanted := [is_identifier(term) and term not in dates for term in question.terms]):
        return np.zeros(len(pool.length))
    found: Floats = (pool.counts > 0) @ (statistics.rarity * wanted)
    return found / (found.max() or 1.0)


def _speakers(question: Question, pool: Pool) -> Floats:
    """The first one named is usually the one asked about."""
    if not (named := named_speakers(question.text, pool.speakers)):
        return np.zeros(len(pool.speaker))
    numbers, speaker = pool.derived(_numbered_speakers)
    favour = np.zeros(len(numbers))
    favour[[numbers[name] for name in named]] = 0.5
    favour[numbers[named[0]]] = 1.0
    return favour[speaker]


def _dates(question: Question, pool: Pool) -> Floats:
    if not question.periods:
        return np.zeros(len(pool.said_at))
    near = nearness(question.periods, pool.said_at)
    np.maximum.at(near, pool.told[:, 0].astype(int), overlap(question.periods, pool.told[:, 1], pool.told[:, 2]))
    for period in question.periods:
        wording = () if period.relative else query_terms(period.wording)
        if columns := [column for column, term in enumerate(question.terms) if term in wording]:
            near[pool.counts[:, columns].all(axis=1)] = 1
    if question.days:
        near[pool.layout.dated(question.days)] = 1
    return near


def _substance(pool: Pool) -> Floats:
    """For messages only: a line of a file is not small talk for being short."""
    length = np.log((pool.length + 1) / _ORDINARY_LENGTH).clip(-1, 1)
    substance: Floats = (length - 2 * pool.asking) * (pool.thread != 0)
    return substance
