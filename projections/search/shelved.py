"""A scope as a process's own copy has it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias
from uuid import UUID

import numpy as np

from events.store.database import Database
from projections.search.candidates import EXACT_LIMIT, Detail, Filter, Pooled, Reader, Row, Scope, Sketch, told_of
from projections.search.corrections import Reading
from projections.search.files import Layout
from projections.search.periods import Span
from projections.search.ranking import Floats, Integers, Pool, Statistics
from projections.search.shelf import WIDE_VECTORS, Shelf
from projections.search.source import Source
from projections.search.store import Connection, Vector
from projections.search.stored import Stored
from projections.search.traits import STANDS_OUT

_ROUGH_A_BREADTH = 5  # so many vectors are compared exactly for each that HNSW would keep in view


class Cached(NamedTuple):
    """A shelf that has just been checked, with the model that it is from."""

    db: Database
    shelf: Shelf
    model: str | None


Index: TypeAlias = Connection | Cached


class Outdated(Exception):
    """The index has lost a passage since the shelf was checked."""


def source_of(
    index: Index,
    scope: Scope,
    where: Filter | None,
    exclude: Sequence[UUID],
    terms: Sequence[str] = (),
    vector: Vector | None = None,
    superseded: bool = False,
) -> Source:
    if isinstance(index, Cached):
        assert where is None, "a shelf has no facets"
        return Shelved(index, scope, exclude, terms, vector, superseded)
    return Stored(index, scope, where, exclude, terms, vector, superseded)


class Shelved:
    """A `Source` that picks what `Stored` would, but has its own way to the nearest vectors where that uses HNSW."""

    def __init__(
        self,
        cached: Cached,
        scope: Scope,
        exclude: Sequence[UUID],
        terms: Sequence[str],
        vector: Vector | None,
        superseded: bool,
    ) -> None:
        self.terms, self.vector = terms, vector
        self._db, self._shelf, _ = cached
        self._scope = scope
        self._columns = cached.shelf.columns
        self._visible = ~self._columns.superseded | superseded
        if exclude:
            self._visible &= ~cached.shelf.of_streams(exclude)
        self._is_usual_view = not (exclude or (superseded and self._columns.superseded.any()))
        self._breadth = 0

    async def size(self) -> tuple[int, int]:
        return self._shelf.size, self._shelf.length

    async def statistics(self, passages: int, length: int) -> Statistics:
        frequencies = [len(places) for places, _ in self._shelf.having(self.terms)]
        return Statistics(passages, length / passages, np.array(frequencies, float))

    async def present(self, terms: Sequence[str]) -> list[str]:
        having = zip(terms, self._shelf.having(terms), strict=True)
        return [term for term, (places, _) in having if len(places) and self._visible[places].any()]

    async def whole(self) -> Pooled | None:
        shelf = self._shelf
        if not len(places := shelf.order[self._visible[shelf.order]]):
            return None
        if not self._is_usual_view or shelf.size > EXACT_LIMIT:
            return self._asked(places, self._unasked(places, with_siblings=False))
        shelf.whole_pool = shelf.whole_pool or self._unasked(places, with_siblings=False)
        return self._asked(places, shelf.whole_pool)

    async def notable(self, most: int, changes: int) -> list[Row]:
        places = self._shelf.by_notability[self._visible[self._shelf.by_notability]]
        stands_out = self._columns.notability[places].astype(float) >= STANDS_OUT
        return list(
            map(self._shelf.row_at, [*places[stands_out][:most].tolist(), *places[~stands_out][:changes].tolist()])
        )

    async def details(self, rows: Sequence[Row]) -> list[Detail | None]:
        shelf, kept = self._shelf, self._shelf.details
        details = [kept.known.get(row[:2]) for row in rows]
        unseen = [row for row, detail in zip(rows, details, strict=True) if detail is None]
        if not unseen:
            return details
        if kept.should_read_all():
            unseen = [row for row in map(shelf.row_at, range(shelf.size)) if row[:2] not in kept.known]
        async with self._db.connection() as conn:
            found = await Reader(conn, self._scope, None, ()).details(unseen, vectors=False)
        read, places = {}, shelf.places_of([row.stream + row.key for row in unseen]).tolist()
        for row, place, detail in zip(unseen, places, found, strict=True):
            if detail is None:
                raise Outdated
            # The shelf's own vector, as a replay may have changed the model since the check.
            read[row[:2]] = detail._replace(vector=shelf.vector_at(place), reading=Reading(detail.text.decode()))
        kept.remember(read)
        return [detail or read[row[:2]] for row, detail in zip(rows, details, strict=True)]

    async def cosines(self, rows: Sequence[Row], vector: Vector) -> Floats:
        return self._shelf.cosines(vector, self._shelf.places_of([row.stream + row.key for row in rows]))

    @asynccontextmanager
    async def picking(self, breadth: int) -> AsyncIterator[None]:
        self._breadth = breadth
        yield

    async def matching(self, groups: Sequence[Sequence[str]], most: int) -> Integers:
        terms = list({term for group in groups for term in group})
        has = {term: np.zeros(self._shelf.size, bool) for term in terms}
        for term, (places, _) in zip(terms, self._shelf.having(terms), strict=True):
            has[term][places] = True
        matches = reduce(np.logical_or, (reduce(np.logical_and, map(has.__getitem__, group)) for group in groups))
        return np.flatnonzero(matches & self._visible)[:most]

    async def nearest(self, count: int, *, in_graph: bool | None = None, replies: bool = True) -> Integers:
        among = self._visible if replies else self._visible & ~self._columns.assistant
        if in_graph is not None:
            among = among & (self._columns.in_graph == in_graph) & self._columns.embedded
        places = np.flatnonzero(among)
        if in_graph:
            assert self.vector is not None
            most = _ROUGH_A_BREADTH * self._breadth
            places = await asyncio.to_thread(self._shelf.roughly_nearest, self.vector, places, most)
        return _least(places, await self._distances(places), count)

    async def nearest_of_streams(self, count: int) -> Integers:
        places = self._shelf.order[(self._visible & ~self._columns.assistant)[self._shelf.order]]
        places = places[np.argsort(await self._distances(places), kind="stable")]
        return places[np.sort(np.unique(self._shelf.item[places], return_index=True)[1])[:count]]

    async def said_in(self, span: Span, count: int, *, among: int) -> Integers:
        said_at = self._columns.said_at
        places = np.flatnonzero(self._visible & (said_at >= span.start) & (said_at <= span.end))
        places = _least(places, said_at[places], among)
        if self.vector is not None:
            return _least(places, await self._distances(places), count)
        matched = (self._counts(places) > 0).sum(axis=1)
        return places[np.lexsort((self._shelf.rank[places], self._columns.length[places], -matched))[:count]]

    async def around(self, threads: Integers, positions: Integers, reach: int, most: int) -> Integers:
        known_threads, order, known = self._shelf.by_message
        wanted = (known_threads.searchsorted(threads) << 33) + positions
        starts, ends = known.searchsorted(wanted - reach), known.searchsorted(wanted + reach, "right")
        spans = (order[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True))
        return np.concatenate([order[:0], *(places[self._visible[places]][:most] for places in spans)])

    def sketch(self, places: Integers) -> Sketch:
        return Sketch(self._shelf.item[places], self._columns.assistant[places], self._columns.thread[places])

    async def pooled(self, places: Integers, *, with_siblings: bool = False) -> Pooled:
        chosen = np.zeros(self._shelf.size, bool)
        chosen[self._shelf.rank[places]] = True
        places = self._shelf.order[np.flatnonzero(chosen)]
        return self._asked(places, self._unasked(places, with_siblings))

    def _asked(self, places: Integers, unasked: Pool) -> Pooled:
        pool = replace(unasked, counts=self._counts(places), similarity=self._cosines(places))
        return Pooled(pool, lambda index: self._shelf.row_at(places.item(index)))

    def _unasked(self, places: Integers, with_siblings: bool) -> Pool:
        """Their pool for no query."""
        columns, streams = self._columns, self._shelf.item[places]
        item = np.cumsum(np.append(0, streams[1:] != streams[:-1]))
        size, said_at = np.bincount(item)[item], columns.said_at[places]
        if with_siblings:
            size = np.where(np.isnan(said_at), self._shelf.siblings[streams], size)
        telling = np.flatnonzero(columns.tells_period[places])
        told = told_of(columns.told[places[telling]].tolist())
        told[:, 0] = telling[told[:, 0].astype(int)]
        return Pool(
            counts=np.zeros((len(places), 0)),
            length=columns.length[places].astype(float),
            similarity=np.full(len(places), np.nan),
            asking=columns.asking[places].astype(float),
            tells_time=columns.tells_time[places],
            speaker=columns.speaker[places].tolist(),
            said_at=said_at,
            thread=columns.thread[places],
            position=columns.position[places].astype(np.int64),
            assistant=columns.assistant[places],
            layer=columns.layer[places],
            traits=columns.traits.take(places, axis=0).astype(float),
            told=told,
            layout=Layout(
                item=item,
                size=size,
                section=item if len(places) == item[-1] + 1 else _numbered((item << 32) + columns.section[places]),
                opening=columns.opening[places],
                title=columns.title[places].tolist(),
            ),
        )

    def _counts(self, places: Integers) -> Floats:
        rows = np.full(self._shelf.size, len(places), np.int32)  # the last row takes those that are not wanted
        rows[places] = np.arange(len(places))
        counts = np.zeros((len(places) + 1, len(self.terms)))
        for column, (having, times) in enumerate(self._shelf.having(self.terms)):
            counts[rows[having], column] = times
        return counts[:-1]

    @cached_property
    def _known_cosines(self) -> Floats:
        return np.full(self._shelf.size, np.inf)

    def _cosines(self, places: Integers) -> Floats:
        if self.vector is None:
            return np.full(len(places), np.nan)
        unknown = places[np.isinf(self._known_cosines[places])]
        self._known_cosines[unknown] = self._shelf.cosines(self.vector, unknown)
        return self._known_cosines[places]

    async def _distances(self, places: Integers) -> Floats:
        """Infinite without a vector, as Postgres puts nulls last."""
        many = len(places) > WIDE_VECTORS  # which would hold up the event loop
        cosines = await asyncio.to_thread(self._cosines, places) if many else self._cosines(places)
        return np.where(np.isnan(cosines), np.inf, -cosines)


def _numbered(values: Integers) -> Integers:
    return np.unique(values, return_inverse=True)[1]


def _least(places: Integers, values: Floats, count: int) -> Integers:
    """The earlier place wins a tie."""
    if len(places) <= count:
        return places
    near = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return places[near[np.argsort(values[near], kind="stable")[:count]]]
