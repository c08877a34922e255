"""English words for a time that depends on when they are said. All times here are on the speaker's wall clock."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple, TypeAlias

from projections.search.dates import MONTH, Date, form, month_number, months_on
from projections.search.tense import Tense, tense_at

Stretch: TypeAlias = tuple[datetime, datetime]

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (17, 29), None: (0, 24)}
_NEAR_DAYS = {"day before yesterday": -2, "yesterday": -1, "today": 0, "tomorrow": 1, "day after tomorrow": 2}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # the month in which each starts
_STEPS = {"last": -1, "this past": -1, "this": 0, "next": 1, "this coming": 1}
_DAYS_IN = {"hour": 1 / 24, "day": 1, "night": 1, "week": 7, "fortnight": 14, "month": 30.44, "year": 365.25}
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
# The least and the most that each may mean.
_COUNTS = {word: (number, number) for number, word in enumerate(_NUMBERS, 1)} | {
    **dict.fromkeys(("a couple of", "a couple", "couple of", "couple"), (2, 3)),
    **dict.fromkeys(("a few", "few", "several"), (2, 5)),
    **dict.fromkeys(("an", "a"), (1, 1)),
}

_PART = r"(?P<part>morning|afternoon|evening|night)"
_UNIT = rf"(?P<unit>{'|'.join(_DAYS_IN)})s?"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})"
# "My last week at work" and "last week of May" are not counted from now.
_STEP = r"(?<!the )(?<!\bmy )(?<!\bour )(?<!your )(?<!\bhis )(?<!their )(?P<step>this past|this coming|last|this|next)"
_UNANCHORED = r"(?! (?:of|before|after) (?:the |\||[a-z]+ \||[a-z]+(?:[.,?!]|$)))"
_BESIDE_A_DATE = r"(?!,? (?:the )?\|)"  # as in "Friday, 7 May", once the date is struck out
_NO_ONE_DAY = r"(?<!every )(?<!each )(?<!other )(?<!\ba )(?<!the )(?<!black )(?<!good )(?<!first )(?<!last )"


class Moment(NamedTuple):
    """When and where the words were said."""

    now: datetime
    southern: bool
    untold: tuple[Tense, ...]
    """Which ways to look when the words have no tense."""

    @property
    def today(self) -> datetime:
        return self.now.replace(hour=0, minute=0, second=0, microsecond=0)

    @property
    def monday(self) -> datetime:
        return self.today - timedelta(self.now.weekday())

    def nearest(self, match: re.Match[str], stretches: list[Stretch]) -> list[Stretch]:
        """Of recurring stretches in order, the current one, or else the one that the match's tense points to."""
        tense = tense_at(match.string, *match.span())
        begun = [stretch for stretch in stretches if stretch[0] <= self.now]
        unfinished = [stretch for stretch in stretches if stretch[1] > self.now]
        return [begun[-1] if way is Tense.PAST else unfinished[0] for way in ([tense] if tense else self.untold)]

    def yearly(self, date: Date) -> list[Stretch]:
        return [date.within(self.now.year + years) for years in (-1, 0, 1)]


def _part_of(day: datetime, part: str | None) -> Stretch:
    start, end = _HOURS[part]
    return day + timedelta(hours=start), day + timedelta(hours=end)


def _counts(match: re.Match[str]) -> tuple[int, int]:
    count = match["count"] or "1"
    return _COUNTS.get(count) or (int(count), int(count))


def _stepped(match: re.Match[str], at: Moment, stretches: list[Stretch]) -> list[Stretch]:
    """The last one that is over, the next that has not begun, or "this" one."""
    step = _STEPS.get(match["step"], -1)
    if step < 0:
        return [stretch for stretch in stretches if stretch[1] <= at.now][-1:]
    return [stretch for stretch in stretches if stretch[0] > at.now][:1] if step else at.nearest(match, stretches)


def _near_day(match: re.Match[str], at: Moment) -> list[Stretch]:
    return [_part_of(at.today + timedelta(_NEAR_DAYS[match["name"]]), match["part"])]


def _part_of_today(match: re.Match[str], at: Moment) -> list[Stretch]:
    return [_part_of(at.today, match["part"] or "night")]


def _last_night(match: re.Match[str], at: Moment) -> list[Stretch]:
    return [_part_of(at.today - timedelta(1), match["part"])]


def _other_day(_: re.Match[str], at: Moment) -> list[Stretch]:
    return [(at.today - timedelta(7), at.today - timedelta(1))]


def _distant(match: re.Match[str], at: Moment) -> list[Stretch]:
    """Three days ago is one day. Three weeks ago is as vague as a week is long."""
    way, unit = -1 if match[0].endswith(("ago", "back")) else 1, _DAYS_IN[match["unit"]]
    first, last = sorted(way * count * unit for count in _counts(match))
    if unit < 1:
        return [(at.now + timedelta(first - unit), at.now + timedelta(last + unit))]
    slack = min(unit, _DAYS_IN["week"]) // 2 if match["unit"] == "fortnight" else unit // 2
    return [(at.today + timedelta(round(first - slack)), at.today + timedelta(round(last + slack) + 1))]


def _running(match: re.Match[str], at: Moment) -> list[Stretch]:
    length = timedelta(_counts(match)[1] * _DAYS_IN[match["unit"]])
    start, end = (at.now, at.now) if match["unit"] == "hour" else (at.today, at.today + timedelta(1))
    return [(start - length, end) if match["way"] in ("last", "past") else (start, end + length)]


