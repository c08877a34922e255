"""Where in a long text the screen finds something. It goes a piece at a time, so an edit costs little."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from blake3 import blake3

from events.text.screen import screen

PIECE_BYTES = 4096
OVERLAP_BYTES = 512  # for a phrase that runs on into the next piece
_SPACE = re.compile(rb"\s")
_UNIT = re.compile(rb"[^\n]{300}\S*[ \t\r]*\n?|[^\n]*\n|[^\n]+")  # a line, or a stretch of a long one


class Flag(NamedTuple):
    start: int  # in bytes
    end: int
    reason: str


def flags_in(content: bytes, start: int = 0, end: int | None = None) -> Iterator[Flag]:
    """In order, the shortest runs of lines that the screen flags and that overlap this span."""
    end = len(content) if end is None else end
    first = 0
    while first < end:
        last = _piece_end(content, first)
        reach = _after_space(content, last + OVERLAP_BYTES)
        if reach > start:
            for flag in _screened(content[first:reach]):
                if first + flag.start < min(last, end) and first + flag.end > start:
                    yield Flag(first + flag.start, first + flag.end, flag.reason)
        first = last


def _piece_end(content: bytes, start: int) -> int:
    """Before a heading if there is one near, so that an edit leaves the later pieces as they were."""
    least, most = start + PIECE_BYTES, start + 2 * PIECE_BYTES
    return content.find(b"\n#", least, most) + 1 or content.find(b"\n", least, most) + 1 or _after_space(content, most)


def _after_space(content: bytes, offset: int) -> int:
    """The end of the line there if it is near, or else of the word."""
    if line_end := content.find(b"\n", offset, offset + OVERLAP_BYTES) + 1:
        return line_end
    space = _SPACE.search(content, offset)
    return space.end() if space else len(content)


@lru_cache(maxsize=2**15)
def _results_for(digest: bytes) -> list[tuple[Flag, ...]]:
    """By digest, so that the cache holds no text."""
    return []


def _screened(piece: bytes) -> tuple[Flag, ...]:
    results = _results_for(blake3(piece).digest())
    if not results:
        results.append(tuple(_narrowed(piece)))
    return results[0]


def _narrowed(piece: bytes) -> Iterator[Flag]:
    if not screen(piece.decode()):
        return
    edges = [0, *(unit.end() for unit in _UNIT.finditer(piece))]

    def reason(first: int, last: int) -> str | None:
        return screen(piece[edges[first] : edges[last]].decode())

    def next_run(after: int) -> tuple[int, int] | None:
        most = after + 1
        while not reason(after, most):  # doubling, so that many flags in a row cost little each
            if most == len(edges) - 1:
                return None
            most = min(2 * most - after, len(edges) - 1)
        last = bisect_left(range(most), True, after + 1, key=lambda last: bool(reason(after, last)))
        return bisect_left(range(last), True, after + 1, key=lambda first: not reason(first, last)) - 1, last

    done = 0
    while done < len(edges) - 1 and (run := next_run(done)):
        yield Flag(edges[run[0]], edges[run[1]], reason(*run) or "")
        done = run[1]
