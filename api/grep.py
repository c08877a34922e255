"""What the grep routes of both APIs share: the cursor, and how a reply says that it was cut short."""

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from api.fields import Text, Version, decode_cursor, encode_cursor
from events.text.markdown.grep import Grep, Limit
from projections.current.named_files import GrepPlace, Scanned

CURSOR = TypeAdapter(tuple[tuple[Text, Text, Text, Text], Version, Version])


class UnsearchedLine(TypedDict):
    """A line that was passed over, because a whole scan's time was not enough for the pattern on it."""

    entity_id: str
    partition: str | None
    name: str
    line: int


class GrepEnding(TypedDict):
    truncated: bool
    truncated_reason: Limit | None
    files_scanned: int
    bytes_scanned: int
    next_cursor: str | None
    unsearched: UnsearchedLine | None


def place_of(cursor: str | None) -> GrepPlace | None:
    return None if cursor is None else GrepPlace(*decode_cursor(cursor, CURSOR))


def ending_of(grep: Grep, scanned: Scanned) -> GrepEnding:
    unsearched = None
    if scanned.unsearched:
        file, line = scanned.unsearched
        unsearched = UnsearchedLine(entity_id=file.entity, partition=file.partition or None, name=file.name, line=line)
    return {
        "truncated": grep.truncated_reason is not None,
        "truncated_reason": grep.truncated_reason,
        "files_scanned": grep.files_scanned,
        "bytes_scanned": grep.bytes_scanned,
        "next_cursor": encode_cursor(tuple(scanned.next)) if scanned.next else None,
        "unsearched": unsearched,
    }
