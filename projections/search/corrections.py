"""Signals of whether one statement gives a later value for what another said."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from events.text.english import STOP_WORDS
from events.text.words import is_identifier, query_terms
from projections.search.fitted import Fitted, Floats, Sense, Signals, chance
from projections.search.periods import DAY
from projections.search.traits import STANDS_OUT, Cue, Trait, trait_signals
from projections.search.values import counts_in

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_WORD = re.compile(r"[^\W\d]+")
_FEW = 5
_ONE_CLAUSE = 80  # characters; in a longer statement, "also" may be about anything
_OF_EACH_SIDE = (Trait.CHATTER, Trait.UNSERIOUS, Trait.CONSTRAINT, Trait.CHANGE, Trait.ADDITION, Trait.TELLING)


@dataclass(frozen=True)
class Statements:
    """One row, or item, for each."""

    texts: Sequence[str]
    authors: Sequence[tuple[object, ...]]
    """Only statements of one author replace each other."""
    said_at: Floats
    thread: NDArray[np.int64]
    position: NDArray[np.int64]
    traits: Floats
    vectors: Floats
    """Zeros where there is none."""

    @cached_property
    def may_replace(self) -> NDArray[np.bool_]:
        """Whether the row's statement came after the column's, from the same author."""
        known: dict[object, int] = {}
        author = np.array([known.setdefault(author, len(known)) for author in self.authors])
        follows = _same(self.thread) & (_difference(self.position) > 0)
        gap = _difference(self.said_at)
        later: NDArray[np.bool_] = _same(author) & ((gap > 0) | ((gap == 0) & follows))
        return later

    @cached_property
    def may_outdate(self) -> NDArray[np.bool_]:
        """The same, less what no guess may overrule: an addition adds, and a constraint holds until it is changed."""
        short = np.array([len(text) <= _ONE_CLAUSE for text in self.texts])
        adds = short & (self.traits[:, Cue.TELLS_ADDITION] > 0)
        changes = (self.traits[:, Cue.TELLS_CHANGE] > 0) | (self.traits[:, Trait.CHANGE] > 0)
        open_to_change = np.logical_or.outer(changes, chance(self.traits[:, Trait.CONSTRAINT]) < STANDS_OUT)
        pairs: NDArray[np.bool_] = self.may_replace & ~adds[:, np.newaxis] & open_to_change
        return pairs

    @cached_property
    def cosines(self) -> Floats:
        return self.vectors @ self.vectors.T

    @cached_property
    def usual_cosines(self) -> Floats:
        """Each one's mean cosine with the others. A few others say little of what is usual."""
        usual: Floats = (self.cosines.sum(axis=1) - self.cosines.diagonal()) / (len(self.texts) + _FEW)
        return usual

    @cached_property
    def counts(self) -> list[dict[str, set[str]]]:
        return list(map(counts_in, self.texts))

    def recounts(self, terms: Iterable[str]) -> Floats:
        """Of how many of the terms the row's statement gives a number that the column's, which has one, does not."""
        recounts = np.zeros((len(self.texts), len(self.texts)))
        for term in terms:
            having = [(row, counts[term]) for row, counts in enumerate(self.counts) if term in counts]
            for (new, numbers), (old, former) in permutations(having, 2):
                recounts[new, old] += not numbers <= former
        return np.log1p(recounts)

    @cached_property
    def likeness(self) -> Signals:
        """What each two have in common."""
        words = [set(query_terms(text)) for text in self.texts]
        signals = {"same_words": _overlap([{word for word in some if not word[0].isdigit()} for some in words])}
        signals["same_wording"] = _overlap([set(pairwise(["", *_WORD.findall(text.lower())])) for text in self.texts])
        signals["same_rare_words"] = _overlap(words, by_rarity=True)
        values = {
            "numbers": [set(_NUMBER.findall(text)) for text in self.texts],
            "names": [{name.lower() for name in _NAME.findall(text)} - STOP_WORDS for text in self.texts],
            "identifiers": [set(filter(is_identifier, some)) for some in words],
        }
        for name, sets in values.items():
            has, same = np.array([bool(some) for some in sets], float), _overlap(sets)
            signals |= {f"same_{name}": same, f"other_{name}": np.outer(has, has) - same}
        return signals


def pair_signals(statements: Statements, sense: Sense, models: Fitted) -> Signals:
    """A row for each statement as the newer, and a column for it as the older."""
    traits = trait_signals(statements.traits)
    own = {one.name.lower(): traits[one.name.lower()] for one in (*_OF_EACH_SIDE, *Cue)}
    signals = statements.likeness | of_each_side(own | {"length": np.log1p([len(text) for text in statements.texts])})
    signals["same_thread"] = (_same(statements.thread) & (statements.thread != 0)).astype(float)
    signals["gap"] = np.log1p(np.abs(_difference(statements.said_at)).clip(max=30 * DAY) / DAY)
    if sense is Sense.KNOWN_MODEL:
        usual = statements.usual_cosines
        signals["alike"] = statements.cosines
        signals["unusually_alike"] = statements.cosines - np.add.outer(usual, usual) / 2
        signals["succeeds"] = statements.vectors @ models.leanings["statement"](statements.vectors).T
    return signals


def of_each_side(signals: Signals) -> Signals:
    newer = {f"newer_{name}": values[:, np.newaxis] for name, values in signals.items()}
    return newer | {f"older_{name}": values[np.newaxis, :] for name, values in signals.items()}


def _overlap(sets: Sequence[set[Any]], by_rarity: bool = False) -> Floats:
    """The cosine of each two sets."""
    columns: dict[Any, int] = {}
    places = [(row, columns.setdefault(item, len(columns))) for row, some in enumerate(sets) for item in sorted(some)]
    table = np.zeros((len(sets), len(columns)))
    table[[row for row, _ in places], [column for _, column in places]] = 1
    if by_rarity:
        table *= np.log1p((len(sets) + _FEW) / table.sum(axis=0))
    table /= np.linalg.norm(table, axis=1, keepdims=True).clip(min=1e-9)
    return table @ table.T


def _difference(values: NDArray[np.int64] | Floats) -> Floats:
    return np.subtract.outer(values, values).astype(float)


def _same(values: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.equal.outer(values, values)
