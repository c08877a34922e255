"""The figures that a text gives, each with the words around it. The words are English."""

import re
from enum import IntEnum
from typing import NamedTuple

from events.text.english import STOP_WORDS
from events.text.words import terms
from projections.search.dates import MONTH, month_number


class Sort(IntEnum):
    DATE = 0
    CLOCK = 1
    MONEY = 2
    PERCENT = 3
    VERSION = 4
    COUNT = 5
    WEEKDAY = 6


MOST_FIGURES = 16

_MONTH = MONTH.replace("?P<month>", "?:")
_SPELT = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_WEEKDAYS = ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun")
_NUMBER = r"\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,12})?"
_DAY = r"\d\d?(?:st|nd|rd|th)"
_FIGURE = re.compile(
    rf"""(?<![\w.])(?:
      (?P<DATE> (?:{_MONTH}\ (?:{_DAY}|\d\d?)\b | (?:{_DAY}|\d\d?)\ (?:of\ )?{_MONTH} | {_DAY}\b) (?:,?\ 20\d\d\b)? )
    | (?P<CLOCK> \d\d?(?:[:.]\d\d)?\ ?[ap]m\b | \d\d?:\d\d\b )
    | (?P<MONEY> [$£€¥₹]{_NUMBER}k? | {_NUMBER}k?\ ?(?:euro|dollar|pound|quid|buck|grand)s?\b )
    | (?P<PERCENT> {_NUMBER}\ ?(?:%|per\ ?cent\b) )
    | (?P<VERSION> v?\d+(?:\.\d+){{2,}} | v\d+(?:\.\d+)? )
    | (?P<COUNT> {_NUMBER} | (?:{"|".join(_SPELT)})\b )
    | (?P<WEEKDAY> (?:{"|".join(_WEEKDAYS)})days?\b )
    )""",
    re.VERBOSE,
)
_ANY_FIGURE = re.compile(rf"\d|day|{'|'.join(_SPELT)}")  # many times quicker, and most texts have none
_WORD_OR_STOP = re.compile(r"[^\W\d]\w*|[.!?]\s|\n")
_NEW = frozenset(
    terms(
        "now new update revise latest current recent reach increase raise rise grow up down drop reduce cut lower "
        "improve extend move push reschedule postpone change adjust bump switch become turned"
    )
)
_AIM = frozenset(terms("goal target aim hope want if should would could"))
_FORMER = re.compile(r"\b(?:from|was|not|than|originally|old|instead of) (?:the )?$")
_REACH, _CUE_REACH, _HALVED_AT = 12, 4, 5  # words that are not stop words
_NEARNESS = [1 / (1 + (away / _HALVED_AT) ** 2) for away in range(1, _REACH + 1)]


class Figure(NamedTuple):
    sort: Sort
    amount: float
    unit: str
    """The term after it."""
    near: dict[str, float]
    """The terms around it, with 1 for its own and less for those further away."""
    is_new: bool
    is_former: bool
    is_aim: bool

    def closeness(self, other: "Figure") -> float:
        """From 0 to 1, to another of its sort. A revised figure is seldom far from the one before."""
        if self.sort in (Sort.WEEKDAY, Sort.VERSION):
            return 0.5
        if self.sort in (Sort.DATE, Sort.CLOCK):
            return 1 / (1 + abs(self.amount - other.amount) / (30 if self.sort is Sort.DATE else 180))
        return min(self.amount, other.amount) / (max(self.amount, other.amount) or 1)


def figures_in(text: str) -> list[Figure]:
    text = text.lower()
    found = list(_FIGURE.finditer(text))[:MOST_FIGURES] if _ANY_FIGURE.search(text) else []
    if not found:
        return []
    words, places, read = list[list[str]](), [], 0
    for match in found:
        words += _words(text[read : match.start()])
        places.append(len(words))
        words.append(terms(match[0]))
        read = match.end()
    words += _words(text[read:])
    return [_figure(match, words, place) for match, place in zip(found, places, strict=True)]


def _words(text: str) -> list[list[str]]:
    """The terms of each word. The end of a sentence takes the room of several."""
    words: list[list[str]] = []
    for word in _WORD_OR_STOP.findall(text):
        if word[-1].isspace():
            words += [[]] * _CUE_REACH
        elif word not in STOP_WORDS or word in _NEW or word in _AIM:
            words.append(terms(word))
    return words


def _figure(match: re.Match[str], words: list[list[str]], place: int) -> Figure:
    before, after = words[:place][::-1][:_REACH], words[place + 1 :][:_REACH]
    weighed = (zip(_NEARNESS, side, strict=False) for side in (before, after))
    near = {term: weight for weight, some in sorted(one for side in weighed for one in side) for term in some}
    cues = [term for some in before[:_CUE_REACH] + after[:2] for term in some]
    sort = Sort[match.lastgroup or ""]
    return Figure(
        sort,
        _amount(sort, match[0]),
        unit=after[0][0] if after and after[0] else "",
        near=near | dict.fromkeys(words[place], 1.0),
        is_new=not _NEW.isdisjoint(cues),
        is_former=_FORMER.search(match.string, max(match.start() - 20, 0), match.start()) is not None,
        is_aim=not _AIM.isdisjoint(cues),
    )


def _amount(sort: Sort, wording: str) -> float:
    """A date's is in days, and a clock's in minutes."""
    if sort is Sort.WEEKDAY:
        return _WEEKDAYS.index(wording.partition("day")[0])
    if sort is Sort.VERSION:
        return float("0." + "".join(part.zfill(3) for part in re.findall(r"\d+", wording)))
    numbers = [float(number.replace(",", "")) for number in re.findall(_NUMBER, wording)]
    if not numbers:
        return _SPELT.index(wording) + 2
    if sort is Sort.DATE:
        return numbers[0] + (31 * month_number(month[0]) if (month := re.search(_MONTH, wording)) else 0)
    if sort is Sort.CLOCK:
        return numbers[0] % 12 * 60 + sum(numbers[1:])
    return numbers[0] * (1000 if re.search(r"\dk", wording) else 1)
