"""Carries values between the passages of a conversation. Values are never negative, one row a passage."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

REACH = 2
"""How many messages away, on either side, a neighbour may be."""

_Values = NDArray[np.float64]


class Conversations:
    """A passage of thread 0 is alone in a conversation of its own."""

    def __init__(self, thread: NDArray[np.int64], position: NDArray[np.int64]) -> None:
        alone = len(thread) + np.arange(len(thread))
        self._thread = np.where(thread != 0, np.unique(thread, return_inverse=True)[1], alone)
        places, self._message = np.unique((self._thread << 33) + position, return_inverse=True)
        self._neighbours = {}
        for offset in range(-REACH, REACH + 1):
            at = np.searchsorted(places, places + offset).clip(max=len(places) - 1)
            self._neighbours[offset] = np.where(places[at] == places + offset, at, -1)[self._message]

    def neighbours(self, values: _Values, shares: Mapping[int, float], own: float = 0.0) -> list[_Values]:
        """For each offset, its share of the value of the message so many places on.

        Where there is no such message, `own` times the passage's own value stands in.
        """
        by_message = _best_of_groups(values, self._message)
        found = []
        for offset, share in shares.items():
            at = self._neighbours[offset]
            found.append(share * np.where(at >= 0, by_message[at].T, own * values.T).T)
        return found

    def best_of_thread(self, values: _Values) -> _Values:
        return _best_of_groups(values, self._thread)[self._thread]

    def first_of_thread(self, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each column, whether no earlier message of the passage's conversation is marked."""
        earliness = marked * (len(marked) - self._message.astype(float))[:, np.newaxis]
        first: NDArray[np.bool_] = earliness == self.best_of_thread(earliness)
        return first


def _best_of_groups(values: _Values, groups: NDArray[np.int64]) -> _Values:
    best = np.zeros((groups.max() + 1, *values.shape[1:]))
    nonzero = np.nonzero(values)
    np.maximum.at(best, (groups[nonzero[0]], *nonzero[1:]), values[nonzero])
    return best
