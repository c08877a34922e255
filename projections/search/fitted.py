"""The small models that `python -m bench.recall.fit` fits, and the file that holds their weights."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from projections.search.embedding import DEFAULT_MODEL

Floats: TypeAlias = NDArray[np.float64]
Signals: TypeAlias = dict[str, Floats]

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")


class Sense(StrEnum):
    """What a search has to go by. Each has weights of its own."""

    KNOWN_MODEL = "known"
    """The vectors that the weights were fitted to."""
    OTHER_MODEL = "other"
    """Vectors of which only the order of their cosines means something."""
    WORDS = "words"

    @classmethod
    def of(cls, model: str | None) -> "Sense":
        return cls.WORDS if model is None else cls.KNOWN_MODEL if model == DEFAULT_MODEL else cls.OTHER_MODEL


class Network(NamedTuple):
    """A weighted sum of named signals, plus one hidden layer for what they mean together."""

    signals: NDArray[np.str_]
    direct: Floats
    hidden: Floats
    hidden_bias: Floats
    output: Floats
    bias: Floats

    def __call__(self, signals: Mapping[str, Floats]) -> Floats:
        return self._scores(np.array([signals[name] for name in self.signals.tolist()]).T)

    def _scores(self, table: Floats) -> Floats:
        scores: Floats = table @ self.direct + np.tanh(table @ self.hidden + self.hidden_bias) @ self.output
        return scores + self.bias

    def choices(self, signals: Mapping[str, Floats], among: NDArray[np.bool_]) -> Floats:
        """For each column, the chance of each row that `among` allows. What they leave is the chance of none."""
        odds, places = np.zeros(among.shape), np.nonzero(among)
        if not len(places[0]):
            return odds
        cells = np.flatnonzero(among)
        # A signal of one side alone is a single column, or a single row.
        by_shape = {(among.shape[0], 1): places[0], (1, among.shape[1]): places[1], among.shape: cells}
        given = (signals[name] for name in self.signals.tolist())
        scores = self._scores(np.array([signal.take(by_shape[signal.shape]) for signal in given]).T)
        odds[places] = np.exp(scores.clip(max=30))
        chances: Floats = odds / (1 + odds.sum(axis=0))
        return chances


class Leaning(NamedTuple):
    """From a vector to the direction in which its answers or successors lie: from "my city" to names of cities."""

    centre: Floats
    inward: Floats
    outward: Floats

    def __call__(self, vector: NDArray[np.floating[Any]]) -> Floats:
        direction: Floats = (vector - self.centre) @ self.inward @ self.outward
        return direction

    def among(self, vectors: Floats) -> Floats:
        """How far each vector (a row) lies in the direction of each (a column)."""
        leaning: Floats = (vectors @ self.outward.T) @ ((vectors - self.centre) @ self.inward).T
        return leaning


@dataclass(frozen=True)
class Classifier:
    """Logistic regressions, a column each, over the marks of a text and perhaps its vector."""

    marks: NDArray[np.str_]
    by_mark: Floats
    by_vector: Floats
    """It has no rows if it was fitted without vectors."""
    bias: Floats

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {mark: row for row, mark in enumerate(self.marks.tolist())}

    def weight(self, mark: str, column: int) -> float:
        return float(self.by_mark[self._rows[mark], column]) if mark in self._rows else 0.0

    def __call__(self, marks: Iterable[str], vector: NDArray[np.floating[Any]] | None) -> Floats:
        """The log-odds of each column."""
        rows = sorted(self._rows[mark] for mark in marks if mark in self._rows)
        odds: Floats = self.bias + self.by_mark[rows].sum(axis=0) / np.sqrt(len(rows) or 1)
        return odds if vector is None else odds + vector @ self.by_vector


@dataclass(frozen=True)
class Fitted:
    networks: Mapping[str, Network]
    classifiers: Mapping[str, Classifier]
    leanings: Mapping[str, Leaning]

    def network(self, name: str, sense: Sense) -> Network:
        return self.networks[f"{name}.{sense}"]

    def classifier(self, name: str, with_vector: bool) -> Classifier:
        return self.classifiers[f"{name}.{Sense.KNOWN_MODEL if with_vector else Sense.WORDS}"]


@cache
def fitted() -> Fitted:
    models: dict[str, dict[str, dict[str, Any]]] = {"network": {}, "classifier": {}, "leaning": {}}
    with np.load(WEIGHTS_FILE) as arrays:
        for key, array in arrays.items():
            kind, name, field = key.split(":")
            models[kind].setdefault(name, {})[field] = array.astype(float) if array.dtype.kind == "f" else array
    return Fitted(
        {name: Network(**fields) for name, fields in models["network"].items()},
        {name: Classifier(**fields) for name, fields in models["classifier"].items()},
        {name: Leaning(**fields) for name, fields in models["leaning"].items()},
    )


def chance(odds: Floats) -> Floats:
    """A probability from its log-odds."""
    probability: Floats = 0.5 + 0.5 * np.tanh(odds / 2)
    return probability
