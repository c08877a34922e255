"""The data folder: where its files lie, its secrets, and whether a server is running on it."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import platformdirs

from events.errors import Conflict, Invalid
from memfold.locks import lock_file, try_lock


def default_data_dir() -> Path:
    return platformdirs.user_data_path("memfold")


def sync_folder(folder: Path) -> None:
    """Make a rename inside `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Replace `path` durably and all at once with a file that only its owner can read."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


class DataDir:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.admin_key = self.path / "admin.key"
        self.master_key = self.path / "master.key"
        self.logs = self.path / "logs"
        self.run = self.path / "run"
        self._url_file = self.run / "url"
        self._announcement = ExitStack()

    def create(self) -> None:
        """Make the folder if need be. One that exists keeps its mode: all we put in it is private."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.run.mkdir(mode=0o700, exist_ok=True)
            owner = self.run.stat().st_uid
        except OSError as error:
            raise Invalid(f"Cannot use {self.path} as the data folder: {error.strerror}.") from error
        if owner != os.geteuid():
            # Even root must keep out: the files it left behind would lock the owner out.
            raise Invalid(
                f"The data folder {self.path} belongs to user {owner}. Run memfold as that user, "
                "or stop it and hand the folder over with `chown -R`."
            )

    def write_secret(self, path: Path, text: str) -> None:
        with replacing(path) as file:
            file.write(text.encode())

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Be the folder's only `serve`."""
        self.create()
        with lock_file(self.run / "serve.lock") as lock:
            if not try_lock(lock):
                url = self.server_url()
                raise Conflict(
                    f"Another `memfold serve` is already running on {self.path}"
                    f"{f', at {url}' if url else ''}. Stop it, or choose another --data-dir."
                )
            with self._announcement:
                yield

    def announce(self, url: str) -> None:
        """Tell other commands where the server listens, until `serving` ends or this process dies."""
        self.write_secret(self._url_file, url)
        fcntl.flock(self._announcement.enter_context(lock_file(self._url_file)), fcntl.LOCK_EX)

    def server_url(self) -> str | None:
        """The announced URL, if its announcer still holds the lock on it."""
        try:
            with self._url_file.open(encoding="utf-8") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return file.read()
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass
        return None
