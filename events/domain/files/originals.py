"""Files that a document's text is converted from. The log keeps each as it was sent."""

from typing import Any, NamedTuple

from blake3 import blake3

from events.errors import NotText

PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
HTML = "text/html"
CONVERTED_TYPES = (PDF, DOCX, HTML, "application/xhtml+xml")
BY_SUFFIX = {".pdf": PDF, ".docx": DOCX, ".html": HTML, ".htm": HTML}
MAX_BYTES = 32 * 2**20
ATTRIBUTE = "original"


class Original(NamedTuple):
    size: int
    digest: str

    @classmethod
    def of(cls, data: bytes) -> "Original":
        return cls(len(data), blake3(data).hexdigest())

    @classmethod
    def named_in(cls, attributes: dict[str, Any] | None) -> "Original | None":
        named = attributes and attributes.get(ATTRIBUTE)
        return cls(int(named["size"]), bytes.fromhex(named["digest"]).hex()) if named else None


def type_of(content_type: str | None, filename: str | None) -> str | None:
    """The SDKs call a file an octet stream when their machine does not know its suffix."""
    if content_type not in (None, "application/octet-stream"):
        return content_type
    return next(
        (type_ for suffix, type_ in BY_SUFFIX.items() if (filename or "").lower().endswith(suffix)), content_type
    )


def check_start(content_type: str, data: bytes) -> None:
    """Refuse at once what is plainly not of its type."""
    if content_type == PDF and b"%PDF-" not in data[:1024]:
        raise NotText("body: it is not a PDF file.")
    if content_type == DOCX and data.startswith(b"\xd0\xcf\x11\xe0"):
        raise NotText("body: it is encrypted, or in Word's older format. Save it as DOCX, without a password.")
    if content_type == DOCX and not data.startswith(b"PK"):
        raise NotText("body: it is not a DOCX file.")
