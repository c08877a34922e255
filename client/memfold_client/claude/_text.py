"""What the model sees of a text, and what its edits do to one.

Only LF ends a line. The model sees neither the CR before it nor a byte-order mark, and its edits keep both.
"""

import re
from collections import Counter
from collections.abc import Iterable

from anthropic.tools import ToolError

from memfold_client.paths import PathInfo

MAX_LINES = 999_999
LISTED_LEVELS = 2
SNIPPET_LINES = 2  # on either side of a change
BOM = "\ufeff"


def directory_view(directory: str, files: Iterable[PathInfo]) -> str:
    sizes = Counter({directory: 0})
    for file in files:
        parts = file.path.removeprefix(f"{directory}/").split("/")
        sizes[directory] += file.size
        for depth, part in enumerate(parts[:LISTED_LEVELS], 1):
            if part.startswith(".") or part == "node_modules":
                break
            sizes["/".join([directory, *parts[:depth]]) + "/" * (depth < len(parts))] += file.size
    header = (
        f"Here're the files and directories up to {LISTED_LEVELS} levels deep in {directory}, "
        "excluding hidden items and node_modules:"
    )
    return "\n".join([header, *(f"{_size(size)}\t{path}" for path, size in sizes.items())])


def file_view(path: str, text: str, view_range: object) -> str:
    lines = _lines(text)
    if len(lines) > MAX_LINES:
        raise ToolError(f"File {path} exceeds maximum line limit of {MAX_LINES:,} lines.")
    match view_range:
        case None | []:
            first, last = 1, -1
        case [int(first), int(last)] if first <= max(len(lines), 1) and (last == -1 or last >= max(first, 1)):
            pass
        case _:
            raise ToolError(
                f"Error: Invalid `view_range` parameter: {view_range}. It should be [first, last] within the range of "
                f"lines of the file: [1, {len(lines)}], where a last of -1 means the end"
            )
    numbered = _numbered(lines, first, len(lines) if last == -1 else last)
    return f"Here's the content of {path} with line numbers:\n{numbered}"


def replace(path: str, text: str, old: str, new: str) -> tuple[str, str]:
    """The edited text, and the numbered lines around the change."""
    if not old:
        raise ToolError("No replacement was performed, old_str is empty. Use `insert` to add text.")
    pattern = r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, _split(old)))
    found = list(re.finditer(f"(?=({pattern}))", text))  # overlapping ones too
    if not found:
        raise ToolError(f"No replacement was performed, old_str `{old}` did not appear verbatim in {path}.")
    numbers = _line_numbers(text, (match.start() for match in found))
    if len(found) > 1:
        raise ToolError(
            f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: "
            f"{', '.join(map(str, numbers))}. Please ensure it is unique"
        )
    start, end = found[0].span(1)
    edited = text[:start] + _ending(text).join(_split(new)) + text[end:]
    first, last = numbers[0], numbers[0] + new.count("\n")
    return edited, _numbered(_lines(edited), first - SNIPPET_LINES, last + SNIPPET_LINES)


def insert(text: str, after_line: int, addition: str) -> str:
    lines, ending = _lines(text), _ending(text)
    if not 0 <= after_line <= len(lines):
        raise ToolError(
            f"Error: Invalid `insert_line` parameter: {after_line}. "
            f"It should be within the range of lines of the file: [0, {len(lines)}]"
        )
    if after_line and after_line == len(lines) and not text.endswith("\n"):
        lines[-1] += ending
    added = _split(addition if addition.endswith("\n") else f"{addition}\n")
    lines.insert(after_line, ending.join(added))
    return BOM * text.startswith(BOM) + "".join(lines)


def _lines(text: str) -> list[str]:
    """With their endings."""
    return re.findall(r".*\n|.+", text.removeprefix(BOM))


def _split(text: str) -> list[str]:
    return re.split(r"\r?\n", text)


def _ending(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def _line_numbers(text: str, offsets: Iterable[int]) -> list[int]:
    """Each once, of offsets in ascending order."""
    numbers, line, counted = [], 1, 0
    for offset in offsets:
        line, counted = line + text.count("\n", counted, offset), offset
        numbers.append(line)
    return list(dict.fromkeys(numbers))


def _numbered(lines: list[str], first: int, last: int) -> str:
    first = max(first, 1)
    return "\n".join(f"{number:6}\t{_split(line)[0]}" for number, line in enumerate(lines[first - 1 : last], first))


def _size(characters: int) -> str:
    if characters < 1024:
        return f"{characters}B"
    return f"{characters / 1024:.1f}K" if characters < 1024**2 else f"{characters / 1024**2:.1f}M"
