"""What a memory file may be called and hold, and the ids of its versions."""

import re
from uuid import UUID

from events.errors import InvalidName, TooLarge

MAX_BYTES = 512 * 1024
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
VERSION_BITS = 32


def check_name(name: str) -> None:
    if not NAME.fullmatch(name) or ".." in name or name == "grep":
        raise InvalidName(
            "name: a file name is 1-128 ASCII letters, digits, '.', '_' and '-', starts with a letter "
            "or digit, has no '..' and is not 'grep'."
        )


def check_size(size: int, field: str) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"{field}: a memory file holds at most {MAX_BYTES} bytes.", limit_bytes=MAX_BYTES)


def doc_id(stream: UUID, version: int) -> UUID:
    """A version's document id. Its last `VERSION_BITS` bits hold the version, the rest name the stream."""
    return UUID(int=stream.int ^ version)
