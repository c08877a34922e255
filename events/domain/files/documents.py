"""What a document may hold, and what may be said about it."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from events.domain.files import originals
from events.domain.files.model import EXTRACTED_FROM, File, Uploaded
from events.domain.files.originals import CONVERTED_TYPES, Original
from events.domain.files.rules import Put
from events.domain.model import Event, Place
from events.errors import Invalid, NotText, ReservedMetadataKey

MAX_BYTES = 4 * 2**20
RESERVED_PREFIXES = ("aether.memfile.", "aether.summary.")
# The SDKs call whatever they cannot name an octet stream, markdown included.
TEXT_TYPE = re.compile(
    r"text/[\w.+-]+|"
    r"application/(octet-stream|([\w.+-]+\+)?(json|xml|yaml)|(x-)?(javascript|typescript|yaml|ndjson|toml))",
    re.ASCII,
)


def is_metadata_value(value: Any) -> bool:
    return isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 2**63)


def check_content_type(content_type: str) -> None:
    if not (TEXT_TYPE.fullmatch(content_type) or content_type in CONVERTED_TYPES):
        raise NotText(f"content_type: {content_type!r} is not supported. memfold takes text, PDF, DOCX and HTML.")


def max_bytes(content_type: str | None) -> int:
    return originals.MAX_BYTES if content_type in CONVERTED_TYPES else MAX_BYTES


@dataclass(frozen=True, kw_only=True)
class Submission:
    """A document as a caller sends it. An update keeps the title, type and metadata that it leaves as None."""

    content: bytes = field(repr=False)
    title: str | None
    content_type: str | None
    entity: str | None
    tags: list[str]
    source: str | None
    metadata: dict[str, Any] | None

    def __post_init__(self) -> None:
        for key, value in (self.metadata or {}).items():
            if key.startswith(RESERVED_PREFIXES):
                raise ReservedMetadataKey(f"metadata: the key {key!r} is reserved.")
            if not is_metadata_value(value):
                raise Invalid(f"metadata: {key!r} must be a string, a number or a boolean.")
        if self.content_type is not None:
            check_content_type(self.content_type)
        if not self.content:
            raise Invalid("body: a document cannot be empty.")
        if self.content_type in CONVERTED_TYPES:
            return
        try:
            self.content.decode()
        except UnicodeDecodeError as error:
            raise NotText(
                f"body: byte {error.start} is not valid UTF-8. For a PDF, DOCX or HTML file, send its content_type."
            ) from None

    def attributes(self, before: File | None) -> dict[str, Any]:
        kept = before.attributes if before else {"content_type": "text/plain", "metadata": {}}
        given = {"title": self.title, "content_type": self.content_type, "metadata": self.metadata}
        return {
            **{name: kept[name] for name in (*given, EXTRACTED_FROM) if name in kept},
            **{name: value for name, value in given.items() if value is not None},
            "tags": list(dict.fromkeys(self.tags)),
            "source": self.source,
        }

    def events(self, before: File | None, place: Place) -> list[Event]:
        attributes = self.attributes(before)
        put = partial(Put, place=place, max_bytes=MAX_BYTES, attributes=attributes)
        if attributes.get("content_type") not in CONVERTED_TYPES:
            return put(content=self.content)(before)
        originals.check_start(attributes["content_type"], self.content)
        original = Original.of(self.content)
        attributes[originals.ATTRIBUTE] = original._asdict()
        if before and before.content and Original.named_in(before.attributes) == original:
            return put(content=before.content)(before)
        created = [] if before else put(content=b"")(None)
        return [*created, Uploaded(data=self.content, attributes=attributes)]
