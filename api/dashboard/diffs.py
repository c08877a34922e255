"""Unified diffs as rows to draw."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from rapidfuzz.distance import LCSseq

from api.dashboard.wording import visible
from events.text.markdown.diff import Diff

ROWS_A_PAGE = 1000
MAX_MARKED_CHARACTERS = 4000
HUNK = re.compile(r"@@ -(\d+),\d+ \+(\d+),\d+ @@")
WORDS = re.compile(r"\w+|\W")


@dataclass
class Row:
    kind: Literal["same", "added", "removed", "gap", "note"]
    text: str = ""
    old: int | None = None
    new: int | None = None
    pieces: list[str] = field(default_factory=list)  # the text again: changed, shared, changed and so on


@dataclass(frozen=True)
class Drawing:
    diff: Diff
    rows: list[Row]
    rows_left: int


def draw(diff: Diff, *, page: int = 1, size: int = ROWS_A_PAGE) -> Drawing:
    lines = diff.text.removesuffix("\n").split("\n")[2:]
    rows: list[Row] = []
    old = new = 0
    for line in lines[: page * size]:
        mark, text = line[:1], line[1:]
        if hunk := HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            rows.append(Row("gap"))
        elif mark == "\\":
            rows.append(Row("note", "No line break at the end"))
        else:
            kind: Literal["same", "added", "removed"] = "added" if mark == "+" else "removed" if mark == "-" else "same"
            rows.append(Row(kind, text, None if mark == "+" else old, None if mark == "-" else new))
            old, new = old + (mark != "+"), new + (mark != "-")
    rows = rows[(page - 1) * size :]
    for row in rows:
        row.text = visible(row.text.removesuffix("\r"))
    _mark_changes(rows)
    return Drawing(diff, rows, max(len(lines) - page * size, 0))


def _mark_changes(rows: list[Row]) -> None:
    """Pair each added line with the removed line that stands as far into its own run."""
    removed: list[Row] = []
    for row in rows:
        if row.kind == "removed":
            removed.append(row)
        elif row.kind == "added" and removed:
            _mark_words(removed.pop(0), row)
        elif row.kind != "note":
            removed.clear()


def _mark_words(old: Row, new: Row) -> None:
    """Lines that share no word are left unmarked: they differ as a whole."""
    if max(len(old.text), len(new.text)) > MAX_MARKED_CHARACTERS:
        return
    before, after = WORDS.findall(old.text), WORDS.findall(new.text)
    runs = [
        run
        for run in LCSseq.opcodes(before, after).as_matching_blocks()
        if any(word.isalnum() for word in before[run.a : run.a + run.size])
    ]
    if runs:
        old.pieces = _cut(before, [(run.a, run.size) for run in runs])
        new.pieces = _cut(after, [(run.b, run.size) for run in runs])


def _cut(words: list[str], shared: list[tuple[int, int]]) -> list[str]:
    edges = [0, *(edge for start, size in shared for edge in (start, start + size)), len(words)]
    return ["".join(words[start:end]) for start, end in pairwise(edges)]
