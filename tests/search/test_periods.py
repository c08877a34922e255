import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from events.text.zones import zone_of
from projections.search.dates import Date
from projections.search.periods import named_periods, nearness, overlap, told_periods

NOW = datetime(2026, 6, 10, 15, tzinfo=UTC)  # a Wednesday
PACIFIC = ZoneInfo("America/Los_Angeles")


def days(start, end, zone=UTC):
    """The first and the last day of a span."""
    first, last = (datetime.fromtimestamp(time, zone).date().isoformat() for time in (start, end - 1))
    return first if first == last else f"{first} {last}"


def times(*moments):
    return np.array([moment.timestamp() for moment in moments])


@pytest.mark.parametrize(
    ("query", "periods"),
    [
        ("on 7 May, 2023?", ["2023-05-07"]),
        ("May 7th 2023.", ["2023-05-07"]),
        ("the 7th of may", [Date(None, 5, 7)]),
        ("what happened on 7 may then", [Date(None, 5, 7)]),
        ("2023-05-07", ["2023-05-07"]),
        ("在2023年5月7日", ["2023-05-07"]),
        ("7.5.2023", ["2023-05-07"]),
        ("7/5/2023", ["2023-05-07", "2023-07-05"]),
        ("12/29/2023", ["2023-12-29"]),
        ("in Sept. 2023", ["2023-09-01 2023-09-30"]),
        ("in December", [Date(None, 12)]),
        ("between 2021 and 2022", ["2021-01-01 2021-12-31", "2022-01-01 2022-12-31"]),
        ("Friday, 5 May 2023", ["2023-05-05"]),
        ("last weekend before 4 October 2023", ["2023-10-04"]),
        ("INV-2026-0042 in 2026.4.10", []),
        ("30 February 2023, 2023-13-01, 0 May, 2023-00", []),
    ],
)
@pytest.mark.parametrize("now", [None, NOW])
def test_written_dates(query, periods, now):
    found = named_periods(query, now)
    assert [period.yearly[0] if period.yearly else days(period.start, period.end) for period in found] == periods
    assert not any(period.relative for period in found)


RELATIVE = [
    ("What did we decide yesterday?", "2026-06-09"),
    ("yesterday's meeting", "2026-06-09"),
    ("the day before yesterday", "2026-06-08"),
    ("Anything due today?", "2026-06-10"),
    ("I ran this morning", "2026-06-10"),
    ("We ate out last night", "2026-06-09 2026-06-10"),
    ("dentist tomorrow", "2026-06-11"),
    ("I fly the day after tomorrow", "2026-06-12"),
    ("I called her three days ago", "2026-06-07"),
    ("It broke 10 days ago", "2026-05-31"),
    ("We met two weeks ago", "2026-05-24 2026-05-30"),
    ("a couple of weeks ago", "2026-05-17 2026-05-30"),
    ("a few days back", "2026-06-05 2026-06-08"),
    ("The exam is in two weeks", "2026-06-21 2026-06-27"),
    ("What did I buy last week?", "2026-06-01 2026-06-07"),
    ("the week before last", "2026-05-25 2026-05-31"),
    ("I'm out next week", "2026-06-15 2026-06-21"),
    ("busy this week", "2026-06-08 2026-06-14"),
    ("We hiked last weekend", "2026-06-06 2026-06-07"),
    ("I painted it over the weekend", "2026-06-06 2026-06-07"),
    ("We'll camp this weekend", "2026-06-13 2026-06-14"),
    ("last month", "2026-05-01 2026-05-31"),
    ("last quarter", "2026-01-01 2026-03-31"),
    ("last year", "2025-01-01 2025-12-31"),
    ("in the past 3 days", "2026-06-07 2026-06-10"),
    ("over the last week", "2026-06-03 2026-06-10"),
    ("the next two weeks", "2026-06-10 2026-06-24"),
    ("last Friday", "2026-06-05"),
    ("last Wednesday", "2026-06-03"),
    ("next Monday", "2026-06-15"),
    ("What did I say on Tuesday?", "2026-06-09"),
    ("I will call on Tuesday", "2026-06-16"),
    ("I was ill on Monday, but I'll come", "2026-06-08"),
    ("Tuesday last week", "2026-06-02"),
    ("I quit back in March", "2026-03-01 2026-03-31"),
    ("last October", "2025-10-01 2025-10-31"),
    ("in March last year", "2025-03-01 2025-03-31"),
    ("last summer", "2025-06-01 2025-08-31"),
    ("last winter", "2025-12-01 2026-02-28"),
]
NO_TIME = [
    "may I march",
    "This may take a second",
    "Option 2 may be better",
    "We march 5 miles and then sat in the sun",
    "Go with the second one",
    "I swim every Tuesday.",
    "Closed on Sundays",
    "a Sunday roast",
    "deals for Black Friday",
    "It was my last week at work",
    "the last day of school",
    "The next day it rained",
    "Leave it in Jan's office",
    "I work 40 hours a week",
    "Prices may fall, and the spring is broken",
    "see notes/today.md",
]


@pytest.mark.parametrize(("words", "period"), RELATIVE)
def test_relative_times_mean_the_same_in_a_query_and_in_stored_words(words, period):
    [named] = named_periods(words, NOW)
    assert named.relative
    assert days(named.start, named.end) == period
    assert told_periods(words, NOW) == [(named.start, named.end)]
    assert not any(period.relative for period in named_periods(words))


