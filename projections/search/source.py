"""What a search asks of the index. Postgres answers in `stored`, and a process's own copy in `shelved`."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from projections.search.candidates import Detail, Pooled, Row, Sketch
from projections.search.periods import Span
from projections.search.ranking import Floats, Integers, Statistics
from projections.search.store import Vector


class Source(Protocol):
    """One search's view of a scope. It names passages by places, which mean something only to itself."""

    terms: Sequence[str]
    vector: Vector | None

    async def size(self) -> tuple[int, int]:
        """How many passages the scope has before filters, and their total length."""

    async def statistics(self, passages: int, length: int) -> Statistics: ...

    async def present(self, terms: Sequence[str]) -> list[str]:
        """Those of the terms that a visible passage has."""

    async def whole(self) -> Pooled | None:
        """Every visible passage, if there is one."""

    async def notable(self, most: int, changes: int) -> list[Row]:
        """The most notable of those that stand out, then the latest of those that only tell of a change."""

    async def details(self, rows: Sequence[Row]) -> list[Detail | None]:
        """None for a passage that has been removed since it was read."""

    async def cosines(self, rows: Sequence[Row], vector: Vector) -> Floats:
        """Of some passages of one item with another vector than the query's. NaN for one that has been removed."""

    def picking(self, breadth: int) -> AbstractAsyncContextManager[None]:
        """Around the calls below. HNSW keeps so many vectors in sight."""

    async def matching(self, groups: Sequence[Sequence[str]], most: int) -> Integers:
        """Passages that have every term of some group."""

    async def nearest(self, count: int, *, in_graph: bool | None = None, replies: bool = True) -> Integers:
        """Those in the graph are found through it. None is a scan of all."""

    async def nearest_of_streams(self, count: int) -> Integers:
        """One passage from each of the nearest streams, replies aside."""

    async def said_in(self, span: Span, count: int, *, among: int) -> Integers:
        """The closest to the query among the first so many of that time."""

    async def around(self, threads: Integers, positions: Integers, reach: int, most: int) -> Integers:
        """For each message, at most so many passages within `reach` of it in its conversation."""

    def sketch(self, places: Integers) -> Sketch: ...

    async def pooled(self, places: Integers, *, with_siblings: bool = False) -> Pooled:
        """Each of them once, in order. There must be one."""
