"""Writes the search index. Each function takes the schema, as a replay builds one beside the live one."""

import asyncio
import struct
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
import orjson
from blake3 import blake3
from numpy.typing import NDArray
from pgvector import HalfVector
from pgvector.psycopg import register_vector_async
from psycopg import AsyncConnection, sql

from events.store import database
from events.text.words import terms
from events.text.zones import zone_of
from projections.kinds.view import Layer
from projections.search.cues import asking_share, name_terms, tells_time
from projections.search.entries import Entry, Passage
from projections.search.files import title_of
from projections.search.fitted import Fitted, Sense, fitted
from projections.search.periods import told_periods
from projections.search.traits import MARKED, PINNED, notability_of, traits_of

Vector: TypeAlias = HalfVector
Connection: TypeAlias = AsyncConnection[Any]
Item: TypeAlias = tuple[UUID, UUID, Entry | None, Sequence[Passage]]

MAX_DIMENSION = 4000  # of a halfvec in an HNSW index
OUTSIDE_GRAPH = 4096
"""So many of a workspace's vectors stay out of the HNSW index: scanning them is cheaper than inserting."""

ROWS_A_STATEMENT = 256

_MAX_TERM_COUNT = 16_383
_PASSAGE_COLUMNS = {
    "workspace": "uuid",
    "stream": "uuid",
    "key": "bytea",
    "corpus": "text",
    "partition": "text",
    "subject": "text",
    "speaker": "text",
    "said_at": "timestamptz",
    "thread": "int8",
    "position": "int4",
    "length": "int4",
    "asking": "float4",
    "tells_time": "bool",
    "words": "bytea",  # already in tsvector's binary form
    "embedding": "halfvec",
    "digest": "bytea",
    "text": "bytea",
    "assistant": "bool",
    "superseded": "bool",
    "layer": "int2",
    "told": "bytea",
    "traits": "bytea",
    "notability": "float4",
    "section": "int4",
    "opening": "bool",
    "title": "text",
    "in_graph": "bool",
}


async def configure(conn: Connection) -> None:
    """Prepares a new connection for this package."""
    await register_vector_async(conn)


def as_vector(values: NDArray[np.floating[Any]]) -> Vector:
    return HalfVector(values)


async def create_vector_index(conn: Connection, schema: str, dimension: int) -> None:
    # Even with IF NOT EXISTS, CREATE INDEX would wait for every writer and hold up the next ones.
    name = sql.Identifier(schema, "passages_by_vector").as_string(conn)
    if await (await conn.execute("SELECT WHERE to_regclass(%s) IS NOT NULL", [name])).fetchone() is not None:
        return
    async with conn.transaction():
        await conn.execute(_in(schema, "LOCK {schema}.passages IN SHARE ROW EXCLUSIVE MODE"))
        # A graph that outgrows this memory is built many times more slowly. Workers would need it shared.
        if (await database.rows(conn, "SELECT pg_size_bytes(current_setting('maintenance_work_mem'))"))[0][0] < 2**29:
            await conn.execute("SET LOCAL maintenance_work_mem = '512MB'")
        await conn.execute("SET LOCAL max_parallel_maintenance_workers = 0")
        await conn.execute(
            _in(
                schema,
                "CREATE INDEX IF NOT EXISTS passages_by_vector ON {schema}.passages USING hnsw"
                f" ((embedding::halfvec({dimension:d})) halfvec_ip_ops)"
                " WITH (m = 12, ef_construction = 40) WHERE in_graph",  # half the default's cost to insert
            )
        )
        await conn.execute(_in(schema, "ANALYZE {schema}.passages"))


async def known_vectors(conn: Connection, schema: str, streams: Sequence[tuple[UUID, UUID]]) -> dict[bytes, Vector]:
    """The vectors that these (workspace, stream) pairs already have, by digest."""
    return {
        digest: vector
        for digest, vector in await _of_streams(conn, schema, "digest, embedding", streams)
        if vector is not None
    }


async def stored_digests(conn: Connection, schema: str, workspace: UUID, stream: UUID) -> set[bytes]:
    return {digest for (digest,) in await _of_streams(conn, schema, "digest", [(workspace, stream)])}


