"""Dates as they are written: in digits, or with an English month."""

import re
from calendar import monthrange
from datetime import datetime, timedelta
from typing import NamedTuple

LEAP_YEAR = 2000
MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b(?!['’]s)\.?"
)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_VERBS = ("may", "mar", "march")
_DAY = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_BEFORE_A_DATE = re.compile(r"\b(?:on|in|of|since|until|from|by) $")
_AFTER_A_DATE = re.compile(r"$|[.,;:!?)]| (?:at|and|i|we)\b")


def form(pattern: str) -> re.Pattern[str]:
    """Matches in lower-case text, but not inside a word, a path or a version number."""
    return re.compile(rf"(?<![0-9a-z./-])(?:{pattern})(?![0-9a-z]|[./-][0-9a-z])", re.ASCII)


# From the fullest form to the barest.
FULL_DATES = [
    form(rf"{_YEAR}[-/年](?P<month>\d\d?)(?:[-/月](?P<day>\d\d?))?"),
    form(rf"(?P<day>\d\d?)(?P<mark>[./-])(?P<month>\d\d?)(?P=mark){_YEAR}"),
    form(rf"{_DAY} (?:of )?{MONTH}(?:,? ?{_YEAR})?"),
    form(rf"{MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?"),
    form(rf"{MONTH},? (?:of )?{_YEAR}"),
]
MONTH_ALONE = form(rf"(?:in|of|during|since|until|last|this|early|late|mid)[ -]{MONTH}")
YEAR_ALONE = form(_YEAR)
YEAR_IN_PROSE = form(rf"(?:in|since|until|during|early|late|mid)[ -]{_YEAR}")


class Date(NamedTuple):
    """A day, a month or a year."""

    year: int | None
    month: int | None = None
    day: int | None = None

    def exists(self) -> bool:
        if self.month is None:
            return True
        days = monthrange(self.year or LEAP_YEAR, self.month)[1] if 1 <= self.month <= 12 else 0
        return 1 <= (1 if self.day is None else self.day) <= days

    def within(self, year: int) -> tuple[datetime, datetime]:
        """Its start and end in that year, on the wall clock."""
        start = _month_start(year, self.month or 1)
        if self.day:
            return start + timedelta(self.day - 1), start + timedelta(self.day)
        return start, months_on(start, 1 if self.month else 12)


def months_on(day: datetime, months: int) -> datetime:
    """The start of the month that is so many after this day's."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return _month_start(year, month + 1)


def _month_start(year: int, month: int) -> datetime:
    return datetime(year, month, 1)  # noqa: DTZ001 - a wall clock has no zone


def month_number(name: str) -> int:
    return int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1


def dates_of(match: re.Match[str]) -> list[Date]:
    """What a match of one of the forms may mean."""
    parts = match.groupdict()
    year, day = (int(digits) if (digits := parts.get(part)) else None for part in ("year", "day"))
    month = month_number(parts["month"]) if "month" in parts else None
    dates = [Date(year, month, day)]
    if parts.get("mark") in ("/", "-"):  # 3/4/2024 is in April for some and in March for others
        dates.append(Date(year, day, month))
    return [date for date in dates if date.exists()]


def is_verb(match: re.Match[str], written: str) -> bool:
    """Whether the match's month is the "may" of "this may help". `written` is its text with the capitals."""
    parts = match.groupdict()
    if parts.get("month") not in _VERBS or parts.get("year") or written[match.start("month")] == "M":
        return False
    if parts.get("ordinal") and (" of " in match[0] or match.start("month") < match.start("day")):
        return False
    if "day" not in parts and not match[0].startswith("this"):
        return False
    text, (start, end) = match.string, match.span()
    return not (_BEFORE_A_DATE.search(text, max(start - 8, 0), start) or _AFTER_A_DATE.match(text, end))
