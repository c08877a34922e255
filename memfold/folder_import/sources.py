"""The markdown and the documents in a folder."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from events.domain.files.originals import BY_SUFFIX

SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".mdx")


class Skip(Exception):
    """Why a file is left out. With `loses_text` false, the import is complete without it."""

    def __init__(self, reason: str, *, loses_text: bool = True) -> None:
        super().__init__(reason)
        self.loses_text = loses_text


@dataclass(frozen=True)
class Source:
    path: Path
    relative: str

    @property
    def is_document(self) -> bool:
        return self.path.suffix.lower() in BY_SUFFIX

    def data(self, max_bytes: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                data = file.read(max_bytes + 1)
        except OSError as error:
            raise Skip(f"it cannot be read: {error.strerror}") from None
        if len(data) > max_bytes:
            raise Skip(f"it is larger than {max_bytes:,} bytes")
        return data

    def text(self, max_bytes: int) -> str:
        """Exactly what is on disk, line endings and byte-order mark included."""
        data = self.data(max_bytes)
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise Skip(f"it is not UTF-8 (byte 0x{data[error.start]:02x} on line {line}); save it as UTF-8") from None
        if "\r" in text.rstrip() and "\n" not in text.rstrip():
            raise Skip("its lines end with CR alone, so it would be read as one line; save it with LF or CRLF")
        return text


def walk(folder: Path, prefix: str = "") -> Iterator[Source | tuple[str, Skip]]:
    """Every markdown file and document, and whatever is passed over, in order of path."""
    if folder.is_file():
        yield Source(folder, _portable(folder.name))
        return
    try:
        names = sorted(path.name for path in folder.iterdir())
    except OSError as error:
        yield prefix or str(folder), Skip(f"it cannot be read: {error.strerror}")
        return
    for name in names:
        path, relative = folder / name, prefix + _portable(name)
        try:
            is_folder, is_file = path.is_dir(), path.is_file()
        except OSError as error:
            yield relative, Skip(f"it cannot be read: {error.strerror}")
            continue
        if name.startswith("."):
            yield relative, Skip("it is hidden", loses_text=False)
        elif is_folder and path.is_symlink():
            yield relative, Skip("it is a link to a folder", loses_text=False)
        elif is_folder:
            yield from walk(path, f"{relative}/")
        elif not name.lower().endswith((*SUFFIXES, *BY_SUFFIX)):
            yield relative, Skip("it is not markdown, PDF, DOCX or HTML", loses_text=False)
        elif is_file:
            yield Source(path, relative)
        else:
            yield relative, Skip("it is a broken link, or not a regular file")


def _portable(name: str) -> str:
    """The same whatever the locale, and on macOS, which may keep accents apart from their letters."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="surrogateescape"))
