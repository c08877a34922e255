"""What counts for a passage of a file or a procedure, which has a section and a name but no conversation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from events.text.words import query_terms

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Layout:
    """Where each passage of a pool stands in its item."""

    item: _Integers
    """The same number for the passages of one item, counted from 0."""
    size: _Integers
    """How many passages its item has, in the pool or not."""
    section: _Integers
    """The same number for the passages of one section, counted from 0."""
    opening: NDArray[np.bool_]
    """Whether it is the first of its section."""
    title: Sequence[str]

    def of_section(self, values: _Floats) -> _Floats:
        """For each passage, the sum over its section."""
        return _sums(values, self.section)

    def mean_of_section(self, values: _Floats) -> _Floats:
        return self.of_section(values) / self.of_section(np.ones(len(values)))

    def of_item(self, values: _Floats) -> _Floats:
        return _sums(values, self.item)

    def best_of_item(self, values: _Floats) -> _Floats:
        best = np.full(self.item.max() + 1, -np.inf)
        np.maximum.at(best, self.item, values)
        return best[self.item]

    def titled(self, query: str, among: _Integers) -> NDArray[np.bool_]:
        """Whether the query is the passage's title, or the name that has that title. Only the rows `among` may be."""
        titles = {self.title[row] for row in among.tolist()} - {""}
        wanted = [set(query_terms(words)) for words in (query, title_of(query.strip()))] if titles else []
        return self.has_title({title for title in titles if set(query_terms(title)) in wanted})

    def has_title(self, titles: Collection[str | None]) -> NDArray[np.bool_]:
        return np.array([title in titles for title in self.title], bool) if titles else np.zeros(len(self.title), bool)

    def dated(self, days: Sequence[str]) -> NDArray[np.bool_]:
        """Whether its title has one of these ISO dates, as a daily note's does."""
        return self.has_title({title for title in set(self.title) if any(day in title for day in days)})


def title_of(name: str) -> str:
    """A name without its folders and its extension."""
    path = PurePosixPath(name)
    return path.stem if path.suffix[1:].isalpha() else path.name


def _sums(values: _Floats, groups: _Integers) -> _Floats:
    if values.ndim == 1:
        return np.bincount(groups, values).astype(float)[groups]
    count, width = groups.max() + 1, values.shape[1]
    cells = np.flatnonzero(values != 0)
    sums = np.bincount(groups[cells // width] * width + cells % width, values.ravel()[cells], count * width)
    return sums.astype(float).reshape(count, width).take(groups, axis=0)
