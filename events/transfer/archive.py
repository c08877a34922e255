"""The export file: JSON Lines between a header and an end line that holds their checksum. See docs/export.md."""

import hashlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import orjson

from events.errors import Invalid, TooLarge

FORMAT = "memfold-export"
VERSION = 1
MAX_LINE_BYTES = 64 * 2**20
MAX_HEADER_BYTES = 2**16
GZIP_MAGIC = b"\x1f\x8b"

Record = dict[str, Any]


class Line(NamedTuple):
    number: int
    record: Record


class Writer:
    """Turns records into lines, and keeps the checksum of those so far."""

    def __init__(self) -> None:
        self._checksum = hashlib.sha256()

    def line(self, record: str, **fields: Any) -> bytes:
        line = orjson.dumps({"record": record, **fields}, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)
        self._checksum.update(line)
        return line

    def header(self, **fields: Any) -> bytes:
        return self.line("header", format=FORMAT, format_version=VERSION, **fields)

    def end(self, **fields: Any) -> bytes:
        return self.line("end", **fields, sha256=self._checksum.hexdigest())


def check_start(start: bytes) -> None:
    """Refuse a file by its first bytes, which must reach past the header, if it is not an export."""
    if start.startswith(GZIP_MAGIC):
        raise Invalid("The file is compressed. Unpack it with gunzip first.")
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise Invalid("The file has been saved as UTF-16. An export is UTF-8.")
    first = start.removeprefix(BOM_UTF8).lstrip().partition(b"\n")[0]
    if not first:
        raise Invalid("The file is empty.")
    header = _parse(first) or {}
    if (header.get("record"), header.get("format")) != ("header", FORMAT):
        raise Invalid("The file is not a memfold export: its first line is not an export's header.")
    if header.get("format_version") != VERSION:
        raise Invalid(f"The export is in a format that this memfold does not read: it reads format_version {VERSION}.")


def check(file: IO[bytes]) -> None:
    """Refuse a file that is not an export, whole and as it was written."""
    file.seek(0)
    check_start(file.read(MAX_HEADER_BYTES))
    checksum, number, last = hashlib.sha256(), 0, b""
    for number, line in _lines(file):  # noqa: B007
        checksum.update(last)
        last = line + b"\n"
    end = _parse(last) or {}
    if end.get("record") != "end":
        cause = f" The server said: {end.get('message')}" if end.get("record") == "error" else ""
        raise Invalid(f"The export is cut off or has text after its end: line {number} is not its end line.{cause}")
    if end.get("sha256") != checksum.hexdigest():
        raise Invalid("The export has been edited or damaged: its lines do not match the checksum on the last one.")


def read(file: IO[bytes]) -> Iterator[Line]:
    """The records of a checked file."""
    for number, line in _lines(file):
        if (record := _parse(line)) is None:
            raise Invalid(f"Line {number} of the export is not a JSON object in UTF-8.")
        yield Line(number, record)


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Without what an editor or a transfer may add: a byte-order mark, CRs, padding and empty lines."""
    file.seek(0)
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise TooLarge(f"Line {number} of the export is longer than {MAX_LINE_BYTES} bytes.")
        if bare := line.removeprefix(BOM_UTF8).strip():
            yield number, bare


def _parse(line: bytes) -> Record | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return record if isinstance(record, dict) else None
