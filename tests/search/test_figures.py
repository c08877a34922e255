import pytest

from projections.search.figures import Sort, figures_in


@pytest.mark.parametrize(
    ("text", "sort", "amount"),
    [
        ("It costs $1,450.50 a month", Sort.MONEY, 1450.5),
        ("about 12k euros", Sort.MONEY, 12_000),
        ("We are at 78%", Sort.PERCENT, 78),
        ("It opens on April 5, 2026", Sort.DATE, 4 * 31 + 5),
        ("the 5th of April", Sort.DATE, 4 * 31 + 5),
        ("Ring me at 4:30 PM", Sort.CLOCK, 270),
        ("Tuesdays suit me", Sort.WEEKDAY, 1),
        ("I have seven hens", Sort.COUNT, 7),
        ("We run v2.10.1", Sort.VERSION, 0.002010001),
    ],
)
def test_sorts(text, sort, amount):
    assert [(one.sort, one.amount) for one in figures_in(text)] == [(sort, amount)]


def test_the_words_around_a_figure():
    old, new = figures_in("The flock has grown from 3 hens to 7 hens. The shed leaks.")
    assert (old.is_former, new.is_former, new.is_new, new.unit) == (True, False, True, "hen")
    assert new.near["hen"] > new.near["flock"] > new.near["shed"]


@pytest.mark.parametrize("text", ["9" * 2000, "1." * 1000, "٣ و ४२", "1,000" * 400, "ſunday the ²nd", "v" + "1." * 500])
def test_odd_numbers_are_read_without_error(text):
    figures = figures_in(text)
    assert len(figures) <= 16 and all(0 <= one.closeness(one) <= 1 for one in figures)
