"""A scope as Postgres has it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
from psycopg.types.json import Json

from projections.search.candidates import DISTANCE, MATCHED, Pooled, Reader, Row, Sketch
from projections.search.periods import Span
from projections.search.ranking import Floats, Integers, Statistics
from projections.search.store import Vector
from projections.search.traits import STANDS_OUT

_SETTINGS: dict[str, object] = {
    # The scope is known to be large, whatever the planner estimates: it is to use HNSW and GIN.
    "enable_sort": "off",
    "enable_seqscan": "off",
    "jit": "off",
    "plan_cache_mode": "force_custom_plan",
}
# Before pgvector 0.8, HNSW cannot go on past rows outside the scope. Where it then finds too few, the scope is scanned.
_CONFIGURE = """
    SELECT set_config(key, value, true) FROM json_each_text(%(_settings)s) UNION ALL
    SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true) FROM pg_extension
    WHERE extname = 'vector' AND NOT starts_with(extversion, '0.7.')"""


class Stored(Reader):
    """A `Source`. A passage's place is its number among those fetched so far."""

    @cached_property
    def _fetched(self) -> list[Row]:
        return []

    async def size(self) -> tuple[int, int]:
        totals = "coalesce(sum(passages), 0)::bigint, coalesce(sum(length), 0)::bigint"
        [(passages, length)] = await self.fetch(f"SELECT {totals} FROM search.sizes WHERE {{scope}}")
        return passages, length

    async def statistics(self, passages: int, length: int) -> Statistics:
        statement = """
            SELECT (SELECT coalesce(sum(passages), 0) FROM search.terms WHERE term = wanted AND {scope})
            FROM unnest(%(_terms)s::text[]) WITH ORDINALITY terms (wanted, place) ORDER BY place"""
        frequencies = [count for (count,) in await self.fetch(statement)]
        return Statistics(passages, length / passages, np.array(frequencies, float).clip(max=passages))

    async def present(self, terms: Sequence[str]) -> list[str]:
        """Quick for terms that are common or absent."""
        statement = """
            SELECT wanted FROM unnest(%(_wanted)s::text[]) wanted
            WHERE CASE WHEN EXISTS (SELECT FROM search.terms WHERE term = wanted AND {scope} OFFSET 0)
            THEN EXISTS (
                SELECT FROM search.passages p
                WHERE wanted = ANY(tsvector_to_array(words)) AND {visible} OFFSET 0
            ) END"""
        return [term for (term,) in await self.fetch(statement, _wanted=list(terms))]

    async def whole(self) -> Pooled | None:
        return Pooled.of(rows, self.terms) if (rows := sorted(await self.rows())) else None

    async def notable(self, most: int, changes: int) -> list[Row]:
        notable = "SELECT * FROM search.passages p WHERE {visible} AND notability > 0"
        source = f"""(
            ({notable} AND notability >= {STANDS_OUT}
             ORDER BY notability DESC, said_at DESC, key, stream LIMIT %(_most)s)
            UNION ALL ({notable} AND notability < {STANDS_OUT} ORDER BY said_at DESC, key, stream LIMIT {changes:d})
        ) p"""
        return await self.rows(source, _most=most)

    async def cosines(self, rows: Sequence[Row], vector: Vector) -> Floats:
        statement = f"""SELECT key, -({DISTANCE}) FROM search.passages
            WHERE workspace = %(_workspace)s AND stream = %(_stream)s AND key = ANY(%(_keys)b::bytea[])"""
        keys = [row.key for row in rows]
        found = dict(await self.fetch(statement, _vector=vector, _stream=UUID(bytes=rows[0].stream), _keys=keys))
        return np.array([found.get(key) for key in keys], float)

    @asynccontextmanager
    async def picking(self, breadth: int) -> AsyncIterator[None]:
        async with self._conn.transaction(force_rollback=True):  # which undoes the settings
            await self.fetch(_CONFIGURE, _settings=Json(_SETTINGS | {"hnsw.ef_search": breadth}))
            yield

    async def matching(self, groups: Sequence[Sequence[str]], most: int) -> Integers:
        subjects = list(self.scope.corpora.values())
        source = f"""(
            SELECT * FROM search.passages WHERE words @@ %(_words)s::tsquery
            AND ARRAY[workspace] @> ARRAY[%(_workspace)s]
            {"" if None in subjects else "AND ARRAY[subject] && %(_named)s::text[]"} OFFSET 0
        ) p WHERE {{visible}} LIMIT {most:d}"""
        words = " | ".join(" & ".join(f"'{term}'" for term in group) for group in groups)
        return await self._picked(source, _words=words, _named=[one for some in subjects for one in some or ()])

    async def nearest(self, count: int, *, in_graph: bool | None = None, replies: bool = True) -> Integers:
        assert self.vector is not None
        kind = f"halfvec({self.vector.dimensions():d})"
        distance = f"embedding::{kind} <#> %(_vector)b::{kind}" if in_graph else DISTANCE
        condition = {None: "", True: " AND in_graph", False: " AND NOT in_graph AND embedding IS NOT NULL"}[in_graph]
        condition += "" if replies else " AND NOT assistant"
        nearest = f"SELECT * FROM search.passages p WHERE {{visible}}{condition} ORDER BY {distance} LIMIT {count:d}"
        return await self._picked(f"({nearest}) nearest")

    async def nearest_of_streams(self, count: int) -> Integers:
        source = f"""(
            SELECT DISTINCT ON (stream) * FROM search.passages p WHERE {{visible}} AND NOT assistant
            ORDER BY stream, {DISTANCE}, key
        ) best ORDER BY {DISTANCE}, stream LIMIT {count:d}"""
        return await self._picked(source)

    async def said_in(self, span: Span, count: int, *, among: int) -> Integers:
        closest = f"length({MATCHED}) DESC, length, stream, key" if self.vector is None else DISTANCE
        source = f"""(
            SELECT * FROM search.passages p WHERE {{visible}}
            AND said_at BETWEEN to_timestamp(%(_from)s) AND to_timestamp(%(_to)s) LIMIT {among:d}
        ) said ORDER BY {closest} LIMIT {count:d}"""
        return await self._picked(source, _from=span.start, _to=span.end)

    async def around(self, threads: Integers, positions: Integers, reach: int, most: int) -> Integers:
        source = f"""unnest(%(_threads)b::bigint[], %(_positions)b::bigint[]) message (t, n), LATERAL (
            SELECT * FROM (
                SELECT * FROM search.passages WHERE workspace = %(_workspace)s AND thread <> 0 AND thread = t
                AND position BETWEEN n - {reach:d} AND n + {reach:d} OFFSET 0
            ) p WHERE {{visible}} LIMIT {most:d}
        ) found"""
        return await self._picked(source, _threads=threads.tolist(), _positions=positions.tolist())

    def sketch(self, places: Integers) -> Sketch:
        return Sketch.of(self._rows_at(places))

    def _rows_at(self, places: Integers) -> list[Row]:
        return [self._fetched[place] for place in places.tolist()]

    async def pooled(self, places: Integers, *, with_siblings: bool = False) -> Pooled:
        rows = sorted({row[:2]: row for row in self._rows_at(places)}.values())
        rows = await self._with_siblings(rows) if with_siblings else rows
        return Pooled.of(rows, self.terms)

    async def _with_siblings(self, rows: list[Row]) -> list[Row]:
        """The same rows, with the size of each file."""
        statement = """
            SELECT uuid_send(s), (SELECT cardinality(keys) FROM search.entries
                                  WHERE workspace = %(_workspace)s AND stream = s)
            FROM unnest(%(_streams)b::uuid[]) s"""
        files = [UUID(bytes=stream) for stream in {row.stream for row in rows if row.said_at is None}]
        sizes = dict(await self.fetch(statement, _streams=files)) if files else {}
        return [row._replace(siblings=size) if (size := sizes.get(row.stream)) else row for row in rows]

    async def _picked(self, source: str, **parameters: Any) -> Integers:
        rows = await self.rows(source, **parameters)
        self._fetched.extend(rows)
        return np.arange(len(self._fetched) - len(rows), len(self._fetched))
