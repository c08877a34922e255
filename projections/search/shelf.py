"""A scope's passages as arrays in a process's memory. Pure: no database, model or clock."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from projections.search.candidates import EXACT_LIMIT, Row
from projections.search.ranking import Integers, Pool
from projections.search.shelf_columns import KEY_BYTES, STREAM_BYTES, Batch, Columns, Flags, Postings, hashed
from projections.search.shelf_details import KeptDetails, Name, room_for_details
from projections.search.store import Vector

_PASSAGE_BYTES = 300  # its share of every array, vector and terms aside
_POOL_BYTES, _ROW_BYTES = 500, 450
_TERM_BYTES = 14
WIDE_VECTORS = 10_000
"""Up to so many vectors are kept as float32, which takes twice the room and is quicker to scan."""

_BLOCK = 256  # vectors widened at a time, so that they stay in the processor's cache


class Shelf:
    """Its passages never change: a write gives a new shelf. Only what is remembered of them does."""

    def __init__(self, passages: Batch) -> None:
        """The postings must be in the order of their terms."""
        self.columns, self._vectors, self._postings = passages
        columns = self.columns
        self.size, self.length = len(columns.mark), int(columns.length.sum())
        self.fingerprint = int(np.bitwise_xor.reduce(columns.mark))
        self.order = np.argsort(columns.name, kind="stable")
        """The places, in the order of their rows."""
        self.rank = np.empty_like(self.order)
        self.rank[self.order] = np.arange(self.size)
        self._names = columns.name[self.order]
        streams = self._names.astype(f"S{STREAM_BYTES}")
        self.item = (np.cumsum(np.append(True, streams[1:] != streams[:-1])) - 1)[self.rank]
        """The same number for the passages of one stream."""
        self.siblings = np.bincount(self.item)
        self.details = KeptDetails(self.size, self.length)
        self.profile: tuple[list[Row], list[Any]] | None = None
        """The notable rows, and the lines that were made of them."""
        self.whole_pool: Pool | None = None
        """Of all that is not superseded, for no query."""
        self._rows: dict[int, Row] = {}
        self.most_bytes = bytes_for(self.size, len(self._postings.term), self._vectors.shape[1])

    @property
    def weight(self) -> int:
        return self.most_bytes - self.details.room + self.details.weight

    @classmethod
    def of(cls, before: "Shelf | None", kept: Flags | None, added: Sequence[Batch]) -> "Shelf":
        """The passages of `before` that are kept (None is all), and then these. Some passage must be left."""
        old = [before._only(kept)] if before else []
        parts = [*old, *added]
        starts = np.cumsum([0, *(len(part.vectors) for part in parts)]).tolist()
        kind = np.float32 if starts[-1] <= WIDE_VECTORS else np.float16
        vectors: NDArray[Any] = np.zeros((starts[-1], max(part.vectors.shape[1] for part in parts)), kind)
        for part, start in zip(parts, starts, strict=False):
            vectors[start : start + len(part.vectors), : part.vectors.shape[1]] = part.vectors
        lists = [p.postings._replace(place=p.postings.place + start) for p, start in zip(parts, starts, strict=False)]
        order = np.argsort(np.concatenate([one.term for one in lists]), kind="stable")  # quick on what is in order
        postings = Postings._make(np.concatenate(column)[order] for column in zip(*lists, strict=True))
        return cls(Batch(Columns.joined([part.columns for part in parts]), vectors, postings))

    def _only(self, kept: Flags | None) -> Batch:
        if kept is None:
            return Batch(self.columns, self._vectors, self._postings)
        term, place, times = Postings._make(column[kept[self._postings.place]] for column in self._postings)
        places = np.cumsum(kept, dtype=np.int32) - 1
        return Batch(self.columns.only(kept), self._vectors[kept], Postings(term, places[place], times))

    def having(self, terms: Sequence[str]) -> list[tuple[NDArray[np.int32], NDArray[np.int16]]]:
        """For each term, the places that have it, and how often."""
        hashes, (known, place, times) = hashed(terms), self._postings
        spans = zip(known.searchsorted(hashes).tolist(), known.searchsorted(hashes, "right").tolist(), strict=True)
        return [(place[start:end], times[start:end]) for start, end in spans]

    def cosines(self, vector: Vector, places: Integers) -> NDArray[np.float64]:
        """NaN where there is no vector. Each is summed by itself, so equal vectors tie wherever they stand."""
        cosines, query = np.full(len(places), np.nan), vector.to_numpy().astype(np.float32)
        if not self._vectors.shape[1]:
            return cosines
        if self._vectors.dtype == np.float32 and 2 * len(places) > self.size:
            cosines[:] = np.vecdot(self._vectors, query)[places]
        else:
            for start in range(0, len(places), _BLOCK):
                block = self._vectors.take(places[start : start + _BLOCK], axis=0)
                cosines[start : start + _BLOCK] = _dot(block, query)
        cosines[~self.columns.embedded[places]] = np.nan
        return cosines

    def roughly_nearest(self, vector: Vector, places: Integers, count: int) -> Integers:
        """Those whose vectors have the most signs in common with this one. It is many times quicker than `cosines`."""
        if len(places) <= count:
            return places
        unlike = np.zeros(self.size, np.uint16)
        for signs, wanted in zip(self._signs, _signs_of(vector.to_numpy().astype(np.float32)[np.newaxis]), strict=True):
            unlike += np.bitwise_count(signs ^ wanted)
        unlike = unlike[places]
        edge = np.bincount(unlike).cumsum().searchsorted(count)
        nearer = np.flatnonzero(unlike < edge)
        return places[np.sort(np.append(nearer, np.flatnonzero(unlike == edge)[: count - len(nearer)]))]

    @cached_property
    def _signs(self) -> NDArray[np.uint64]:
        return _signs_of(self._vectors)

    def places_of(self, names: Sequence[bytes]) -> Integers:
        """-1 for a passage that it lacks."""
        wanted = np.array(names, self._names.dtype)
        at = self._names.searchsorted(wanted).clip(max=self.size - 1)
        return np.where(self._names[at] == wanted, self.order[at], -1)

    def row_at(self, place: int) -> Row:
        if (row := self._rows.get(place)) is None:
            if len(self._rows) >= EXACT_LIMIT:
                self._rows = {}
            row = self._rows[place] = self.columns.row(place)
        return row

    def of_streams(self, streams: Collection[UUID]) -> Flags:
        first = self._names.searchsorted(np.array([stream.bytes for stream in streams])).clip(max=self.size - 1)
        wanted = {stream.bytes for stream in streams}
        places = [place for place in self.order[first].tolist() if self.row_at(place).stream in wanted]
        return np.isin(self.item, self.item[places])

    def vector_at(self, place: int) -> Vector | None:
        return Vector(self._vectors[place]) if self.columns.embedded[place] else None

    @cached_property
    def newest(self) -> float:
        """When its latest statement was said, or NaN."""
        return float(np.fmax.reduce(self.columns.said_at))

    @cached_property
    def by_notability(self) -> Integers:
        """The notable places: the most notable first, and among equals the latest."""
        places = np.flatnonzero(self.columns.notability > 0)
        keys = self.columns.name[places].view([("stream", f"S{STREAM_BYTES}"), ("key", f"S{KEY_BYTES}")])["key"]
        said_at = np.nan_to_num(self.columns.said_at[places], nan=np.inf)
        return places[np.lexsort((self.rank[places], keys, -said_at, -self.columns.notability[places]))]

    @cached_property
    def by_message(self) -> tuple[Integers, Integers, Integers]:
        """The threads; the places in the order of thread and position; and for those, both as one number."""
        threads, numbers = np.unique(self.columns.thread, return_inverse=True)
        messages = (numbers << 33) + self.columns.position
        order = np.argsort(messages, kind="stable")
        return threads, order, messages[order]

    def inherit(self, before: "Shelf", *, whole: bool) -> None:
        """What it remembered of the passages that are still here. `whole` says that all are, in the same places."""

        def remaining(names: list[Name]) -> list[Name]:
            return list(compress(names, self.places_of([stream + key for stream, key in names]) >= 0))

        self.details.inherit(before.details, None if whole else remaining)
        if whole:
            self.profile, self._rows = before.profile, dict(before._rows)

    def forget_details(self, streams: Collection[UUID]) -> None:
        self.details.forget({stream.bytes for stream in streams})
        self.profile = None


def bytes_for(passages: int, terms: int, dimension: int) -> int:
    """The most that a shelf takes."""
    vector = dimension * (4 if passages <= WIDE_VECTORS else 2) + dimension // 8
    pool = _POOL_BYTES if passages <= EXACT_LIMIT else 0
    remembered = min(passages, EXACT_LIMIT) * _ROW_BYTES + room_for_details(passages)
    return passages * (_PASSAGE_BYTES + vector + pool) + terms * _TERM_BYTES + remembered


def _dot(vectors: NDArray[np.floating[Any]], query: NDArray[np.float32]) -> Any:
    if vectors.dtype == np.float32:
        return np.vecdot(vectors, query)
    # numpy widens float16 one number at a time. Its bits, moved into place, are the same number over 2**112.
    bits = vectors.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000
    return np.vecdot(bits.view(np.float32), query * np.float32(2**112))


def _signs_of(vectors: NDArray[np.floating[Any]]) -> NDArray[np.uint64]:
    """A row for each 64 dimensions, and a column for each vector."""
    bits = np.packbits(vectors.view(f"i{vectors.itemsize}") > 0, axis=1)  # numpy compares float16 slowly
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64).T.copy()
