"""Listing and counting the Memory API's memories."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from events.domain.access import Caller, Verb
from events.domain.memories.model import Memory
from events.domain.memories.rules import may_see
from events.domain.model import Kind
from events.store import conditions
from events.store.head import Head
from events.store.log import Log
from projections.current.cursor_pages import Listing, Position, newest_first
from projections.runner import catch_up

MemoryType = Literal["user", "agent"]


@dataclass(frozen=True)
class Whose:
    """One subject or, with no id, every subject of a type."""

    type: MemoryType
    id: str | None = None

    @property
    def prefix(self) -> str:
        return f"{self.type}:"

    @property
    def subject(self) -> str | None:
        return None if self.id is None else self.prefix + self.id


async def _selection(
    log: Log, caller: Caller, kinds: Collection[Kind], subject: str | None, prefix: str
) -> tuple[str, dict[str, Any]]:
    """The live memories that a read covers, as SQL on `current.memories m`, which is first brought up to date."""
    caller.require(Verb.READ)
    await catch_up(log, caller.workspaces, kinds, caller.readable_subjects([subject] if subject else None))
    condition, parameters = conditions.readable(caller, "m")
    of_kind = "kind = %(kind)s" if len(kinds) == 1 else "kind = ANY(%(kinds)s)"  # an equality keeps the index's order
    of_subject = "subject = %(subject)s" if subject else "starts_with(subject, %(subject)s)"
    names = [kind.value for kind in kinds]
    parameters |= {"kind": names[0], "kinds": names, "subject": subject or prefix}
    return f"{condition} AND live AND {of_kind} AND {of_subject}", parameters


async def count_withheld(
    log: Log, caller: Caller, kinds: Collection[Kind], subject: str | None, prefix: str = ""
) -> int:
    """It takes no query and no filter, so that asking again cannot narrow it."""
    condition, parameters = await _selection(log, caller, kinds, subject, prefix)
    query = f"SELECT count(*) FROM current.memories m WHERE {condition} AND withheld"
    return int((await log.db.rows(query, parameters))[0][0])


async def withheld_count(log: Log, caller: Caller, whose: Whose) -> int:
    return await count_withheld(log, caller, [Kind.MEMORY], whose.subject, whose.prefix)


async def list_memories(
    log: Log,
    caller: Caller,
    whose: Whose,
    *,
    session: str | None = None,
    category: str | None = None,
    after: Position | None = None,
    limit: int,
) -> Listing[Memory]:
    """Newest first. A person is given the withheld ones too."""
    condition, parameters = await _selection(log, caller, [Kind.MEMORY], whose.subject, whose.prefix)
    if not caller.is_person:
        condition += " AND NOT withheld"
    if session is not None:
        condition += " AND facets->'sessions' ? %(session)s"
    if category is not None:
        condition += " AND category = %(category)s"

    def holds(head: Head[Memory]) -> bool:
        return head.state.live and may_see(caller, head.state)

    source = f"SELECT workspace, stream, created_at FROM current.memories m WHERE {condition}"
    parameters |= {"session": session, "category": category}
    return await newest_first(log, source, parameters, holds, after=after, limit=limit)
