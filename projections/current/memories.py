"""Listing and counting the Memory API's memories."""

from dataclasses import dataclass
from typing import Literal

from events.domain.access import Caller
from events.domain.memories.model import Memory
from events.domain.memories.rules import may_see
from events.domain.model import Kind
from events.store.head import Head
from events.store.log import Log
from projections.current.cursor_pages import Listing, Position, newest_first
from projections.current.facets import MemoryFilter
from projections.current.live_items import count_withheld, selection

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


async def withheld_count(log: Log, caller: Caller, whose: Whose) -> int:
    return await count_withheld(log, caller, [Kind.MEMORY], whose.subject, whose.prefix)


async def list_memories(
    log: Log,
    caller: Caller,
    whose: Whose,
    wanted: MemoryFilter,
    *,
    background: bool = False,
    after: Position | None = None,
    limit: int,
) -> Listing[Memory]:
    """Newest first. A person is given the withheld ones too."""
    condition, parameters = await selection(log, caller, [Kind.MEMORY], whose.subject, whose.prefix)
    if not caller.is_person:
        condition += " AND NOT withheld"
    if not background:
        condition += " AND NOT background"
    if where := wanted.condition(time="to_jsonb(extract(epoch FROM said_at))"):
        condition, parameters = f"{condition} AND {where[0]}", parameters | where[1]

    def holds(head: Head[Memory]) -> bool:
        return head.state.live and may_see(caller, head.state)

    source = f"SELECT workspace, stream, created_at {condition}"
    return await newest_first(log, source, parameters, holds, after=after, limit=limit)
