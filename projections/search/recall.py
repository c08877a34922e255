"""Filling a prompt: what bears on a query, and what applies whatever the query."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from events.commands import file_reads
from events.domain.access import Caller
from events.domain.memories.model import Memory
from events.domain.memories.rules import may_see
from events.domain.model import Kind
from events.store.head import Head
from events.store.log import Log
from projections.search import all_kinds, context, memories
from projections.search.finder import Finder, Found, Profiled
from projections.search.memories import Search
from projections.search.retrieval import merged

PROFILE_LINES = 12


@dataclass(frozen=True, kw_only=True)
class Recall:
    search: Search
    max_characters: int
    min_relevance: float = 0
    profile: bool = True
    kinds: Collection[Kind] = (Kind.MEMORY,)
    partition: str | None = None

    @property
    def has_other_kinds(self) -> bool:
        return any(kind is not Kind.MEMORY for kind in self.kinds)


@dataclass(frozen=True)
class Recalled:
    context: str
    hits: list[Found]
    profile: list[Profiled]
    later: Mapping[UUID, Head[Memory]]  # for a hit: the memory that superseded it, or that seems to replace it


async def recall(finder: Finder, caller: Caller, wanted: Recall) -> Recalled:
    search = replace(wanted.search, asking=replace(wanted.search.asking, past=True, by_message=True, words=True))
    found, profile = await asyncio.gather(_found(finder, caller, wanted, search), _profile(finder, caller, wanted))
    found = [one for one in found if one.hit.worth_telling and one.hit.fit >= wanted.min_relevance]
    await file_reads.parse(one.head.state for one in found)
    later = await _later(finder.log, caller, found)
    wording = context.Wording(caller, zone=search.asking.zone, names_subjects=search.whose.id is None)
    return Recalled(*context.fill(wording, found, profile, later, wanted.max_characters), later)


async def _found(finder: Finder, caller: Caller, wanted: Recall, search: Search) -> list[Found]:
    if not wanted.has_other_kinds:
        return await memories.search(finder, caller, search, partition=wanted.partition)
    # With no subject named, `whose` narrows the memories alone, so they are ranked apart.
    apart = search.whose.subject is None and Kind.MEMORY in wanted.kinds
    found = await all_kinds.search_everything(
        finder,
        caller,
        search.query,
        kinds=[kind for kind in wanted.kinds if not (apart and kind is Kind.MEMORY)],
        subject=search.whose.subject,
        partition=wanted.partition,
        limit=search.limit,
        method=search.method,
        where=search.filter.condition(),
        asking=search.asking,
    )
    own = await memories.search(finder, caller, search, partition=wanted.partition) if apart else []
    return merged([*own, *found], search.limit)


async def _profile(finder: Finder, caller: Caller, wanted: Recall) -> list[Profiled]:
    subject = wanted.search.whose.subject
    if not (wanted.profile and subject and Kind.MEMORY in wanted.kinds):
        return []
    return await memories.profile(
        finder,
        caller,
        subject,
        wanted.search.filter,
        limit=PROFILE_LINES,
        partition=wanted.partition,
        now=wanted.search.asking.now,
    )


async def _later(log: Log, caller: Caller, found: Sequence[Found]) -> dict[UUID, Head[Memory]]:
    """Only those that still stand, and that the caller may know of."""
    heads = {one.head.stream: one.head for one in found}
    later = {}
    for one in found:
        if isinstance(one.head.state, Memory) and (stream := one.head.state.superseded_by or one.hit.followed_by):
            head = heads.get(stream) or await log.head(one.head.address._replace(stream=stream))
            if head and may_see(caller, head.state) and not head.state.is_gone:
                later[one.head.stream] = head
    return later
