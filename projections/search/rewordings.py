"""Whether a short statement corrects an older one, judged by its wording."""

from dataclasses import dataclass
from functools import cached_property
from math import isnan

import numpy as np
from numpy.typing import NDArray

from events.text.words import is_identifier, terms
from projections.search.cues import tells_change

DEPTH = 20
"""How many of the best hits are compared."""

# A ratio of cosine distances, so that it means the same for models whose cosines bunch together.
_NEAR = 1.45
# Statements with no word of the question in common must both be among the few nearest to it.
_NEAREST = 4
_SAME_WORDING = 0.6
# In a longer message, a word such as "now" may be about anything.
ONE_FACT = 160


@dataclass(frozen=True)
class Statement:
    text: str
    author: tuple[str, ...]
    """Only statements of one author correct each other."""
    said_at: float
    thread: int
    position: int
    matched: frozenset[str]
    """The question's terms that it has, apart from its speaker's name."""
    similarity: float
    vector_rank: int
    vector: NDArray[np.float32] | None

    @cached_property
    def words(self) -> set[str]:
        return set(terms(self.text))

    @cached_property
    def tells_change(self) -> bool:
        return tells_change(self.text)


def is_one_dated_fact(text: str, said_at: float) -> bool:
    """Only such a passage corrects, or is corrected."""
    return not isnan(said_at) and len(text) <= ONE_FACT


def corrects(new: Statement, old: Statement) -> bool:
    follows = new.thread == old.thread and new.position > old.position
    if new.author != old.author or not (new.said_at > old.said_at or follows):
        return False
    missing = old.matched - new.matched
    if any(map(is_identifier, missing)):
        return False
    same_topic = bool(old.matched) and not missing
    if new.vector is None or old.vector is None:
        return same_topic and (new.tells_change or _same_wording(new, old))
    if not same_topic and max(new.vector_rank, old.vector_rank) > _NEAREST:
        return False
    reach = _NEAR * (1 - old.similarity)
    if new.tells_change and 1 - float(new.vector @ old.vector) <= reach:
        return True
    return not missing and 1 - new.similarity <= reach and _same_wording(new, old)


def _same_wording(one: Statement, other: Statement) -> bool:
    return 2 * len(one.words & other.words) >= _SAME_WORDING * (len(one.words) + len(other.words))
