"""The days, months and years that a query names, and how near to them something was said."""

import re
from calendar import monthrange
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

DAY = 86_400
# People tell of an event for a week or so after it, and mention it shortly before.
DAYS_AFTER = 7
DAYS_BEFORE = 2

_MAX_PERIODS = 4
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
# From the fullest form to the barest. Each takes its text away from those after it.
_FORMS = [
    re.compile(rf"(?<![0-9a-z./-])(?:{form})(?![0-9a-z]|[./-][0-9a-z])", re.ASCII)
    for form in (
        rf"{_YEAR}[-/年](?P<month>\d\d?)(?:[-/月](?P<day>\d\d?))?",
        rf"(?P<day>\d\d?)(?P<mark>[./-])(?P<month>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"(?:in|of|during|last|this|early|late|mid)[ -]{_MONTH}",
        _YEAR,
    )
]


@dataclass(frozen=True)
class Period:
    year: int | None
    """None is any year."""
    month: int | None = None
    day: int | None = None
    wording: str = field(default="", compare=False)

    def exists(self) -> bool:
        if self.month is None:
            return True
        leap_year = 2000
        days = monthrange(self.year or leap_year, self.month)[1] if 1 <= self.month <= 12 else 0
        return 1 <= (1 if self.day is None else self.day) <= days

    def span(self, year: int) -> tuple[float, float]:
        """Its start and end in that year, in seconds since the epoch."""
        start = datetime(year, self.month or 1, 1, tzinfo=UTC).timestamp()
        if self.day:
            return start + (self.day - 1) * DAY, start + self.day * DAY
        years, month = divmod(self.month or 12, 12)
        return start, datetime(year + years, month + 1, 1, tzinfo=UTC).timestamp()


def named_periods(query: str) -> list[Period]:
    text = " ".join(query.lower().split())
    found = []
    for form in _FORMS:
        for match in form.finditer(text):
            parts = match.groupdict()
            year, month, day = (_number(parts.get(part)) for part in ("year", "month", "day"))
            found.append(Period(year, month, day, match[0]))
            if parts.get("mark") in ("/", "-"):  # 3/4/2024 is in April for some and in March for others
                found.append(Period(year, day, month, match[0]))
        text = form.sub("|", text)
    return [period for period in dict.fromkeys(found) if period.exists()][:_MAX_PERIODS]


def nearness(periods: list[Period], said_at: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 within a period, fading to 0 on both sides. Times are seconds since the epoch, NaN if unknown."""
    near = np.zeros(len(said_at))
    for period in periods:
        for year in [period.year] if period.year else _years(said_at):
            start, end = period.span(year)
            distance = np.maximum((start - said_at) / DAYS_BEFORE, (said_at - end) / DAYS_AFTER).clip(min=0)
            near = np.fmax(near, np.exp(-distance / DAY))
    return near


def _years(times: NDArray[np.float64]) -> list[int]:
    since_1970 = times[~np.isnan(times)].astype("datetime64[s]").astype("datetime64[Y]").astype(int)
    years = {int(year) + 1970 - back for year in np.unique(since_1970) for back in (0, 1)}
    return [year for year in years if 1 <= year < 9999]


def _number(text: str | None) -> int | None:
    if text is None:
        return None
    return int(text) if text.isdigit() else _MONTHS.index(text[:3]) + 1
