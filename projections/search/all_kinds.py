"""One search over every kind of item."""

from collections.abc import Collection

from events.commands import documents
from events.domain.access import Caller
from events.domain.model import MEMORY_KINDS, Kind
from events.store.log import Log
from projections.current import memories, procedures
from projections.search.finder import Finder, Found, Method
from projections.search.retrieval import retrieve

KINDS = (*documents.KINDS, Kind.PATH_FILE, *MEMORY_KINDS, Kind.PROCEDURE)


async def search_everything(
    finder: Finder,
    caller: Caller,
    query: str,
    *,
    kinds: Collection[Kind] = KINDS,
    subject: str | None = None,
    partition: str | None = None,
    limit: int,
    method: Method = "hybrid",
) -> list[Found]:
    if any(kind in documents.KINDS for kind in kinds):
        caller.check_partition(partition)
    return await retrieve(
        finder, caller, kinds, query, limit=limit, method=method, subject=subject, partition=partition
    )


async def withheld_count(log: Log, caller: Caller, subject: str | None) -> int:
    """Of every kind and partition, whichever were searched."""
    hidden = await memories.count_withheld(log, caller, MEMORY_KINDS, subject)
    return hidden + await procedures.withheld_count(log, caller, subject)
