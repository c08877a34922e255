"""Field types that all the APIs validate with."""

import base64
from typing import Annotated, Any, TypeVar

import orjson
from pydantic import AfterValidator, Field, TypeAdapter

from events.domain.files.path_files import MAX_CHARACTERS
from events.domain.model import MAX_ID_CHARACTERS
from events.errors import Invalid
from events.text.zones import zone_of

T = TypeVar("T")

MAX_INTEGER = 2**53
MAX_ESCAPE_BYTES = len(r"\ud83d\ude00")  # the longest that JSON can make one character
MAX_FILE_JSON_BYTES = MAX_CHARACTERS * MAX_ESCAPE_BYTES + 2**20  # a body that holds the longest path file


def _encodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("it holds half of a surrogate pair, which is not a character") from None
    return text


def storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("it must not hold U+0000")
    return _encodable(text)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be blank")
    return text


def _zone(name: str) -> str:
    zone_of(name)
    return name


# Put length limits first, as `Label` does, so that they reach the OpenAPI document.
Encodable = AfterValidator(_encodable)
Storable = AfterValidator(storable)
NotBlank = AfterValidator(_not_blank)

Content = Annotated[str, Encodable]  # a file's text, in which U+0000 is kept
Text = Annotated[str, Storable]
Label = Annotated[str, Field(min_length=1, max_length=128), Storable]
Identifier = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARACTERS), Storable, NotBlank]
Version = Annotated[int, Field(ge=1, le=MAX_INTEGER)]
TimeZone = Annotated[
    str, Field(min_length=1, max_length=64, description="Such as `Europe/Oslo` or `-07:00`."), AfterValidator(_zone)
]


def encode_cursor(position: Any) -> str:
    return base64.urlsafe_b64encode(orjson.dumps(position)).decode().rstrip("=")


def decode_cursor(cursor: str, shape: TypeAdapter[T]) -> T:
    try:
        return shape.validate_json(base64.urlsafe_b64decode(cursor + "=="))
    except ValueError:
        raise Invalid("cursor: it is not one that this listing gave out.") from None
