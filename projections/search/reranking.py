"""A closer look at the best statements: which replaces which, and which to put first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from projections.search.corrections import Statements, of_each_side, pair_signals
from projections.search.fitted import Fitted, Floats, Sense, Signals, chance

DEPTH = 32
"""How many of the best statements are compared."""

_CONTESTED = 10
_COMPARED = ("topic", "share", "covered", "keywords", "meaning", "cosine", "identifier")


@dataclass(frozen=True)
class Reranking:
    models: Fitted
    sense: Sense
    statements: Statements
    first_look: Signals
    """Their signals from the index, and `topic`: how well those say that each is about what was asked."""

    @cached_property
    def _own(self) -> Signals:
        topic = self.first_look["topic"] - self.first_look["topic"].max()
        return self.first_look | {"topic": topic.clip(min=-10), "share": np.exp(topic) / np.exp(topic).sum()}

    @cached_property
    def pair_signals(self) -> Signals:
        compared = {name: self._own[name] for name in _COMPARED if name in self._own}
        return pair_signals(self.statements, self.sense) | of_each_side(compared)

    @cached_property
    def contested(self) -> NDArray[np.bool_]:
        """Which statements are near enough to the question for their successor to matter."""
        return np.argsort(np.argsort(-self._own["share"], kind="stable")) < _CONTESTED

    @cached_property
    def replaces(self) -> Floats:
        """The chance that the row's statement replaces the column's, in what the query asks about."""
        odds = self.models.network("replaces", self.sense)(self.pair_signals)
        return chance(odds) * self.statements.may_replace() * self.contested

    @cached_property
    def signals(self) -> Signals:
        share, later = self._own["share"], self.statements.may_replace()
        replaced = self.replaces.max(axis=0)
        inherited = np.log(share + self.replaces @ share)
        present = 1 - self._own["wants_past"]
        signals = self._own | {
            "replaces": self.replaces.max(axis=1),
            "replaces_best": self.replaces @ share,
            "inherited": inherited,
            "replaced": replaced,
            "replaced_in_present": replaced * present,
            "inherited_in_present": (inherited - np.log(share)) * present,
            "share_before": later @ share,
            "share_after": share @ later,
            "tells_change": self.pair_signals["newer_tells_change"][:, 0],
            "has_numbers": self.pair_signals["both_numbers"].diagonal(),
            "has_names": self.pair_signals["both_names"].diagonal(),
        }
        for name in {"alike", "same_words", "same_names", "same_numbers"} & self.pair_signals.keys():
            likeness = self.pair_signals[name]
            signals[f"{name}_before"] = (likeness * later) @ share
            signals[f"{name}_after"] = share @ (likeness * later)
            signals[f"{name}_others"] = (likeness * (1 - np.eye(len(share)))) @ share
        return signals

    @cached_property
    def scores(self) -> Floats:
        return self.models.network("answers", self.sense)(self.signals)

    @cached_property
    def fit_signals(self) -> Signals:
        return self.signals | {"answers": (self.scores - self.scores.max()).clip(min=-10)}

    @cached_property
    def fit(self) -> Floats:
        """The chance that it speaks of what was asked."""
        return chance(self.models.network("fit", self.sense)(self.fit_signals))
