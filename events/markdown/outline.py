"""A file's sections: their extents, their slugs, and how a selector picks one."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import regex

from events.errors import AmbiguousSection, SectionNotFound
from events.markdown.headings import headings, keeps_headings
from events.splice import Splice

MAX_HEADINGS = 10_000

# Accents and vowel signs are part of the letter they follow; emoji styling is not.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{Mn}\p{Mc}--\p{Variation_Selector}]*", regex.V1)
_START = attrgetter("start")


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


@dataclass(frozen=True, slots=True)
class Outline:
    sections: tuple[Section, ...]
    # Positions in `sections`, so that they outlive an edit that only moves the headings.
    _by_heading: dict[str, list[int]] = field(compare=False, repr=False)
    _by_slug: dict[str, int] = field(compare=False, repr=False)
    _parents: list[int | None] = field(compare=False, repr=False)

    @classmethod
    def of(cls, content: bytes) -> "Outline":
        found = list(headings(content))
        last_line = content.count(b"\n") + (not content.endswith(b"\n"))
        ends = [(last_line, len(content))] * len(found)
        unfinished: list[int] = []
        parents: list[int | None] = []
        by_heading: dict[str, list[int]] = {}
        for index, heading in enumerate(found):
            while unfinished and found[unfinished[-1]].level >= heading.level:
                ends[unfinished.pop()] = (heading.line - 1, heading.start)
            parents.append(unfinished[-1] if unfinished else None)
            unfinished.append(index)
            by_heading.setdefault(_comparable(heading.text), []).append(index)
        slugs = list(_slugs(heading.text for heading in found))
        sections = tuple(
            Section(text, level, slug, line, end_line, start, body_start, end)
            for (text, level, line, start, body_start), slug, (end_line, end) in zip(found, slugs, ends, strict=True)
        )
        return cls(sections, by_heading, {slug: index for index, slug in enumerate(slugs)}, parents)

    def after(self, old_content: bytes, splice: Splice, new_content: bytes) -> "Outline":
        """The outline of `new_content`, without a scan when the splice only moves headings."""
        if not keeps_headings(old_content, splice):
            return Outline.of(new_content)
        offset = splice.offset
        grown = len(splice.data) - splice.length
        lines = splice.data.count(b"\n") - old_content.count(b"\n", offset, offset + splice.length)
        first_moved = bisect_left(self.sections, offset, key=_START)
        sections = [
            s if s.end < offset else s._replace(end_line=s.end_line + lines, end=s.end + grown)
            for s in self.sections[:first_moved]
        ]
        sections += [
            Section(text, level, slug, first + lines, last + lines, start + grown, body + grown, end + grown)
            for text, level, slug, first, last, start, body, end in self.sections[first_moved:]
        ]
        return Outline(tuple(sections), self._by_heading, self._by_slug, self._parents)

    def describe(self) -> list[dict[str, Any]]:
        return [section.describe() for section in self.sections]

    def find(self, selector: str) -> Section | None:
        """The section with that heading text, or else with exactly that slug."""
        named = [self.sections[index] for index in self._by_heading.get(_comparable(selector), ())]
        if len(named) > 1:
            raise AmbiguousSection(
                f"section {selector!r} matches {len(named)} headings; select one by its slug",
                candidates=[{"heading": s.heading, "slug": s.slug, "start_line": s.start_line} for s in named],
            )
        if named:
            return named[0]
        return self.sections[self._by_slug[selector]] if selector in self._by_slug else None

    def select(self, selector: str) -> Section:
        section = self.find(selector)
        if section is None:
            raise SectionNotFound(f"section {selector!r} matches no heading or slug")
        return section

    def at(self, offset: int) -> Section | None:
        """The innermost section that holds the byte at `offset`."""
        index = bisect_right(self.sections, offset, key=_START) - 1
        return self.sections[index] if index >= 0 and offset < self.sections[index].end else None

    def at_line(self, line: int) -> Section | None:
        """The innermost section that holds the line."""
        index = bisect_right(self.sections, line, key=attrgetter("start_line")) - 1
        return self.sections[index] if index >= 0 and line <= self.sections[index].end_line else None

    def own_end(self, section: Section) -> int:
        """Where the section's own text ends: at its first subsection, if it has one."""
        following = self._by_slug[section.slug] + 1
        return self.sections[following].start if following < len(self.sections) else section.end

    def path(self, section: Section) -> list[str]:
        """The headings that lead to the section, outermost first and its own last."""
        path = []
        index: int | None = self._by_slug[section.slug]
        while index is not None:
            path.append(self.sections[index].heading)
            index = self._parents[index]
        return path[::-1]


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
