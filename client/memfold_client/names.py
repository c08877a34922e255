"""The server's rules for names and paths, checked before anything is sent."""

import re

from memfold_client.errors import InvalidNameError, InvalidRequestError

MAX_NAME_CHARACTERS = 128
MAX_PATH_CHARACTERS = 255
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
SPACE = re.compile(rf"[A-Za-z0-9._-]{{1,{MAX_NAME_CHARACTERS}}}")
NOT_IN_PATHS = re.compile(r"[\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def is_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and len(name) <= MAX_NAME_CHARACTERS and ".." not in name and name != "grep"


def check_name(name: str) -> str:
    """Return a valid memory-file name, or raise `InvalidNameError`."""
    if not is_name(name):
        raise InvalidNameError(
            f"{name[:200]!r} is not a file name. A name is 1-{MAX_NAME_CHARACTERS} ASCII letters, digits, '.', '_' "
            "and '-', starts with a letter or digit, has no '..' and is not 'grep'."
        )
    return name


def check_file(name: str) -> str:
    """Return a valid name or, if it starts with "/", a valid path."""
    return check_path(name) if is_path(name) else check_name(name)


def is_path(name: str) -> bool:
    return name.startswith("/")


def check_path(path: str) -> str:
    """Return a valid path of a path file, or raise `InvalidNameError`."""
    if not path.startswith("/"):
        fault = "it must start with '/'"
    elif len(path) > MAX_PATH_CHARACTERS:
        fault = f"it is longer than {MAX_PATH_CHARACTERS} characters"
    elif NOT_IN_PATHS.search(path):
        fault = "it holds a backslash, a control character or bytes that are not UTF-8"
    elif {"", ".", ".."} & set(path[1:].split("/")):
        fault = "it ends with '/' or has an empty, '.' or '..' part"
    else:
        return path
    raise InvalidNameError(f"{path[:300]!r} is not a path: {fault}.")


def check_space(subject: str) -> str:
    """Return an id that the path-files API takes as a `space`, or raise `InvalidRequestError`."""
    if not SPACE.fullmatch(subject):
        raise InvalidRequestError(
            f"{subject[:200]!r} is not a space. A space is 1-{MAX_NAME_CHARACTERS} ASCII letters, "
            "digits, '.', '_' and '-'."
        )
    return subject
