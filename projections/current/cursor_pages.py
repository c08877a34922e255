"""Listings that are chosen in SQL and served from the log, so that no row outlives its truth."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic
from uuid import UUID

from events.store.head import Head, S
from events.store.log import Log

Position = tuple[datetime, UUID]


@dataclass(frozen=True)
class Listing(Generic[S]):
    heads: list[Head[S]]
    next: Position | None


async def newest_first(
    log: Log,
    source: str,
    parameters: dict[str, Any],
    holds: Callable[[Head[S]], bool],
    *,
    after: Position | None,
    limit: int,
    time_of: Callable[[Head[S]], datetime] = lambda head: head.state.created_at,
) -> Listing[S]:
    """A page of `source`, a query for workspace, stream and created_at, less the heads that no longer hold."""
    heads: list[Head[S]] = []
    while len(heads) <= limit:
        wanted = limit + 1 - len(heads)
        past = "WHERE (created_at, stream) < (%(after_time)s, %(after_stream)s)" if after else ""
        found = await log.db.rows(
            f"""SELECT workspace, created_at, stream FROM ({source}) listed {past}
            ORDER BY created_at DESC, stream DESC LIMIT %(wanted)s""",
            {**parameters, "wanted": wanted, "after_time": after and after[0], "after_stream": after and after[1]},
        )
        now: dict[UUID, Head[S]] = {}
        for workspace in {row[0] for row in found}:
            now |= (await log.sound_heads(workspace, [row[2] for row in found if row[0] == workspace]))[0]
        heads += [now[stream] for _, _, stream in found if stream in now and holds(now[stream])]
        if len(found) < wanted:
            return Listing(heads, None)
        after = found[-1][1:]
    last = heads[limit - 1]
    return Listing(heads[:limit], (time_of(last), last.stream))
