"""Cuts a text into pages of whole lines."""

from dataclasses import dataclass

from events.errors import Invalid


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    offset: int
    next_offset: int | None
    total_bytes: int
    truncated: bool


def page(content: bytes, offset: int, max_bytes: int | None) -> Page:
    total = len(content)
    if not 0 <= offset <= total:
        raise Invalid(f"offset must be from 0 to the text's size, {total} bytes")
    if _inside_character(content, offset):
        raise Invalid(f"offset {offset} is inside a UTF-8 character")
    if max_bytes is not None and max_bytes < 1:
        raise Invalid("max_bytes must be at least 1")
    end = total if max_bytes is None or total - offset <= max_bytes else _cut(content, offset, max_bytes)
    return Page(content[offset:end].decode(), offset, end if end < total else None, total, end < total)


def _cut(content: bytes, offset: int, max_bytes: int) -> int:
    end = offset + max_bytes
    if line_end := content.rfind(b"\n", offset, end) + 1:
        return line_end
    while _inside_character(content, end):
        end -= 1
    # A page holds at least one character, even one longer than `max_bytes`.
    while end == offset or _inside_character(content, end):
        end += 1
    return end


def _inside_character(content: bytes, offset: int) -> bool:
    return offset < len(content) and content[offset] & 0xC0 == 0x80
