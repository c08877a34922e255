"""A process's copies of the scopes that were searched lately. None is trusted until Postgres has vouched for it."""

import asyncio
from collections.abc import Awaitable, Hashable
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import structlog
from cachetools import TTLCache

from events.errors import Unavailable
from events.store.database import Connection, Database, rows
from events.store.head import CACHE_SECONDS
from projections import progress
from projections.search.candidates import Scope, condition_of
from projections.search.shelf import Shelf, bytes_for
from projections.search.shelf_columns import KEY_BYTES, MARK, SHELVED_COLUMNS, STREAM_BYTES, Batch, Flags
from projections.search.shelved import Cached

WAITED_FOR = 3000
"""A search waits while so many passages are read. While more are, Postgres answers it."""

_BATCH = 500
_TRIES = 2
_TABLE = "'search.passages'::regclass::oid"
# Of the tables that are there when the statement runs, unlike those that a replay has put in their place since.
_OF_TABLE = "{scope} AND tableoid = %(_table)s::oid"
_STAMP = f"""
    SELECT {_TABLE}, coalesce(sum(passages), 0)::bigint, coalesce(sum(length), 0)::bigint, bit_xor(fingerprint)
    FROM search.sizes WHERE {{scope}}"""
_LATER = f"""
    SELECT {SHELVED_COLUMNS} FROM search.passages
    WHERE {_OF_TABLE} AND said_at > to_timestamp(%(_newest)s) LIMIT {_BATCH:d}"""
# In the table's own order, which is the one in which Postgres cuts a long list of matches short.
_LISTED = f"""
    SELECT string_agg(int8send(mark) || uuid_send(stream) || key, '') FROM (
        SELECT {MARK} AS mark, stream, key FROM search.passages WHERE {_OF_TABLE} ORDER BY ctid
    ) listed"""
_LISTING = np.dtype([("mark", ">i8"), ("stream", f"V{STREAM_BYTES}"), ("key", f"V{KEY_BYTES}")])
_NAMED = f"""
    SELECT found.* FROM unnest(%(_streams)b::uuid[], %(_keys)b::bytea[]) wanted (s, k), LATERAL (
        SELECT {SHELVED_COLUMNS} FROM search.passages
        WHERE workspace = %(_workspace)s AND stream = s AND key = k AND tableoid = %(_table)s::oid OFFSET 0
    ) found"""


class Stamp(NamedTuple):
    """What Postgres has of a scope now."""

    table: int
    passages: int
    length: int
    fingerprint: int | None

    def is_of(self, shelf: Shelf) -> bool:
        return (self.passages, self.fingerprint) == (shelf.size, shelf.fingerprint)


class _NoRoom(Exception):
    """Found out once the size of its vectors is known."""


