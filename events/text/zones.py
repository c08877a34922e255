"""Time zones by name."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_OFFSET = re.compile(r"([+-])([01]\d|2[0-3]):?([0-5]\d)", re.ASCII)


def zone_of(name: str) -> tzinfo:
    """An IANA name such as `Europe/Oslo`, or an offset such as `-07:00`. Empty is UTC."""
    if name in ("", "UTC", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        distance = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-distance if offset[1] == "-" else distance)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise ValueError("it must be an IANA name such as Europe/Oslo, or an offset such as -07:00") from error
