"""Signals of whether one statement gives a later value for what another said."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from events.text.english import STOP_WORDS
from events.text.words import is_identifier, query_terms
from projections.search.cues import tells_addition, tells_change
from projections.search.fitted import Floats, Sense, Signals
from projections.search.periods import DAY
from projections.search.traits import Trait

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")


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

    def may_replace(self) -> NDArray[np.bool_]:
        """Whether the row's statement came after the column's, from the same author."""
        known: dict[object, int] = {}
        author = np.array([known.setdefault(author, len(known)) for author in self.authors])
        follows = _same(self.thread) & (_difference(self.position) > 0)
        gap = _difference(self.said_at)
        later: NDArray[np.bool_] = _same(author) & ((gap > 0) | ((gap == 0) & follows))
        return later


def pair_signals(statements: Statements, sense: Sense) -> Signals:
    """A row for each statement as the newer, and a column for it as the older."""
    texts = statements.texts
    words = [set(query_terms(text)) for text in texts]
    numbers = [set(_NUMBER.findall(text)) for text in texts]
    names = [{name.lower() for name in _NAME.findall(text)} - STOP_WORDS for text in texts]
    identifiers = [set(filter(is_identifier, some)) for some in words]
    signals = {
        "same_words": _likeness([{word for word in some if not word[0].isdigit()} for some in words]),
        "same_thread": (_same(statements.thread) & (statements.thread != 0)).astype(float),
        "gap": np.log1p(np.abs(_difference(statements.said_at)).clip(max=365 * DAY) / DAY),
    }
    for name, sets in {"numbers": numbers, "names": names, "identifiers": identifiers}.items():
        has = np.array([bool(some) for some in sets], float)
        signals[f"same_{name}"] = _likeness(sets)
        signals[f"both_{name}"] = np.outer(has, has)
        signals[f"neither_{name}"] = np.outer(1 - has, 1 - has)
    own = {trait.name.lower(): statements.traits[:, trait].clip(-6, 6) for trait in Trait} | {
        "tells_change": np.array(list(map(tells_change, texts)), float),
        "tells_addition": np.array(list(map(tells_addition, texts)), float),
        "length": np.log1p([len(text) for text in texts]),
    }
    signals |= of_each_side(own)
    if sense is Sense.KNOWN_MODEL:
        signals["alike"] = statements.vectors @ statements.vectors.T
    return signals


def of_each_side(signals: Signals) -> Signals:
    newer = {f"newer_{name}": values[:, np.newaxis] for name, values in signals.items()}
    return newer | {f"older_{name}": values[np.newaxis, :] for name, values in signals.items()}


def _likeness(sets: Sequence[set[str]]) -> Floats:
    """The cosine of each two sets."""
    columns: dict[str, int] = {}
    places = [(row, columns.setdefault(item, len(columns))) for row, some in enumerate(sets) for item in some]
    table = np.zeros((len(sets), len(columns)))
    table[[row for row, _ in places], [column for _, column in places]] = 1
    table /= np.sqrt(table.sum(axis=1, keepdims=True)).clip(min=1)
    return table @ table.T


def _difference(values: NDArray[np.int64] | Floats) -> Floats:
    return np.subtract.outer(values, values).astype(float)


def _same(values: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.equal.outer(values, values)
