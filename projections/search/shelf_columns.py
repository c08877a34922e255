"""Passages as Postgres gives them, turned into arrays. No passage has an object of its own, which would triple it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from math import isnan
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from projections.search.candidates import COUNTED_TERM, ROW_FOR_NO_QUERY, Row, traits_table
from projections.search.ranking import Integers

MARK = "search.mark_of(stream, key)"
SHELVED_COLUMNS = f"{ROW_FOR_NO_QUERY}, {MARK}, superseded, in_graph, notability, words::text, embedding"
STREAM_BYTES, KEY_BYTES = 16, 12

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Columns:
    """An item of each array for each passage, in the order in which they were read. That number is its place."""

    speaker: NDArray[np.object_]
    title: NDArray[np.object_]
    told: NDArray[np.object_]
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
    layer: NDArray[np.int8]

    def row(self, place: int) -> Row:
        name, said_at = self.name[place : place + 1].tobytes(), self.said_at.item(place)
        return Row(
            stream=name[:STREAM_BYTES],
            key=name[STREAM_BYTES:],
            matched="",
            length=self.length.item(place),
            similarity=None,
            asking=self.asking.item(place),
            tells_time=self.tells_time.item(place),
            speaker=self.speaker[place],
            said_at=None if isnan(said_at) else said_at,
            thread=self.thread.item(place),
            position=self.position.item(place),
            assistant=self.assistant.item(place),
            told=self.told[place],
            traits=self.traits[place].astype("<f2").tobytes(),
            section=self.section.item(place),
            opening=self.opening.item(place),
            title=self.title[place],
            layer=self.layer.item(place),
        )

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
        width, shared = len(Row._fields), dict[Any, Any]()
        given = dict(zip(Row._fields, zip(*(record[:width] for record in records), strict=True), strict=True))
        for name in ("speaker", "title", "told"):  # one object a value
            given[name] = tuple(shared.setdefault(value, value) for value in given[name])
        marks, superseded, in_graph, notability, words, vectors = zip(*(r[width:] for r in records), strict=True)
        columns = Columns(
            speaker=np.array(given["speaker"], object),
            title=np.array(given["title"], object),
            told=np.array(given["told"], object),
            name=np.array(list(map(bytes.__add__, given["stream"], given["key"])), f"S{STREAM_BYTES + KEY_BYTES}"),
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
            layer=np.array(given["layer"], np.int8),
        )
        known = [vector.to_numpy() for vector in vectors if vector is not None]
        table = np.zeros((len(records), len(known[0]) if known else 0), np.float16)
        if known:
            table[columns.embedded] = known
        counted = list(map(COUNTED_TERM.findall, words))
        postings = Postings(
            hashed(term for some in counted for term, _ in some),
            np.repeat(np.arange(len(records), dtype=np.int32), list(map(len, counted))),
            np.fromiter((int(times) for some in counted for _, times in some), np.int16),
        )
        return cls(columns, table, postings)


def hashed(terms: Iterable[str]) -> Integers:
    return np.fromiter(map(hash, terms), np.int64)
