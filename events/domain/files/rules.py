"""What a command does to a file: pure functions from its state to events."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, Protocol

from blake3 import blake3

from events.domain.files.model import (
    Appended,
    Converted,
    Created,
    Described,
    File,
    SectionAppended,
    SectionReplaced,
    Written,
)
from events.domain.model import Event, Place
from events.errors import Invalid, NotFound, PreconditionRequired, TooLarge, VersionConflict
from events.text.markdown import edits
from events.text.markdown.headings import has_mark, headings, keeps_headings
from events.text.markdown.outline import MAX_HEADINGS, Outline
from events.text.splice import Splice

Op = Literal["append", "append_section", "replace_section"]

EVENT_OF: dict[str, type[Written]] = {
    "put": Written,
    "convert": Converted,
    "append": Appended,
    "append_section": SectionAppended,
    "replace_section": SectionReplaced,
}
NO_SUCH_FILE = "There is no such file."


class Versioned(Protocol):
    @property
    def live(self) -> bool: ...
    @property
    def version(self) -> int: ...


@dataclass(frozen=True, slots=True)
class Precondition:
    """What the caller believes of the live file. The default holds always."""

    exists: bool | None = None
    version: int | None = None

    @property
    def given(self) -> bool:
        return self.exists is not None or self.version is not None

    def check(self, file: Versioned | None) -> None:
        current = file.version if file and file.live else None
        if self.exists not in (None, current is not None) or self.version not in (None, current):
            found = "no such file exists" if current is None else f"the file is at version {current}"
            wanted = f"version {self.version}" if self.version is not None else "a file" if self.exists else "no file"
            raise VersionConflict(f"The write expected {wanted}, but {found}.", current_version=current)


ALWAYS = Precondition()


@dataclass(frozen=True, slots=True, kw_only=True)
class FileWrite:
    place: Place
    max_bytes: int
    max_characters: int | None = None
    limits_headings: bool = True  # for the kinds whose replies carry an outline
    precondition: Precondition = ALWAYS
    author: str | None = None

    def _written(self, file: File | None, op: str, splice: Splice, **details: Any) -> Written:
        fields = change(file.content if file else b"", splice)
        if fields["size"] > self.max_bytes:
            raise TooLarge(f"The file would be larger than {self.max_bytes} bytes.", limit_bytes=self.max_bytes)
        limit = self.max_characters
        if limit and fields["size"] > limit and len(splice.apply(file.content if file else b"").decode()) > limit:
            raise TooLarge(f"The file would be longer than {limit:,} characters.")
        if self.limits_headings:
            _limit_headings(file, splice)
        if file and file.live:
            return EVENT_OF[op](**fields, op=op, author=self.author, **details)
        return Created(**fields, op=op, author=self.author, place=self.place, **details)


@dataclass(frozen=True, slots=True, kw_only=True)
class Put(FileWrite):
    """Make the file's content exactly this."""

    content: bytes
    attributes: dict[str, Any] | None = None  # None keeps them

    def __call__(self, file: File | None) -> list[Event]:
        if file and file.live and file.content == self.content:
            if self.attributes is None or self.attributes == file.attributes:
                return []  # what was asked for already holds, however stale the precondition
            self.precondition.check(file)
            return [Described(attributes=self.attributes)]
        self.precondition.check(file)
        splice = Splice.between(file.content if file else b"", self.content)
        return [self._written(file, "put", splice, attributes=self.attributes)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Convert(FileWrite):
    """Give the file the text of its upload."""

    content: bytes

    def __call__(self, file: File) -> list[Event]:
        return [self._written(file, "convert", Splice.between(file.content, self.content), attributes=file.upload)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Patch(FileWrite):
    op: Op
    content: bytes
    section: str | None = None
    level: int = 2
    create_if_missing: bool = True

    def __post_init__(self) -> None:
        if self.op != "append" and not (self.section or "").strip():
            raise Invalid(f"section: {self.op} needs a section that is not blank.")
        if self.op != "replace_section" and not self.content:
            raise Invalid(f"content: {self.op} needs content that is not empty.")
        if self.op == "replace_section" and not self.precondition.given:
            raise PreconditionRequired("replace_section needs the version it replaces (If-Match) or If-None-Match: *.")

    def __call__(self, file: File | None) -> list[Event]:
        live = file if file and file.live else None
        try:
            edit = self._edit(live)
        except (NotFound, Invalid):
            self.precondition.check(file)  # a stale view explains the failure better
            raise
        splice = edit.splice
        if live and live.content[splice.offset : splice.offset + splice.length] == splice.data:
            return []
        self.precondition.check(file)
        if file and not live:
            splice = Splice(0, len(file.content), splice.data)
        details = {"section_offset": edit.heading_offset, "section_created": edit.section_created}
        return [self._written(file, self.op, splice, **details)]

    def may_scan(self, file: File) -> bool:
        """Whether deciding is likely to read the whole file, rather than only near the edit."""
        if not file.is_parsed or has_mark(self.content):
            return True
        return self.op != "append" and not file.outline.has(self.section or "")

    def _edit(self, file: File | None) -> edits.Edit:
        if file is None and not self.create_if_missing:
            raise NotFound(NO_SUCH_FILE)
        content = file.content if file else b""
        # An append needs it too: for its reply, and for those of the appends behind it, it is then carried forward.
        outline = file.outline if file else Outline.of(b"")
        if self.op == "append":
            return edits.append(content, self.content)
        edit = edits.append_section if self.op == "append_section" else edits.replace_section
        return edit(
            content,
            outline,
            self.section or "",
            self.content,
            level=self.level,
            create=self.create_if_missing,
        )


def change(content: bytes, splice: Splice) -> dict[str, Any]:
    """The fields of a `Written` event that follow from its splice."""
    view, digest = memoryview(content), blake3()
    for piece in (view[: splice.offset], splice.data, view[splice.offset + splice.length :]):
        digest.update(piece)
    return {
        "splice": splice,
        "size": len(content) - splice.length + len(splice.data),
        "content_hash": digest.digest(),
    }


def _limit_headings(file: File | None, splice: Splice) -> None:
    # Only a new heading or a change of block structure can add to the outline, and counting is costly.
    if not splice.length and not any(mark in splice.data for mark in b"#`~"):
        return
    if file and keeps_headings(file.content, splice):
        return
    content = splice.apply(file.content if file else b"")
    if content.count(b"#") > MAX_HEADINGS and any(True for _ in islice(headings(content), MAX_HEADINGS, None)):
        raise TooLarge(f"The file would have more than {MAX_HEADINGS} headings.", limit_headings=MAX_HEADINGS)
