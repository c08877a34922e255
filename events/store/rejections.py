"""Texts that a person has rejected, so that none is served again as a new item or under another speaker's name."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from blake3 import blake3

from events.domain.model import Kind, Place
from events.domain.review import Verdict
from events.store.database import Connection, rows
from events.store.head import Head
from events.text.screen import fingerprint


def _digest(kind: Kind, place: Place, text: str) -> bytes:
    return blake3("\0".join((kind, place.partition, place.subject, fingerprint(text))).encode()).digest(16)


async def note(conn: Connection, head: Head[Any], text: str, verdict: Verdict) -> None:
    """The last verdict on a text stands, until its stream is erased."""
    digest = _digest(head.kind, head.state.place, text)
    if verdict == "rejected":
        query = "INSERT INTO rejections VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
        await conn.execute(query, (head.workspace, digest, head.stream))
    else:
        await conn.execute("DELETE FROM rejections WHERE workspace = %s AND digest = %s", (head.workspace, digest))


async def among(conn: Connection, workspace: UUID, kind: Kind, place: Place, texts: Iterable[str]) -> set[str]:
    """Those of the texts that were rejected for this subject and partition."""
    digests = {text: _digest(kind, place, text) for text in texts}
    query = "SELECT digest FROM rejections WHERE workspace = %s AND digest = ANY(%s)"
    rejected = {digest for (digest,) in await rows(conn, query, (workspace, list(digests.values())))}
    return {text for text, digest in digests.items() if digest in rejected}
