"""Taking a file through a text area and back.

A browser turns every line ending into CRLF, and a lone CR or a U+0000 into something else.
"""

import re
from codecs import BOM_UTF8

from events.domain.files.blame import split_lines
from events.text.markdown.alignment import matching_lines

MAX_BYTES = 2**20
LONE_CR = re.compile(rb"\r(?!\n)")


def obstacle(content: bytes) -> str | None:
    """Why a browser cannot be trusted with this text."""
    if len(content) > MAX_BYTES:
        return "It is larger than 1 MiB."
    if b"\0" in content:
        return "It holds U+0000, which a browser would replace."
    if LONE_CR.search(content):
        return "It holds a carriage return with no line feed after it, which a browser would turn into a line break."
    return None


def shown(content: bytes) -> str:
    return content.removeprefix(BOM_UTF8).decode()


def stored(text: str, original: bytes) -> bytes:
    """The text with the original's byte-order mark and line endings. A new line ends as the one before it does."""
    mark = BOM_UTF8 if original.startswith(BOM_UTF8) else b""
    old = split_lines(original.removeprefix(mark))
    new = split_lines(text.replace("\r\n", "\n").encode())
    kept: dict[int, bytes] = {}
    for old_index, new_index, count in matching_lines(_bare(old), _bare(new)):
        kept.update(enumerate(old[old_index : old_index + count], new_index))
    ending = _ending(old[0] if old else b"") or b"\n"
    lines = []
    for index, line in enumerate(new):
        ending = _ending(kept.get(index, b"")) or ending
        lines.append(line.replace(b"\n", ending))
    return mark + b"".join(lines)


def _bare(lines: list[bytes]) -> list[bytes]:
    return [line.rstrip(b"\r\n") for line in lines]


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]
