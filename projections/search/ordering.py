"""Puts a pool in order. Pure: no database, model or clock.

Every passage gets the score of `ranking`, which sets statements (memories and facts) against files. The statements
then trade those places among themselves, in the order that the fitted networks give them.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from projections.kinds.view import Layer
from projections.search.candidates import Detail, Pooled, Row, statements_of
from projections.search.exchanges import covering_of, match_signals, signals_of
from projections.search.fitted import Fitted, Floats, Sense, Signals, chance
from projections.search.ranking import Integers, Pool, Question, Statistics, Weights, match
from projections.search.reranking import DEPTH, Reranking
from projections.search.revisions import Revisions
from projections.search.traits import LIKELY, Intent, doubt_of

_SHORT_QUERY = 8  # terms
_PASSING_IDENTIFIER = 0.03
_CLEAR_DOUBT, _SOME_DOUBT, _FAINT, _FIRST_PLACES = 0.6, 0.25, 0.1, 3
_AMONG_PEOPLE = 0.2  # the share of statements from conversations between people
_MARGIN = 1e-3


@dataclass(frozen=True)
class Asking:
    """The circumstances of a query."""

    now: datetime | None = None
    """What "yesterday" is counted from. `Finder` takes the clock's."""
    zone: tzinfo = UTC
    assistant: bool = False
    """Whether an assistant's words may be hits. They shed light on their neighbours either way."""
    past: bool = False
    """Whether superseded memories may be hits, when the query asks about the past."""
    by_message: bool = False
    """Whether the memories of one message share one hit. A language model's facts each keep their own."""
    words: bool = False
    """Whether the words that a language model has distilled may be hits, beside its facts."""


class Placed(NamedTuple):
    row: int
    score: float
    parts: dict[str, float]
    fit: float
    doubt: float
    worth_telling: bool
    followed_by: int | None


def looks_back(question: Question, intents: Floats) -> bool:
    return bool(question.periods) or intents[Intent.PAST] > LIKELY


