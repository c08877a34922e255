"""Searching under a caller's rules: which subjects of each kind, in every workspace that it has."""

from collections.abc import Collection

from events.domain.access import Caller, Verb
from events.domain.model import Kind
from projections.search.documents import audit_hits
from projections.search.finder import Finder, Found, Method
from projections.search.query import Scope
from projections.search.searchable import TEAM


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
    """One ranking of the served items of these kinds. Shared procedures belong to every subject."""
    caller.require(Verb.READ)
    corpora = {kind.value: subjects for kind in kinds if (subjects := _subjects(caller, kind, subject)) != []}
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


def _subjects(caller: Caller, kind: Kind, subject: str | None) -> list[str] | None:
    if kind is not Kind.PROCEDURE:
        return caller.readable_subjects([subject] if subject else None)
    owner = caller.subject or subject
    return None if owner is None else [TEAM, owner] if subject in (None, owner) else [TEAM]
