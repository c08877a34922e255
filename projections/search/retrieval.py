"""Searching under a caller's rules: which subjects of each kind, in every workspace that it has."""

from collections.abc import Collection, Iterable

from events.domain.access import Caller, Verb
from events.domain.model import Kind
from projections.current.facets import Condition
from projections.kinds.registry import VIEWS
from projections.search.documents import audit_hits
from projections.search.finder import Finder, Found, Method
from projections.search.query import PLAINLY, Asking, Scope


async def retrieve(
    finder: Finder,
    caller: Caller,
    kinds: Collection[Kind],
    query: str,
    *,
    limit: int,
    method: Method = "hybrid",
    subject: str | None = None,
    subject_prefix: str = "",
    partition: str | None = None,
    where: Condition | None = None,
    asking: Asking = PLAINLY,
) -> list[Found]:
    """One ranking of the served items of these kinds."""
    found: list[Found] = []
    for scope in scopes(caller, kinds, subject=subject, subject_prefix=subject_prefix, partition=partition):
        found += await finder.find(scope, query, limit=limit, method=method, where=where, asking=asking)
    best = merged(found, limit)
    await audit_hits(finder.log, caller, best)
    return best


def merged(found: Iterable[Found], limit: int) -> list[Found]:
    """A score means something only among the hits of one ranking; relevance can be compared."""
    return sorted(found, key=lambda one: -one.hit.relevance)[:limit]


def scopes(
    caller: Caller, kinds: Collection[Kind], *, subject: str | None, subject_prefix: str = "", partition: str | None
) -> list[Scope]:
    caller.require(Verb.READ)
    subjects = {kind: VIEWS[kind].searched_subjects(caller, subject) for kind in kinds}
    corpora = {kind.value: some for kind, some in subjects.items() if some != []}
    if not corpora or (partition and caller.partition not in (None, partition)):
        return []
    return [Scope(one, corpora, subject_prefix, partition or caller.partition) for one in caller.workspaces]
