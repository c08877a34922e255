"""Line-based unified diffs."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

from events.text.markdown.alignment import Run, align
from events.text.markdown.paging import page

MAX_DIFF_BYTES = 2 * 1024 * 1024
BUDGET_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Diff:
    """The counts are those of the whole diff, even when `text` is truncated."""

    text: str
    added_lines: int
    removed_lines: int
    approximate: bool
    truncated: bool


class _Change(NamedTuple):
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def unified_diff(
    old: bytes,
    new: bytes,
    old_label: str,
    new_label: str,
    context: int = 3,
    *,
    clock: Callable[[], float] = time.monotonic,
) -> Diff:
    if old == new:
        return Diff("", 0, 0, approximate=False, truncated=False)
    # The last quarter of the budget is for writing the diff out.
    deadline = clock() + BUDGET_SECONDS * 0.75
    # Unlike `splitlines`, this ends a line at LF alone.
    old_lines, new_lines = BytesIO(old).readlines(), BytesIO(new).readlines()
    runs, exact = align(old_lines, new_lines, lambda: clock() < deadline)

    output = bytearray(f"--- {old_label}\n+++ {new_label}\n".encode())
    for hunk in _hunks(_changes(runs, len(old_lines), len(new_lines)), context):
        output += b"".join(_render(hunk, old_lines, new_lines, context))
        if len(output) > MAX_DIFF_BYTES:
            break
    shown = page(bytes(output), 0, MAX_DIFF_BYTES)
    kept = sum(count for _, _, count in runs)
    return Diff(shown.text, len(new_lines) - kept, len(old_lines) - kept, not exact, shown.truncated)


def _changes(runs: list[Run], old_count: int, new_count: int) -> Iterator[_Change]:
    old_start = new_start = 0
    for old_end, new_end, count in [*runs, (old_count, new_count, 0)]:
        if old_start < old_end or new_start < new_end:
            yield _Change(old_start, old_end, new_start, new_end)
        old_start, new_start = old_end + count, new_end + count


def _hunks(changes: Iterator[_Change], context: int) -> Iterator[list[_Change]]:
    """Groups the changes whose context lines touch."""
    hunk: list[_Change] = []
    for change in changes:
        if hunk and change.old_start - hunk[-1].old_end > 2 * context:
            yield hunk
            hunk = []
        hunk.append(change)
    yield hunk


def _render(hunk: list[_Change], old: list[bytes], new: list[bytes], context: int) -> Iterator[bytes]:
    first, last = hunk[0], hunk[-1]
    before, after = min(context, first.old_start), min(context, len(old) - last.old_end)
    old_range = _range(first.old_start - before, last.old_end + after)
    new_range = _range(first.new_start - before, last.new_end + after)
    yield b"@@ -%b +%b @@\n" % (old_range, new_range)
    position = first.old_start - before
    for change in hunk:
        yield _marked(b" ", old[position : change.old_start])
        yield _marked(b"-", old[change.old_start : change.old_end])
        yield _marked(b"+", new[change.new_start : change.new_end])
        position = change.old_end
    yield _marked(b" ", old[position : position + after])


def _range(start: int, end: int) -> bytes:
    # An empty range is named after the line that precedes it.
    return b"%d,%d" % (start + (end > start), end - start)


def _marked(mark: bytes, lines: list[bytes]) -> bytes:
    if not lines:
        return b""
    note = b"" if lines[-1].endswith(b"\n") else b"\n\\ No newline at end of file\n"
    return mark + mark.join(lines) + note
