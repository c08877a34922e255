"""A text as it would be had some of its changes never been made.

Each line is tagged with an identity when it is written, so a line is never mistaken for its twin by another writer.
The changes that stay are then merged, one run at a time, into the text without the others.
"""

from itertools import count

from events.text.markdown.alignment import matching_lines
from events.text.merge import Lines, Overlap, bare, joined, line_ending, pieces, split
from events.text.splice import Splice


class Unwriting:
    def __init__(self, content: bytes) -> None:
        self._tags = count()
        self._content = content
        self._actual = self._tagged(split(content))
        self._kept = list(self._actual)
        self._run_base: Lines | None = None  # the actual lines before the present run of changes that stay
        self._tangled: list[bytes] = []

    def apply(self, splice: Splice, *, stays: bool) -> None:
        if not stays:
            self._merge_run()
        elif self._run_base is None:
            self._run_base = list(self._actual)
        old, new = self._content, splice.apply(self._content)
        start = old.rfind(b"\n", 0, splice.offset) + 1
        end = old.find(b"\n", splice.offset + splice.length) + 1 or len(old)
        before, after = split(old[start:end]), split(new[start : end + len(new) - len(old)])
        first, lines = old.count(b"\n", 0, start), self._tagged(after)
        for i, j, length in matching_lines(bare(before), bare(after)):
            for n in range(length):
                lines[j + n] = self._actual[first + i + n].partition(b" ")[0] + b" " + after[j + n]
        self._actual[first : first + len(before)] = lines
        self._content = new

    def start_anew(self, content: bytes, *, stays: bool, old_text_stays: bool) -> None:
        """The text was deleted, and this one was written in its place."""
        self._merge_run()
        self._content, self._actual = content, self._tagged(split(content))
        self._kept = _woven(self._kept if old_text_stays else [], self._actual if stays else [])

    def result(self) -> tuple[bytes, list[bytes]]:
        """The text, and each passage that was left as it is because a change that stays had built on it."""
        self._merge_run()
        return joined(_untagged(self._kept), line_ending(self._content)), self._tangled

    def _tagged(self, lines: Lines) -> Lines:
        return [b"%d %b" % (next(self._tags), line) for line in lines]

    def _merge_run(self) -> None:
        base, self._run_base = self._run_base, None
        if base is None:
            return
        if base == self._kept or _untagged(self._kept) == _untagged(self._actual):
            self._kept = list(self._actual)
            return
        merged = pieces(base, self._kept, self._actual)
        self._kept = [line for one in merged for line in (self._settled(one) if isinstance(one, Overlap) else one)]

    def _settled(self, overlap: Overlap) -> Lines:
        """Here `ours` takes changes back, and `theirs` is what the others did to the same lines."""
        base, ours, theirs = (set(bare(lines)) for lines in overlap)
        returning, added, unwanted = ours - base, theirs - base, base - ours
        wanted = [line for line, key in zip(overlap.theirs, bare(overlap.theirs), strict=True) if key not in unwanted]
        if returning and base <= theirs:
            return _woven(overlap.ours, wanted)
        if not set(_untagged(list(returning))) <= set(_untagged(list(added))):
            self._tangled.append(b"".join(_untagged(overlap.theirs)))
            return overlap.theirs
        if added and not returning and not unwanted <= theirs:  # they reworded a line that was to go
            self._tangled.append(b"".join(_untagged(wanted)))
        return wanted


def _untagged(lines: Lines) -> Lines:
    return [line.partition(b" ")[2] for line in lines]


def _woven(returning: Lines, added: Lines) -> Lines:
    """Both, in that order. Lines that someone has put back already do not return a second time."""
    texts = bare(_untagged(returning))
    runs = matching_lines(texts, bare(_untagged(added)))
    if not any(text.strip() for i, _, length in runs for text in texts[i : i + length]):
        return returning + added
    lines: Lines = []
    done_i = done_j = 0
    for i, j, length in [*runs, (len(returning), len(added), 0)]:
        lines += returning[done_i:i] + added[done_j : j + length]
        done_i, done_j = i + length, j + length
    return lines
