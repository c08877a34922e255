"""Changes that are due, but that the database cannot take now. One request reads as if they were stored.

It gets their heads from the reader, and `streams()` and `pending()` stand for those tables in its queries. So nothing
that it works out may be stored.
"""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from events.errors import WritesRefused
from events.store.database import records
from events.store.head import Head


@dataclass
class _Foreseen:
    refusal: str
    heads: dict[UUID, Head[Any]] = field(default_factory=dict)
    listed: str | None = None  # the heads as SQL, until one is added


_foreseen: ContextVar[_Foreseen | None] = ContextVar("foreseen", default=None)


def begin(refusal: WritesRefused) -> None:
    _foreseen.set(_Foreseen(refusal.message))


def end() -> None:
    _foreseen.set(None)


def add(head: Head[Any]) -> None:
    found = _foreseen.get()
    assert found is not None
    found.heads[head.stream], found.listed = head, None


def refuse() -> None:
    """For what writes, or must agree with the stored events."""
    if found := _foreseen.get():
        raise WritesRefused(found.refusal)


def instead_of(stored: dict[UUID, Head[Any]]) -> dict[UUID, Head[Any]]:
    if not (found := _foreseen.get()):
        return stored
    return {
        stream: later if (later := found.heads.get(stream)) and later.workspace == head.workspace else head
        for stream, head in stored.items()
    }


def streams() -> str:
    """SQL to put after FROM. It needs an alias."""
    if not (listed := _listed()):
        return "streams"
    return f"""(SELECT * FROM streams WHERE (workspace, stream) NOT IN (SELECT workspace, stream FROM {listed})
        UNION ALL SELECT later.* FROM {listed} JOIN streams s USING (workspace, stream),
            json_populate_record(s, changed) later)"""


def pending() -> str:
    """The same for the marks, which those changes would have left. It has workspace, stream, subject and lane."""
    if not (listed := _listed()):
        return "pending"
    return f"""(SELECT workspace, stream, subject, lane::text FROM pending
        UNION SELECT workspace, stream, subject, lane FROM {listed} JOIN streams USING (workspace, stream),
            unnest(ARRAY['project', 'learn']) lane)"""


def _listed() -> str | None:
    if not ((found := _foreseen.get()) and found.heads):
        return None
    if found.listed is None:
        # Ids, numbers, times and truths only, so it can stand in a query's text.
        rows = records([_row(head) for head in found.heads.values()])
        found.listed = f"json_to_recordset('{rows}') AS foreseen (workspace uuid, stream uuid, changed json)"
    return found.listed


def _row(head: Head[Any]) -> dict[str, Any]:
    state = head.state
    changed = {
        "seq": head.seq,
        "at": head.at,
        "live": state.live,
        "withheld": state.withheld,
        "holds_name": state.holds_name(head.kind),
        "expires_at": state.expires_at,
    }
    return {"workspace": head.workspace, "stream": head.stream, "changed": changed}
