"""Three-way merging, line by line. `ours` is the text being written, and `theirs` the one that got there first.

Unlike diff3, changes to neighbouring lines do not conflict, and neither do two additions at one place: that is
how writers share a list. A line's ending is no part of it, so converting a file to CRLF conflicts with nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

from events.text.markdown.alignment import matching_lines
from events.text.markdown.lines import text_start

Lines = list[bytes]


class Overlap(NamedTuple):
    """Some lines of the base, and what each side has in their place. With no such lines, both added at one place."""

    base: Lines
    ours: Lines
    theirs: Lines


@dataclass(frozen=True)
class Merged:
    content: bytes  # where there is a conflict, with both sides between markers
    conflicts: list[Overlap]


class _Edit(NamedTuple):
    """Lines `start` to `end` of the base became `lines`."""

    start: int
    end: int
    is_ours: bool
    lines: Lines


def merge(base: bytes, ours: bytes, theirs: bytes) -> Merged:
    if base in (ours, theirs) or ours == theirs:
        return Merged(theirs if base == ours else ours, [])
    texts = base, ours, theirs
    mark = _changed(*(text[: text_start(text)] for text in texts))
    ending = line_ending(theirs)
    lines: Lines = []
    conflicts = []
    for piece in pieces(*(split(text[text_start(text) :]) for text in texts)):
        if not isinstance(piece, Overlap):
            lines += piece
        elif bare(piece.ours) == bare(piece.theirs):
            lines += piece.theirs
        elif not piece.base:
            lines += _both(piece.theirs, piece.ours)
        else:
            conflicts.append(piece)
            lines += [b"<<<<<<< yours", *piece.ours, b"=======", *piece.theirs, b">>>>>>> current" + ending]
    return Merged(mark + joined(lines, ending), conflicts)


def pieces(base: Lines, ours: Lines, theirs: Lines) -> Iterator[Lines | Overlap]:
    """In order, the lines that only one side or neither has changed, and the places that both have."""
    our_edits, our_kept = _compare(base, ours, is_ours=True)
    their_edits, their_kept = _compare(base, theirs, is_ours=False)

    def untouched(start: int, end: int) -> Lines:
        return [_changed(base[n], our_kept[n], their_kept[n]) for n in range(start, end)]

    def side(edits: list[_Edit], kept: dict[int, bytes], start: int, end: int) -> Lines:
        lines: Lines = []
        for edit in edits:
            lines += [*(kept[n] for n in range(start, edit.start)), *edit.lines]
            start = edit.end
        return lines + [kept[n] for n in range(start, end)]

    position = 0
    for start, end, edits in _overlapping(sorted([*our_edits, *their_edits])):
        yield untouched(position, start)
        position = end
        if len(edits) == 1:
            yield edits[0].lines
        elif any(edit.lines for edit in edits):  # otherwise, each line was deleted by one side or both
            yield Overlap(
                base[start:end],
                side([edit for edit in edits if edit.is_ours], our_kept, start, end),
                side([edit for edit in edits if not edit.is_ours], their_kept, start, end),
            )
    yield untouched(position, len(base))


def _compare(base: Lines, side: Lines, *, is_ours: bool) -> tuple[list[_Edit], dict[int, bytes]]:
    """A side's edits, and how it spells each line of the base that it kept."""
    edits, kept = [], dict[int, bytes]()
    start = side_start = 0
    for end, side_end, count in [*matching_lines(bare(base), bare(side)), (len(base), len(side), 0)]:
        if start < end or side_start < side_end:
            edits.append(_Edit(start, end, is_ours, side[side_start:side_end]))
        start, side_start = end + count, side_end + count
        kept.update(enumerate(side[side_end:side_start], end))
    return edits, kept


def _overlapping(edits: list[_Edit]) -> Iterator[tuple[int, int, list[_Edit]]]:
    """Groups the sorted edits that share a line, or add at the same place, or one inside the other."""
    group: list[_Edit] = []
    start = end = 0
    for edit in edits:
        if group and (edit.start < end or start == end == edit.end):
            group.append(edit)
            end = max(end, edit.end)
            continue
        if group:
            yield start, end, group
        start, end, group = edit.start, edit.end, [edit]
    if group:
        yield start, end, group


def _both(first: Lines, second: Lines) -> Lines:
    """Two additions at one place. If one is how the other begins, both sides made that change."""
    shorter, longer = sorted((first, second), key=len)
    return longer if bare(longer[: len(shorter)]) == bare(shorter) else first + second


def _changed(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    return theirs if ours == base else ours


def split(content: bytes) -> Lines:
    """Unlike `splitlines`, this ends a line at LF alone."""
    return BytesIO(content).readlines()


def bare(lines: Lines) -> Lines:
    return [line[:-1].removesuffix(b"\r") if line.endswith(b"\n") else line for line in lines]


def line_ending(content: bytes) -> bytes:
    return b"\r\n" if content[: content.find(b"\n") + 1].endswith(b"\r\n") else b"\n"


def joined(lines: Lines, ending: bytes) -> bytes:
    """A line that was the last of its text may have no ending. It gets one if another now follows it."""
    return b"".join([*(line if line.endswith(b"\n") else line + ending for line in lines[:-1]), *lines[-1:]])