@pytest.mark.parametrize("words", NO_TIME)
def test_ordinary_words_are_no_dates(words):
    assert named_periods(words, NOW) == told_periods(words, NOW) == []


@pytest.mark.parametrize(
    ("text", "periods"),
    [
        ("Dentist on Friday", ["2026-06-12"]),
        ("We moved the review to Monday", ["2026-06-15"]),
        ("It has hurt since Monday", ["2026-06-08"]),
        ("See you next Friday", ["2026-06-19", "2026-06-12"]),
        ("We married in September", ["2025-09-01 2025-09-30"]),
        ("The wedding is in September", ["2026-09-01 2026-09-30"]),
        ("The lease ends on 3 February", ["2027-02-03"]),
        ("Tomorrow I return what I bought on 2 May 2026", ["2026-06-11", "2026-05-02"]),
        ("I graduated in 2019", ["2019-01-01 2019-12-31"]),
        ("It cost 2000 euros", []),
    ],
)
def test_told_periods(text, periods):
    assert [days(*span) for span in told_periods(text, NOW)] == periods


def test_a_query_without_a_tense_looks_both_ways():
    assert [days(p.start, p.end) for p in named_periods("the call on Friday", NOW)] == ["2026-06-05", "2026-06-12"]


def test_days_are_those_of_the_zone():
    evening = datetime.fromisoformat("2026-06-01T20:00:00-07:00")
    assert [days(*span, PACIFIC) for span in told_periods("I have the dentist tomorrow", evening, PACIFIC)] == [
        "2026-06-02"
    ]
    for query in ("today", "1 June 2026", "on 1 June"):
        assert nearness(named_periods(query, evening, PACIFIC), times(evening)) == 1
    assert nearness(named_periods("1 June 2026"), times(evening)) < 1
    [short_day] = named_periods("yesterday", datetime(2026, 3, 9, 12, tzinfo=PACIFIC), PACIFIC)
    assert short_day.end - short_day.start == 23 * 3600
    sydney = ZoneInfo("Australia/Sydney")
    assert [days(*span, sydney) for span in told_periods("last summer", NOW, sydney)] == ["2025-12-01 2026-02-28"]


def test_nearness_fades_faster_before_a_period_than_after_it():
    dates = [(2024, 12, 31), (2022, 12, 1), (2025, 1, 4), (2024, 11, 28), (2024, 6, 1), (9999, 6, 1), (1, 6, 1)]
    said_at = np.append(times(*(datetime(*date, tzinfo=UTC) for date in dates)), np.nan)
    inside, other_year, after, before, *far = nearness(named_periods("in December"), said_at)
    assert inside == other_year == 1 > after > before > 0.1
    assert far == pytest.approx([0] * 4, abs=1e-6)


def test_nearness_is_sharp_for_a_relative_day():
    today, yesterday, before = nearness(named_periods("yesterday", NOW), times(*(NOW - timedelta(n) for n in range(3))))
    assert yesterday == 1
    assert max(today, before) < 0.1


def test_stored_words_are_about_the_day_that_they_meant_when_said():
    said = [("Yesterday we decided", 90), ("Yesterday we decided", 0), ("See you tomorrow", 2), ("Busy this year", 0)]
    spans = [told_periods(text, NOW - timedelta(age))[0] for text, age in said]
    starts, ends = np.array([*spans, (np.nan, np.nan)]).T
    old, new, foretold, vague, untold = overlap(named_periods("yesterday", NOW), starts, ends)
    assert (old, new, foretold, untold) == (0, 1, 1, 0)
    assert 0 < vague < 0.1
    assert overlap(named_periods("in March"), starts, ends)[:2].tolist() == [1, 0]


def test_any_words_at_any_time_give_spans_that_end_after_they_start():
    words = [*" ".join(words for words, _ in RELATIVE).split(), "999", "0", "years", "hours", "29 Feb", "İ", "\ud800"]
    moments = [datetime(year, month, 28, tzinfo=UTC) for year in (1, 3, 1970, 2028, 9996, 9999) for month in (1, 12)]
    draw, found = random.Random(0), 0
    for _ in range(2000):
        text, now = " ".join(draw.choices(words, k=12)), draw.choice(moments)
        spans = told_periods(text, now, PACIFIC) + [(p.start, p.end) for p in named_periods(text, now, PACIFIC)]
        assert all(start < end for start, end in spans)
        found += len(spans)
    assert found > 1000


@pytest.mark.parametrize(
    ("name", "hours"), [("", 0), ("Z", 0), ("-07:00", -7), ("+0545", 5.75), ("Europe/Oslo", 2), ("Asia/Kolkata", 5.5)]
)
def test_a_zone_is_a_name_or_an_offset(name, hours):
    assert datetime(2025, 7, 1, tzinfo=zone_of(name)).utcoffset().total_seconds() == hours * 3600


@pytest.mark.parametrize("name", ["Mars/Olympus", "+25:00", "7", "Europe", "../UTC", "Oslo\0"])
def test_any_other_zone_is_refused(name):
    with pytest.raises(ValueError, match="IANA name"):
        zone_of(name)
