"""Which of a fact's supports still stand, though no worker has yet read their sources' latest text."""

import asyncio
from collections.abc import Collection
from typing import Any
from uuid import UUID

from cachetools import LRUCache

from events.commands.space import SOURCE_KINDS
from events.domain.memories.model import Memory, Support
from events.domain.memories.parts import parts_of
from events.store import links
from events.store.conditions import Condition
from events.store.database import records
from events.store.head import Head
from events.store.log import Log

CACHED_PARTS = 200_000

# By the hash of a source's head. Parts are digests, so no text lingers here.
_parts: LRUCache[bytes, set[str]] = LRUCache(CACHED_PARTS, getsizeof=lambda parts: min(len(parts) + 1, CACHED_PARTS))


async def supports(log: Log, workspace: UUID, facts: Collection[Head[Memory]]) -> dict[UUID, list[Support]]:
    """For each fact, the supports whose words are still in their source. One with none must not be served."""
    if not facts:
        return {}
    # Links and lag in one statement: a worker may have retracted a support since `facts` were read.
    async with log.db.connection() as conn:
        found = await links.with_lag(conn, workspace, [fact.stream for fact in facts])
    present = await _present_parts(log, workspace, {source for _, source, _, lags in found if lags})
    sound = {(fact, source, part) for fact, source, part, lags in found if not lags or part in present.get(source, ())}

    def stands(fact: UUID, support: Support) -> bool:
        return all((fact, support.source, part) in sound for part in support.parts)

    return {fact.stream: [s for s in fact.state.supports if stands(fact.stream, s)] for fact in facts}


async def outdated(log: Log, workspace: UUID, subject: str) -> Condition:
    """Whether `stream` is one of a subject's facts that a worker has yet to retract."""
    async with log.db.connection() as conn:
        lagging = await links.lagging(conn, workspace, [subject], SOURCE_KINDS)
    if not lagging:
        return "false", {}
    present = await _present_parts(log, workspace, lagging)
    listed = await asyncio.to_thread(records, {source.hex: list(parts) for source, parts in present.items()})
    async with log.db.connection() as conn:
        bare, partly = await links.shaken(conn, workspace, lagging, listed)
    heads, _ = await log.sound_heads(workspace, partly)
    others = [fact for fact, left in (await supports(log, workspace, heads.values())).items() if not left]
    condition = "stream IN (SELECT unnest(%(bare)s::text::uuid[] || %(unsupported)s::uuid[]))"
    return condition, {"bare": bare, "unsupported": others}


async def _present_parts(log: Log, workspace: UUID, sources: Collection[UUID]) -> dict[UUID, set[str]]:
    async def parts(source: Head[Any]) -> set[str]:
        if (known := _parts.get(source.hash)) is None:
            known = _parts[source.hash] = await asyncio.to_thread(parts_of, source.state)
        return known

    heads = (await log.sound_heads(workspace, sources))[0] if sources else {}
    return {stream: await parts(head) for stream, head in heads.items()}