async def write(
    conn: Connection, schema: str, items: Sequence[Item], vectors: Mapping[bytes, Vector], model: str | None
) -> None:
    """Makes each stream's rows exactly these, inside the caller's transaction. No entry removes them.

    The caller keeps other writers off these streams, and has given each a row in `progress`.
    """
    entries = {(workspace, stream): (entry, passages) for workspace, stream, entry, passages in items}
    stored = await _of_streams(conn, schema, "workspace, stream, key, subject", list(entries))
    entry_rows, new, gone = await asyncio.to_thread(_changes, entries.values(), stored, vectors)
    removed = [stream for stream, (entry, _) in entries.items() if entry is None]

    if owners := list({(entry.workspace, entry.subject) for entry, _, _ in new} | {(row[0], row[3]) for row in gone}):
        statement = """SELECT {schema}.take_turn(%s::regclass, ARRAY(
            SELECT {schema}.turn_of(w, s) FROM unnest(%s::uuid[], %s::text[]) owner (w, s)))"""
        await conn.execute(
            _in(schema, statement), [sql.Identifier(schema, "passages").as_string(conn), *_columns(owners)]
        )
    key = {"workspace": "uuid", "stream": "uuid", "key": "bytea"}
    for start in range(0, len(gone), ROWS_A_STATEMENT):
        await _delete(conn, schema, "passages", key, [row[:3] for row in gone[start : start + ROWS_A_STATEMENT]])
    await _delete(conn, schema, "entries", {"workspace": "uuid", "stream": "uuid"}, removed)
    if entry_rows:
        await _upsert_entries(conn, schema, entry_rows)

    def rows_from(start: int) -> list[dict[str, Any]]:
        some = new[start : start + ROWS_A_STATEMENT]
        return [_passage_row(entry, key, passage, vectors.get(passage.digest), model) for entry, key, passage in some]

    for start in range(0, len(new), ROWS_A_STATEMENT):
        await _insert_passages(conn, schema, await asyncio.to_thread(rows_from, start))


def _changes(
    entries: Iterable[tuple[Entry | None, Sequence[Passage]]], stored: Sequence[Any], vectors: Mapping[bytes, Vector]
) -> tuple[list[dict[str, Any]], list[tuple[Entry, bytes, Passage]], list[Any]]:
    """The entries' rows, the passages to add, and the stored rows to delete."""
    unclaimed = {row[:3]: row for row in stored}
    entry_rows, new = [], []
    for entry, passages in entries:
        if entry is None:
            continue
        # A passage that a stream repeats is stored once, at its first place.
        keyed = {_key(entry, p, p.digest in vectors): p for p in reversed(passages)}
        entry_rows.append(_entry_row(entry, keyed))
        for key, passage in keyed.items():
            if not unclaimed.pop((entry.workspace, entry.stream, key), None):
                new.append((entry, key, passage))
    return entry_rows, new, list(unclaimed.values())


def _in(schema: str, statement: str) -> sql.Composed:
    return sql.SQL(statement).format(schema=sql.Identifier(schema))


async def _of_streams(conn: Connection, schema: str, columns: str, streams: Sequence[tuple[UUID, UUID]]) -> list[Any]:
    if not streams:
        return []
    # OFFSET 0 keeps this a lookup for each stream, whatever the planner believes of a growing table.
    statement = f"""
        SELECT found.* FROM unnest(%b::uuid[], %b::uuid[]) wanted (w, s), LATERAL (
            SELECT {columns} FROM {{schema}}.passages WHERE workspace = w AND stream = s OFFSET 0
        ) found"""
    return await database.rows(conn, _in(schema, statement).as_string(conn), _columns(streams))


async def _delete(
    conn: Connection, schema: str, table: str, key: Mapping[str, str], rows: Sequence[tuple[Any, ...]]
) -> None:
    if rows:
        arrays = ", ".join(f"%b::{kind}[]" for kind in key.values())
        statement = f"DELETE FROM {{schema}}.{table} WHERE ({', '.join(key)}) IN (SELECT * FROM unnest({arrays}))"
        await conn.execute(_in(schema, statement), _columns(rows), prepare=False)


