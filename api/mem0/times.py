"""mem0's ways to write a time. One without a zone is in UTC."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any

from pydantic import PlainValidator

DAY, INSTANT = timedelta(days=1), timedelta(microseconds=1)
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


def span_of(value: Any) -> tuple[datetime, datetime]:
    """From when, and until before when: a date stands for its whole day."""
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            start, length = datetime.fromtimestamp(value, UTC), INSTANT
        elif len(value) <= len("YYYY-MM-DD"):
            start, length = datetime.combine(date.fromisoformat(value), time(), UTC), DAY
        else:
            start, length = datetime.fromisoformat(value), INSTANT
        start = start.astimezone(UTC) if start.tzinfo else start.replace(tzinfo=UTC)
        if EARLIEST <= start < LATEST:
            return start, start + length
    except (ValueError, TypeError, OverflowError, OSError):
        pass
    raise ValueError("it must be a date (YYYY-MM-DD), an ISO 8601 time or Unix seconds, from 1970 on")


def _start(value: Any) -> datetime:
    return span_of(value)[0]


def _end(value: Any) -> datetime:
    return span_of(value)[1]


def _expiry(value: Any) -> datetime:
    if (end := _end(value)) <= datetime.now(UTC):
        raise ValueError("it has passed, and memfold keeps no expired memories")
    return end


def last_day(expires_at: datetime) -> date:
    return (expires_at.astimezone(UTC) - INSTANT).date()


Start = Annotated[datetime, PlainValidator(_start, json_schema_input_type=str | float)]
End = Annotated[datetime, PlainValidator(_end, json_schema_input_type=str | float)]
ExpirationDate = Annotated[datetime, PlainValidator(_expiry, json_schema_input_type=date)]
