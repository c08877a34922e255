"""CommonMark's list items and block quotes, as far as needed to tell what lies outside them."""

import re

from events.text.markdown.lines import next_line

HEADING_MARK = rb"#{1,6}(?=[ \t]|\r?$)"
FENCE_MARK = rb"`{3,}+(?![^`\n]*+`)|~{3,}+"

# Markers nested deeper than this are read as text, which bounds the work on one line.
_MAX_DEPTH = 32
# An open list item is kept as the indentation of its content, which is never 0.
_QUOTE = 0

_QUOTE_MARK = re.compile(rb" {0,3}> ?")
_ITEM_MARK = re.compile(rb" {0,3}(?:[-+*]|(\d{1,9})[.)])(?= |$)")
_FENCE = re.compile(rb" {0,3}(%b)" % FENCE_MARK)
_UNDERLINE = re.compile(rb" {0,3}(?:=++|-++)$")
_HEADING_OR_RULE = re.compile(rb" {0,3}(?:%b|(?:(?:- *+){3,}+|(?:\* *+){3,}+|(?:_ *+){3,}+)$)" % HEADING_MARK)
# The last line that ends every open block, whatever came before it: one at the margin that
# follows a blank line or starts a bulleted item.
_LAST_FRESH_START = re.compile(rb"(?s:.*)\n(?:[ \t]*+\r?\n(?=\S)|(?=[-+*] \S))")


class Containers:
    """Reads forward from `position`, where no block is open, and only as far as it is asked to."""

    _position: int

    def __init__(self, content: bytes, position: int) -> None:
        self._content = content
        self._restart(position)

    def hold(self, line_start: int, indent: int) -> bool:
        """Whether the heading or fence on that line is inside a list item."""
        if fresh := _LAST_FRESH_START.match(self._content, self._position, line_start):
            self._restart(fresh.end())
        while self._position < line_start:
            end = next_line(self._content, self._position)
            line = self._content[self._position : end].removesuffix(b"\n").removesuffix(b"\r")
            self._read(line.expandtabs(4).rstrip(b" "))
            self._position = end
        return bool(self._open) and _QUOTE < self._open[0] <= indent

    def _restart(self, position: int) -> None:
        self._position = position
        self._open: list[int] = []
        self._fence = b""
        self._in_paragraph = False
        self._item_is_empty = False

    def _read(self, line: bytes) -> None:
        depth, column = self._continued(line)
        self._item_is_empty = False
        if self._fence and depth == len(self._open):
            mark = _FENCE.fullmatch(line, column)
            if mark and mark[1].startswith(self._fence):
                self._fence = b""
            return
        self._fence = b""
        if self._in_paragraph and depth == len(self._open) and _UNDERLINE.match(line, column):
            self._in_paragraph = False
            return
        while depth < _MAX_DEPTH and (opened := self._opened(line, column, depth)):
            kind, column = opened
            self._open[depth:] = [kind]
            depth += 1
            self._in_paragraph = False
            self._item_is_empty = kind != _QUOTE and column >= len(line)
        if fence := _FENCE.match(line, column):
            self._fence = fence[1]
        is_text = column < len(line) and not fence and not _HEADING_OR_RULE.match(line, column)
        if is_text and self._in_paragraph:
            return  # A paragraph goes on even without its containers' markers, and keeps them open.
        del self._open[depth:]
        self._in_paragraph = is_text and not line.startswith(b"    ", column)

    def _continued(self, line: bytes) -> tuple[int, int]:
        """How many open containers the line continues, and the column after their markers."""
        column = 0
        for depth, kind in enumerate(self._open):
            if kind == _QUOTE:
                if not (mark := _QUOTE_MARK.match(line, column)):
                    return depth, column
                column = mark.end()
            elif column < len(line):
                if not line.startswith(b" " * kind, column):
                    return depth, column
                column += kind
        ends_empty_item = self._item_is_empty and column >= len(line)
        return len(self._open) - ends_empty_item, column

    def _opened(self, line: bytes, column: int, depth: int) -> tuple[int, int] | None:
        """The container that starts at `column`, and the column of its content."""
        if mark := _QUOTE_MARK.match(line, column):
            return _QUOTE, mark.end()
        mark = _ITEM_MARK.match(line, column)
        if not mark or _HEADING_OR_RULE.match(line, column):
            return None
        interrupts = self._in_paragraph and depth == len(self._open)
        if interrupts and (mark.end() == len(line) or int(mark[1] or 1) != 1):
            return None
        padding = line[mark.end() : mark.end() + 5]
        gap = len(padding) - len(padding.lstrip(b" "))
        content = mark.end() + (gap if 1 <= gap <= 4 else 1)
        return content - column, content
