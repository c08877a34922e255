import itertools
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import LCSseq

from events.text.markdown import alignment
from events.text.markdown.alignment import matching_lines
from events.text.markdown.diff import MAX_DIFF_BYTES, Diff, unified_diff

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)
contents = st.lists(
    st.sampled_from(["a\n", "b\n", "c\n", "\n", "---\n", "+++ x\n", "a\r\n", "é\x00\u2028\r", "\\ x\n", "a"]),
    max_size=25,
).map(lambda pieces: "".join(pieces).encode())
line_lists = st.lists(st.sampled_from([b"%d" % number for number in [0, 0, 0, 1, 1, *range(12)]]), max_size=40)


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    """What the `patch` program makes of `old` and a diff, which must fit exactly where it says."""
    file = tmp_path_factory.mktemp("patch") / "file"

    def apply(old, diff):
        file.write_bytes(old)
        command = ["patch", "--binary", "--force", "--fuzz=0", file]
        done = subprocess.run(command, input=diff.text.encode(), capture_output=True, check=True)
        assert b"offset" not in done.stdout
        return file.read_bytes()

    return apply


def untimed_diff(old, new, context=3):
    return unified_diff(old, new, "old", "new", context, clock=lambda: 0)


def short_lines(seed, count):
    return random.Random(seed).choices([b"a\n", b"b\n", b"c\n", b"d\n"], k=count)


def paired(old, new):
    """How many lines `matching_lines` pairs, having checked that its runs are true and in order."""
    old_end = new_end = total = 0
    for i, j, count in matching_lines(old, new):
        assert i >= old_end and j >= new_end and count > 0
        old_end, new_end, total = i + count, j + count, total + count
        assert old[i:old_end] == new[j:new_end] and old_end <= len(old)
    return total


def test_the_example_diff(acme):
    entry = "- 2026-10-10 — Net 45 for EU entities (bob, PRJ-3)\n"
    edited = acme.replace(b"ISS-12)\n", b"ISS-12)\n" + entry.encode())
    expected = (
        "--- memory.md@v7\n+++ memory.md@v8\n@@ -3,6 +3,7 @@\n \n ## Agreed terms\n"
        f" - 2026-09-01 — Net 30 payment terms (alice, ISS-12)\n+{entry} \n ## Exceptions\n \n"
    )
    assert unified_diff(acme, edited, "memory.md@v7", "memory.md@v8") == Diff(expected, 1, 0, False, False)


def test_identical_versions_have_an_empty_diff(acme):
    assert untimed_diff(acme, acme) == Diff("", 0, 0, False, False)


@pytest.mark.parametrize(
    ("old", "new", "context", "hunks"),
    [
        (b"", b"a\nb\n", 3, "@@ -0,0 +1,2 @@\n+a\n+b\n"),
        (b"a", b"a\n", 3, "@@ -1,1 +1,1 @@\n-a\n\\ No newline at end of file\n+a\n"),
        (b"a\n---\n", b"a\n", 0, "@@ -2,1 +1,0 @@\n----\n"),
        (b"x\na\nb\n", b"a\nb\ny\n", 1, "@@ -1,3 +1,3 @@\n-x\n a\n b\n+y\n"),
        (b"x\na\nb\nc\n", b"a\nb\nc\ny\n", 1, "@@ -1,2 +1,1 @@\n-x\n a\n@@ -4,1 +3,2 @@\n c\n+y\n"),
    ],
)
def test_hunks(old, new, context, hunks):
    assert untimed_diff(old, new, context).text == "--- old\n+++ new\n" + hunks


@seeded
@given(old=contents, new=contents, context=st.integers(0, 4))
def test_patch_turns_old_into_new(patched, old, new, context):
    diff = untimed_diff(old, new, context)
    assert patched(old, diff) == new
    marks = [line[:1] for line in diff.text.split("\n")[2:]]
    assert (diff.added_lines, diff.removed_lines) == (marks.count("+"), marks.count("-"))


@seeded
@given(line_lists, line_lists)
def test_both_exact_searches_pair_the_most_lines(old, new):
    most = LCSseq.similarity(old, new)
    assert paired(old, new) == most
    with pytest.MonkeyPatch.context() as limits:
        limits.setattr(alignment, "_MAX_TABLE_BITS", 0)
        assert paired(old, new) == most


@seeded
@given(line_lists, line_lists)
def test_the_approximate_search_pairs_only_equal_lines(old, new):
    with pytest.MonkeyPatch.context() as limits:
        limits.setattr(alignment, "_MAX_TABLE_BITS", 0)
        limits.setattr(alignment, "_MAX_SEARCH_STEPS", 0)
        limits.setattr(alignment, "_WINDOW_LINES", 4)
        assert paired(old, new) <= LCSseq.similarity(old, new)


@pytest.mark.parametrize("count", [302, 250_000])
def test_two_edits_among_repeated_lines_stay_two(count):
    old = [b"a\n", b"b\n"] * (count // 2)
    new = [*old[:10], b"a\n", *old[10:-10], *old[-9:]]
    diff = untimed_diff(b"".join(old), b"".join(new))
    assert (diff.added_lines, diff.removed_lines, diff.approximate) == (1, 1, False)


def test_a_moved_block_in_a_long_file_is_all_that_changes():
    old = [b"%d\n" % number for number in range(30_000)]
    assert paired(old, old[5_000:] + old[:5_000]) == 25_000


def test_a_search_too_costly_to_finish_is_approximate_but_correct(patched):
    old, new = b"".join(short_lines(1, 30_000)), b"".join(short_lines(2, 30_000))
    diff = untimed_diff(old, new)
    assert diff.approximate
    assert diff.removed_lines < 30_000 * 0.36  # the least possible is about 35%
    assert patched(old, diff) == new


def test_a_diff_out_of_time_is_approximate_but_correct(patched):
    old, new = b"".join(short_lines(1, 30_000)), b"".join(short_lines(2, 30_000))
    diff = unified_diff(old, new, "old", "new", clock=itertools.count(step=2).__next__)
    assert diff.approximate
    assert diff.removed_lines > 29_900
    assert patched(old, diff) == new


def test_output_is_capped_at_a_whole_line():
    diff = untimed_diff(b"", "é\n".encode() * 600_000)
    assert (diff.truncated, diff.approximate, diff.added_lines) == (True, False, 600_000)
    assert MAX_DIFF_BYTES - 4 < len(diff.text.encode()) <= MAX_DIFF_BYTES
    assert diff.text.endswith("\n+é\n")
