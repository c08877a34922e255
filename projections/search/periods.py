"""The periods that a query names or stored words tell of, and how near to them something lies."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from projections.search import dates, relative_times
from projections.search.dates import Date
from projections.search.relative_times import Moment, Stretch
from projections.search.tense import Tense

DAY = 86_400

_MAX_PERIODS = 4
# People tell of an event for a week or so after it, and mention it shortly before.
_FADE_BEFORE, _FADE_AFTER = 2 * DAY, 7 * DAY
_RELATIVE_FADE = 0.15  # of the period's length: whoever asks about yesterday does not mean today
_SOUTHERN_ZONES = re.compile(r"Australia|Auckland|Johannesburg|Argentina|Buenos_Aires|Santiago|Sao_Paulo|Montevideo")
# Every form has one of these, and most text has none.
_TIME_WORD = re.compile(
    r"(?:19|20)\d\d|day|tomorrow|night|morning|afternoon|evening|hour|week|month|quarter|year"
    rf"|spring|summer|autumn|fall|winter|\b{dates.MONTH}"
)


class Span(NamedTuple):
    """In seconds since the epoch. The end is not part of it."""

    start: float
    end: float


@dataclass(frozen=True)
class Period:
    start: float
    end: float
    wording: str = field(default="", compare=False)
    relative: bool = False
    """Its wording means other days when it is said at another time."""
    yearly: tuple[Date, tzinfo] | None = None
    """A date without a year stands for that date in any. `start` and `end` are then only an example."""
    day: str | None = field(default=None, compare=False)
    """Its ISO date, if it lies within one day."""

    @property
    def fade(self) -> tuple[float, float]:
        """Over how many seconds its nearness falls by a factor of e, before it and after it."""
        if not self.relative:
            return _FADE_BEFORE, _FADE_AFTER
        seconds = _RELATIVE_FADE * (self.end - self.start)
        return min(seconds, _FADE_BEFORE), min(seconds, _FADE_AFTER)

    @property
    def reach(self) -> Span | None:
        """When something must have been said to be near it. None if that is in every year."""
        return None if self.yearly else Span(self.start - self.fade[0], self.end + self.fade[1])

    def spans(self, times: NDArray[np.float64]) -> list[Span]:
        """Those of its occurrences that these times may be near."""
        if self.yearly is None:
            return [Span(self.start, self.end)]
        date, zone = self.yearly
        return [_span(date.within(year), zone) for year in _years(times)]


def named_periods(query: str, now: datetime | None = None, zone: tzinfo = UTC) -> list[Period]:
    """Days are those of `zone`. Without `now`, words such as "yesterday" name nothing."""
    at = _moment(now, zone, (Tense.PAST, Tense.FUTURE)) if now else None
    found = []
    for match, meant in _mentions(query, at, dates.YEAR_ALONE):
        if isinstance(meant, Date):
            stretch = meant.within(meant.year or dates.LEAP_YEAR)
            yearly, day = (None, _day(stretch)) if meant.year else ((meant, zone), None)
            found.append(Period(*_span(stretch, zone), match[0], yearly=yearly, day=day))
        else:
            found.append(Period(*_span(meant, zone), match[0], relative=True, day=_day(meant)))
    return list(dict.fromkeys(found))[:_MAX_PERIODS]


def told_periods(text: str, said_at: datetime, zone: tzinfo = UTC) -> list[Span]:
    """The times that the words speak of, in their order. "Dentist on Friday", with no tense, looks ahead."""
    at = _moment(said_at, zone, (Tense.FUTURE,))
    stretches = []
    for match, meant in sorted(_mentions(text, at, dates.YEAR_IN_PROSE), key=lambda mention: mention[0].start()):
        if not isinstance(meant, Date):
            stretches.append(meant)
        elif meant.year:
            stretches.append(meant.within(meant.year))
        elif at:
            stretches += at.nearest(match, at.yearly(meant))
    return [_span(stretch, zone) for stretch in dict.fromkeys(stretches)][:_MAX_PERIODS]


def nearness(periods: Sequence[Period], said_at: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 within a period, fading to 0 on both sides. Times are seconds since the epoch, NaN if unknown."""
    near = np.zeros(len(said_at))
    for period in periods:
        before, after = period.fade
        for start, end in period.spans(said_at):
            distance = np.maximum((start - said_at) / before, (said_at - end) / after).clip(min=0)
            near = np.fmax(near, np.exp(-distance))
    return near


def overlap(periods: Sequence[Period], starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.float64]:
    """How well each told span meets a period: 1 inside it, less if it is much vaguer, 0 outside it or if NaN."""
    best = np.zeros(len(starts))
    for period in periods:
        for start, end in period.spans(ends):
            shared = (np.minimum(ends, end) - np.maximum(starts, start)).clip(min=0)
            precision = (max(end - start, DAY) / (ends - starts)).clip(max=1)
            best = np.fmax(best, shared / np.minimum(ends - starts, end - start) * np.sqrt(precision))
    return best


def _mentions(text: str, at: Moment | None, year: re.Pattern[str]) -> Iterator[tuple[re.Match[str], Date | Stretch]]:
    written = " ".join(text.split())
    rest = written.encode(errors="replace").lower().decode()  # unlike str.lower, this moves no character
    if not _TIME_WORD.search(rest):
        return
    forms = [
        *((form, None) for form in dates.FULL_DATES),
        *(relative_times.FORMS if at else ()),
        (dates.MONTH_ALONE, None),
        (year, None),
    ]
    for form, resolve in forms:
        matches = [match for match in form.finditer(rest) if not dates.is_verb(match, written)]
        for match in matches:
            meanings: Sequence[Date | Stretch] = ()
            with suppress(OverflowError, ValueError):  # beyond the calendar
                meanings = resolve(match, at) if resolve and at else dates.dates_of(match)
            yield from ((match, meant) for meant in meanings)
        if matches:
            rest = _struck_out(rest, matches)


def _struck_out(text: str, matches: Sequence[re.Match[str]]) -> str:
    characters = list(text)
    for match in matches:
        characters[match.start() : match.end()] = "|" * len(match[0])
    return "".join(characters)


def _moment(now: datetime, zone: tzinfo, untold: tuple[Tense, ...]) -> Moment | None:
    """None at the calendar's very ends, where no year lies on either side."""
    if not 2 < now.year < 9997:
        return None
    return Moment(now.astimezone(zone).replace(tzinfo=None), bool(_SOUTHERN_ZONES.search(str(zone))), untold)


def _span(stretch: Stretch, zone: tzinfo) -> Span:
    start, end = (time.replace(tzinfo=zone).timestamp() for time in stretch)
    return Span(start, max(end, start + 1))  # the clocks may skip the whole of it


def _day(stretch: Stretch) -> str | None:
    start, end = stretch
    return start.date().isoformat() if end - start <= timedelta(days=1) else None


def _years(times: NDArray[np.float64]) -> list[int]:
    since_1970 = times[~np.isnan(times)].astype("datetime64[s]").astype("datetime64[Y]").astype(int)
    years = {year + 1970 - back for year in set(since_1970.tolist()) for back in (0, 1)}
    return [year for year in years if 1 <= year < 9999]
