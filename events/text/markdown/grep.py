"""Line-by-line search of files in linear time, within one scan's budgets."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import re2

from events.errors import InvalidPattern
from events.text.markdown.lines import next_line, text_start
from events.text.markdown.outline import Outline

MAX_PATTERN_LENGTH = 1024
MAX_FILES = 500
MAX_BYTES = 8 * 1024 * 1024
MAX_LINE_BYTES = 1000
BUDGET_SECONDS = 2.0

# A search cannot be interrupted, and at worst takes a step for each byte and each instruction of
# the compiled pattern. So the clock is read between blocks of lines, and a single line that could
# take many times the budget ends the scan instead.
_STEPS_PER_BLOCK = 10_000_000
_MAX_STEPS_PER_LINE = 1_000_000_000
_MAX_PATTERN_MEMORY = 2 * 1024 * 1024
# Syntax that could tell a block of lines from one line: text anchors, any-byte, and flags turned off.
_NEEDS_SINGLE_LINES = re.compile(r"\\[AzC]|\(\?[a-zA-Z]*-")

Limit = Literal["max_matches", "max_files", "max_bytes", "deadline"]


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
        self._pattern = _compile(pattern, regex, ignore_case)
        single_lines = regex and _NEEDS_SINGLE_LINES.search(pattern)
        self._block_bytes = 0 if single_lines else _STEPS_PER_BLOCK // self._pattern.programsize
        self._context = context
        self._matches_left = max_matches
        self._clock = clock
        self._deadline = clock() + BUDGET_SECONDS
        self.files_scanned = 0
        self.bytes_scanned = 0
        self.truncated_reason: Limit | None = None

    def scan(self, content: bytes) -> list[Match]:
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
        for index in self._matching_indexes(text):
            if not self._matches_left:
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

    def _matching_indexes(self, text: bytes) -> Iterator[int]:
        start = index = 0
        while start < len(text):
            end = next_line(text, start + self._block_bytes)
            block = text[start:end].removesuffix(b"\n")
            too_long = len(block) * self._pattern.programsize > _MAX_STEPS_PER_LINE
            if too_long or self._clock() >= self._deadline:
                self._stop("deadline")
                return
            position = 0
            while found := self._pattern.search(block, position):
                index += block.count(b"\n", position, found.start())
                yield index
                position = block.find(b"\n", found.start()) + 1
                if not position:
                    position = len(block)
                    break
                index += 1
            index += block.count(b"\n", position) + 1
            start = end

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
