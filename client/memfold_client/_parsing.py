"""Replies as dataclasses. Fields that a newer server adds are ignored."""

from dataclasses import fields, is_dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from memfold_client.errors import InvalidRequestError

T = TypeVar("T")

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse(shape: type[T], data: dict[str, Any], **extra: Any) -> T:
    known = _hints(cast(type, shape))
    return shape(**{name: _convert(hint, data[name]) for name, hint in known if name in data} | extra)


def milliseconds(time: object) -> int:
    """A time as /api/v2 takes it."""
    if not isinstance(time, datetime):
        raise TypeError(f"A {type(time).__name__} cannot be sent as JSON.")
    if time.utcoffset() is None:
        raise InvalidRequestError(f"The time {time} needs a time zone, as in datetime.now(UTC).")
    return (time - EPOCH) // timedelta(milliseconds=1)


@cache
def _hints(shape: Any) -> list[tuple[str, Any]]:
    hints = get_type_hints(shape)
    return [(field.name, hints[field.name]) for field in fields(shape)]


def _convert(hint: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(hint) is UnionType:
        return _convert(get_args(hint)[0], value)
    if get_origin(hint) is list:
        return [_convert(get_args(hint)[0], element) for element in value]
    if hint is datetime:  # text on /v1, milliseconds on /api/v2
        return datetime.fromisoformat(value) if isinstance(value, str) else EPOCH + timedelta(milliseconds=value)
    return parse(hint, value) if isinstance(hint, type) and is_dataclass(hint) else value
