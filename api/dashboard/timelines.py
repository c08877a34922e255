"""A page of events, each with the start of its diff."""

from dataclasses import dataclass
from uuid import UUID

from api.dashboard import diffs
from api.dashboard.visits import Visit
from api.fields import decode_cursor, encode_cursor
from api.v2.history import EVENT_POSITION
from events.store.scope import Scope
from events.store.writes import ALL_WRITES, Writes
from projections.history import activity

EVENTS_A_PAGE = 20
DIFF_ROWS = 24


@dataclass(frozen=True)
class Timeline:
    events: list[tuple[activity.Entry, diffs.Drawing | None]]
    after: str | None


async def of(visit: Visit, what: UUID | Scope, after: str | None, by: Writes = ALL_WRITES) -> Timeline:
    before = decode_cursor(after, EVENT_POSITION) if after else None
    found = await activity.events(visit.log, visit.caller, what, by=by, before=before, limit=EVENTS_A_PAGE)
    events = [(entry, diffs.draw(entry.diff, size=DIFF_ROWS) if entry.diff else None) for entry in found.entries]
    return Timeline(events, found.next and encode_cursor(found.next))
