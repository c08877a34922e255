"""Where a folder's files go, and how an import tells its own writes from other people's."""

import hashlib
import re
import unicodedata
from pathlib import PurePosixPath
from typing import Protocol

from memfold.folder_import.sources import Skip
from memfold_client import Memory, NotFoundError
from memfold_client.names import MAX_NAME_CHARACTERS, is_name

AUTHOR = "memfold import"
LABEL = "imported"  # a digest of the text last imported, as a path file has no author
DIGEST_CHARACTERS = 10
MAX_TITLE_CHARACTERS = 1024


class Stored(Protocol):
    @property
    def task_id(self) -> str: ...
    @property
    def unchanged(self) -> bool: ...


class Target(Protocol):
    memory: Memory
    max_bytes: int

    def name_for(self, relative: str) -> str: ...

    def put(self, name: str, text: str, version: int | None, relative: str) -> Stored:
        """Replace that version or, with none, create the file."""

    def is_as_imported(self, name: str) -> bool:
        """Whether the file's present text came from an import."""

    def last_import_was(self, name: str, text: str) -> bool: ...


def file_name(relative: str) -> str:
    """The memory-file name of a relative path. It depends on the path alone, so a later run finds the same file."""
    if is_name(relative):
        return relative
    path = PurePosixPath(relative)
    ending = f"-{_digest(relative)[:DIGEST_CHARACTERS]}{path.suffix}"
    readable = ".".join(filter(None, map(_slug, path.with_suffix("").parts)))
    return (readable[len(ending) - MAX_NAME_CHARACTERS :].lstrip(".-_") or "file") + ending


def title_of(relative: str) -> str:
    return relative.encode(errors="replace").decode()[-MAX_TITLE_CHARACTERS:]


def _slug(part: str) -> str:
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", part) if not unicodedata.combining(c))
    return re.sub(r"[^A-Za-z0-9_]+", "-", unaccented).strip("-")


class MemoryFiles:
    max_bytes = 512 * 1024

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    def name_for(self, relative: str) -> str:
        return file_name(relative)

    def put(self, name: str, text: str, version: int | None, relative: str) -> Stored:
        if not text:
            raise Skip("it is empty, which a memory file cannot be", loses_text=False)
        title = None if name == relative else title_of(relative)
        return self.memory.files.write(
            name, text, expected_version=version, create=version is None, title=title, author=AUTHOR
        )

    def is_as_imported(self, name: str) -> bool:
        return self.memory.files.read(name, outline=True).author == AUTHOR

    def last_import_was(self, name: str, text: str) -> bool:
        files = self.memory.files
        imported = [version.version for version in files.versions(name) if version.author == AUTHOR]
        return bool(imported) and files.read(name, version=imported[0]).content == text


class PathFiles:
    max_bytes = 8_000_000  # the server counts characters, each of up to four bytes

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    def name_for(self, relative: str) -> str:
        return f"/{relative}"

    def put(self, name: str, text: str, version: int | None, relative: str) -> Stored:
        paths = self.memory.paths
        try:
            file = paths.read(name)
        except NotFoundError:
            return paths.write(name, text, create=True, labels={LABEL: _digest(text)})
        labels = None if file.text == text else file.labels | {LABEL: _digest(text)}
        return paths.write(name, text, expected_version=version, create=version is None, labels=labels)

    def is_as_imported(self, name: str) -> bool:
        file = self.memory.paths.read(name)
        return file.labels.get(LABEL) == _digest(file.text)

    def last_import_was(self, name: str, text: str) -> bool:
        return self.memory.paths.read(name).labels.get(LABEL) == _digest(text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
