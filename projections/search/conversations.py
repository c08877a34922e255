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
        alone = thread == 0
        if alone.all():
            self._thread = self._message = np.arange(len(thread))
            self._threads = self._messages = len(thread)
            self._neighbours = {one: np.full(len(thread), -1) for one in range(-REACH, REACH + 1)} | {0: self._message}
            return
        threads, numbers = np.unique(thread[~alone], return_inverse=True)
        self._thread = len(threads) + alone.cumsum() - 1
        self._thread[~alone] = numbers
        places, self._message = np.unique((self._thread << 33) + position, return_inverse=True)
        self._threads, self._messages = len(threads) + int(alone.sum()), len(places)
        beside = {offset: np.full(len(places), -1) for offset in range(-REACH, REACH + 1)}
        for step in range(1, REACH + 1):  # places are in order, so a neighbour is at most `REACH` of them away
            gaps = places[step:] - places[:-step]
            for gap in range(step, REACH + 1):
                earlier = np.flatnonzero(gaps == gap)
                beside[gap][earlier], beside[-gap][earlier + step] = earlier + step, earlier
        self._neighbours = {offset: found[self._message] for offset, found in beside.items()} | {0: self._message}

    def neighbours(self, values: _Values, shares: Mapping[int, float], own: float = 0.0) -> list[_Values]:
        """For each offset, its share of the value of the message so many places on.

        Where there is no such message, `own` times the passage's own value stands in.
        """
        by_message = _best_of_groups(values, self._message, self._messages)
        found, instead = [], own * values
        for offset, share in shares.items():
            at = self._neighbours[offset]
            beside = by_message.take(at, axis=0)  # the last row, which is of no message, where there is none
            found.append(share * (np.where(at >= 0, beside.T, instead.T).T if own else beside))
        return found

    def best_of_thread(self, values: _Values) -> _Values:
        return _best_of_groups(values, self._thread, self._threads).take(self._thread, axis=0)

    def first_of_thread(self, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each column, whether no earlier message of the passage's conversation is marked."""
        earliness = marked * (len(marked) - self._message.astype(float))[:, np.newaxis]
        first: NDArray[np.bool_] = earliness == self.best_of_thread(earliness)
        return first


def _best_of_groups(values: _Values, groups: NDArray[np.int64], count: int) -> _Values:
    """A row for each group, and a last one of zeros."""
    best = np.zeros((count + 1, *values.shape[1:]))
    if count == len(groups):  # the usual case, in which each is alone
        best[groups] = values
    elif values.ndim == 1:
        np.maximum.at(best, groups, values)
    elif width := values.shape[1]:
        cells = np.flatnonzero(values != 0)
        np.maximum.at(best.ravel(), groups[cells // width] * width + cells % width, values.ravel()[cells])
    return best
