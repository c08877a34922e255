"""A closer look at the best statements: which speak of what was asked, which replaces which, and which answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from projections.search.corrections import Statements, of_each_side, pair_signals
from projections.search.fitted import Fitted, Floats, Sense, Signals, chance
from projections.search.revisions import Revisions

DEPTH = 40
"""How many of the best statements are compared."""

_CONTESTED = 8
_SHARPNESS = 15.0  # of the choice of the nearest statements, by their cosines
_PROBABLY, _PERHAPS = 0.5, 0.28
_ALIKE, _SAME_WORDING = 0.3, 0.3  # cosines: of two vectors, and of two sets of word pairs
_OFF_TOPIC = 1.5  # log-odds below another statement
_TOPIC_SHARE = 2.0
_ON_TOPIC = 0.3  # of the best share
_LOWEST = -8.0
_COMPARED = (
    "topic",
    "share",
    "covered",
    "meaning",
    "cosine",
    "leaning",
    "assistant",
    "figure_match",
    "figure_asked",
    "unit_asked",
    "figure_new",
    "figure_aim",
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
    revisions: Revisions
    query: NDArray[np.float32] | None
    """The query's vector."""

    @cached_property
    def topic_signals(self) -> Signals:
        signals = self.first_look | self.revisions.signals()
        if self.sense is not Sense.KNOWN_MODEL or self.query is None:
            return signals
        others = self.statements.cosines * (1 - np.eye(len(self.covering)))
        leaning = self.statements.vectors @ self.models.leanings["query"](self.query)
        echoes = (self.statements.cosines * self.statements.may_replace).max(axis=1)  # of anything said before it
        # What is like the best matches is likely to be on their topic, unless it is like everything.
        return signals | {
            "leaning": leaning,
            "echoes": echoes,
            "echoes_in_overview": echoes * self.first_look["wants_overview"],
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
        signals |= self.revisions.pair_signals(self.contested)
        return signals | {
            "lost_terms": lost,
            "other_subject": (lost > 0) * signals["same_wording"],  # "my cat's name" after "my dog's name"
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
        """The chance that the row's statement replaces the column's, if that one tells what the query asks about."""
        return self.models.network("replaces", self.sense).choices(self.pair_signals, self.contested)

    @cached_property
    def followers(self) -> dict[int, int]:
        """For a statement that was probably replaced, the one that replaced it. The best answer needs less proof."""
        answer = int(self._verdict.argmax())
        found = {old: new for old, new, sure in self._likeliest if sure > (_PERHAPS if new == answer else _PROBABLY)}
        if (changing := self._plainly_changing(answer)).any():
            found.setdefault(answer, int(np.where(changing, (self.replaces * ~self._parallel)[:, answer], -1).argmax()))
        return found

    @cached_property
    def possible_followers(self) -> dict[int, int]:
        """Sure enough to go above a statement, though not to call it older."""
        return {old: new for old, new, sure in self._likeliest if sure > _PERHAPS}

    @cached_property
    def _likeliest(self) -> list[tuple[int, int, float]]:
        """Each statement, its likeliest successor, and the chance of that."""
        share = self._own["share"]
        replaces = self.replaces * ~self._parallel * (share / share.max() / _ON_TOPIC).clip(max=1)
        return [(old, new, replaces[new, old]) for old, new in enumerate(replaces.argmax(axis=0).tolist())]

    def _plainly_changing(self, old: int) -> NDArray[np.bool_]:
        """Which say in one clause that much the same thing has changed. The networks are timid with so few words."""
        said, topic = self.statements, self._own["topic"]
        tells = said.short & (self._own["tells_change"] > 0) & (self._own["unserious"] < 0)
        alike = (said.cosines[old] > _ALIKE) & (said.likeness["other_person"][old] == 0)
        near = (topic > topic[old] - _OFF_TOPIC) & self.contested[:, old]
        changing: NDArray[np.bool_] = tells & alike & near & (self.sense is Sense.KNOWN_MODEL)
        return changing

    @cached_property
    def _parallel(self) -> NDArray[np.bool_]:
        """The row's statement has the column's wording but another subject: "I like hiking" after "I like pizza"."""
        said, topic = self.statements, self._own["topic"]
        strays = (self.pair_signals["lost_terms"] > 0) | (np.subtract.outer(topic, topic) < -_OFF_TOPIC)
        plain = said.short & ~said.changing & [" new " not in text for text in said.texts]
        worded_alike = said.likeness["same_wording"] > _SAME_WORDING
        pairs: NDArray[np.bool_] = self.contested & strays & worded_alike & plain[:, np.newaxis]
        return (pairs | self._unrelated) & np.less.outer(topic, topic)

    @cached_property
    def _unrelated(self) -> NDArray[np.bool_]:
        """The column's statement has all of the query in one clause, and the row's is like neither."""
        said = self.statements
        unlike = (said.cosines < _ALIKE) & (said.likeness["same_words"] == 0) & (self.sense is Sense.KNOWN_MODEL)
        whole = said.short & (self.covering > 0).all(axis=1)
        pairs: NDArray[np.bool_] = self.contested & unlike & whole & said.short[:, np.newaxis]
        return pairs

    @cached_property
    def _verdict(self) -> Floats:
        """The scores, with a clear joke lowered and a parallel statement kept below the one that it echoes."""
        scores = self.scores - self._jest
        verdict: Floats = np.minimum(scores, np.where(self._parallel, scores - 1, np.inf).min(axis=1))
        return verdict

    @cached_property
    def _jest(self) -> Floats:
        return self._own["unserious"].clip(min=0)

    @cached_property
    def answer_signals(self) -> Signals:
        share, later = self._own["share"], self.statements.may_replace
        replaced = self.replaces.sum(axis=0)
        # A statement hands its share on to its successors, and they to theirs.
        reaching = np.linalg.solve(np.eye(len(share)) - self.replaces, share).clip(min=share)
        gained = np.log(reaching / share).clip(max=-_LOWEST)
        kept = np.log((1 - replaced).clip(min=0.02))
        present = 1 - self._own["wants_past"]
        return self._own | {
            "replaces": self.replaces.max(axis=1),
            "replaces_best": self.replaces @ share,
            "replaced": replaced,
            "replaced_in_present": replaced * present,
            "replaced_by_best_in_past": share @ self.replaces * (1 - present),
            "kept_in_present": kept * present,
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
        standing = np.log(_shares(self._verdict) + _TOPIC_SHARE * _shares(self._own["topic"] - self._jest))
        standing[self._verdict.argmax()] = standing.max() + 1e-6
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