class Ordering:
    """`candidates` names the rows whose details `placed` then needs."""

    def __init__(
        self,
        question: Question,
        vector: NDArray[np.float32] | None,
        intents: Floats,
        pooled: Pooled,
        statistics: Statistics | None,
        asking: Asking,
        sense: Sense,
        models: Fitted,
        weights: Weights,
    ) -> None:
        self._question, self._intents, self._row, self._asking = question, intents, pooled.row, asking
        self._vector, self._sense, self._models = vector, sense, models
        self.pool = pool = pooled.pool
        # Counted from the rows themselves, so that not even a filtered-out passage has a say.
        self.statistics = statistics or Statistics.of(pool)
        self._matches = match(question, pool, self.statistics)
        self._stated = ~np.isnan(pool.said_at)
        self._doubt = pool.derived(_doubt)
        self._parts = self._matches.weighted(weights) | {
            "doubt": -weights.doubt * self._doubt,
            "assistant": -weights.assistant * (1 - intents[Intent.ASSISTANT]) * pool.assistant,
        }
        self._scores = np.sum(list(self._parts.values()), axis=0)

    @cached_property
    def signals(self) -> Signals:
        return signals_of(self._question, self.pool, self._matches, self.match_signals, self._intents, self._sense)

    @cached_property
    def match_signals(self) -> Signals:
        return match_signals(self._question, self.pool, self._matches, self._sense)

    @cached_property
    def servable(self) -> NDArray[np.bool_]:
        servable = ~self.pool.assistant | self._asking.assistant
        if not self._asking.words:
            servable &= self.pool.layer != Layer.BEHIND
        return servable & self.pool.counts.any(axis=1) if self._sense is Sense.WORDS else servable

    @cached_property
    def eligible(self) -> NDArray[np.bool_]:
        """The servable statements. A long one is stood for by the passage that itself matches best."""
        if self.pool.layout.item.max() + 1 == len(self._stated):  # each is whole
            return self.servable & self._stated
        order = np.argsort(
            -(self._parts["keywords"] + self._matches.parts["meaning"] + self._parts["identifier"]), kind="stable"
        )
        order = order[(self.servable & self._stated)[order]]
        eligible = np.zeros(len(self._stated), bool)
        eligible[order[np.unique(self.pool.layout.item[order], return_index=True)[1]]] = True
        return eligible

    def candidates(self, limit: int) -> list[int]:
        return self._statements(limit) + self._best(self._scores, ~self._stated, limit)

    def reranking(self, compared: list[int], details: Mapping[int, Detail]) -> Reranking:
        rows = np.array(compared, np.int64)
        first_look = {name: values[rows] for name, values in self.signals.items()}
        statements = statements_of(list(map(self._row, compared)), [details[row] for row in compared])
        covering = covering_of(self.pool, self._matches)[compared]
        shares = dict(zip(self._question.terms, covering.max(axis=0, initial=0).tolist(), strict=True))
        revisions = Revisions([reading.figures for reading in statements.readings], self._question.text, shares)
        return Reranking(self._models, self._sense, statements, first_look, covering, revisions, self._vector)

    def placed(self, details: Mapping[int, Detail], limit: int | None = None) -> list[Placed]:
        """The candidates that have details, best first."""
        statements = [row for row in details if self._stated[row]]
        compared = statements[:DEPTH]
        scores, fit = self._scores.copy(), self._plain_fit.copy()
        followers, lifted = dict[int, int](), dict[int, int]()
        if compared:
            closer = self.reranking(compared, details)
            followers = {compared[old]: compared[new] for old, new in closer.followers.items()}
            if not self.pool.derived(_is_among_people):
                lifted = {compared[old]: compared[new] for old, new in closer.possible_followers.items()}
                order = np.argsort(-(closer.standing + self._named[compared]), kind="stable")
                statements[:DEPTH] = [compared[place] for place in order]
                places = self._scores[self._best(self._scores, self._stated, len(statements))]
                scores[statements] = np.pad(places, (0, len(statements) - len(places)), "edge") - _MARGIN * np.arange(
                    len(statements)
                )
                fit[statements], fit[compared] = 0, closer.fit
        fitted = scores - self._scores
        if not looks_back(self._question, self._intents) and self._intents[Intent.OVERVIEW] < LIKELY:
            lifted |= followers
            for old in sorted(lifted, key=lambda row: (self.pool.said_at[row], self.pool.position[row])):
                scores[lifted[old]] = max(scores[lifted[old]], scores[old] + _MARGIN / DEPTH)
        parts = self._parts | {"fitted": fitted, "newer": scores - self._scores - fitted}
        best = self._without_covered_words(sorted(details, key=lambda row: -scores[row]))
        # So that a floor on it never keeps a former value and drops the one above it.
        rising = np.maximum.accumulate(fit[best][::-1])[::-1]
        best = best[:limit]
        shown = np.array(best, np.int64)
        table = np.array([part[shown] for part in parts.values()]).T.tolist()
        return [
            Placed(
                row=row,
                score=float(scores[row]),
                parts={name: part for name, part in zip(parts, table[place], strict=True) if abs(part) > 1e-9},
                fit=float(rising[place]),
                doubt=float(self._doubt[row]),
                worth_telling=_is_worth_telling(place, self._doubt[row], fit[row]),
                followed_by=followers.get(row),
            )
            for place, row in enumerate(best)
        ]

    def _without_covered_words(self, best: list[int]) -> list[int]:
        """A message's words are left out below its facts, unless they have a word of the query that those lack."""
        if not self._asking.by_message or (self.pool.layer[best] != Layer.FACT).all():
            return best
        kept: list[int] = []
        covered: dict[tuple[int, int], NDArray[np.bool_]] = {}
        for index in best:
            row, matched = self._row(index), self.pool.counts[index] > 0
            above = covered.get(message := (row.thread, row.position))
            if row.layer == Layer.FACT and row.thread:
                covered[message] = matched if above is None else matched | above
            elif above is not None and not (matched & ~above).any():
                continue
            kept.append(index)
        return kept

    @cached_property
    def _plain_fit(self) -> Floats:
        return chance(self._models.network("match", self._sense)(self.match_signals))

    @cached_property
    def _named(self) -> Floats:
        """Whom or what a query names counts as it does for a file, unless it is one detail of a long request."""
        stress = 1.0 if len(self._question.terms) <= _SHORT_QUERY else _PASSING_IDENTIFIER
        return self._parts["speaker"] + stress * self._parts["identifier"]

    def _statements(self, limit: int) -> list[int]:
        if not self._stated.any():
            return []
        if self.pool.derived(_is_among_people):
            return self._best(self._scores, self._stated, max(limit, DEPTH))
        scores = self._models.network("first", self._sense)(self.signals) + self._named
        return self._best(scores, self.eligible, max(limit, DEPTH))

    def _best(self, scores: Floats, among: NDArray[np.bool_], count: int) -> list[int]:
        rows = np.flatnonzero(among & self.servable)
        if not len(rows):
            return []
        return _best_of_each(self._row, self._in_order(rows, scores, 2 * count), count, self._asking)

    def _in_order(self, rows: Integers, scores: Floats, first: int) -> Iterator[int]:
        """Best first, and among equals the latest. The rest are sorted only if the first so many do not suffice."""
        is_good = scores[rows] >= np.partition(scores[rows], place := max(len(rows) - first, 0))[place]
        for some in (rows[is_good], rows[~is_good]):
            latest = np.where(self._stated[some], -self.pool.said_at[some], 0)
            yield from some[np.lexsort((latest, -scores[some]))].tolist()


