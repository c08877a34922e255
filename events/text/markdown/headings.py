"""Finds the top-level headings of a markdown file.

A heading or fence at the margin is top-level whatever came before it, so the scan jumps from one
such mark to the next. Only a mark indented by one to three spaces needs the lines in between,
as it may be inside a list item. HTML is ordinary text and hides nothing.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from events.text.markdown.containers import FENCE_MARK, HEADING_MARK, Containers
from events.text.markdown.lines import next_line, text_start
from events.text.splice import Splice

# Each pattern that is searched for starts with the newline before its line: `re` skips quickly
# to a literal, but would try `^` at every byte.
_MARK = re.compile(
    rb"\n(?=[ #`~])(?P<indent> {0,3}+)(?:(?P<hashes>%b)|(?P<fence>%b))(?P<rest>.*)" % (HEADING_MARK, FENCE_MARK),
    re.MULTILINE,
)
_FENCE_END = re.compile(rb"\n {0,3}+(`{3,}+|~{3,}+)[ \t]*+\r?$", re.MULTILINE)
_FRONT_MATTER_START = re.compile(rb"---[ \t]*+\r?(?=\n)")
_FRONT_MATTER_END = re.compile(rb"\n(?:---|\.\.\.)[ \t]*+\r?$", re.MULTILINE)


class Heading(NamedTuple):
    text: str
    level: int
    line: int
    start: int
    end: int


def headings(content: bytes) -> Iterator[Heading]:
    origin = body_start(content)
    # The added newline lets the first line match like any other.
    body = b"\n" + content[origin:]
    position, counted, line = 0, 0, content.count(b"\n", 0, origin)
    containers: Containers | None = None
    settled = 1
    while mark := _MARK.search(body, position):
        newline, position = mark.span()
        if indent := len(mark["indent"]):
            containers = containers or Containers(body, settled)
            if containers.hold(newline + 1, indent):
                continue
        if mark["fence"]:
            position = _fence_end(body, position, mark["fence"])
        else:
            line += body.count(b"\n", counted, newline + 1)
            counted = newline + 1
            end = min(origin + position, len(content))
            yield Heading(heading_text(mark["rest"]), len(mark["hashes"]), line, origin + newline, end)
        containers, settled = None, position + 1


def heading_text(rest: bytes) -> str:
    """A heading's text, given what follows its opening `#` run on the line."""
    text = rest.removesuffix(b"\r").rstrip(b" \t")
    unclosed = text.rstrip(b"#")
    return (unclosed if unclosed.endswith((b" ", b"\t")) else text).strip(b" \t").decode()


def body_start(content: bytes) -> int:
    """Where the text after any front matter begins. A `---` that nothing closes is only a rule."""
    start = text_start(content)
    opening = _FRONT_MATTER_START.match(content, start)
    closing = opening and _FRONT_MATTER_END.search(content, opening.end())
    return next_line(content, closing.end()) if closing else start


def has_mark(text: bytes) -> bool:
    """Whether a line of it looks like a heading or a fence."""
    return bool(_MARK.search(b"\n" + text))


def keeps_headings(old: bytes, splice: Splice) -> bool:
    """True when the splice is sure to add, remove and hide no heading. Reads only near the splice."""
    start, end = splice.offset, splice.offset + splice.length
    if start == 0:
        return False
    may_have_front_matter = _FRONT_MATTER_START.match(old, text_start(old))
    for lines in (old[start - 1 : end], old[start - 1 : start] + splice.data):
        if not (lines.startswith(b"\n") and lines.endswith(b"\n")) or _MARK.search(lines):
            return False
        if may_have_front_matter and _FRONT_MATTER_END.search(lines):
            return False
    # The splice may open or end a list item, which only matters to an indented mark.
    following = _MARK.search(old, end - 1)
    return not (following and following["indent"])


def _fence_end(body: bytes, position: int, fence: bytes) -> int:
    closings = _FENCE_END.finditer(body, position)
    return next((closing.end() for closing in closings if closing[1].startswith(fence)), len(body))
