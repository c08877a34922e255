"""What all read models share: a schema of their own, progress for each stream, and the locks that allow a swap."""

from collections.abc import Collection, Sequence
from typing import Any, Literal
from uuid import UUID

from events.store.database import Connection, records, rows
from events.store.head import Head
from projections.read_model import ReadModel

PROGRESS_TABLE = """
CREATE TABLE progress (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    seq bigint NOT NULL,
    base_seq bigint NOT NULL,
    shortfall text, -- 'waiting' or 'failed' while passages lack vectors
    PRIMARY KEY (workspace, stream)
) WITH (fillfactor = 80);
CREATE INDEX progress_shortfall ON progress (shortfall) WHERE shortfall IS NOT NULL;
ALTER TABLE progress ADD FOREIGN KEY (workspace, stream) REFERENCES stream_keys ON DELETE CASCADE;
"""


async def create(conn: Connection, read_model: ReadModel, schema: str, embedding_model: str) -> None:
    """Create an empty read model, in the caller's transaction."""
    await conn.execute(f"CREATE SCHEMA {schema}")
    await run_in(conn, schema, PROGRESS_TABLE + read_model.tables)
    await conn.execute("DELETE FROM read_models WHERE schema = %s", (schema,))
    await conn.execute(
        "INSERT INTO read_models (schema, model, version, bridged_to) VALUES (%s, %s, %s, %s)",
        (schema, embedding_model if read_model.embeds else None, read_model.version, read_model.version),
    )


async def run_in(conn: Connection, schema: str, statements: str) -> None:
    """Run SQL that names no schema, in the caller's transaction."""
    [(path,)] = await rows(conn, "SELECT current_setting('search_path')")
    await conn.execute(
        f"SET LOCAL search_path = {schema}, {path}; {statements}\n; SET LOCAL search_path = {path}", prepare=False
    )


async def exists(conn: Connection, schema: str) -> bool:
    return bool(await rows(conn, "SELECT FROM pg_namespace WHERE nspname = %s", (schema,)))


async def model_of(conn: Connection, schema: str) -> str | None:
    found = await rows(conn, "SELECT model FROM read_models WHERE schema = %s", (schema,))
    return found[0][0] if found else None


async def hold(conn: Connection, schemas: Sequence[str], use: Literal["read", "write"], *, alone: bool = False) -> None:
    """Keep read models from being swapped until commit. A replay holds them `alone` to swap them."""
    lock = "pg_advisory_xact_lock" if alone else "pg_advisory_xact_lock_shared"
    keys = [f"{use} {schema}" for schema in schemas]
    await conn.execute(f"SELECT {lock}(hashtextextended(key, 0)) FROM unnest(%s::text[]) key", (keys,))


async def advance(
    conn: Connection,
    schema: str,
    workspace: UUID,
    heads: Collection[Head[Any]],
    shortfalls: dict[UUID, str] | None = None,
) -> list[Head[Any]]:
    """Record progress, and return the pinned heads whose rows the caller must now write.

    Progress never goes back, and its row lock keeps other writers off the stream until commit.
    """
    reached = [
        {
            "stream": head.stream,
            "seq": head.seq,
            "base_seq": head.base_seq,
            "shortfall": (shortfalls or {}).get(head.stream),
        }
        for head in heads
    ]
    moved = await rows(
        conn,
        f"""INSERT INTO {schema}.progress AS p SELECT %s, r.* FROM json_to_recordset(%s)
            AS r (stream uuid, seq bigint, base_seq bigint, shortfall text) ORDER BY stream
        ON CONFLICT (workspace, stream) DO UPDATE
        SET seq = excluded.seq, base_seq = excluded.base_seq, shortfall = excluded.shortfall
        WHERE (p.seq, p.base_seq, p.shortfall IS NULL) < (excluded.seq, excluded.base_seq, true)
        RETURNING stream""",
        (workspace, records(reached)),
    )
    streams = {stream for (stream,) in moved}
    return [head for head in heads if head.stream in streams]


async def reached(
    conn: Connection, schema: str, workspace: UUID, streams: Collection[UUID]
) -> dict[UUID, tuple[int, int, str | None]]:
    """Each stream's seq, base seq and shortfall in a read model."""
    query = f"SELECT stream, seq, base_seq, shortfall FROM {schema}.progress WHERE workspace = %s AND stream = ANY(%s)"
    return {
        stream: (seq, base, short) for stream, seq, base, short in await rows(conn, query, (workspace, list(streams)))
    }