def _columns(rows: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    return [list(column) for column in zip(*rows, strict=True)]


def _hash(size: int, *parts: object) -> bytes:
    return blake3(orjson.dumps(parts)).digest(length=size)


def _key(entry: Entry, passage: Passage, embedded: bool) -> bytes:
    scope = (entry.corpus, entry.partition, entry.subject)
    said = (entry.speaker, entry.said_at and entry.said_at.timestamp(), entry.thread, entry.position)
    standing = (entry.role, entry.zone, entry.superseded, entry.pinned, entry.standing, entry.layer)
    return _hash(12, scope, said, standing, entry.name, passage.context, passage.text, passage.opening, embedded)


def _entry_row(entry: Entry, passages: Mapping[bytes, Passage]) -> dict[str, Any]:
    return {
        "workspace": entry.workspace,
        "stream": entry.stream,
        "facets": dict(entry.facets),
        "keys": [rf"\x{key.hex()}" for key in passages],
        "starts": [passage.start for passage in passages.values()],
    }


def words_of(entry: Entry, passage: Passage) -> Counter[str]:
    # The title of `2023-09-12.md` is a term that the name does not have.
    name = Counter(terms(entry.name)) | Counter(terms(title_of(entry.name)))
    return name + Counter(terms(f"{entry.speaker}\n{passage.context}\n{passage.text}"))


def guesses_of(entry: Entry, passage: Passage, vector: Vector | None, models: Fitted) -> dict[str, Any]:
    """The columns that only a statement fills. The vector must be the known model's."""
    if entry.said_at is None:
        return {"told": b"", "traits": b"", "notability": 0.0}
    by_assistant = entry.role == "assistant"
    traits = traits_of(models, passage.text, by_assistant, vector.to_numpy() if vector else None)
    guessed = 0.0 if by_assistant or entry.layer is Layer.BEHIND else notability_of(traits)
    return {
        "told": np.array(told_periods(passage.text, entry.said_at, zone_of(entry.zone)), "<f8").tobytes(),
        "traits": traits.astype("<f2").tobytes(),
        "notability": PINNED if entry.pinned else MARKED if entry.standing else guessed,
    }


def _passage_row(
    entry: Entry, key: bytes, passage: Passage, vector: Vector | None, model: str | None
) -> dict[str, Any]:
    words = words_of(entry, passage)
    length = words.total()
    words.update(name_terms(entry.speaker))
    thread = _hash(8, entry.corpus, entry.partition, entry.subject, entry.thread)
    return {
        "workspace": entry.workspace,
        "stream": entry.stream,
        "key": key,
        "corpus": entry.corpus,
        "partition": entry.partition,
        "subject": entry.subject,
        "speaker": entry.speaker,
        "said_at": entry.said_at,
        "thread": int.from_bytes(thread, signed=True) if entry.thread else 0,
        "position": entry.position,
        "length": length,
        "asking": asking_share(passage.text),
        "tells_time": tells_time(passage.text),
        "words": _tsvector(words),
        "embedding": vector,
        "digest": passage.digest,
        "text": passage.text.encode(),
        "assistant": entry.role == "assistant",
        "superseded": entry.superseded,
        "section": int.from_bytes(_hash(4, passage.context), signed=True),
        "layer": int(entry.layer),
        "opening": passage.opening,
        "title": title_of(entry.name),
        **guesses_of(entry, passage, vector if Sense.of(model) is Sense.KNOWN_MODEL else None, fitted()),
    }


def _tsvector(words: Counter[str]) -> bytes:
    lexemes = (term.encode() + struct.pack(">xHH", 1, min(count, _MAX_TERM_COUNT)) for term, count in words.items())
    return struct.pack(">I", len(words)) + b"".join(lexemes)


async def _upsert_entries(conn: Connection, schema: str, rows: list[dict[str, Any]]) -> None:
    statement = """
        INSERT INTO {schema}.entries AS entry
        SELECT * FROM jsonb_populate_recordset(NULL::{schema}.entries, %s::jsonb)
        ON CONFLICT (workspace, stream) DO UPDATE
        SET facets = excluded.facets, keys = excluded.keys, starts = excluded.starts
        WHERE entry IS DISTINCT FROM excluded"""
    await conn.execute(_in(schema, statement), [orjson.dumps(rows).decode()])


async def _insert_passages(conn: Connection, schema: str, rows: list[dict[str, Any]]) -> None:
    statement = """
        SELECT w, (SELECT count(*) FROM {schema}.passages
                   WHERE workspace = w AND NOT in_graph AND embedding IS NOT NULL)
        FROM unnest(%b::uuid[]) w"""
    cursor = await conn.execute(_in(schema, statement), [list({row["workspace"] for row in rows})])
    outside = dict(await cursor.fetchall())
    statement = f"COPY {{schema}}.passages ({', '.join(_PASSAGE_COLUMNS)}) FROM STDIN (FORMAT BINARY)"
    async with cursor.copy(_in(schema, statement)) as copy:
        copy.set_types(list(_PASSAGE_COLUMNS.values()))
        for row in rows:
            embedded = row["embedding"] is not None
            outside[row["workspace"]] += embedded
            row["in_graph"] = embedded and outside[row["workspace"]] > OUTSIDE_GRAPH
            await copy.write_row([row[column] for column in _PASSAGE_COLUMNS])
