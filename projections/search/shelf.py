"""A scope's passages as arrays in a process's memory. Pure: no database, model or clock."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from projections.search.candidates import COUNTED_TERM, ROW_FOR_NO_QUERY, Detail, Row, traits_table
from projections.search.figures import MOST_FIGURES
from projections.search.ranking import Integers
from projections.search.store import Vector

MARK = "search.mark_of(stream, key)"
SHELVED_COLUMNS = f"{ROW_FOR_NO_QUERY}, {MARK}, superseded, in_graph, notability, words::text, embedding"

_ROW_BYTES = 700  # a passage's `Row` and its share of every array, vector and terms aside
_TERM_BYTES = 14
WIDE_VECTORS = 10_000
"""Up to so many vectors are kept as float32, which takes twice the room and is quicker to scan."""

_DETAIL_BYTES, _BYTES_A_CHARACTER, _FIGURE_BYTES = 3000, 8, 1000  # with what has been read from its text
_DIGITS = re.compile(rb"\d+")
_ROOM_FOR_DETAILS = 8 * 2**20
_BLOCK = 256  # vectors widened at a time, so that they stay in the processor's cache

Flags = NDArray[np.bool_]
_Name = tuple[bytes, bytes]


@dataclass(frozen=True)
class Columns:
    """An item of each array for each passage, in the order in which they were read. That number is its place."""

    row: NDArray[np.object_]
    speaker: NDArray[np.object_]
    title: NDArray[np.object_]
    name: NDArray[np.bytes_]
    """Its stream and its key, by which rows sort."""
    mark: Integers
    length: NDArray[np.int32]
    asking: NDArray[np.float32]
    tells_time: Flags
    said_at: NDArray[np.float64]
    thread: Integers
    position: NDArray[np.int32]
    assistant: Flags
    tells_period: Flags
    traits: NDArray[np.float32]
    section: NDArray[np.int32]
    opening: Flags
    superseded: Flags
    in_graph: Flags
    embedded: Flags
    notability: NDArray[np.float32]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(cls)))

    def only(self, kept: Flags) -> Self:
        return type(self)(*(getattr(self, one.name)[kept] for one in fields(self)))


class Postings(NamedTuple):
    """An item for each term of each passage. Terms are hashed, so no list of words outlives their passages."""

    term: Integers
    place: NDArray[np.int32]
    times: NDArray[np.int16]


class Batch(NamedTuple):
    """Some passages, with places counted from 0."""

    columns: Columns
    vectors: NDArray[np.floating[Any]]
    """Zeros where there is none. It has no columns if none has one."""
    postings: Postings

    @classmethod
    def of(cls, records: Sequence[Sequence[Any]]) -> Self:
        """From at least one record of `SHELVED_COLUMNS`."""
        width, shared = len(Row._fields), dict[tuple[type, Any], Any]()
        given = dict(zip(Row._fields, zip(*(record[:width] for record in records), strict=True), strict=True))
        for name in ("stream", "speaker", "title", "thread", "section", "asking", "said_at"):  # one object a value
            given[name] = tuple(shared.setdefault((type(value), value), value) for value in given[name])
        marks, superseded, in_graph, notability, words, vectors = zip(*(r[width:] for r in records), strict=True)
        columns = Columns(
            row=np.fromiter(map(Row._make, zip(*given.values(), strict=True)), object),
            speaker=np.array(given["speaker"], object),
            title=np.array(given["title"], object),
            name=np.array([stream + key for stream, key in zip(given["stream"], given["key"], strict=True)]),
            mark=np.array(marks, np.int64),
            length=np.array(given["length"], np.int32),
            asking=np.array(given["asking"], np.float32),
            tells_time=np.array(given["tells_time"], bool),
            said_at=np.array(given["said_at"], float),
            thread=np.array(given["thread"], np.int64),
            position=np.array(given["position"], np.int32),
            assistant=np.array(given["assistant"], bool),
            tells_period=np.array(list(map(bool, given["told"]))),
            traits=traits_table(given["traits"]).astype(np.float32),
            section=np.array(given["section"], np.int32),
            opening=np.array(given["opening"], bool),
            superseded=np.array(superseded, bool),
            in_graph=np.array(in_graph, bool),
            embedded=np.array([vector is not None for vector in vectors]),
            notability=np.array(notability, np.float32),
        )
        known = [vector.to_numpy() for vector in vectors if vector is not None]
        table = np.zeros((len(records), len(known[0]) if known else 0), np.float16)
        if known:
            table[columns.embedded] = known
        counted = list(map(COUNTED_TERM.findall, words))
        postings = Postings(
            _hashed(term for some in counted for term, _ in some),
            np.repeat(np.arange(len(records), dtype=np.int32), list(map(len, counted))),
            np.fromiter((int(times) for some in counted for _, times in some), np.int16),
        )
        return cls(columns, table, postings)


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
        streams = self._names.astype("S16")
        self.item = (np.cumsum(np.append(True, streams[1:] != streams[:-1])) - 1)[self.rank]
        """The same number for the passages of one stream."""
        self.siblings = np.bincount(self.item)
        self.details: dict[_Name, Detail] = {}
        """Those that were asked for lately, by stream and key."""
        self.profile: tuple[list[Row], list[Any]] | None = None
        """The notable rows, and the lines that were made of them."""
        self._detail_bytes = 0
        self._room = _room_for_details(self.size)
        self.most_bytes = bytes_for(self.size, len(self._postings.term), self._vectors.shape[1])

    @property
    def weight(self) -> int:
        return self.most_bytes - self._room + self._detail_bytes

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
        hashes, (known, place, times) = _hashed(terms), self._postings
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
        return np.sort(places[np.argpartition(unlike[places], count)[:count]])

    @cached_property
    def _signs(self) -> NDArray[np.uint64]:
        return _signs_of(self._vectors)

    def places_of(self, names: Sequence[bytes]) -> Integers:
        """-1 for a passage that it lacks."""
        wanted = np.array(names, self._names.dtype)
        at = self._names.searchsorted(wanted).clip(max=self.size - 1)
        return np.where(self._names[at] == wanted, self.order[at], -1)

    def of_streams(self, streams: Collection[UUID]) -> Flags:
        first = self._names.searchsorted(np.array([stream.bytes for stream in streams])).clip(max=self.size - 1)
        wanted = {stream.bytes for stream in streams}
        places = [place for place in self.order[first].tolist() if self.columns.row[place].stream in wanted]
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
        keys = np.array([row.key for row in self.columns.row[places]], "S")
        said_at = np.nan_to_num(self.columns.said_at[places], nan=np.inf)
        return places[np.lexsort((self.rank[places], keys, -said_at, -self.columns.notability[places]))]

    @cached_property
    def by_message(self) -> tuple[Integers, Integers, Integers]:
        """The threads; the places in the order of thread and position; and for those, both as one number."""
        threads, numbers = np.unique(self.columns.thread, return_inverse=True)
        messages = (numbers << 33) + self.columns.position
        order = np.argsort(messages, kind="stable")
        return threads, order, messages[order]

    def remember(self, details: dict[_Name, Detail]) -> None:
        more = sum(_bytes_of(detail.text) for detail in details.values())
        if self._detail_bytes + more > self._room:
            self.details, self._detail_bytes = {}, 0
        if more <= self._room:
            self.details |= details
            self._detail_bytes += more

    def inherit(self, before: "Shelf", *, whole: bool) -> None:
        """What it remembered of the passages that are still here. `whole` says that all are."""
        if whole:
            self.details, self._detail_bytes, self.profile = dict(before.details), before._detail_bytes, before.profile
        elif before.details:
            here = self.places_of([stream + key for stream, key in before.details]) >= 0
            self.remember(dict(item for item, is_here in zip(before.details.items(), here, strict=True) if is_here))

    def forget_details(self, streams: Collection[UUID]) -> None:
        unwanted = {stream.bytes for stream in streams}
        self.details = {name: detail for name, detail in self.details.items() if name[0] not in unwanted}
        self.profile = None


def bytes_for(passages: int, terms: int, dimension: int) -> int:
    """The most that a shelf takes."""
    vector = dimension * (4 if passages <= WIDE_VECTORS else 2) + dimension // 8
    return passages * (_ROW_BYTES + vector) + terms * _TERM_BYTES + _room_for_details(passages)


def _bytes_of(text: bytes) -> int:
    figures = min(len(_DIGITS.findall(text)), MOST_FIGURES)
    return _DETAIL_BYTES + _BYTES_A_CHARACTER * len(text) + _FIGURE_BYTES * figures


def _room_for_details(passages: int) -> int:
    return min(_ROOM_FOR_DETAILS, (passages + 8) * (_DETAIL_BYTES + 300 * _BYTES_A_CHARACTER))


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


def _hashed(terms: Iterable[str]) -> Integers:
    return np.fromiter(map(hash, terms), np.int64)
