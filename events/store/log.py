"""The log as its users see it."""

from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import Actor, Address, ById, Kind
from events.domain.registry import RULES
from events.errors import Busy, DamagedLog, Unavailable, VersionNotFound
from events.store import expiries, foreseen
from events.store.backlog import Backlog
from events.store.crypto import MasterKey
from events.store.database import Connection, Database, rows
from events.store.head import Head, HeadCache, S
from events.store.idempotency import Idempotency
from events.store.news import News
from events.store.pending import Lane, last_lane
from events.store.reader import Reader
from events.store.streams import Selection, StreamRow, count, find
from events.store.transaction import Outcome, Transaction
from events.store.writer import Decide, Writer

T = TypeVar("T")

TWIN_CACHE_BYTES = 4 * 2**20  # it goes through many items, and seldom comes back to one

# Whether the request under way has changed the log. From then on it cannot be told that nothing was written.
has_written: ContextVar[bool] = ContextVar("has_written", default=False)


@dataclass(frozen=True)
class Retention:
    versions: int = 100  # 0 keeps all
    grace_seconds: float = 86400
    deleted_seconds: float = 30 * 86400

    def oldest(self, version: int, base_version: int) -> int:
        return max(1, base_version, version - self.versions + 1 if self.versions else 0)


class Log:
    def __init__(
        self,
        db: Database,
        master_key: MasterKey,
        retention: Retention,
        wake: Callable[[Collection[Lane]], None],
        news: News,
    ) -> None:
        self.db = db
        self.reader = Reader(master_key)
        self.retention = retention
        self.wake = wake
        self.news = news
        self.backlog = Backlog(db)
        self.expiries = expiries.Expiries(db)
        self._writer = Writer(db, self.reader, self.transact, self._committed)

    @asynccontextmanager
    async def twin(self) -> AsyncIterator["Log"]:
        """The same log, for another thread's event loop."""
        db = Database(self.db.server, size=2, configure=self.db.configure)
        twin = Log(db, self.reader.master_key, self.retention, self.wake, self.news)
        twin.backlog, twin.reader.cache = self.backlog, HeadCache(TWIN_CACHE_BYTES)
        await db.open()
        try:
            yield twin
        finally:
            await db.close()

    async def head(self, address: Address) -> Head[Any] | None:
        """A stream's present state, live or not, whether or not any worker is running."""
        async with self.db.connection() as conn:
            return await self.reader.head(conn, address)

    async def by_id(self, caller: Caller, kinds: Collection[Kind], stream: UUID) -> Head[Any] | None:
        """From whichever of a caller's workspaces has it. Whether the caller may see it is for its kind to say."""
        query = "SELECT workspace, kind FROM streams WHERE workspace = ANY(%s) AND stream = %s AND kind = ANY(%s)"
        async with self.db.connection() as conn:
            for workspace, kind in await rows(conn, query, (list(caller.workspaces), stream, [k.value for k in kinds])):
                return await self.reader.head(conn, ById(workspace, Kind(kind), stream))
        return None

    async def heads(self, workspace: UUID, streams: Collection[UUID]) -> dict[UUID, Head[Any]]:
        async with self.db.connection() as conn:
            return await self.reader.heads(conn, workspace, streams)

    async def find(self, selection: Selection) -> list[StreamRow]:
        async with self.db.connection() as conn:
            return await find(conn, selection)

    async def count(self, selection: Selection) -> Counter[Kind]:
        async with self.db.connection() as conn:
            return await count(conn, selection)

    async def sound_heads(
        self, workspace: UUID, streams: Collection[UUID], *, from_log_alone: bool = False
    ) -> tuple[dict[UUID, Head[Any]], dict[UUID, DamagedLog]]:
        """Heads, with the damaged streams set apart so that they hold up no others."""
        wanted, damaged = dict.fromkeys(streams), dict[UUID, DamagedLog]()
        async with self.db.connection() as conn:
            while True:
                try:
                    if from_log_alone:
                        return await self.reader.at(conn, workspace, wanted, snapshots=False), damaged
                    return await self.reader.heads(conn, workspace, wanted), damaged
                except DamagedLog as error:
                    damaged[error.context["stream"]] = error
                    del wanted[error.context["stream"]]

    def oldest_version(self, head: Head[Any]) -> int:
        """The oldest version that callers may read."""
        if RULES[head.kind].keeps_every_version:
            return 1
        return self.retention.oldest(head.state.version, head.base_version)

    async def version(self, head: Head[S], version: int) -> Head[S]:
        """The stream as it was when `version` was written; for the current version, as it is."""
        if version == head.state.version:
            return head
        if self.oldest_version(head) <= version < head.state.version:
            async with self.db.connection() as conn:
                seq = await first_seq(conn, head, version)
                if then := await self.reader.at(conn, head.workspace, {head.stream: max(seq, head.base_seq)}):
                    return then[head.stream]
        raise VersionNotFound(f"Version {version} does not exist or is no longer retained.", version=version)

    async def write(
        self,
        address: Address,
        decide: Decide,
        actor: Actor,
        *,
        idempotency: Idempotency | None = None,
        size: int = 0,
    ) -> Outcome[Any]:
        """Durably append what `decide` makes of the stream's state (None if there is no such stream).

        `decide` is pure and may run more than once. `size` is how many bytes it may have to read through.
        """
        foreseen.refuse()
        self.backlog.admit(address.workspace)
        outcome = await self._writer.write(address, decide, actor, idempotency, size)
        has_written.set(True)
        if outcome.head.state.expires_at:
            await expiries.until_known([outcome.head])
        return outcome

    async def transact(self, workspace: UUID, actor: Actor, work: Callable[[Transaction], Awaitable[T]]) -> T:
        """Commit all that `work` adds, or none of it, and then its sequels. `work` may run more than once."""
        foreseen.refuse()
        tx, result = await self._commit(workspace, actor, work)
        sequels = deque(tx.sequels)
        try:
            while sequels:
                tx, _ = await self._commit(workspace, actor, sequels.popleft(), tx)
                sequels += tx.sequels
        except Busy as error:  # which would promise that nothing was written
            raise Unavailable("An item stayed busy, so only a part of this is done. Send it again.") from error
        return result

    async def _commit(
        self,
        workspace: UUID,
        actor: Actor,
        work: Callable[[Transaction], Awaitable[T]],
        after: Transaction | None = None,
    ) -> tuple[Transaction, T]:
        async def run(conn: Connection) -> tuple[Transaction, T]:
            tx = Transaction(conn, self.reader, workspace, actor)
            if after:
                tx.continue_task(after.task, after.task_parts)
            result = await work(tx)
            await tx.finish()
            if tx.appended and not (tx.erased or tx.is_urgent):  # an erasure never has to wait
                self.backlog.admit(workspace)
            return tx, result

        tx, result = await self.db.transact(run)
        self._committed(tx.appended)
        if tx.appended or tx.erased:
            has_written.set(True)
        for stream in tx.erased:
            self.reader.cache.drop(workspace, stream)
        if tx.erased:
            self.wake(list(Lane))
            self.news.announce([workspace, *tx.erased, *tx.ended_tasks])
        await expiries.until_known(tx.appended)
        return tx, result

    def _committed(self, heads: Sequence[Head[Any]]) -> None:
        for head in heads:
            self.reader.cache.put(head)
        if heads:
            if self.db.refusals:
                self.db.refusals.clear()
            self.wake({last_lane(head.kind) for head in heads})
            self.news.announce([head.workspace for head in heads])


async def first_seq(conn: Connection, head: Head[Any], version: int) -> int:
    """The seq of the event that wrote a version, or 0 if the stream is gone."""
    found = await rows(
        conn,
        # A version never runs ahead of its seq, which lets the scan start close by.
        """SELECT seq FROM events WHERE workspace = %(workspace)s AND stream = %(stream)s
        AND seq >= %(version)s AND version >= %(version)s ORDER BY seq LIMIT 1""",
        {"workspace": head.workspace, "stream": head.stream, "version": version},
    )
    return found[0][0] if found else 0
