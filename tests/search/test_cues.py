from datetime import UTC, datetime

import numpy as np
import pytest

from projections.search.cues import asking_share, asks_when, name_terms, named_speakers, without_names
from projections.search.periods import Period, named_periods, nearness


@pytest.mark.parametrize(
    ("query", "periods"),
    [
        ("on 7 May, 2023?", [(2023, 5, 7)]),
        ("May 7th 2023.", [(2023, 5, 7)]),
        ("the 7th of may", [(None, 5, 7)]),
        ("2023-05-07", [(2023, 5, 7)]),
        ("在2023年5月7日", [(2023, 5, 7)]),
        ("7.5.2023", [(2023, 5, 7)]),
        ("7/5/2023", [(2023, 5, 7), (2023, 7, 5)]),
        ("12/29/2023", [(2023, 12, 29)]),
        ("in Sept. 2023", [(2023, 9, None)]),
        ("in December", [(None, 12, None)]),
        ("between 2021 and 2022", [(2021, None, None), (2022, None, None)]),
        ("may I march", []),
        ("INV-2026-0042 in 2026.4.10", []),
        ("30 February 2023, 2023-13-01, 0 May, 2023-00", []),
    ],
)
def test_named_periods(query, periods):
    assert named_periods(query) == [Period(*period) for period in periods]


def test_nearness_fades_faster_before_a_period_than_after_it():
    days = [
        (2024, 12, 31),
        (2022, 12, 1),
        (2025, 1, 4),
        (2024, 11, 28),
        (2024, 6, 1),
        (9999, 6, 1),
        (1, 6, 1),
    ]
    times = np.array([*(datetime(*day, tzinfo=UTC).timestamp() for day in days), np.nan])
    inside, other_year, after, before, *far = nearness([Period(None, 12)], times)
    assert inside == other_year == 1 > after > before > 0.1
    assert far == pytest.approx([0] * 4, abs=1e-6)


def test_speakers():
    speakers = ["Zoë Adams", "Will", "bob", "J", ""]
    assert named_speakers("Did Bob see zoe's show?", speakers) == ["bob", "Zoë Adams"]
    assert named_speakers("who will win", speakers) == []
    assert without_names("What is Will's job?", name_terms("Will")) == "What is job?"
    assert without_names("Who is Will?", name_terms("Will")) == "Who is Will?"


def test_questions():
    assert asking_share("Fine. And you?") == pytest.approx(9 / 14)
    assert asking_share("See example.org/?page=2") == 0
    assert asks_when("When did it start?")
    assert not asks_when("What do you eat when you travel?")
