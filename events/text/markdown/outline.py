"""A file's sections: their extents, their slugs, and how a selector picks one."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson
import regex
from numpy.typing import NDArray

from events.errors import AmbiguousSection, SectionNotFound
from events.text.markdown.headings import Heading, headings, keeps_headings
from events.text.splice import Splice

MAX_HEADINGS = 10_000

# Accents and vowel signs are part of the letter they follow; emoji styling is not.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{Mn}\p{Mc}--\p{Variation_Selector}]*", regex.V1)
_MARKED = regex.compile(r"\s*(#{1,6})[ \t]+(\S.*)", regex.DOTALL)
_START_LINE, _END_LINE, _START, _BODY_START, _END = range(5)
# Takes a row of extents to its first line, last line and size.
_DESCRIBED = np.array([[1, 0, 0], [0, 1, 0], [0, 0, -1], [0, 0, 0], [0, 0, 1]])


class Section(NamedTuple):
    """Lines count from 1 and are inclusive. `start`, `body_start` and `end` are byte offsets."""

    heading: str
    level: int
    slug: str
    start_line: int
    end_line: int
    start: int
    body_start: int
    end: int

    def describe(self) -> dict[str, Any]:
        heading, level, slug, start_line, end_line, start, _, end = self
        return {
            "heading": heading,
            "level": level,
            "slug": slug,
            "start_line": start_line,
            "end_line": end_line,
            "bytes": end - start,
        }


class _Names:
    """The part of an outline that outlives an edit which only moves the headings."""

    def __init__(self, found: list[Heading], parents: list[int | None]) -> None:
        slugs = _slugs(heading.text for heading in found)
        self.labels = [(heading.text, heading.level, slug) for heading, slug in zip(found, slugs, strict=True)]
        self.parents = parents
        self.by_slug = {slug: index for index, (_, _, slug) in enumerate(self.labels)}
        self.by_heading: dict[str, list[int]] = {}
        for index, heading in enumerate(found):
            self.by_heading.setdefault(_comparable(heading.text), []).append(index)

    def lineage(self, index: int | None) -> Iterator[int]:
        """A section, then those that hold it."""
        while index is not None:
            yield index
            index = self.parents[index]

    @cached_property
    def json_template(self) -> bytes:
        """Every section as `Section.describe` has it, with its three moving numbers left to fill in."""
        fixed = (orjson.dumps(dict(zip(("heading", "level", "slug"), label, strict=True))) for label in self.labels)
        moving = b',"start_line":%d,"end_line":%d,"bytes":%d}'
        return b"[" + b",".join(part[:-1].replace(b"%", b"%%") + moving for part in fixed) + b"]"


class Outline:
    """Every write moves the sections after it and replies with all of them, so their extents are one array."""

    def __init__(self, names: _Names, extents: NDArray[np.int64]) -> None:
        self._names = names
        self._extents = extents  # a row for each section: the numeric fields of `Section`, in order

    @classmethod
    def of(cls, content: bytes) -> "Outline":
        found = list(headings(content))
        last_line = content.count(b"\n") + (not content.endswith(b"\n"))
        extents = [[heading.line, last_line, heading.start, heading.end, len(content)] for heading in found]
        unfinished: list[int] = []
        parents: list[int | None] = []
        for index, heading in enumerate(found):
            while unfinished and found[unfinished[-1]].level >= heading.level:
                finished = extents[unfinished.pop()]
                finished[_END_LINE], finished[_END] = heading.line - 1, heading.start
            parents.append(unfinished[-1] if unfinished else None)
            unfinished.append(index)
        return cls(_Names(found, parents), np.array(extents, np.int64).reshape(-1, 5))

    def after(self, old_content: bytes, splice: Splice, new_content: bytes) -> "Outline":
        """The outline of `new_content`, without a scan when the splice only moves headings."""
        return self.moved(old_content, splice) if keeps_headings(old_content, splice) else Outline.of(new_content)

    def moved(self, old_content: bytes, splice: Splice) -> "Outline":
        """The outline after a splice that keeps the headings."""
        offset = splice.offset
        grown = len(splice.data) - splice.length
        lines = splice.data.count(b"\n") - old_content.count(b"\n", offset, offset + splice.length)
        extents = self._extents.copy()
        first_moved = bisect_left(extents[:, _START], offset)
        extents[first_moved:] += (lines, lines, grown, grown, grown)
        for index in self._names.lineage(first_moved - 1 if first_moved else None):
            extents[index, _END_LINE] += lines
            extents[index, _END] += grown
        return Outline(self._names, extents)

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        return tuple(map(self._section, range(len(self._extents))))

    def as_json(self) -> orjson.Fragment:
        """Every section's `describe`, ready to go into a reply."""
        numbers = self._extents @ _DESCRIBED
        return orjson.Fragment(self._names.json_template % tuple(numbers.ravel().tolist()))

    def has(self, selector: str) -> bool:
        return bool(self._headed(selector)) or selector in self._names.by_slug

    def find(self, selector: str) -> Section | None:
        """The section with that heading, with or without its `#` marks, or else with exactly that slug."""
        named = list(map(self._section, self._headed(selector)))
        if len(named) > 1:
            raise AmbiguousSection(
                f"section {selector!r} matches {len(named)} headings; select one by its slug",
                candidates=[{"heading": s.heading, "slug": s.slug, "start_line": s.start_line} for s in named],
            )
        if named:
            return named[0]
        return self._section(self._names.by_slug[selector]) if selector in self._names.by_slug else None

    def select(self, selector: str) -> Section:
        section = self.find(selector)
        if section is None:
            raise SectionNotFound(f"section {selector!r} matches no heading or slug")
        return section

    def at(self, offset: int) -> Section | None:
        """The innermost section that holds the byte at `offset`."""
        section = self._last_starting_by(_START, offset)
        return section if section and offset < section.end else None

    def at_line(self, line: int) -> Section | None:
        """The innermost section that holds the line."""
        section = self._last_starting_by(_START_LINE, line)
        return section if section and line <= section.end_line else None

    def own_end(self, section: Section) -> int:
        """Where the section's own text ends: at its first subsection, if it has one."""
        following = self._names.by_slug[section.slug] + 1
        return self._extents.item(following, _START) if following < len(self._extents) else section.end

    def path(self, section: Section) -> list[str]:
        """The headings that lead to the section, outermost first and its own last."""
        lineage = self._names.lineage(self._names.by_slug[section.slug])
        return [self._names.labels[index][0] for index in lineage][::-1]

    def _headed(self, selector: str) -> list[int]:
        if literal := self._names.by_heading.get(_comparable(selector)):
            return literal
        level, text = unmarked(selector)
        found = self._names.by_heading.get(_comparable(text), [])
        return [index for index in found if self._names.labels[index][1] == level] or found

    def _section(self, index: int) -> Section:
        return Section(*self._names.labels[index], *self._extents[index].tolist())

    def _last_starting_by(self, column: int, position: int) -> Section | None:
        count = bisect_right(self._extents[:, column], position)
        return self._section(count - 1) if count else None


def unmarked(selector: str) -> tuple[int | None, str]:
    """The level and the text of a selector that is written as a heading, such as `## Notes`."""
    marked = _MARKED.fullmatch(selector)
    return (len(marked[1]), marked[2]) if marked else (None, selector)


def _comparable(text: str) -> str:
    return " ".join(text.split()).lower()


def _slugs(texts: Iterable[str]) -> Iterator[str]:
    taken: set[str] = set()
    # Counting on from a stem's last number keeps a file of one repeated heading linear.
    last_number: dict[str, int] = {}
    for text in texts:
        slug = stem = "-".join(_WORD.findall(text.lower())) or "section"
        while slug in taken:
            last_number[stem] = last_number.get(stem, 1) + 1
            slug = f"{stem}-{last_number[stem]}"
        taken.add(slug)
        yield slug
