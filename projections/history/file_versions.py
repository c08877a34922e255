"""A file's retained versions."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from events.domain.files.model import File
from events.store.head import Head
from events.store.log import Log
from projections.queried import Tables, tables_with


class Version(NamedTuple):
    version: int
    size: int
    content_hash: bytes
    op: str
    author: str | None
    principal: str
    at: datetime


async def versions(log: Log, head: Head[File], limit: int) -> list[Version]:
    """Newest first, starting at `head`."""

    async def stored(tables: Tables) -> list[Any]:
        return await log.db.rows(
            f"""SELECT {", ".join(Version._fields)} FROM {tables["history.versions"]} v
            WHERE workspace = %(workspace)s AND stream = %(stream)s AND version BETWEEN %(oldest)s AND %(newest)s
            ORDER BY version DESC LIMIT %(limit)s""",
            {
                "workspace": head.workspace,
                "stream": head.stream,
                "oldest": log.oldest_version(head),
                "newest": head.state.version,
                "limit": limit,
                **tables.parameters,
            },
        )

    found = await stored(Tables())
    if not found or found[0][0] != head.state.version:
        found = await stored(await tables_with(log, {head.workspace: [head.stream]}, ["history"]))
    return [Version(*row) for row in found]


async def signers(log: Log, head: Head[Any], wanted: Collection[int]) -> dict[int, str]:
    """The id of the key that wrote each of these versions, whatever name it gave. Empty for a person."""
    query = """SELECT v, key_id FROM unnest(%s::bigint[]) v, LATERAL (
        SELECT key_id FROM events WHERE workspace = %s AND stream = %s AND seq >= v AND version >= v
        ORDER BY seq LIMIT 1) e"""
    return dict(await log.db.rows(query, (list(wanted), head.workspace, head.stream)))
