"""Searching under a caller's rules: which subjects of each kind, in every workspace that it has."""

from collections.abc import Collection

from events.domain.access import Caller, Verb
from events.domain.model import Kind
from projections.kinds.registry import VIEWS
from projections.search.documents import audit_hits
from projections.search.finder import Finder, Found, Method
from projections.search.query import Scope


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
) -> list[Found]:
    """One ranking of the served items of these kinds."""
    caller.require(Verb.READ)
    subjects = {kind: VIEWS[kind].searched_subjects(caller, subject) for kind in kinds}
    corpora = {kind.value: some for kind, some in subjects.items() if some != []}
    if not corpora or (partition and caller.partition not in (None, partition)):
        return []
    found: list[Found] = []
    for workspace in caller.workspaces:
        scope = Scope(workspace, corpora, subject_prefix, partition or caller.partition)
        found += await finder.find(scope, query, limit=limit, method=method)
    # A score means something only among one workspace's hits; relevance can be compared.
    best = sorted(found, key=lambda one: -one.hit.relevance)[:limit]
    await audit_hits(finder.log, caller, best)
    return best
