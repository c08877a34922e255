"""The folder on disk. Its files go by their paths on the server, such as `/notes/trip.md`."""

import hashlib
import os
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from memfold_client.errors import InvalidNameError, InvalidRequestError
from memfold_client.names import check_path
from memfold_client.sync.selection import IGNORE_FILE, OWN_FOLDER, Selection

MAX_CHARACTERS = 2_000_000
NOT_TEXT = "it is not UTF-8 text"
NOT_A_FILE = "it is a link, or not a regular file"
NOTE_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")


class Unfit(Exception):
    """Why a file cannot take part."""


class Changed(Exception):
    """A file is not as it was when the plan was made."""


@dataclass
class Scan:
    selection: Selection = field(compare=False)
    files: dict[str, str] = field(default_factory=dict)  # the digest of each text
    unfit: dict[str, str] = field(default_factory=dict)  # files and folders that are there, and why they are left out

    def is_blocked(self, path: str) -> bool:
        return bool(self.unfit) and any(str(one) in self.unfit for one in (path, *PurePosixPath(path).parents))

    def covers(self, path: str) -> bool:
        """Whether it knows what is at the path. Only then does the lack of a file mean anything."""
        return path in self.files or (self.selection.takes(path) and not self.is_blocked(path))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def portable(name: str) -> str:
    """The same on macOS, which may keep accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


class Folder:
    def __init__(self, root: Path, hidden: Sequence[str] = (), ignore: Sequence[str] = ()) -> None:
        self.root = root.resolve()
        self.own = self.root / OWN_FOLDER
        self.staged = self.own / "incoming"
        self._hidden, self._ignore = hidden, ignore
        self._spelling: dict[str, str] = {}  # of each file and folder on disk

    def scan(self) -> Scan:
        scan = Scan(self._selection())
        for path, found in self._walk(scan.selection, self.root, ""):
            try:
                if isinstance(found, Unfit):
                    raise found
                scan.files[path] = digest(_text(Path(found.path)))
            except FileNotFoundError:
                pass  # it went between the listing and the read
            except OSError as error:
                scan.unfit[path] = f"it cannot be read: {error.strerror}"
            except Unfit as why:
                scan.unfit[path] = str(why)
        scan.files = {path: found for path, found in scan.files.items() if path not in scan.unfit}
        return scan

    def glance(self) -> object:
        """A value that changes when a file does, and needs no file to be read."""
        seen = {}
        for path, found in self._walk(self._selection(), self.root, ""):
            with suppress(OSError):
                if not isinstance(found, Unfit):
                    status = found.stat()
                    seen[path] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return seen

    def _selection(self) -> Selection:
        if not self.root.is_dir():
            raise InvalidRequestError(f"There is no folder at {self.root}. To fetch files into it, make it first.")
        try:
            patterns = (self.root / IGNORE_FILE).read_text(encoding="utf-8-sig").splitlines()
        except FileNotFoundError:
            patterns = []
        except UnicodeDecodeError:
            raise InvalidRequestError(f"{IGNORE_FILE} is not UTF-8. Save it as UTF-8.") from None
        return Selection(self._hidden, [portable(pattern) for pattern in (*patterns, *self._ignore)])

    def _walk(self, selection: Selection, folder: Path, prefix: str) -> Iterator[tuple[str, os.DirEntry[str] | Unfit]]:
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield prefix or "/", Unfit(f"it cannot be read: {error.strerror}")
            return
        seen = set()
        for entry in entries:
            path = f"{prefix}/{portable(os.fsencode(entry.name).decode(errors='surrogateescape'))}"
            is_folder = entry.is_dir(follow_symlinks=False)
            if not (selection.enters(path) if is_folder else selection.lists(path)):
                continue
            self._spelling[path] = entry.name
            if path in seen:
                yield path, Unfit("two names here differ only in how their accents are written")
            elif is_folder:
                yield from self._walk(selection, Path(entry.path), path)
            elif not entry.is_file(follow_symlinks=False):
                yield path, Unfit(NOT_A_FILE)
            else:
                try:
                    yield check_path(path), entry
                except InvalidNameError as error:
                    yield path, Unfit(error.message.rpartition(" is not a path: ")[2].removesuffix("."))
            seen.add(path)

    def place(self, path: str) -> Path:
        """Where a path is on disk. Every read and write asks here, so none leaves the folder or follows a link."""
        place, prefix = self.root, ""
        for part in check_path(path).split("/")[1:]:
            prefix += f"/{part}"
            parent, place = place, place / self._spelling.get(prefix, os.fsdecode(part.encode()))
            if place.parent != parent or place.resolve() != place:
                raise Unfit("its path leads through a link, or means another place on this system")
        return place

    def read(self, path: str, expected: str) -> str:
        """The text, which must have that digest."""
        try:
            text = _text(self.place(path))
        except FileNotFoundError:
            raise Changed from None
        if digest(text) != expected:
            raise Changed
        return text

    def has(self, path: str) -> bool:
        return os.path.lexists(self.place(path))

    def holds_another(self, path: str, file: str) -> bool:
        """Whether a file is at the path, and is not that one under a name that differs only in case."""
        place = self.place(path)
        return place.is_file() and not (self.has(file) and place.samefile(self.place(file)))

    def stage(self, text: str) -> None:
        with self.staged.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())

    def put_staged(self, path: str, replacing: str | None) -> None:
        """In one step, in place of the text with that digest, or of nothing."""
        place = self.place(path)
        if replacing is None:
            self._make_room(place)
        else:
            with suppress(FileNotFoundError):
                shutil.copymode(place, self.staged)
            self.read(path, replacing)
        self.staged.replace(place)
        _flush(place.parent)

    def rename(self, path: str, target: str) -> None:
        old, new = self.place(path), self.place(target)
        if not old.is_file():
            raise Changed
        if not (new.exists() and new.samefile(old)):  # as when only the case of a letter changes
            self._make_room(new)
        old.replace(new)
        _flush(new.parent)
        self._tidy(old)

    def remove(self, path: str, expected: str) -> None:
        self.read(path, expected)
        self.place(path).unlink()
        self._tidy(self.place(path))

    def _make_room(self, place: Path) -> None:
        if os.path.lexists(place):
            if place.is_file() and place.name in (one.name for one in place.parent.iterdir()):
                raise Changed
            raise Unfit("a folder has its name, or a file whose name differs only in case")
        place.parent.mkdir(parents=True, exist_ok=True)

    def _tidy(self, gone: Path) -> None:
        """Removes the folders that a file's leaving has emptied."""
        with suppress(OSError):
            for folder in gone.relative_to(self.root).parents[:-1]:
                (self.root / folder).rmdir()


def _text(file: Path) -> str:
    """Exactly what is on disk, line endings and byte-order mark included."""
    try:
        with file.open(encoding="utf-8", newline="") as opened:
            text = opened.read(1) + opened.read(MAX_CHARACTERS)  # an image fails at the first, short read
    except UnicodeDecodeError:
        raise Unfit(NOT_TEXT) from None
    if len(text) > MAX_CHARACTERS:
        raise Unfit(f"it is longer than {MAX_CHARACTERS:,} characters")
    return text


def _flush(folder: Path) -> None:
    """Makes a rename outlast a power cut, as the record of it will."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
