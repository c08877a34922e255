import itertools

import pytest
import re2
from hypothesis import given, settings
from hypothesis import strategies as st

from events.errors import InvalidPattern
from events.text.markdown.grep import MAX_BYTES, MAX_FILES, MAX_PATTERN_LENGTH, Grep, Match


def grep(pattern, regex=False, ignore_case=False, context=0, max_matches=100, clock=lambda: 0):
    return Grep(pattern, regex=regex, ignore_case=ignore_case, context=context, max_matches=max_matches, clock=clock)


def lines_found(scan, text):
    return [match.line for match in scan.scan(text.encode())]


def test_the_example_search(acme):
    scan = grep(r"net\s+\d+", regex=True, ignore_case=True, context=1)
    line = "- 2026-09-01 — Net 30 payment terms (alice, ISS-12)"
    assert scan.scan(acme) == [Match(5, "Agreed terms", "agreed-terms", line, ["## Agreed terms"], [""])]
    assert (scan.files_scanned, scan.bytes_scanned, scan.truncated_reason) == (1, 122, None)


def test_context_and_sections_at_the_edges_of_a_file():
    assert grep("x", context=5).scan("\ufeffx x\r\n# A\r\n## B x\r\n".encode()) == [
        Match(1, None, None, "x x", [], ["# A", "## B x"]),
        Match(3, "B x", "b-x", "## B x", ["x x", "# A"], []),
    ]


@pytest.mark.parametrize(
    ("pattern", "ignore_case", "expected"),
    [("a.c", False, [2]), ("(", False, [2]), ("ÉTÉ", False, []), ("ÉTÉ", True, [3]), ("c\na", False, [])],
)
def test_a_literal_pattern(pattern, ignore_case, expected):
    assert lines_found(grep(pattern, ignore_case=ignore_case), "abc\na.c(\nété\x00") == expected


PIECES = [
    "a",
    "b",
    "^",
    "$",
    ".",
    "x*",
    r"\s",
    "[^a]",
    r"\b",
    r"\A",
    r"\z",
    r"\C",
    r"\n",
    "|",
    "(?s)",
    "(?-m)",
]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join),
    st.lists(st.text("ab é\x00\u2028", max_size=3), max_size=6),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_each_line_is_matched_as_if_alone(pattern, lines, mark, ending):
    expected = [number for number, line in enumerate(lines, 1) if re2.search(pattern.encode(), line.encode())]
    assert lines_found(grep(pattern, regex=True), mark + "".join(line + ending for line in lines)) == expected


def test_line_numbers_hold_through_a_long_file():
    text = "".join(f"line {number}\n" for number in range(1, 20_001))
    assert lines_found(grep(r"^\pL+ \d+000$", regex=True), text) == list(range(1000, 20_001, 1000))


def test_long_lines_are_searched_whole_and_cut_at_a_character():
    line = "今" * 400 + "x\n"
    first, _ = grep("x", context=1).scan(line.encode() * 2)
    assert [first.text] == first.after == ["今" * 333]


def test_a_pattern_that_would_backtrack_is_harmless():
    scan = grep("(a+)+$", regex=True)
    assert (scan.scan(b"a" * 500_000 + b"!"), scan.truncated_reason) == ([], None)


@pytest.mark.parametrize(
    "pattern",
    ["", "(", "*", "(?=a)", r"(a)\1", "a{1001}", r"\pL{1000}", "hi \ud83d", "a" * (MAX_PATTERN_LENGTH + 1)],
    ids=lambda pattern: ascii(pattern[:12]),
)
def test_a_bad_pattern_is_refused_and_not_logged(pattern, capfd):
    with pytest.raises(InvalidPattern, match="pattern"):
        grep(pattern, regex=True)
    assert capfd.readouterr().err == ""


def test_max_matches_truncates_only_once_a_match_is_left_out():
    scan = grep("x", max_matches=3)
    assert [lines_found(scan, text) for text in ("x\nx\n", "x\n", "y\n")] == [[1, 2], [1], []]
    assert scan.truncated_reason is None
    assert (lines_found(scan, "x\n"), scan.truncated_reason) == ([], "max_matches")


@pytest.mark.parametrize(
    ("files", "reason"), [([b"a"] * MAX_FILES, "max_files"), ([b"a" * (MAX_BYTES // 16)] * 16, "max_bytes")]
)
def test_a_budget_truncates_only_once_a_file_is_left_out(files, reason):
    scan = grep("x")
    for content in files:
        scan.scan(content)
    assert scan.truncated_reason is None
    assert (scan.scan(b"x"), scan.truncated_reason) == ([], reason)
    assert (scan.files_scanned, scan.bytes_scanned) == (len(files), sum(map(len, files)))


def test_the_deadline_stops_a_scan_between_files():
    now = [0.0]
    scan = grep("x", clock=lambda: now[0])
    now[0] = 1.9
    assert lines_found(scan, "x") == [1]
    now[0] = 2.0
    assert (lines_found(scan, "x"), scan.truncated_reason, scan.files_scanned) == ([], "deadline", 1)


def test_the_deadline_stops_a_scan_inside_a_file_and_keeps_what_it_found():
    scan = grep(r"\pL", regex=True, clock=itertools.count(step=0.5).__next__)
    assert (lines_found(scan, "x\n" + "1\n" * 250_000 + "x\n"), scan.truncated_reason) == ([1], "deadline")


def test_a_line_that_could_outlast_the_deadline_is_not_started():
    scan = grep("a[ab]{1000}" * 10 + "c", regex=True)
    assert (scan.scan(b"ab" * 250_000), scan.truncated_reason) == ([], "deadline")


def test_only_such_a_line_is_searched_apart_and_for_no_longer_than_is_left():
    asked = []

    def apart(pattern, line, seconds):
        asked.append((pattern.text, len(line), seconds))
        return True

    now = [0.0]
    scan = grep("a{900}b", regex=True, clock=lambda: now[0])
    now[0] = 0.5
    text = b"short\n" + b"a" * 500_000 + b"\n" + b"a" * 900 + b"b\n"
    assert [match.line for match in scan.scan(text, apart=apart)] == [2, 3]
    assert asked == [("a{900}b", 500_000, 1.5)]


def test_a_scan_goes_on_where_the_last_one_stopped_and_past_a_line_that_is_too_costly():
    text, line, found, unsearched = b"b\nb\nb\n" + b"a" * 500_000 + b"\nx\nb", 1, [], []
    while line:
        scan = grep("a{900}c|b", regex=True, max_matches=2)
        found += [match.line for match in scan.scan(text, line)]
        unsearched.append(scan.unsearched_line)
        line = scan.truncated_reason and scan.next_line
    assert (found, unsearched) == ([1, 2, 3, 6], [None, None, 4, None])
