"""Reads a note as paragraphs, list items, table rows and code, each under its heading.

Not a markdown parser: it takes one pass, has no nesting limit, and any line it does not know is prose.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

_LONGEST_HEADING = 80

_FENCE = re.compile(r"(`{3,}+)[^`]*|(~{3,}+).*")
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_RULE = re.compile(r"[-*_=][-*_= ]{2,}")
_ITEM = re.compile(r"(?:[-*+•]|(?!(?:19|20)\d\d\b)\d{1,9}[.)])(?:[ \t]+|$)")  # a year is content
_QUOTE_MARKS = re.compile(r"(?:>+(?: +(?![\d ])|$))*+")  # `> 5` may be a comparison
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-:| \t]+")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LABEL = re.compile(r"[^.!?。:]{1,40}:?\**")


@dataclass(slots=True)
class Heading:
    text: str = ""
    level: int = 0
    parent: "Heading | None" = None
    used: bool = False


@dataclass(slots=True)
class Block:
    heading: Heading
    lines: list[str]
    label: str = ""  # the short line that introduces a list item: `Alice` above `  - likes tea`
    is_code: bool = False


def read_blocks(text: str) -> list[Block]:
    reader = _Reader(in_front_matter=text.startswith("---\n"))
    for line in text.split("\n"):
        reader.read(line.rstrip())
    # A heading that no statement will carry in full is a statement itself.
    alone = [heading for heading in reader.headings if not heading.used or len(heading.text) > _LONGEST_HEADING]
    blocks = reader.blocks + [Block(Heading(), [heading.text]) for heading in alone]
    _qualify(reader.headings)
    return blocks


def _qualify(headings: list[Heading]) -> None:
    """Shorten headings, and tell namesakes apart by their parents: `Alice > Allergies`."""
    counts = Counter(heading.text for heading in headings)
    for heading in headings:
        has_namesake = counts[heading.text] > 1
        heading.text = heading.text[:_LONGEST_HEADING]
        if has_namesake and heading.parent and heading.parent.text:
            heading.text = f"{heading.parent.text} > {heading.text}"[-2 * _LONGEST_HEADING :]


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in _CELL_BORDER.split(row.removeprefix("|").removesuffix("|"))]


@dataclass
class _Reader:
    in_front_matter: bool
    blocks: list[Block] = field(default_factory=list)
    headings: list[Heading] = field(default_factory=list)
    heading: Heading = field(default_factory=Heading)
    open: Block | None = None  # the block that the next plain line continues
    in_list: bool = False
    fence: str = ""
    columns: list[str] = field(default_factory=list)
    labels: list[tuple[int, str]] = field(default_factory=list)  # of the enclosing items, by indent

    def read(self, line: str) -> None:
        text = line.lstrip()
        if self.fence:
            self._code(line, text)
            return
        if quoted := _QUOTE_MARKS.match(text):
            text = text[quoted.end() :]
        if "|" not in text:
            self.columns = []
        if not text:
            self.open = None
        elif fence := _FENCE.fullmatch(text):
            self.fence, self.open = fence[1] or fence[2], None
        elif heading := _HEADING.fullmatch(text):
            unclosed = heading[2].rstrip("#")
            self._heading(unclosed if unclosed.endswith(" ") else heading[2], len(heading[1]))
        elif _RULE.fullmatch(text):
            self._rule(text)
        elif self.columns:
            self._row(text)
        elif self.open and "|" in self.open.lines[-1] and _TABLE_RULE.fullmatch(text):
            self.columns = _cells(self.open.lines.pop())
            self.open = None
        elif item := _ITEM.match(text):
            self._item(text[item.end() :], indent=len(line) - len(line.lstrip()))
        elif self.open:
            self.open.lines.append(text)
        else:
            self._start(text)
            self.in_list, self.labels = False, []

    def _start(self, line: str, label: str = "") -> None:
        self.open = Block(self.heading, [line], label, is_code=bool(self.fence))
        self.blocks.append(self.open)
        self.heading.used = True

    def _code(self, line: str, text: str) -> None:
        if text.startswith(self.fence) and not text.strip(self.fence[0]):
            self.fence, self.open = "", None
        elif not text:
            self.open = None
        elif self.open:
            self.open.lines.append(line)
        else:
            self._start(line)

    def _heading(self, text: str, level: int) -> None:
        parent = self.heading
        while parent.level >= level and parent.parent:
            parent = parent.parent
        # A title over sub-headings is only a title, unless it is long enough to say something.
        parent.used = parent.used or len(parent.text.split()) <= 3
        self.heading = Heading(text.strip().removesuffix(":"), level, parent)
        self.headings.append(self.heading)
        self.open, self.labels = None, []

    def _rule(self, text: str) -> None:
        underlines = _UNDERLINE.fullmatch(text) and not (self.in_list or self.in_front_matter)
        if underlines and self.open and len(self.open.lines) == 1:
            self._heading(self.blocks.pop().lines[0], 1 if text[0] == "=" else 2)
        self.in_front_matter = self.in_front_matter and not self.blocks
        self.open = None

    def _row(self, text: str) -> None:
        cells = _cells(text)
        named = zip_longest(self.columns[: len(cells)], cells, fillvalue="")
        self._start("; ".join(f"{name[:_LONGEST_HEADING]}: {cell}" if name else cell for name, cell in named if cell))
        self.open = None

    def _item(self, text: str, indent: int) -> None:
        if not self.in_list and self.blocks and self.blocks[-1].heading is self.heading:
            lines = self.blocks[-1].lines
            if len(lines) == 1 and lines[0].endswith((":", "**")) and _LABEL.fullmatch(lines[0]):
                self.labels = [(-1, self.blocks.pop().lines[0].strip("*:"))]
        while self.labels and self.labels[-1][0] >= indent:
            self.labels.pop()
        self._start(text, label=self.labels[-1][1] if self.labels else "")
        is_label = len(text.split()) <= 3 and _LABEL.fullmatch(text)
        self.labels.append((indent, text.strip("*:") if is_label else ""))
        self.in_list = True
