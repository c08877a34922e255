"""Reading request bodies within limits, and writing JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any

import orjson
from fastapi import Request, Response

from api.errors import InvalidJson
from events.errors import Invalid, TooLarge

MAX_JSON_DEPTH = 32
MAX_JSON_VALUES = 200_000
MAX_JSON_FIELDS = 5000  # of one object: each unknown one is an error to build


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_body(request: Request, limit: int) -> bytes:
    """The body, refused as soon as it is known to pass the limit."""
    pieces, size = [], int(request.headers.get("content-length", 0))
    if size <= limit:
        size = 0
        async for piece in request.stream():
            pieces.append(piece)
            if (size := size + len(piece)) > limit:
                break
    if size > limit:
        raise TooLarge(f"The request body is larger than {limit} bytes.", limit_bytes=limit)
    return b"".join(pieces)


def utf8(body: bytes, field: str = "body") -> str:
    try:
        return body.decode()
    except UnicodeDecodeError as error:
        raise Invalid(f"{field}: byte {error.start} is not valid UTF-8.") from None


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError("a number is not finite")
    return value


def _has_too_many_values(text: bytes) -> bool:
    """Counted unparsed, as each value costs far more to build and check than its few bytes cost to send."""

    def openings(text: bytes) -> int:
        return sum(map(text.count, b",[{"))

    if len(text) <= MAX_JSON_VALUES or openings(text) <= MAX_JSON_VALUES:
        return False
    most_quotes = 4 * MAX_JSON_VALUES  # around a name and a value
    pieces = text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', most_quotes + 1)
    return len(pieces) > most_quotes + 1 or openings(b"".join(pieces[::2])) > MAX_JSON_VALUES


def parse_json(text: bytes | str, field: str = "body") -> Any:
    if isinstance(text, bytes) and _has_too_many_values(text):
        raise TooLarge(f"{field}: JSON may hold at most {MAX_JSON_VALUES:,} values.", limit_values=MAX_JSON_VALUES)
    too_deep = InvalidJson(f"{field}: JSON may be nested at most {MAX_JSON_DEPTH} levels deep.")
    try:
        # Unlike faster parsers, this one lets half a surrogate pair through, so the field that holds it is named.
        parsed = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise InvalidJson(f"{field}: not valid JSON: {cause}.") from None
    level = [parsed]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return parsed
        if any(len(item) > MAX_JSON_FIELDS and isinstance(item, dict) for item in containers):
            message = f"{field}: a JSON object may have at most {MAX_JSON_FIELDS:,} fields."
            raise TooLarge(message, limit_fields=MAX_JSON_FIELDS)
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
    raise too_deep


def json_reply(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(body, option=orjson.OPT_UTC_Z), status, headers, "application/json")
