"""Pairs the lines that two texts share: as many as possible, where that is affordable.

Each step is bounded by work, so the same input gives the same pairs on any machine, and no call
into native code holds the GIL for long.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

import numpy as np
from rapidfuzz.distance import LCSseq

# Equal lines in a row: the old index, the new index and how many.
Run = tuple[int, int, int]

_MAX_TABLE_BITS = 2**27
_MAX_SEARCH_STEPS = 300_000
_WINDOW_LINES = 2048


def matching_lines(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> list[Run]:
    """Ascending runs of unchanged lines as (old index, new index, count), however long it takes."""
    return align(old_lines, new_lines, lambda: True)[0]


def align(
    old_lines: Sequence[bytes], new_lines: Sequence[bytes], in_time: Callable[[], bool]
) -> tuple[list[Run], bool]:
    """Ascending runs, and whether they are sure to be the most. Pairing stops when time is up."""
    # Lines that only one side has cannot pair. Without them, most edits leave nothing to search.
    old_distinct = set(old_lines)
    shared = (line for line in dict.fromkeys(new_lines) if line in old_distinct)
    numbers = {line: number for number, line in enumerate(shared)}
    old_places, old = _numbered(old_lines, numbers)
    new_places, new = _numbered(new_lines, numbers)

    head = _equal_from(old, new, 0, 0)
    tail = _equal_from(old[head:][::-1], new[head:][::-1], 0, 0)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle, exact = _search(old[head:old_end], new[head:new_end], in_time)
    runs = [(0, 0, head), *((i + head, j + head, n) for i, j, n in middle), (old_end, new_end, tail)]
    return _placed(runs, old_places, new_places), exact


def _numbered(lines: Sequence[bytes], numbers: dict[bytes, int]) -> tuple[np.ndarray, list[int]]:
    """The indexes of the lines that have a number, and those numbers."""
    numbered = np.fromiter((numbers.get(line, -1) for line in lines), np.int32, len(lines))
    places = np.flatnonzero(numbered >= 0)
    return places, numbered[places].tolist()


def _placed(runs: list[Run], old_places: np.ndarray, new_places: np.ndarray) -> list[Run]:
    """The runs in terms of the whole texts, broken wherever a line was left out."""
    old_starts, new_starts, counts = np.array(runs).T
    within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    old = old_places[np.repeat(old_starts, counts) + within]
    new = new_places[np.repeat(new_starts, counts) + within]
    starts = np.flatnonzero((np.diff(old, prepend=-2) != 1) | (np.diff(new, prepend=-2) != 1))
    lengths = np.diff(starts, append=len(old))
    return list(zip(old[starts].tolist(), new[starts].tolist(), lengths.tolist(), strict=True))


def _search(old: list[int], new: list[int], in_time: Callable[[], bool]) -> tuple[list[Run], bool]:
    if len(old) * len(new) <= _MAX_TABLE_BITS:
        return _by_table(old, new), True
    if (runs := _by_few_edits(old, new, in_time)) is not None:
        return runs, True
    return list(takewhile(lambda _: in_time(), _by_anchors(old, new))), False


def _by_table(old: list[int], new: list[int]) -> list[Run]:
    """A longest common subsequence, at the cost of one bit for each pair of lines."""
    blocks = LCSseq.editops(old, new).as_matching_blocks()
    return [(block.a, block.b, block.size) for block in blocks if block.size]


def _by_few_edits(old: list[int], new: list[int], in_time: Callable[[], bool]) -> list[Run] | None:
    """Myers's search, which is quick on long texts that differ little. None if they differ much."""
    # For each diagonal (old index - new index): the furthest old index reached, and the way there.
    reached: dict[int, tuple[int, int]] = {1: (0, -1)}
    trail: list[tuple[Run, int]] = []
    edits = steps = 0
    while in_time():
        for diagonal in range(-edits, edits + 1, 2):
            deleted, by_deleting = reached.get(diagonal - 1, (-2, -1))
            inserted, by_inserting = reached.get(diagonal + 1, (-1, -1))
            i, way = (deleted + 1, by_deleting) if deleted >= inserted else (inserted, by_inserting)
            j = i - diagonal
            if count := _equal_from(old, new, i, j):
                trail.append(((i, j, count), way))
                way = len(trail) - 1
            if i + count >= len(old) and j + count >= len(new):
                runs = []
                while way >= 0:
                    run, way = trail[way]
                    runs.append(run)
                return runs[::-1]
            reached[diagonal] = (i + count, way)
            steps += 1 + count.bit_length() + count // 64
            if steps > _MAX_SEARCH_STEPS:
                return None
        edits += 1
    return None


def _equal_from(old: list[int], new: list[int], i: int, j: int) -> int:
    """How many lines in a row are equal, compared in slices that grow while they match."""
    count, stride = 0, 1
    while stride:
        chunk = old[i + count : i + count + stride]
        if len(chunk) == stride and chunk == new[j + count : j + count + stride]:
            count += stride
            stride *= 2
        else:
            stride //= 2
    return count


def _by_anchors(old: list[int], new: list[int]) -> Iterator[Run]:
    """Pairs the lines that occur once on each side, then what lies between them."""
    i = j = 0
    for old_anchor, new_anchor in _anchors(old, new):
        yield from _by_windows(old, new, range(i, old_anchor), range(j, new_anchor))
        yield old_anchor, new_anchor, 1
        i, j = old_anchor + 1, new_anchor + 1
    yield from _by_windows(old, new, range(i, len(old)), range(j, len(new)))


def _anchors(old: list[int], new: list[int]) -> list[tuple[int, int]]:
    """The longest chain of lines that are unique on both sides and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    new_index = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    chain_ends: list[int] = []
    previous: dict[int, tuple[int, int]] = {}
    for i, line in enumerate(old):
        if (j := new_index.get(line)) is not None:
            length = bisect_left(chain_ends, j)
            previous[j] = (i, chain_ends[length - 1] if length else -1)
            chain_ends[length : length + 1] = [j]
    chain = []
    last = chain_ends[-1] if chain_ends else -1
    while last >= 0:
        i, earlier = previous[last]
        chain.append((i, last))
        last = earlier
    return chain[::-1]


def _by_windows(old: list[int], new: list[int], old_span: range, new_span: range) -> Iterator[Run]:
    i, j = old_span.start, new_span.start
    while i < old_span.stop and j < new_span.stop:
        old_end, new_end = min(i + _WINDOW_LINES, old_span.stop), min(j + _WINDOW_LINES, new_span.stop)
        runs = [(i + a, j + b, count) for a, b, count in _by_table(old[i:old_end], new[j:new_end])]
        if (old_end, new_end) == (old_span.stop, new_span.stop):
            yield from runs
            return
        # Pairs near a window's far edge were chosen blind to what follows: the next one redoes them.
        old_half, new_half = i + _WINDOW_LINES // 2, j + _WINDOW_LINES // 2
        for run in runs:
            i, j, count = run
            if i >= old_half or j >= new_half:
                break
            yield run
            i, j = i + count, j + count
        else:
            if i < old_half and j < new_half:
                # Nothing more pairs here. A side that is in view to its end waits for the other.
                i = old_end if old_end < old_span.stop else i
                j = new_end if new_end < new_span.stop else j
