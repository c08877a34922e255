"""What the folder and the server last agreed on, kept in the folder."""

import sqlite3
from pathlib import Path
from typing import Literal, NamedTuple

from memfold_client.errors import ConflictError, InvalidRequestError
from memfold_client.sync.folder import digest

# The journal is emptied and freed pages are zeroed, so that a base which is dropped is gone.
SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = TRUNCATE;
PRAGMA secure_delete = ON;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS subject (entity TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS files (
    id TEXT PRIMARY KEY, path TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, digest TEXT NOT NULL, base BLOB);
CREATE TABLE IF NOT EXISTS transfer (
    direction TEXT NOT NULL, path TEXT NOT NULL, id TEXT, version INTEGER NOT NULL, key TEXT NOT NULL,
    text BLOB NOT NULL);
COMMIT;
"""


class Tracked(NamedTuple):
    """A file on both sides. Its base is the text that the folder's copy was last known to have."""

    id: str
    path: str
    version: int  # the server's version that has the base's text; 0 if none has
    digest: str  # of the base
    erased: bool = False  # on the server. It then has no base, and is remembered only to keep it from going back


class Transfer(NamedTuple):
    """Written down before it starts, so that the next run can tell whether it happened."""

    direction: Literal["up", "down"]
    path: str
    id: str | None  # None for a file that is new to the server
    version: int
    key: str  # an upload's idempotency key
    text: str


class Record:
    """Holding it open keeps any other sync out of the folder."""

    def __init__(self, own_folder: Path, entity: str, *, create: bool) -> None:
        file = own_folder / "record.sqlite"
        if create:
            own_folder.mkdir(mode=0o700, exist_ok=True)
            (own_folder / ".gitignore").write_text("*\n")
        self._db = sqlite3.connect(file if create or file.exists() else ":memory:", timeout=0)
        try:
            self._open(own_folder, entity)
        except BaseException:
            self.close()
            raise

    def _open(self, own_folder: Path, entity: str) -> None:
        try:
            self._db.executescript(SCHEMA)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise ConflictError(f"Another sync is running in {own_folder.parent}.") from None
            raise InvalidRequestError(
                f"The record in {own_folder} cannot be opened: {error}. Delete that folder to start afresh."
            ) from None
        found = self._db.execute("SELECT entity FROM subject").fetchone()
        if found and found[0] != entity and self.files():
            raise InvalidRequestError(
                f"This folder is kept in step with {found[0]}. To use it for {entity}, delete {own_folder} first."
            )
        if found != (entity,):
            with self._db:
                self._db.execute("DELETE FROM subject")
                self._db.execute("DELETE FROM transfer")
                self._db.execute("INSERT INTO subject VALUES (?)", (entity,))

    def close(self) -> None:
        self._db.close()

    def files(self) -> list[Tracked]:
        return self._select("ORDER BY path")

    def get(self, id: str) -> Tracked | None:
        return next(iter(self._select("WHERE id = ?", id)), None)

    def at(self, path: str) -> Tracked | None:
        return next(iter(self._select("WHERE path = ?", path)), None)

    def _select(self, clause: str, *values: str) -> list[Tracked]:
        query = f"SELECT id, path, version, digest, base IS NULL FROM files {clause}"
        return [Tracked(*row) for row in self._db.execute(query, values)]

    def base(self, id: str) -> str:
        base: bytes = self._db.execute("SELECT base FROM files WHERE id = ?", (id,)).fetchone()[0]
        return base.decode()

    def agree(self, id: str, path: str, version: int, base: str) -> None:
        """This also ends the transfer."""
        with self._db:
            row = id, path, version, digest(base), base.encode()
            self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", row)
            self._db.execute("DELETE FROM transfer")

    def follow(self, id: str, path: str) -> None:
        with self._db:
            self._db.execute("UPDATE OR REPLACE files SET path = ? WHERE id = ?", (path, id))

    def hold_back(self, id: str, path: str, digest: str) -> None:
        with self._db:
            query = "UPDATE OR REPLACE files SET base = NULL, path = ?, digest = ? WHERE id = ?"
            self._db.execute(query, (path, digest, id))

    def forget(self, id: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM files WHERE id = ?", (id,))

    def begin(self, transfer: Transfer) -> None:
        with self._db:
            self._db.execute("INSERT INTO transfer VALUES (?, ?, ?, ?, ?, ?)", (*transfer[:-1], transfer.text.encode()))

    def abandon(self) -> None:
        with self._db:
            self._db.execute("DELETE FROM transfer")

    def unfinished(self) -> Transfer | None:
        row = self._db.execute("SELECT * FROM transfer").fetchone()
        return Transfer._make((*row[:-1], row[-1].decode())) if row else None
