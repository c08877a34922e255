"""A file's retained versions."""

from datetime import datetime
from typing import Any, NamedTuple

from events.domain.files.model import File
from events.store.head import Head
from events.store.log import Log
from projections.runner import project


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

    async def stored() -> list[Any]:
        return await log.db.rows(
            f"""SELECT {", ".join(Version._fields)} FROM history.versions
            WHERE workspace = %s AND stream = %s AND version BETWEEN %s AND %s ORDER BY version DESC LIMIT %s""",
            (head.workspace, head.stream, log.oldest_version(head), head.state.version, limit),
        )

    found = await stored()
    if not found or found[0][0] != head.state.version:
        await project(log, head.workspace, [head.stream])
        found = await stored()
    return [Version(*row) for row in found]