class ByCosine(Ordering):
    def candidates(self, limit: int) -> list[int]:
        return self._best(np.nan_to_num(self.pool.similarity, nan=-1), self.servable, limit)

    def placed(self, details: Mapping[int, Detail], limit: int | None = None) -> list[Placed]:
        cosines = np.nan_to_num(self.pool.similarity, nan=-1).tolist()
        fit = np.maximum.accumulate(self._plain_fit[list(details)][::-1])[::-1].tolist()
        return [
            Placed(row, cosines[row], {"meaning": cosines[row]}, fit[place], float(self._doubt[row]), True, None)
            for place, row in enumerate(details)
        ][:limit]


def _doubt(pool: Pool) -> Floats:
    doubt: Floats = doubt_of(pool.traits) * ~np.isnan(pool.said_at)
    return doubt


def _is_among_people(pool: Pool) -> bool:
    """The networks were fitted to one person and an assistant, and the plain score to people in conversation."""
    if len(pool.speakers.keys() - {""}) < 2:
        return False
    spoken = ~np.isnan(pool.said_at) & ~pool.assistant
    talking = (spoken & (pool.thread != 0)).tolist()
    voices = set(compress(zip(pool.thread.tolist(), pool.speaker, strict=True), talking))
    counts = Counter(thread for thread, name in voices if name)
    shared = np.isin(pool.thread, [thread for thread, count in counts.items() if count > 1])
    return bool((spoken & shared).sum() > _AMONG_PEOPLE * spoken.sum())


def _is_worth_telling(place: int, doubt: float, fit: float) -> bool:
    """Clear chatter is left out unless it fits the query. Below the first places, so is likely chatter."""
    if place >= _FIRST_PLACES and doubt > _SOME_DOUBT and fit < _FAINT:
        return False
    return bool(doubt < _CLEAR_DOUBT or fit > LIKELY)


def _best_of_each(row_at: Callable[[int], Row], order: Iterable[int], count: int, asking: Asking) -> list[int]:
    """The first row of each of the first so many items, or messages."""
    first: dict[Hashable, int] = {}
    streams = set()
    for index in order:
        row = row_at(index)
        if row.stream not in streams:
            streams.add(row.stream)
            shared = asking.by_message and row.thread and row.layer != Layer.FACT
            first.setdefault((row.thread, row.position) if shared else row.stream, index)
            if len(first) == count:
                break
    return list(first.values())
