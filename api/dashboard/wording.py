"""How times, sizes, subjects and awkward characters are put for a person."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import regex

from events.domain.model import FILE_KINDS, MESSAGE_KINDS, Kind, subject_id
from events.store.head import Head
from projections.history.activity import Entry

KINDS = {
    Kind.MEMORY_FILE: "Memory file",
    Kind.DOCUMENT: "Document",
    Kind.PATH_FILE: "Path file",
    Kind.NOTE: "Note",
    Kind.CONVERSATION: "Conversation",
    Kind.FACT: "Fact",
    Kind.BATCH: "Messages",
    Kind.MEMORY: "Memory",
    Kind.PROCEDURE: "Procedure",
}
UNCHANGED = "Nothing was different, so nothing was written."
HAPPENINGS = {
    "replaced": "Rewritten",
    "section_appended": "Added to a section",
    "section_replaced": "Section rewritten",
    "described": "Labels changed",
    "relabelled": "Metadata changed",
    "expiry_set": "Expiry changed",
    "undeleted": "Brought back",
    "supported": "Said again",
    "retracted": "No longer said by a source",
    "tied": "Followed a change to a memory that it answers or repeats",
    "lender_erased": "Lost the question that it answered, which was erased",
}
ACTIONS = {
    "delete": "Would be deleted",
    "undelete": "Would come back",
    "rewrite": "Would get this text",
    "move": "Would move to",
    "relabel": "Would get its earlier labels or pin",
    "resupport": "Would count as said less often",
    "retire": "Would be retired, which is final",
}
LEFT = {
    "edited": "Somebody else has changed the same text since",
    "pruned": "What it was before is no longer kept",
    "name_taken": "Another file now has its old path",
    "retired": "It was retired, which is final",
    "too_large": "It would be too large",
    "out_of_reach": "It was in another subject or partition",
}
UNITS = (("d", 86400), ("h", 3600), ("min", 60))
# The joiners and two selectors are left alone: emoji and several scripts are spelt with them.
UNSEEN = regex.compile(r"[[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]--[\t\n\u200c\u200d\ufe0e\ufe0f]]", regex.V1)


def visible(text: str) -> str:
    """With a name in place of each character that a model would read and a person would not see."""
    return UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text.replace("\r\n", "\n"))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def size(count: int) -> str:
    if count < 2**10:
        return f"{count} B"
    return f"{count / 2**10:.1f} KiB" if count < 2**20 else f"{count / 2**20:.1f} MiB"


def duration(seconds: float) -> str:
    for unit, length in (*UNITS, ("s", 1)):
        if seconds >= length:
            return f"{round(seconds / length, 1):g} {unit}"
    return f"{seconds * 1000:.0f} ms"


def exact(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def field_time(time: datetime) -> str:
    """As a browser's field for a date and a time takes it, in UTC."""
    return time.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="milliseconds")


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    if not -60 < seconds < 7 * 86400:
        return f"{time.astimezone(UTC):%d %b %Y}".lstrip("0")
    return next((f"{seconds // length:.0f} {unit} ago" for unit, length in UNITS if seconds >= length), "just now")


def subject_name(subject: str) -> str:
    return visible(subject_id(subject) or "Workspace's own")


def kind_of(head: Head[Any]) -> str:
    return "Assistant's reply" if head.kind is Kind.MEMORY and head.state.is_reply else KINDS[head.kind]


def title_of(head: Head[Any]) -> str:
    if head.kind is Kind.PROCEDURE:
        return visible(head.state.shown.wording.name)
    named = head.kind in FILE_KINDS and (head.state.attributes.get("title") or head.state.place.name)
    return visible(named or kind_of(head))


def happening(entry: Entry) -> str:
    if entry.restored_version:
        return f"Restored version {entry.restored_version}"
    if entry.verdict and entry.point.kind in FILE_KINDS:
        return "Flags dismissed"
    if entry.previous_name:
        return f"Moved from {visible(entry.previous_name)}"
    return HAPPENINGS.get(entry.type) or (entry.verdict or entry.type).replace("_", " ").capitalize()


def area_of(kind: Kind) -> str:
    """The part of the dashboard that shows an item of this kind."""
    if kind in MESSAGE_KINDS:
        return "conversations"
    return "files" if kind in FILE_KINDS else "procedures" if kind == Kind.PROCEDURE else "memories"


def label(field: str, labels: Mapping[str, str]) -> str:
    return labels.get(field) or field.partition("-")[0].replace("_", " ").capitalize()


def sentence(message: str, labels: Mapping[str, str] | None = None) -> str:
    """A refusal's message, with the field that opens it under the form's own name for it."""
    field, colon, rest = message.partition(": ")
    if colon and field.isidentifier():
        return f"{label(field, labels or {})}: {rest}"
    return message[:1].upper() + message[1:]
