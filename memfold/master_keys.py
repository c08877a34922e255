"""Finding the master key, and refusing one that is not the one that the log is encrypted under."""

from pathlib import Path

from events.errors import Invalid
from events.store.crypto import MasterKey
from memfold.settings import Settings

DATABASE = "This database"


def _checked(encoded: str, origin: str, expected: str | None, holder: str) -> str:
    try:
        name = MasterKey(encoded).name
    except Invalid as error:
        raise Invalid(f"{origin}: {error.message}") from None
    if expected not in (None, name):
        raise Invalid(f"{holder} is encrypted under master key {expected}, but {origin} holds {name}.")
    return encoded.strip()


def read(path: Path, expected: str | None, holder: str) -> str:
    try:
        encoded = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from error
    return _checked(encoded, str(path), expected, holder)


def find(settings: Settings, expected: str | None, holder: str = DATABASE) -> str | None:
    """The key in the settings, or else in the data folder, in base64. `expected` is its name, if it has one yet."""
    if settings.master_key:
        return _checked(settings.master_key.get_secret_value(), "MEMFOLD_MASTER_KEY", expected, holder)
    path = settings.folder.master_key
    return read(path, expected, holder) if path.exists() else None


def require(settings: Settings, expected: str) -> str:
    if encoded := find(settings, expected):
        return encoded
    raise Invalid(
        f"{DATABASE} is encrypted under master key {expected}, which is missing. "
        f"Put it back at {settings.folder.master_key}, or set MEMFOLD_MASTER_KEY."
    )


def keep(settings: Settings, encoded: str) -> str:
    folder = settings.folder
    folder.create()
    folder.write_secret(folder.master_key, encoded + "\n")
    return encoded
