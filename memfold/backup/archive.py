"""The backup file: a ZIP of a manifest and each table in COPY's text format, whose comment is its checksum."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

import orjson
from blake3 import blake3
from pydantic import BaseModel, Field

from events.errors import Conflict, Invalid
from memfold.datadir import replacing

FORMAT = 1
MANIFEST = "manifest.json"
CHECKSUM_BYTES = 64  # BLAKE3 of all that comes before it, in hex
BLOCK_BYTES = 2**20


class Table(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: int = FORMAT
    memfold: str
    taken_at: datetime
    migrations: list[str]
    master_key_name: str
    master_key: str | None = Field(repr=False)
    tables: dict[str, Table]
    sequences: dict[str, int]


def member(table: str) -> str:
    return f"tables/{table}"


def _checksum(file: IO[bytes]) -> bytes:
    """Leaves the file at the stored checksum."""
    hasher, left = blake3(), file.seek(0, os.SEEK_END) - CHECKSUM_BYTES
    file.seek(0)
    while left > 0 and (block := file.read(min(left, BLOCK_BYTES))):
        hasher.update(block)
        left -= len(block)
    return hasher.hexdigest().encode()


@contextmanager
def writing(path: Path) -> Iterator[ZipFile]:
    """The file appears whole or not at all."""
    try:
        with replacing(path) as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                archive.comment = bytes(CHECKSUM_BYTES)
                yield archive
            checksum = _checksum(file)
            file.write(checksum)
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def reading(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Every byte is checked before any is used."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from error
    with file:
        if _checksum(file) != file.read():
            raise Invalid(f"{path} is cut off, damaged or not a memfold backup: its checksum does not match.")
        with ZipFile(file) as archive:
            fields = orjson.loads(archive.read(MANIFEST))
            if fields["format"] > FORMAT:
                raise Conflict(f"{path} was written by a newer memfold, in format {fields['format']}. Upgrade memfold.")
            yield archive, Manifest.model_validate(fields)
