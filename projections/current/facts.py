"""A space's facts as they are served: each with a source that still says it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from events.commands import fact_supports
from events.commands.source import Source, Wanted
from events.commands.space import Space
from events.domain.access import Verb
from events.domain.memories.categories import PATH_KIND, FactKind, categories_of
from events.domain.memories.model import Memory, Support
from events.domain.model import Kind
from events.store.head import Head
from projections.current import sources
from projections.current.facets import Condition
from projections.current.offset_pages import Page, page_of
from projections.queried import tables_for


@dataclass(frozen=True)
class Fact:
    head: Head[Memory]
    support: Support
    source: Source

    @property
    def quote(self) -> str:
        """The words it came from: a correction's own, once it has been corrected."""
        memory = self.head.state
        return (self.support.quote if memory.version == 1 else None) or memory.content


async def sourced(space: Space, heads: Sequence[Head[Memory]], labels: Wanted | None = None) -> list[Fact]:
    """Each fact with the source that said it last, of those carrying the labels. One with none is left out."""
    supports = await fact_supports.supports(space.log, space.workspace, heads)
    known = await sources.among(space, {support.source for some in supports.values() for support in some})
    fitting = {stream: source for stream, source in known.items() if source.carries(labels or {})}
    facts = []
    for head in heads:
        if candidates := [support for support in supports[head.stream] if support.source in fitting]:
            latest = max(candidates, key=lambda support: support.said_at)
            facts.append(Fact(head, latest, fitting[latest.source]))
    return facts


async def filter_for(space: Space, kind: FactKind | None, labels: Wanted) -> Condition | None:
    """A condition on `facets`, for the listing and the search index alike."""
    tests: dict[str, list[str]] = {}
    if kind:
        tests["category"] = categories_of(kind)
    if labels:
        tests["sources"] = [stream.hex for stream in await sources.labelled(space, labels)]
    condition = " AND ".join(f"facets->'{facet}' ?| %(facet_{facet})s::text[]" for facet in tests)
    return (condition, {f"facet_{facet}": values for facet, values in tests.items()}) if tests else None


async def list_facts(
    space: Space, *, kind: FactKind | None = None, labels: Wanted, offset: int, limit: int
) -> tuple[Page[Fact], dict[str, int]]:
    """A page of facts, newest first, and how many of each kind carry the labels."""
    space.require(Verb.READ)
    # In this order: what a worker retracts in between is then projected, not missed by both.
    outdated, streams = await fact_supports.outdated(space.log, space.workspace, space.subject)
    tables = await tables_for(space.log, [space.workspace], [Kind.FACT], [space.subject])
    labelled, bound = await filter_for(space, None, labels) or ("true", {})
    served = f"""FROM {tables["current.memories"]} m WHERE {space.condition("m")}
        AND kind = 'fact' AND live AND NOT withheld AND NOT background AND NOT {outdated} AND {labelled}"""
    parameters: dict[str, Any] = space.parameters(**streams, **tables.parameters, **bound)

    counts = Counter[str](dict.fromkeys(("all", *get_args(FactKind)), 0))
    for category, count in await space.log.db.rows(f"SELECT category, count(*) {served} GROUP BY 1", parameters):
        counts.update({"all": count, PATH_KIND[category]: count})
    if kind:
        served += " AND category = ANY(%(categories)s)"
        parameters["categories"] = categories_of(kind)
    query = f"SELECT stream, created_at {served}"
    page = await page_of(space.log.db, query, parameters, "created_at DESC, stream DESC", offset, limit)
    heads, _ = await space.log.sound_heads(space.workspace, [stream for stream, _ in page.items])
    listed = [head for stream, _ in page.items if (head := heads.get(stream))]
    current = [head for head in listed if head.state.live and not head.state.withheld]
    return page.holding(await sourced(space, current, labels)), dict(counts)
