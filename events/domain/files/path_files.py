"""What a path may be, and how long the text of a path file or a note."""

import re

from events.errors import InvalidName, TooLarge

MAX_CHARACTERS = 2_000_000
MAX_BYTES = 4 * MAX_CHARACTERS
MAX_PATH_CHARACTERS = 255
UNFIT_CHARACTER = re.compile(r"[\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def check_path(path: str, field: str = "path", *, is_prefix: bool = False) -> None:
    parts = (path.removesuffix("/") if is_prefix else path).split("/")[1:]
    for broken, rule in (
        (not path.startswith("/"), "it must start with '/'"),
        (len(path) > MAX_PATH_CHARACTERS, f"it may be at most {MAX_PATH_CHARACTERS} characters long"),
        (not is_prefix and path.endswith("/"), "it must not end with '/'"),
        ({"", ".", ".."} & set(parts), "it must have no empty, '.' or '..' part"),
        (UNFIT_CHARACTER.search(path), "it must hold no backslash, control character or half of a surrogate pair"),
    ):
        if broken:
            raise InvalidName(f"{field}: {rule}.")


def check_length(characters: int, field: str = "text") -> None:
    if characters > MAX_CHARACTERS:
        raise TooLarge(f"{field}: it may be at most {MAX_CHARACTERS:,} characters long.")
