"""Searching documents, of which the current version of each memory file is one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4

from events.commands.documents import KINDS, id_of
from events.domain.access import Caller, Verb
from events.errors import Invalid
from events.identity import audit
from events.store.audit_trail import Shown
from events.store.log import Log
from projections.current.facets import DocumentFilter, facets_of
from projections.search.finder import Finder, Found
from projections.search.query import Scope

CANDIDATES_A_HIT = 4  # when time or distance has a say
DAY_SECONDS = 86400


@dataclass(frozen=True, kw_only=True)
class Timeliness:
    """How much a document's age since creation (recency) and since its last change (freshness) count."""

    recency_weight: float = 0
    half_life_days: float = 30
    freshness_weight: float = 0
    freshness_half_life_days: float = 14

    def __post_init__(self) -> None:
        if self.recency_weight + self.freshness_weight > 1 + 1e-9:
            raise Invalid("recency_weight and freshness_weight must add up to at most 1.")

    def blend(self, found: Found, now: float) -> float:
        def decayed(since: float, half_life: float) -> float:
            return float(0.5 ** (max(now - since, 0) / DAY_SECONDS / half_life))

        return (
            (1 - self.recency_weight - self.freshness_weight) * found.hit.relevance
            + self.recency_weight * decayed(facets_of(found.head)["created"], self.half_life_days)
            + self.freshness_weight * decayed(found.head.state.updated_at.timestamp(), self.freshness_half_life_days)
        )


async def audit_hits(log: Log, caller: Caller, found: Iterable[Found]) -> None:
    """Record the documents among one search's hits."""
    heads = (one.head for one in found if one.head.kind in KINDS)
    shown = [Shown(head.workspace, head.stream, id_of(head)) for head in heads]
    await audit.record(log.db, caller, "search_hit", shown, query_id=uuid4())


async def search_documents(
    finder: Finder,
    caller: Caller,
    query: str,
    *,
    entity: str | None,
    partition: str | None,
    where: DocumentFilter,
    limit: int,
    timeliness: Timeliness,
    offset: int = 0,
    max_distance: float | None = None,
) -> list[tuple[Found, float]]:
    """The best documents, each with a score from 0 to 1."""
    caller.require(Verb.READ)
    caller.check_partition(partition)
    condition = where.condition()
    subjects = caller.readable_subjects(None if entity is None else caller.subjects_named(entity))
    if subjects == [] or (partition and caller.partition not in (None, partition)):
        return []
    scope = Scope(caller.workspace, {kind.value: subjects for kind in KINDS}, partition=partition or caller.partition)
    timely = bool(timeliness.recency_weight or timeliness.freshness_weight)
    wanted = offset + (limit * CANDIDATES_A_HIT if timely or max_distance is not None else limit)
    found = await finder.find(scope, query, limit=wanted, where=condition)
    if max_distance is not None:
        found = [one for one in found if one.hit.similarity is not None and 1 - one.hit.similarity <= max_distance]
    now = datetime.now(UTC).timestamp()
    scored = [(one, timeliness.blend(one, now)) for one in found]
    best = (sorted(scored, key=lambda pair: -pair[1]) if timely else scored)[offset : offset + limit]
    await audit_hits(finder.log, caller, [one for one, _ in best])
    return best
