"""Idempotency keys: on the event that a request wrote or, if it wrote none, in a receipt."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import orjson
from blake3 import blake3
from psycopg.types.json import Jsonb

from events.domain.access import Caller
from events.errors import AllowanceUsed, IdempotencyKeyReused
from events.store.database import Connection, rows
from events.store.head import Head

RECEIPT_SECONDS = 7 * 86400

FIND = """
SELECT request, stream, seq, task, at, NULL::jsonb FROM events
WHERE workspace = %(workspace)s AND idempotency_key = %(key)s
UNION ALL SELECT request, stream, seq, task, at, counts FROM receipts
WHERE workspace = %(workspace)s AND idempotency_key = %(key)s
"""
RECORD = """INSERT INTO receipts (workspace, idempotency_key, request, stream, seq, task, counts)
    VALUES (%s, %s, %s, %s, %s, %s, %s)"""
OUTLIVE = """INSERT INTO receipts (workspace, idempotency_key, task, at)
    SELECT workspace, idempotency_key, task, at FROM events
    WHERE workspace = %s AND stream = %s AND idempotency_key IS NOT NULL"""


class Idempotency(NamedTuple):
    """Digests of a caller's key, within its scope, and of the request it came with."""

    key: bytes
    request: bytes
    unless_repeated: AllowanceUsed | None = None  # the answer if the key is new

    @classmethod
    def of(
        cls,
        key: str | None,
        scope: Sequence[Any],
        request: Sequence[Any],
        body: bytes = b"",
        *,
        caller: Caller,
    ) -> "Idempotency | None":
        refusal = caller.over_allowance
        if key is None:
            if refusal:
                raise refusal
            return None
        asked = orjson.dumps(request, option=orjson.OPT_SORT_KEYS)
        return cls(blake3(orjson.dumps([key, *scope])).digest(16), blake3(asked + body).digest(16), refusal)


class FirstUse(NamedTuple):
    stream: UUID
    seq: int
    task: UUID | None  # None if it logged no event
    at: datetime
    counts: Any


async def first_use(conn: Connection, workspace: UUID, idempotency: Idempotency | None) -> FirstUse | None:
    if idempotency is None:
        return None
    for request, *first in await rows(conn, FIND, {"workspace": workspace, "key": idempotency.key}):
        if request not in (idempotency.request, None):  # the digest of words that were erased goes with them
            raise IdempotencyKeyReused("This idempotency key was already used for a different request.")
        return FirstUse(*first)
    if idempotency.unless_repeated:
        raise idempotency.unless_repeated
    return None


async def record_unchanged(conn: Connection, idempotency: Idempotency, head: Head[Any]) -> None:
    key, request, _ = idempotency
    await conn.execute(RECORD, (head.workspace, key, request, head.stream, head.seq, None, None))


async def record_erasure(conn: Connection, workspace: UUID, idempotency: Idempotency, task: UUID, counts: Any) -> None:
    await conn.execute(RECORD, (workspace, idempotency.key, idempotency.request, None, None, task, Jsonb(counts)))


async def outlive(conn: Connection, head: Head[Any]) -> None:
    """Keep the keys of a stream whose events are about to be erased, so that no retry stores their words again."""
    await conn.execute(OUTLIVE, (head.workspace, head.stream))


async def expire(conn: Connection) -> None:
    await conn.execute("DELETE FROM receipts WHERE at < now() - %s * interval '1s'", (RECEIPT_SECONDS,))
