"""Line-by-line search of files in linear time, within one scan's budgets."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import re2

from events.errors import InvalidPattern
from events.text.markdown.lines import next_line, text_start
from events.text.markdown.outline import Outline

MAX_PATTERN_LENGTH = 1024
MAX_FILES = 500
MAX_BYTES = 8 * 1024 * 1024
MAX_LINE_BYTES = 1000
BUDGET_SECONDS = 2.0

# A search cannot be interrupted, and at worst takes a step for each byte and each instruction of the compiled
# pattern. So the clock is read between blocks of lines, and a line that could outlast the budget is searched apart.
_STEPS_PER_BLOCK = 5_000_000
_STEPS_PER_SECOND = 25_000_000  # on a slow or busy machine
_MAX_PATTERN_MEMORY = 2 * 1024 * 1024
# Syntax that could tell a block of lines from one line: text anchors, any-byte, and flags turned off.
_NEEDS_SINGLE_LINES = re.compile(r"\\[AzC]|\(\?[a-zA-Z]*-")

Limit = Literal["max_matches", "max_files", "max_bytes", "deadline"]


class Pattern(NamedTuple):
    text: str
    regex: bool
    ignore_case: bool

    def compiled(self) -> Any:
        return _compile(*self)


# Whether a line matches, found out in a way that can be stopped after so many seconds. None if it was.
SearchApart = Callable[[Pattern, bytes, float], bool | None]


@dataclass(frozen=True, slots=True)
class Match:
    line: int
    section: str | None
    section_slug: str | None
    text: str
    before: list[str]
    after: list[str]


class Grep:
    """One scan. Give `scan` each file in turn until `truncated_reason` is set."""

    def __init__(
        self,
        pattern: str,
        *,
        regex: bool,
        ignore_case: bool,
        context: int,
        max_matches: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._asked = Pattern(pattern, regex, ignore_case)
        self._pattern = self._asked.compiled()
        single_lines = regex and _NEEDS_SINGLE_LINES.search(pattern)
        self._block_bytes = 0 if single_lines else _STEPS_PER_BLOCK // self._pattern.programsize
        self._context = context
        self._matches_left = max_matches
        self._clock = clock
        self._deadline = clock() + BUDGET_SECONDS
        self.files_scanned = 0
        self.bytes_scanned = 0
        self.truncated_reason: Limit | None = None
        self.next_line = 1  # where to go on, in the file at which the scan was cut short
        self.unsearched_line: int | None = None  # of that file: a whole scan's time was not enough for it

    def scan(self, content: bytes, first_line: int = 1, apart: SearchApart = lambda *_: None) -> list[Match]:
        self.next_line = first_line
        if self.files_scanned >= MAX_FILES:
            self._stop("max_files")
        elif self.bytes_scanned + len(content) > MAX_BYTES:
            self._stop("max_bytes")
        elif self._clock() >= self._deadline:
            self._stop("deadline")
        if self.truncated_reason:
            return []
        self.files_scanned += 1
        self.bytes_scanned += len(content)

        text = content[text_start(content) :].replace(b"\r\n", b"\n")
        indexes = []
        for index in self._matching_indexes(text, first_line - 1, apart):
            if not self._matches_left:
                self.next_line = index + 1
                self._stop("max_matches")
                break
            self._matches_left -= 1
            indexes.append(index)
        if not indexes:
            return []
        lines, outline = text.removesuffix(b"\n").split(b"\n"), Outline.of(content)
        return [self._match(index, lines, outline) for index in indexes]

    def _stop(self, limit: Limit) -> None:
        # With every match taken, the scan went on only to learn whether there are more.
        self.truncated_reason = self.truncated_reason or (limit if self._matches_left else "max_matches")

    def _matching_indexes(self, text: bytes, first: int, apart: SearchApart) -> Iterator[int]:
        start, index = 0, first
        for _ in range(min(first, len(text))):
            start = next_line(text, start)
        while start < len(text):
            # Whole lines up to the size of a block, or else one longer line.
            end = text.rfind(b"\n", start, start + self._block_bytes) + 1 or next_line(text, start)
            block, left = text[start:end].removesuffix(b"\n"), self._deadline - self._clock()
            self.next_line = index + 1
            if left <= 0:
                self._stop("deadline")
                return
            if len(block) * self._pattern.programsize <= max(_STEPS_PER_BLOCK, left * _STEPS_PER_SECOND):
                yield from (index + number for number in self._matching_lines(block))
            elif (found := apart(self._asked, block, left)) is None:
                if self.files_scanned == 1 and index == first:
                    self.unsearched_line, self.next_line = index + 1, index + 2
                self._stop("deadline")
                return
            elif found:
                yield index
            start, index = end, index + block.count(b"\n") + 1

    def _matching_lines(self, block: bytes) -> Iterator[int]:
        position = number = 0
        while found := self._pattern.search(block, position):
            number += block.count(b"\n", position, found.start())
            yield number
            if not (position := block.find(b"\n", found.start()) + 1):
                return
            number += 1

    def _match(self, index: int, lines: list[bytes], outline: Outline) -> Match:
        section = outline.at_line(index + 1)
        return Match(
            line=index + 1,
            section=section.heading if section else None,
            section_slug=section.slug if section else None,
            text=_shown(lines[index]),
            before=[_shown(line) for line in lines[max(index - self._context, 0) : index]],
            after=[_shown(line) for line in lines[index + 1 : index + 1 + self._context]],
        )


def _compile(pattern: str, regex: bool, ignore_case: bool) -> Any:
    if not 1 <= len(pattern) <= MAX_PATTERN_LENGTH:
        raise InvalidPattern(f"pattern must be 1 to {MAX_PATTERN_LENGTH} characters long")
    options = re2.Options()
    options.literal = not regex
    options.case_sensitive = not ignore_case
    options.never_nl = True
    options.never_capture = True
    options.log_errors = False
    options.max_mem = _MAX_PATTERN_MEMORY
    try:
        # Compiled as given first, so that an error quotes only what the caller wrote.
        compiled = re2.compile(pattern.encode(), options)
        return re2.compile(b"(?m)" + pattern.encode(), options) if regex else compiled
    except UnicodeEncodeError:
        raise InvalidPattern("pattern is not valid Unicode: it holds a lone surrogate") from None
    except re2.error as error:
        raise InvalidPattern(f"pattern is invalid: {error.args[0].decode(errors='replace')}") from None


def _shown(line: bytes) -> str:
    # Only a character split by the cut can fail to decode.
    return line[:MAX_LINE_BYTES].decode(errors="ignore")
