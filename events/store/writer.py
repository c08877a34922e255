"""Single-stream writes, committed together.

Writes that arrive while a commit is under way are decided on cached heads and go out in the next
statement, whichever streams they are for. A stream with no cached head, or whose head turns out
to have moved, is decided again under its row lock, so a contended write cannot starve.

Where another process has just been writing too, the cached head is not tried as it is. A lone write
refreshes it first, and several go straight under the lock, whose cost they share.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from cachetools import TTLCache

from events.domain.model import MEMFOLD, Actor, Address, ById, Event
from events.errors import Busy, DamagedLog, MemfoldError, NotFound
from events.store import tasks
from events.store.append import append
from events.store.database import LOST_RACE, Database
from events.store.draft import Draft
from events.store.head import Head
from events.store.idempotency import Idempotency
from events.store.reader import Reader, StaleCache
from events.store.transaction import Outcome, Transaction
from events.store.turns import Party, acting_for

MAX_WAITING_A_STREAM = 1000
MAX_BATCH_A_STREAM = 64
THREAD_FROM_BYTES = 32 * 1024  # deciding on a larger body would hold up the event loop
SHARED_SECONDS = 0.5  # for so long after another process wrote to a stream, it is expected to do so again

Decide = Callable[[Any], Sequence[Event]]
Transact = Callable[[UUID, Actor, Callable[[Transaction], Awaitable[Any]]], Awaitable[Any]]


@dataclass(slots=True)
class Write:
    decide: Decide
    actor: Actor
    idempotency: Idempotency | None
    size: int
    party: Party | None
    reply: asyncio.Future[Outcome[Any]]
    result: Outcome[Any] | Exception | None = None  # told to the caller only once its head is confirmed
    refreshed: bool = False


class Writer:
    def __init__(
        self,
        db: Database,
        reader: Reader,
        transact: Transact,
        committed: Callable[[Sequence[Head[Any]]], None],
    ) -> None:
        self._db = db
        self._reader = reader
        self._transact = transact
        self._committed = committed
        self._waiting: dict[Address, list[Write]] = {}
        self._locking: set[Address] = set()
        self._shared: TTLCache[Address, None] = TTLCache(10_000, SHARED_SECONDS)
        self._running: set[asyncio.Task[None]] = set()
        self._pumping = False

    async def write(
        self, address: Address, decide: Decide, actor: Actor, idempotency: Idempotency | None, size: int
    ) -> Outcome[Any]:
        waiting = self._waiting.setdefault(address, [])
        if len(waiting) >= MAX_WAITING_A_STREAM:
            raise Busy("Too many writes are waiting for this item. Nothing was written; try again.")
        write = Write(decide, actor, idempotency, size, acting_for.get(), asyncio.get_running_loop().create_future())
        waiting.append(write)
        self._start_pump()
        return await write.reply

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    def _start_pump(self) -> None:
        if not self._pumping:
            self._pumping = True
            self._spawn(self._pump())

    async def _pump(self) -> None:
        acting_for.set(None)  # it commits for everyone
        try:
            while ready := [address for address in self._waiting if address not in self._locking]:
                await self._commit_cached({address: self._take(address) for address in ready})
        finally:
            self._pumping = False

    def _take(self, address: Address) -> list[Write]:
        """The next batch. It stops at a repeated idempotency key, which must see the first one's commit."""
        waiting = self._waiting.pop(address)
        batch: list[Write] = []
        keys = set()
        for write in waiting[:MAX_BATCH_A_STREAM]:
            if write.idempotency:
                if write.idempotency.key in keys:
                    break
                keys.add(write.idempotency.key)
            batch.append(write)
        if len(batch) < len(waiting):
            self._waiting[address] = waiting[len(batch) :]
        return batch

    async def _commit_cached(self, batches: dict[Address, list[Write]]) -> None:
        drafts: dict[tuple[UUID, UUID], tuple[Address, Draft]] = {}
        for address, batch in batches.items():
            if address in self._shared and not batch[0].refreshed:
                (self._refresh if len(batch) == 1 else self._commit_under_lock)(address, batch)
                continue
            draft = self._draft_on_cached_head(address, batch)
            if draft is None or (address.workspace, draft.address.stream) in drafts:
                self._commit_under_lock(address, batch)
            else:
                drafts[address.workspace, draft.address.stream] = address, draft
        if not drafts:
            return
        try:
            async with self._db.connection() as conn:
                won = await append(conn, [draft for _, draft in drafts.values()])
        except LOST_RACE:
            won = set()
        except Exception as error:
            for address, _ in drafts.values():
                _answer(batches[address], error)
            return
        self._committed([draft.head for key, (_, draft) in drafts.items() if key in won and draft.head])
        for key, (address, _) in drafts.items():
            if key in won:
                _answer(batches[address])
            else:
                self._commit_under_lock(address, batches[address])

    def _draft_on_cached_head(self, address: Address, batch: list[Write]) -> Draft | None:
        head = self._reader.cache.find(address)
        if head is None or _is_large(batch) or any(w.idempotency and w.idempotency.unless_repeated for w in batch):
            return None
        draft = Draft(head.address, head, self._reader.master_key)
        draft.unused_keys = [write.idempotency.key for write in batch if write.idempotency]
        try:
            _decide(address, draft, batch)
        except Exception:
            return None  # it fails again under the lock, where only this stream's callers hear of it
        if not draft.events or draft.relinks or any(write.result is None or _is_no_op(write) for write in batch):
            return None
        return draft

    def _note_others(self, address: Address, cached: Head[Any] | None, found: Head[Any] | None) -> None:
        if cached and found and cached.hash != found.hash:
            self._shared[address] = None

    def _refresh(self, address: Address, batch: list[Write]) -> None:
        async def refresh() -> None:
            batch[0].refreshed = True
            if cached := self._reader.cache.find(address):
                with suppress(DamagedLog, StaleCache):  # the append checks the head anyway
                    async with self._db.connection() as conn:
                        self._note_others(address, cached, await self._reader.refresh(conn, cached))

        self._apart(address, batch, refresh)

    def _commit_under_lock(self, address: Address, batch: list[Write]) -> None:
        async def decide_locked(tx: Transaction) -> None:
            cached = self._reader.cache.find(address)
            head = await tx.lock(address)
            self._note_others(address, cached, head)
            fresh = []
            for write in batch:
                try:
                    write.result = await tx.repeated(write.idempotency)
                except MemfoldError as error:
                    write.result = error
                if write.result is None:
                    fresh.append(write)
            stream = head.stream if head else address.stream if isinstance(address, ById) else uuid4()
            draft = tx.draft(ById(address.workspace, address.kind, stream), head)
            if _is_large(fresh):
                await asyncio.to_thread(_decide, address, draft, fresh)
            else:
                _decide(address, draft, fresh)
            for write in fresh:
                if isinstance(write.result, Outcome) and not write.result.changed:
                    await tx.unchanged(write.result.head, write.idempotency)

        async def commit() -> None:
            await self._transact(address.workspace, MEMFOLD, decide_locked)
            _answer(batch)

        self._apart(address, batch, commit)

    def _apart(self, address: Address, batch: list[Write], work: Callable[[], Awaitable[None]]) -> None:
        """While other streams go on. The writes that `work` leaves unanswered are next in line again."""

        async def run() -> None:
            acting_for.set(batch[0].party)
            try:
                await work()
            except Exception as error:
                _answer(batch, error)
            finally:
                self._locking.discard(address)
                if released := [write for write in batch if not write.reply.done()]:
                    self._waiting[address] = released + self._waiting.get(address, [])
                self._start_pump()

        self._locking.add(address)
        self._spawn(run())


def _is_large(batch: list[Write]) -> bool:
    return sum(write.size for write in batch) > THREAD_FROM_BYTES


def _is_no_op(write: Write) -> bool:
    return isinstance(write.result, Outcome) and not write.result.changed


def _decide(address: Address, draft: Draft, batch: list[Write]) -> None:
    for write in batch:
        head = draft.head
        if head and not head.is_at(address):
            write.result = None  # an earlier write gave the name up: this one belongs to the next holder
            continue
        try:
            if events := write.decide(head.state if head else None):
                added = draft.add(events, write.actor, tasks.new_id(), idempotency=write.idempotency)
                write.result = Outcome(added, changed=True)
            else:
                write.result = Outcome(head, changed=False) if head else NotFound("There is no such item.")
        except MemfoldError as error:
            write.result = error


def _answer(batch: list[Write], failure: Exception | None = None) -> None:
    for write in batch:
        result = failure or write.result
        if write.reply.done() or result is None:
            continue
        if isinstance(result, Exception):
            write.reply.set_exception(result)
        else:
            write.reply.set_result(result)