def _calendar(match: re.Match[str], at: Moment) -> list[Stretch]:
    step = _STEPS.get(match["step"], -2 if match[0].endswith("last") else 2)
    if match["unit"] == "week":
        return [(at.monday + timedelta(weeks=step), at.monday + timedelta(weeks=step + 1))]
    months = {"month": 1, "quarter": 3, "year": 12}[match["unit"]]
    start = months_on(at.now, step * months - (at.now.month - 1) % months)
    return [(start, months_on(start, months))]


def _weekend(match: re.Match[str], at: Moment) -> list[Stretch]:
    weekends = [(at.monday + timedelta(days), at.monday + timedelta(days + 2)) for days in (-2, 5, 12)]
    if match["step"] == "next" and at.now < weekends[1][0]:  # this coming one for some, the one after for others
        return weekends[1:]
    return _stepped(match, at, weekends) if match["step"] else at.nearest(match, weekends)


def _weekday(match: re.Match[str], at: Moment) -> list[Stretch]:
    day = at.monday + timedelta(_WEEKDAYS.index(match["weekday"]))
    days = [_part_of(day + timedelta(weeks=weeks), None) for weeks in (-1, 0, 1)]
    parts = match.groupdict()
    if week := parts.get("week"):
        chosen = [days[1 + _STEPS[week]]]
    elif parts.get("step") == "next" and day > at.now:  # this week's for some, next week's for others
        chosen = days[:0:-1]
    elif parts.get("step"):
        chosen = _stepped(match, at, days)
    else:  # on a Tuesday, nobody calls today "Tuesday"
        chosen = at.nearest(match, [stretch for stretch in days if stretch[0] != at.today])
    return [_part_of(start, parts.get("part")) for start, _ in chosen]


def _month(match: re.Match[str], at: Moment) -> list[Stretch]:
    return _stepped(match, at, at.yearly(Date(None, month_number(match["month"]))))


def _month_of_year(match: re.Match[str], at: Moment) -> list[Stretch]:
    return [Date(None, month_number(match["month"])).within(at.now.year + _STEPS[match["step"]])]


def _season(match: re.Match[str], at: Moment) -> list[Stretch]:
    first = _SEASONS[match["season"]] + 6 * at.southern - at.now.month
    starts = [months_on(at.now, first + 12 * years) for years in range(-3, 2)]
    return _stepped(match, at, [(start, months_on(start, 3)) for start in starts])


# A form takes its words away from those after it.
FORMS: list[tuple[re.Pattern[str], Callable[[re.Match[str], Moment], list[Stretch]]]] = [
    (form(pattern), resolve)
    for pattern, resolve in (
        (rf"(?P<name>{'|'.join(_NEAR_DAYS)})(?: {_PART})?", _near_day),
        (r"tonight|this (?P<part>morning|afternoon|evening)", _part_of_today),
        (r"(?<!the )(?<!\bmy )(?<!\bour )last (?P<part>night|evening)", _last_night),
        (r"the other (?:day|night)", _other_day),
        (rf"{_COUNT} {_UNIT} (?:ago|back|from now)", _distant),
        (rf"in (?:about )?{_COUNT} {_UNIT}(?! (?:of|a|per|from)\b)", _distant),
        (rf"(?P<way>last|past|next|coming) {_COUNT} {_UNIT}{_UNANCHORED}", _running),
        (
            rf"(?:(?:in|over|for|during|within) the|the(?= past| coming)) (?P<way>last|past|next|coming)"
            rf"(?P<count>) {_UNIT}{_UNANCHORED}",
            _running,
        ),
        (rf"{_WEEKDAY}(?: {_PART})?,? (?:of )?(?P<week>last|this|next) week", _weekday),
        (rf"(?P<week>last|this|next) week,? (?:on )?{_WEEKDAY}", _weekday),
        (rf"{MONTH},? (?:of )?{_STEP} year", _month_of_year),
        (rf"{_STEP} year,? in {MONTH}", _month_of_year),
        (r"the (?P<step>)(?P<unit>week|month|year) (?:before last|after next)(?! [a-z]*day)", _calendar),
        (rf"{_STEP} (?P<unit>week|month|quarter|year){_UNANCHORED}", _calendar),
        (rf"(?:{_STEP}|(?:over|at|on|for) the) weekend{_UNANCHORED}", _weekend),
        (rf"{_STEP} {_WEEKDAY}(?: {_PART})?{_UNANCHORED}", _weekday),
        (rf"{_NO_ONE_DAY}{_WEEKDAY} {_PART}{_BESIDE_A_DATE}", _weekday),
        (
            rf"(?:(?<=\bon )|(?<=\bby )|(?<=\bto )|(?<=\bis )|(?<=for )|(?<=since )|(?<=until )|(?<=from ))"
            rf"{_WEEKDAY}{_BESIDE_A_DATE}",
            _weekday,
        ),
        (rf"{_NO_ONE_DAY}{_WEEKDAY}(?=$|[.,;:!?)]|['’]s| (?:at|i|we)\b){_BESIDE_A_DATE}", _weekday),
        (rf"(?:{_STEP}|back in) {MONTH}", _month),
        (rf"{_STEP} (?P<season>{'|'.join(_SEASONS)})", _season),
    )
]
