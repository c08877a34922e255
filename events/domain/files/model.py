"""A file's events, and their fold."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, assert_never
from uuid import UUID

from events.domain.expiry import ExpirySet
from events.domain.model import Event, Kind, Link, Place, Stamp, State
from events.domain.review import Reviewed
from events.text.markdown.headings import keeps_headings
from events.text.markdown.outline import Outline, Section
from events.text.splice import Splice

LARGE_BYTES = 64 * 1024
EXTRACTED_FROM = "extracted_from"  # the attribute of a fact that names its source stream and the part of it


@dataclass(frozen=True, kw_only=True)
class Written(Event):
    """A new version, held as the change from the one before."""

    type: ClassVar[str] = "replaced"

    splice: Splice
    size: int
    content_hash: bytes
    op: str = "put"
    author: str | None = None
    section_offset: int | None = None  # where the edited section's heading is in the new content
    section_created: bool = False
    attributes: dict[str, Any] | None = None  # None keeps them


@dataclass(frozen=True, kw_only=True)
class Created(Written):
    """The first version, or the first after a soft delete."""

    type: ClassVar[str] = "created"

    place: Place


@dataclass(frozen=True, kw_only=True)
class Appended(Written):
    type: ClassVar[str] = "appended"


@dataclass(frozen=True, kw_only=True)
class SectionAppended(Written):
    type: ClassVar[str] = "section_appended"


@dataclass(frozen=True, kw_only=True)
class SectionReplaced(Written):
    type: ClassVar[str] = "section_replaced"


@dataclass(frozen=True, kw_only=True)
class Restored(Written):
    """An earlier version's content as a new version. It also brings a deleted file back."""

    type: ClassVar[str] = "restored"

    from_version: int


@dataclass(frozen=True, kw_only=True)
class Uploaded(Event):
    """A file for a worker to convert. Until then the document stays as it is."""

    type: ClassVar[str] = "uploaded"

    data: bytes = field(repr=False)  # too large for the state: a download reads it here
    attributes: dict[str, Any]
    again: bool = False  # it changes nothing, and only outlasts the erasure of the event that first held the file


@dataclass(frozen=True, kw_only=True)
class Converted(Written):
    type: ClassVar[str] = "converted"


@dataclass(frozen=True, kw_only=True)
class UploadRefused(Event):
    type: ClassVar[str] = "upload_refused"

    reason: str


@dataclass(frozen=True, kw_only=True)
class Described(Event):
    """New labels, tags or metadata on the same content."""

    type: ClassVar[str] = "described"

    attributes: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class FlagsDismissed(Reviewed):
    passages: tuple[str, ...]  # the digests of all that now stand dismissed


@dataclass(frozen=True, kw_only=True)
class Moved(Event):
    type: ClassVar[str] = "moved"

    place: Place
    revises: bool = True  # false if it is only part of the write that follows


@dataclass(frozen=True, kw_only=True)
class Deleted(Event):
    type: ClassVar[str] = "deleted"


@dataclass(frozen=True, kw_only=True)
class Undeleted(Event):
    type: ClassVar[str] = "undeleted"


@dataclass(frozen=True, kw_only=True)
class File(State):
    content: bytes = field(repr=False)
    content_hash: bytes
    attributes: dict[str, Any]  # whatever its API keeps beside the text: labels, tags, metadata, a title
    revision: int  # counts versions, and also moves and new attributes
    # About the write that made this version:
    op: str
    author: str | None
    principal: str
    file_created: bool
    section_offset: int | None
    section_created: bool
    dismissed: tuple[str, ...] = ()  # the digests of flagged passages that a person has passed
    upload: dict[str, Any] | None = None  # the attributes of a file that waits to be converted
    refusal: str | None = None  # why it could not be, until the next event

    @property
    def outline(self) -> Outline:
        # Python 3.11's `cached_property` has one lock for all instances: a slow parse would hold up every other.
        outline: Outline | None = vars(self).get("_outline")
        if outline is None:
            outline = vars(self)["_outline"] = Outline.of(self.content)
        return outline

    @property
    def is_parsed(self) -> bool:
        return "_outline" in vars(self)

    @property
    def is_large(self) -> bool:
        """At worst, a scan of it would hold up the event loop."""
        return len(self.content) > LARGE_BYTES

    @property
    def edited_section(self) -> Section | None:
        return None if self.section_offset is None else self.outline.at(self.section_offset)

    @property
    def links(self) -> frozenset[Link]:
        origin = self.attributes.get(EXTRACTED_FROM)
        return frozenset([Link(UUID(origin[0]), origin[1], True)] if origin else [])

    @property
    def weight(self) -> int:
        return len(self.content)

    def holds_name(self, kind: Kind) -> bool:
        """A memory file keeps its name until it is erased, so that its versions go on counting."""
        return kind is Kind.MEMORY_FILE or super().holds_name(kind)


FileEvent = (
    Created
    | Written
    | Appended
    | SectionAppended
    | SectionReplaced
    | Restored
    | Uploaded
    | Converted
    | UploadRefused
    | Described
    | FlagsDismissed
    | Moved
    | Deleted
    | Undeleted
    | ExpirySet
)


def evolve(file: File | None, event: FileEvent, stamp: Stamp) -> File:
    if isinstance(event, Written):
        return _written(file, event, stamp)
    assert file is not None
    if file.refusal:
        file = replace(file, refusal=None)
    match event:
        case Uploaded():
            return file if event.again else replace(file, upload=event.attributes)
        case UploadRefused():
            return replace(file, upload=None, refusal=event.reason)
        case Described():
            return replace(file, attributes=event.attributes, revision=file.revision + 1, updated_at=stamp.at)
        case FlagsDismissed():
            return replace(file, dismissed=event.passages)
        case Moved():
            return replace(file, place=event.place, revision=file.revision + event.revises)
        case Deleted():
            return replace(file, live=False, expires_at=None)
        case Undeleted():
            return replace(file, live=True)
        case ExpirySet():
            return replace(file, expires_at=event.expires_at)
        case _:
            assert_never(event)


def _written(file: File | None, event: Written, stamp: Stamp) -> File:
    old = file.content if file else b""
    if isinstance(event, Created):
        place = event.place
    else:
        assert file is not None
        place = file.place
    completes = isinstance(event, Converted) and not old  # the write that it finishes has been counted
    new = File(
        place=place,
        version=file.version + 1 if file else 1,
        revision=file.revision + (not completes) if file else 1,
        created_at=file.created_at if file else stamp.at,
        updated_at=stamp.at,
        expires_at=file.expires_at if file else None,
        content=event.splice.apply(old),
        content_hash=event.content_hash,
        attributes=event.attributes if event.attributes is not None else file.attributes if file else {},
        dismissed=file.dismissed if file else (),
        op=event.op,
        author=event.author,
        principal=stamp.principal,
        file_created=isinstance(event, Created),
        section_offset=event.section_offset,
        section_created=event.section_created,
    )
    # Carrying it forward is far cheaper than parsing again, which is left to whoever next needs it.
    if file and file.is_parsed and keeps_headings(old, event.splice):
        vars(new)["_outline"] = file.outline.moved(old, event.splice)
    return new
