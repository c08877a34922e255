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


def parse_json(text: bytes | str, field: str = "body") -> Any:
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
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
    raise too_deep


def json_reply(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(body, option=orjson.OPT_UTC_Z), status, headers, "application/json")
