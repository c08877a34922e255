"""One search over every kind of item."""

from collections.abc import Collection

from events.commands import documents
from events.domain.access import Caller
from events.domain.model import Kind
from events.store.log import Log
from projections.current.facets import Condition
from projections.current.live_items import count_withheld
from projections.kinds.registry import REVIEWED, SEARCHED_KINDS
from projections.search.finder import Finder, Found, Method
from projections.search.query import PLAINLY, Asking
from projections.search.retrieval import retrieve


async def search_everything(
    finder: Finder,
    caller: Caller,
    query: str,
    *,
    kinds: Collection[Kind] = SEARCHED_KINDS,
    subject: str | None = None,
    partition: str | None = None,
    limit: int,
    method: Method = "hybrid",
    where: Condition | None = None,
    asking: Asking = PLAINLY,
) -> list[Found]:
    if any(kind in documents.KINDS for kind in kinds):
        caller.check_partition(partition)
    return await retrieve(
        finder,
        caller,
        kinds,
        query,
        limit=limit,
        method=method,
        subject=subject,
        partition=partition,
        where=where,
        asking=asking,
    )


async def withheld_count(log: Log, caller: Caller, subject: str | None) -> int:
    """Of every kind and partition, whichever were searched."""
    return sum([await count_withheld(log, caller, view.kinds, subject) for view in REVIEWED])
