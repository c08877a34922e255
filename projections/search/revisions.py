"""Which of a statement's figures a query asks for, and whether a later statement revises it."""

import re
from collections.abc import Mapping, Sequence
from math import fsum, log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from projections.search.figures import Figure, Sort
from projections.search.fitted import Signals

_ASKS = {
    Sort.DATE: r"^when\b|\b(?:date|deadline|due|what day|scheduled)\b",
    Sort.CLOCK: r"^when\b|\bwhat time\b",
    Sort.MONEY: r"\bhow (?:much|big)\b|\b(?:price|cost|fee|rent|pay|charge|budget|salary|earn|spen[dt]|quote)",
    Sort.PERCENT: r"\b(?:percent|rate\b|scor|coverage|accuracy|share\b)",
    Sort.VERSION: r"\bversion\b",
    Sort.COUNT: r"\bhow (?:much|many|long|often|old|far|big|fast|heavy)\b"
    r"|\b(?:number|count|size|weigh|dose|scor|version|limit|average)",
    Sort.WEEKDAY: r"^when\b|\b(?:day|night|evening)s?\b",
}
_ASKING = {sort: re.compile(pattern) for sort, pattern in _ASKS.items()}
_UNASKED, _FORMER = 0.4, 0.6  # what is left of a figure's worth
_CONTENDERS = 2
_OF_BEST = ("figure_match", "figure_asked", "unit_asked", "figure_new", "figure_former", "figure_aim")
_RESTATEMENT = ("restates", "restates_as_former")
_REVISION = ("strength", "any", "same_unit", "context", "closeness", "new", "match", "asked", "doubt")


class _Weighed(NamedTuple):
    worth: float
    match: float
    """The share of the query that stands near it."""
    figure: Figure


class Revisions:
    def __init__(self, figures: Sequence[Sequence[Figure]], query: str, shares: Mapping[str, float]) -> None:
        """`figures` are those of each statement, and `shares` has each term's share of the query."""
        self._asked = {sort for sort, asks in _ASKING.items() if asks.search(query.strip().lower())} or set(Sort)
        self._shares = shares
        self._figures = [sorted(map(self._weighed, some), key=lambda one: -one.worth) for some in figures]

    def _weighed(self, figure: Figure) -> _Weighed:
        match = fsum([self._shares[term] * figure.near[term] for term in self._shares.keys() & figure.near.keys()])
        worth = (match + 0.05 + 0.2 * (figure.unit in self._shares)) * (_FORMER if figure.is_former else 1)
        return _Weighed(worth * (1 if figure.sort in self._asked else _UNASKED), match, figure)

    def signals(self) -> Signals:
        """Of each statement's likeliest figure."""
        table = np.zeros((len(self._figures), len(_OF_BEST)))
        for row, some in enumerate(self._figures):
            for _, match, one in some[:1]:
                asked, counted = one.sort in self._asked, one.unit in self._shares
                table[row] = match, asked * (match + 0.2), counted, asked and one.is_new, one.is_former, one.is_aim
        return dict(zip(_OF_BEST, table.T, strict=True))

    def pair_signals(self, among: NDArray[np.bool_]) -> Signals:
        """A row for each statement as the newer, and a column for it as the older."""
        names = [*_RESTATEMENT, *(f"revision_{name}" for name in _REVISION)]
        table, having = np.zeros((*among.shape, len(names))), np.array(list(map(bool, self._figures)))
        for new, old in np.argwhere(among & np.outer(having, having)).tolist():
            table[new, old] = self._compared(self._figures[new], self._figures[old][:_CONTENDERS])
        return dict(zip(names, np.moveaxis(table, 2, 0), strict=True))

    def _compared(self, newer: list[_Weighed], older: list[_Weighed]) -> list[float]:
        restates, likeliest = [0.0] * len(_RESTATEMENT), (0.0,) * len(_REVISION)
        for worth, _, old in older:
            weight = worth / older[0].worth
            for _, match, new in newer:
                if new.sort != old.sort:
                    continue
                if new.amount == old.amount:
                    restates[new.is_former] = max(restates[new.is_former], weight)
                    continue
                context = fsum([new.near[term] * old.near[term] for term in new.near.keys() & old.near.keys()]) ** 0.5
                same_unit, close = new.unit == old.unit != "", new.closeness(old)
                signs = (match + 0.1) * (0.3 + close) * (1 + new.is_new) * (1 + same_unit) * (1 + context)
                strength = log1p(signs * weight * (_FORMER if new.is_former else 1))
                asked = new.sort in self._asked
                likeliest = max(
                    likeliest, (strength, 1, same_unit, context, close, new.is_new, match, asked, 1 - weight)
                )
        return [*restates, *likeliest]
