"""Where lines begin and end."""

from codecs import BOM_UTF8


def text_start(content: bytes) -> int:
    """Where line 1 begins: a byte-order mark belongs to no line."""
    return len(BOM_UTF8) if content.startswith(BOM_UTF8) else 0


def next_line(content: bytes, offset: int) -> int:
    """Where the line after the one holding `offset` begins, or the end of the content."""
    return content.find(b"\n", offset) + 1 or len(content)
