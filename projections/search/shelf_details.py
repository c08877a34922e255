"""The texts of a shelf's passages that searches have asked for lately, with what has been read from them."""

import re
from collections.abc import Callable

from projections.search.candidates import Detail
from projections.search.figures import MOST_FIGURES

_DETAIL_BYTES, _BYTES_A_CHARACTER, _FIGURE_BYTES = 3000, 8, 1000
_CHARACTERS_A_TERM, _USUAL_CHARACTERS = 8, 300
_DIGITS = re.compile(rb"\d+")
_MOST_BYTES = 8 * 2**20
_DETAILS_A_QUERY = 100  # reading so many more costs about as much as asking Postgres once more

Name = tuple[bytes, bytes]
"""A passage's stream and key."""


class KeptDetails:
    """When there is no more room, it starts again from nothing."""

    def __init__(self, passages: int, terms: int) -> None:
        self.known: dict[Name, Detail] = {}
        self.weight, self.room = 0, room_for_details(passages)
        self._passages, self._queries = passages, 0
        self._all_fit = passages * _DETAIL_BYTES + terms * _CHARACTERS_A_TERM * _BYTES_A_CHARACTER <= self.room

    def should_read_all(self) -> bool:
        """Call it before each query. Yes, once reading a few at a time has cost as much as the rest would."""
        self._queries += 1
        if not self._all_fit or self._passages - len(self.known) > self._queries * _DETAILS_A_QUERY:
            return False
        self._queries = 0
        return True

    def remember(self, details: dict[Name, Detail]) -> None:
        more = sum(_bytes_of(detail.text) for detail in details.values())
        if self.weight + more > self.room:
            self.known, self.weight, self._all_fit = {}, 0, False
        if more <= self.room:
            self.known |= details
            self.weight += more

    def inherit(self, before: "KeptDetails", remaining: Callable[[list[Name]], list[Name]] | None) -> None:
        """With no `remaining`, all of its passages are still here."""
        self._queries, self._all_fit = before._queries, self._all_fit and before._all_fit
        if remaining is None:
            self.known, self.weight = dict(before.known), before.weight
        elif before.known:
            self.remember({name: before.known[name] for name in remaining(list(before.known))})

    def forget(self, streams: set[bytes]) -> None:
        self.known = {name: detail for name, detail in self.known.items() if name[0] not in streams}


def room_for_details(passages: int) -> int:
    return min(_MOST_BYTES, (passages + 8) * (_DETAIL_BYTES + _USUAL_CHARACTERS * _BYTES_A_CHARACTER))


def _bytes_of(text: bytes) -> int:
    figures = min(len(_DIGITS.findall(text)), MOST_FIGURES)
    return _DETAIL_BYTES + _BYTES_A_CHARACTER * len(text) + _FIGURE_BYTES * figures
