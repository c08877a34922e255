"""A closer look at the best statements: which speak of what was asked, which replaces which, and which answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from projections.search.corrections import Statements, of_each_side, pair_signals
from projections.search.fitted import Fitted, Floats, Sense, Signals, chance

DEPTH = 40
"""How many of the best statements are compared."""

_CONTESTED = 8
_SHARPNESS = 15.0  # of the choice of the nearest statements, by their cosines
_PROBABLY, _PERHAPS = 0.5, 0.25
_TOPIC_SHARE = 2.0
_LOWEST = -8.0
_COMPARED = (
    "topic",
    "share",
    "covered",
    "meaning",
    "cosine",
    "leaning",
    "assistant",
    "counted",
    "gives_number",
    "gives_time",
)


@dataclass(frozen=True)
class Reranking:
    """Each step is a fitted network, and reads the signals of the steps before it."""

    models: Fitted
    sense: Sense
    statements: Statements
    first_look: Signals
    """Their signals from the index."""
    covering: Floats
    """For each term of the query (a column) that a statement has, the term's share of the query."""
    terms: Sequence[str]
    query: NDArray[np.float32] | None
    """The query's vector."""

    @cached_property
    def topic_signals(self) -> Signals:
        counted = np.array([[term in counts for term in self.terms] for counts in self.statements.counts])
        signals = self.first_look | {"counted": (self.covering * counted).sum(axis=1)}
        if self.sense is not Sense.KNOWN_MODEL or self.query is None:
            return signals
        others = self.statements.cosines * (1 - np.eye(len(self.covering)))
        leaning = self.statements.vectors @ self.models.leanings["query"](self.query)
        # What is like the best matches is likely to be on their topic, unless it is like everything.
        return signals | {
            "leaning": leaning,
            "like_nearest": others @ _shares(_SHARPNESS * self.first_look["cosine"]),
            "like_all": self.statements.usual_cosines,
        }

    @cached_property
    def _own(self) -> Signals:
        topic = self.models.network("topic", self.sense)(self.topic_signals)
        return self.topic_signals | {"topic": _below_best(topic), "share": _shares(topic)}

    @cached_property
    def pair_signals(self) -> Signals:
        compared = {name: self._own[name] for name in _COMPARED if name in self._own}
        signals = pair_signals(self.statements, self.sense, self.models) | of_each_side(compared)
        lost = (self.covering == 0) @ self.covering.T
        return signals | {
            "lost_terms": lost,
            "other_subject": (lost > 0) * signals["same_wording"],  # "my cat's name" after "my dog's name"
            "recounts": self.statements.recounts(self.terms),
        }

    @cached_property
    def contested(self) -> NDArray[np.bool_]:
        """The pairs of a later statement (a row) and one near enough to the query for its successor to matter."""
        near = np.argsort(np.argsort(-self._own["share"], kind="stable")) < _CONTESTED
        identifier = self.first_look["identifier"]
        pairs: NDArray[np.bool_] = self.statements.may_outdate & near & np.greater_equal.outer(identifier, identifier)
        return pairs

    @cached_property
    def replaces(self) -> Floats:
        """The chance that the row's statement replaces the column's, in what the query asks about."""
        return self.models.network("replaces", self.sense).choices(self.pair_signals, self.contested)

    @cached_property
    def followers(self) -> dict[int, int]:
        """For a statement that was probably replaced, the one that replaced it. The best answer needs less proof."""
        likeliest, answer = enumerate(self.replaces.argmax(axis=0).tolist()), self.scores.argmax()
        return {
            old: new for old, new in likeliest if self.replaces[new, old] > (_PERHAPS if new == answer else _PROBABLY)
        }

    @cached_property
    def answer_signals(self) -> Signals:
        share, later = self._own["share"], self.statements.may_replace
        replaced = self.replaces.sum(axis=0)
        gained = np.log1p(self.replaces @ share / share).clip(max=-_LOWEST)
        present = 1 - self._own["wants_past"]
        return self._own | {
            "replaces": self.replaces.max(axis=1),
            "replaces_best": self.replaces @ share,
            "replaced": replaced,
            "replaced_in_present": replaced * present,
            "gained": gained,
            "gained_in_present": gained * present,
            "share_before": later @ share,
            "share_after": share @ later,
            "share_after_in_present": share @ later * present,
        }

    @cached_property
    def scores(self) -> Floats:
        """What the last step learns is a correction to the first."""
        return self._own["topic"] + self.models.network("answers", self.sense)(self.answer_signals)

    @cached_property
    def standing(self) -> Floats:
        """The likeliest answer is highest. Below it the topic counts again, so that former values stay in sight."""
        standing = np.log(_shares(self.scores) + _TOPIC_SHARE * self._own["share"])
        standing[self.scores.argmax()] = standing.max() + 1e-6
        return standing

    @cached_property
    def fit_signals(self) -> Signals:
        return self.answer_signals | {"answers": _below_best(self.scores)}

    @cached_property
    def fit(self) -> Floats:
        """The chance that it speaks of what was asked."""
        return chance(self.models.network("fit", self.sense)(self.fit_signals))


def _below_best(scores: Floats) -> Floats:
    below: Floats = (scores - scores.max()).clip(min=2 * _LOWEST)
    return below


def _shares(scores: Floats) -> Floats:
    weights = np.exp(_below_best(scores))
    shares: Floats = weights / weights.sum()
    return shares
