"""Searching the Memory API's memories, and a subject's profile."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from events.domain.access import Caller
from events.domain.memories.model import Memory
from events.domain.model import Kind
from events.store.head import Head
from projections.current import memory_conditions
from projections.current.facets import MemoryFilter
from projections.current.memories import Whose
from projections.current.memory_conditions import Matched, Wanted, is_only_subject, sole_subject
from projections.search.finder import MAX_QUERY_CHARACTERS, Finder, Found, Method, Profiled
from projections.search.query import PLAINLY, Asking
from projections.search.retrieval import retrieve, scopes

NEAR_MEMORIES = 3
NEAR_SIMILARITY = 0.3  # low, since a new value often shares few words with the old one


@dataclass(frozen=True, kw_only=True)
class Search:
    whose: Whose
    query: str
    limit: int
    method: Method = "hybrid"
    filter: MemoryFilter = field(default_factory=MemoryFilter)
    asking: Asking = PLAINLY


async def search(finder: Finder, caller: Caller, wanted: Search, *, partition: str | None = None) -> list[Found]:
    return await retrieve(
        finder,
        caller,
        [Kind.MEMORY],
        wanted.query,
        limit=wanted.limit,
        method=wanted.method,
        subject=wanted.whose.subject,
        subject_prefix=wanted.whose.prefix,
        partition=partition,
        where=wanted.filter.condition(),
        asking=wanted.asking,
    )


async def search_among(
    finder: Finder, caller: Caller, query: str, wanted: Wanted, *, limit: int, asking: Asking = PLAINLY
) -> list[tuple[Found, Matched]]:
    """Among the memories that meet a condition, whichever subjects they have."""
    subject, where, places = sole_subject(wanted), None, None
    if not is_only_subject(wanted):
        places = await memory_conditions.matching(finder.log, caller, wanted)
        if not places:
            return []
        where = "stream::uuid IN (SELECT unnest(%(among)s::uuid[]))", {"among": list(places)}
    found = await retrieve(
        finder, caller, [Kind.MEMORY], query, limit=limit, subject=subject, where=where, asking=asking
    )
    return [(one, Matched.of(one.head, places[one.head.stream] if places else ())) for one in found]


async def near(finder: Finder, caller: Caller, head: Head[Memory]) -> list[Found]:
    """Its subject's earlier memories that say something like it, and so may be out of date."""
    memory, place = head.state, head.state.place
    query, limit = memory.content[:MAX_QUERY_CHARACTERS], 3 * NEAR_MEMORIES
    found = await retrieve(
        finder, caller, [Kind.MEMORY], query, limit=limit, subject=place.subject, partition=place.partition
    )
    return [
        one
        for one in found
        if one.head.workspace == head.workspace
        and one.head.state.place.partition == place.partition
        and one.head.state.created_at < memory.created_at
        and (one.hit.similarity is None or one.hit.similarity >= NEAR_SIMILARITY)
    ][:NEAR_MEMORIES]


async def profile(
    finder: Finder,
    caller: Caller,
    subject: str,
    wanted: MemoryFilter,
    *,
    limit: int,
    partition: str | None = None,
    now: datetime | None = None,
) -> list[Profiled]:
    """Pinned memories, then standing constraints, then who the subject is."""
    where = wanted.condition()
    within = scopes(caller, [Kind.MEMORY], subject=subject, partition=partition)
    found = [one for scope in within for one in await finder.profile(scope, limit=limit, where=where)]
    today = (now or datetime.now(UTC)).date()
    return [one for one in found if one.sort == "pinned" or not _has_lapsed(one.head.state, today)][:limit]


def _has_lapsed(memory: Memory, today: date) -> bool:
    return bool(memory.gist and memory.gist.has_ended(today))
