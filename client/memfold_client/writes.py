"""Picking events by who wrote them."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class Writes:
    """The events that meet all that is given. A time needs a time zone."""

    key_id: str | None = None
    principal: str | None = None
    session_id: str | None = None  # its messages, and what was learned from them
    task_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None


ALL_WRITES = Writes()