class Shelves:
    """Those that were used longest ago give way. A shelf goes when it has not been checked for five minutes."""

    def __init__(self, db: Database, most_bytes: int) -> None:
        self._db = db
        self._kept: TTLCache[Hashable, tuple[Scope, Shelf]] = TTLCache(
            most_bytes, CACHE_SECONDS, getsizeof=lambda kept: kept[1].weight
        )
        self._updates: dict[Hashable, asyncio.Task[None]] = {}
        self._unsent: dict[Hashable, asyncio.Task[Stamp]] = {}
        self._table, self._model = 0, None  # that every shelf is from
        self._dimension = 0  # of the vectors that were last read
        self._erased_in: set[UUID] = set()
        self._in_background: asyncio.Task[None] | None = None
        self._tidying: asyncio.Task[None] | None = None

    @property
    def bytes(self) -> int:
        return int(self._kept.currsize)

    async def checked(self, scope: Scope) -> Cached | None:
        """Exactly the passages that the index had at some moment of this call. None leaves the search to Postgres."""
        if not self._kept.maxsize or None in scope.corpora.values():
            return None
        key = _key_of(scope)
        for _ in range(_TRIES):
            stamp = await self._shared_stamp(key, scope)
            if not self._is_kept(key, stamp):
                if not (update := self._update_for(key, scope, stamp)):
                    return None
                await asyncio.shield(update)
            if self._is_kept(key, stamp):
                self._kept[key] = kept = self._kept[key]  # its five minutes start again, and it is weighed again
                return Cached(self._db, kept[1], self._model)
        return None

    def last_seen(self, scope: Scope) -> Cached | None:
        """Unchecked, so only good for a guess at what the checked one will say."""
        kept = self._kept.get(_key_of(scope))
        return Cached(self._db, kept[1], self._model) if kept else None

    def note_erasure(self, workspace: UUID) -> None:
        self._erased_in.add(workspace)

    def tidy(self) -> None:
        """Let go of what has timed out, and of what this process has erased."""
        self._kept.expire()
        if self._erased_in:
            scopes = [scope for scope, _ in self._kept.values() if scope.workspace in self._erased_in]
            self._erased_in.clear()
            self._tidying = asyncio.create_task(self._drop_erased(scopes))
            self._tidying.add_done_callback(_report)

    async def _drop_erased(self, scopes: list[Scope]) -> None:
        for scope in scopes:
            key, stamp = _key_of(scope), await self._stamp(scope)
            if key in self._kept and not self._is_kept(key, stamp) and (update := self._update_for(key, scope, stamp)):
                await update

    def _shared_stamp(self, key: Hashable, scope: Scope) -> Awaitable[Stamp]:
        """Recall's search and profile ask at once. Only a question that has yet to be sent is new enough for both."""

        async def ask() -> Stamp:
            del self._unsent[key]
            return await self._stamp(scope)

        if key not in self._unsent:
            self._unsent[key] = asyncio.create_task(ask())
        return asyncio.shield(self._unsent[key])

    async def _stamp(self, scope: Scope) -> Stamp:
        stamp = Stamp(*(await self._read(_STAMP, scope))[0])
        if stamp.table != self._table:

            async def edition(conn: Connection) -> Any:
                await progress.hold(conn, ["search"], "read")
                return (await rows(conn, f"SELECT {_TABLE}"))[0][0], await progress.model_of(conn, "search")

            table, model = await self._db.transact(edition)
            if table != self._table:
                self._kept.clear()
                self._table, self._model = table, model
        return stamp

    def _is_kept(self, key: Hashable, stamp: Stamp) -> bool:
        kept = self._kept.get(key)
        return kept is not None and stamp.table == self._table and stamp.is_of(kept[1])

    def _update_for(self, key: Hashable, scope: Scope, stamp: Stamp) -> asyncio.Task[None] | None:
        """Starts one if it is worth it, and returns it if it is worth waiting for."""
        before = self._kept[key][1] if key in self._kept else None
        needed = bytes_for(stamp.passages, stamp.length + stamp.passages, self._dimension)
        if stamp.fingerprint is None or stamp.table != self._table or needed > self._kept.maxsize:
            self._kept.pop(key, None)
            return None
        is_long = stamp.passages - (before.size if before else 0) > WAITED_FOR
        if key not in self._updates:
            # Two large scopes must not take turns at pushing each other out.
            free = self._kept.maxsize - self.bytes + (before.weight if before else 0)
            if is_long and (needed > free or (self._in_background and not self._in_background.done())):
                self._kept.pop(key, None)
                return None
            self._updates[key] = update = asyncio.create_task(self._update(key, scope, stamp, before))
            update.add_done_callback(_report)
            self._in_background = update if is_long else self._in_background
        return None if is_long else self._updates[key]

    async def _update(self, key: Hashable, scope: Scope, stamp: Stamp, before: Shelf | None) -> None:
        try:
            kept, added = None, await self._later(scope, stamp, before) if before else None
            if added is None:
                kept, added = await self._changes(scope, stamp, before)
            if not added and not (before and (kept is None or kept.any())):
                self._kept.pop(key, None)
                return
            large = stamp.passages > WAITED_FOR
            shelf = await asyncio.to_thread(Shelf.of, before, kept, added) if large else Shelf.of(before, kept, added)
            if stamp.table != self._table:
                return
            if before:
                shelf.inherit(before, whole=kept is None)
            self._kept.pop(key, None)
            if shelf.most_bytes <= self._kept.maxsize:
                self._kept[key] = scope, shelf
        except _NoRoom:
            self._kept.pop(key, None)
        finally:
            del self._updates[key]

    async def _later(self, scope: Scope, stamp: Stamp, before: Shelf) -> list[Batch] | None:
        """What was said after all that it has, if that is the whole change. It mostly is, and takes no scan."""
        if np.isnan(before.newest) or not 0 < stamp.passages - before.size <= _BATCH:
            return None
        if not (records := await self._read(_LATER, scope, _table=stamp.table, _newest=before.newest)):
            return None
        batch = Batch.of(records)
        return [batch] if before.fingerprint ^ np.bitwise_xor.reduce(batch.columns.mark) == stamp.fingerprint else None

    async def _changes(self, scope: Scope, stamp: Stamp, before: Shelf | None) -> tuple[Flags | None, list[Batch]]:
        """Which of its passages the index still has (None is all), and those that it lacks."""
        [(packed,)] = await self._read(_LISTED, scope, _table=stamp.table)
        listed, kept, added = np.frombuffer(packed or b"", _LISTING), None, []
        if before:
            kept = np.isin(before.columns.mark, listed["mark"], assume_unique=True)
            listed = listed[~np.isin(listed["mark"], before.columns.mark, assume_unique=True)]
        for start in range(0, len(listed), _BATCH):
            some = listed[start : start + _BATCH]
            streams = [UUID(bytes=stream) for stream in some["stream"].tolist()]
            if records := await self._read(
                _NAMED, scope, _table=stamp.table, _streams=streams, _keys=some["key"].tolist()
            ):
                added.append(Batch.of(records))
                self._dimension = added[-1].vectors.shape[1]
                if bytes_for(stamp.passages, 0, self._dimension) > self._kept.maxsize:
                    raise _NoRoom
        return None if kept is None or kept.all() else kept, added

    async def _read(self, statement: str, scope: Scope, **parameters: Any) -> list[Any]:
        condition, of_scope = condition_of(scope)
        return await self._db.rows(statement.format(scope=condition), of_scope | parameters)


def _key_of(scope: Scope) -> Hashable:
    """Equal for scopes that hold the same passages, such as recall's search and its profile."""
    named = ((corpus, subject) for corpus, subjects in scope.corpora.items() for subject in subjects or ())
    return (
        scope.workspace.int,
        scope.partition,
        frozenset(one for one in named if one[1].startswith(scope.subject_prefix)),
    )


def _report(task: asyncio.Task[None]) -> None:
    """A search may not be there to hear of it."""
    if not task.cancelled() and (error := task.exception()) and not isinstance(error, Unavailable):
        structlog.get_logger().error("the search cache could not be brought up to date", exc_info=error)
