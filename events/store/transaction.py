"""All-or-nothing changes to any number of streams of one workspace."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice
from typing import Any, Generic, TypeVar
from uuid import UUID, uuid4

from events.domain.decisions import Decision
from events.domain.model import Actor, Address, ById, Event, Kind, Place
from events.domain.registry import RULES
from events.errors import Busy
from events.store import links, pending, tasks
from events.store.append import append, relink
from events.store.database import Connection
from events.store.draft import Draft
from events.store.head import Head, S, states_of
from events.store.idempotency import Idempotency, first_use, record_unchanged
from events.store.reader import Reader, locate
from events.store.streams import LOCK, Selection, StreamRow, find, find_where, ids

DRAFTS_A_STATEMENT = 64  # more would hold up the event loop
ANCHORS_AT_A_TIME = 512
FLOOD = 500  # streams

T = TypeVar("T")


def batches(items: Iterable[T], size: int = DRAFTS_A_STATEMENT) -> Iterator[list[T]]:
    left = iter(items)
    while some := list(islice(left, size)):
        yield some


@dataclass(frozen=True, slots=True)
class Outcome(Generic[S]):
    """A write's result: the stream as the write left it. `head.task` is the write's task."""

    head: Head[S]
    changed: bool
    replayed: bool = False


class Transaction:
    """Lock streams, decide on their heads, add events. Get one from `Log.transact`."""

    is_stored = True

    def __init__(self, conn: Connection, reader: Reader, workspace: UUID, actor: Actor) -> None:
        self.conn = conn
        self.reader = reader
        self.workspace = workspace
        self.actor = actor
        self.task = tasks.new_id()
        self.appended: list[Head[Any]] = []
        self.erased: list[UUID] = []
        self.ended_tasks: list[UUID] = []  # by an erasure
        self.sequels: list[Callable[[Transaction], Awaitable[None]]] = []  # each is given a transaction after this one
        self.is_urgent = False  # a full backlog does not refuse it
        self._drafts: dict[UUID, Draft] = {}
        self._task_parts = 0
        self._stored = 0
        self._is_large = False
        self._held: list[tuple[dict[UUID, Any], UUID]] = []  # where the next two still hold a state
        self._stirred: dict[UUID, Any] = {}  # the states whose followers may have to change; None once let go
        self._seeking: dict[Selection, dict[UUID, Any]] = defaultdict(dict)  # by where new followers may be

    async def lock(self, address: Address) -> Head[Any] | None:
        await self.flush()
        return await self.reader.head(self.conn, address, lock=LOCK)

    async def lock_row(self, address: Address) -> StreamRow | None:
        await self.flush()
        condition, parameters = locate(address)
        return next(iter(await find_where(self.conn, f"{condition} {LOCK}", parameters)), None)

    async def lock_rows(self, selection: Selection) -> list[StreamRow]:
        """Without folding them, so that damaged streams can be locked too."""
        await self.flush()
        return await find(self.conn, selection, lock=True)

    async def take_turn(self, name: str) -> None:
        """Wait for the other transactions that have taken a turn under this name."""
        await self.conn.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", (name,))

    async def take_ties_turn(self, partition: str | None, subject: str | None) -> None:
        """Before looking for a subject's followers, or adding one, so that neither misses the other."""
        await self.take_turn(f"ties {self.workspace} {(partition, subject)}")

    async def lock_all(self, streams: Collection[UUID]) -> dict[UUID, Head[Any]]:
        await self.flush()
        return await self.reader.heads(self.conn, self.workspace, streams, lock=LOCK)

    def draft(self, address: ById, head: Head[Any] | None) -> Draft:
        if address.stream not in self._drafts:
            self._drafts[address.stream] = Draft(address, head, self.reader.master_key)
        return self._drafts[address.stream]

    def add(
        self,
        to: Head[Any] | Kind,
        *events: Event,
        awaited: bool = True,
        idempotency: Idempotency | None = None,
        at: datetime | None = None,
    ) -> Head[Any]:
        """Add events to a locked stream, or to a new one of a kind. If `awaited`, the task waits for it."""
        draft = (
            self.draft(to.address, to) if isinstance(to, Head) else self.draft(ById(self.workspace, to, uuid4()), None)
        )
        part = self.next_task_part() if awaited else None
        return draft.add(events, self.actor, self.task, task_part=part, idempotency=idempotency, at=at)

    def apply(
        self,
        decisions: Iterable[Decision],
        locked: Mapping[UUID, Head[Any]],
        *,
        new: Kind | None = None,
        awaited: bool = True,
        at: datetime | None = None,
    ) -> dict[UUID, Head[Any]]:
        """Add what was decided for locked streams, and for `new` ones of a kind. Returns every head as it then is."""
        heads = dict(locked)
        for stream, run in groupby(decisions, key=lambda decision: decision.stream):
            kind = heads[stream].kind if stream in heads else new
            assert kind is not None
            draft = self.draft(ById(self.workspace, kind, stream), heads.get(stream))
            part = self.next_task_part() if awaited else None
            heads[stream] = draft.add([event for _, event in run], self.actor, self.task, task_part=part, at=at)
        return heads

    def continue_task(self, task: UUID, parts: int) -> None:
        """Add to a task that earlier transactions gave so many parts."""
        self.task, self._task_parts = task, parts

    async def in_proportion(self, streams: int, work: Callable[[], T]) -> T:
        """Decide or add for so many streams: on a thread, if that would hold up the event loop."""
        return await asyncio.to_thread(work) if streams > DRAFTS_A_STATEMENT // 4 else work()

    @property
    def task_parts(self) -> int:
        return self._task_parts

    def next_task_part(self) -> int:
        self._task_parts += 1
        return self._task_parts - 1

    async def finished_task(self, kind: Kind, place: Place) -> UUID:
        """This transaction's task, recorded as done if it has nothing to wait for."""
        if not self._task_parts:
            self.next_task_part()
            await tasks.record_finished(self.conn, self.workspace, self.task, kind, place)
        return self.task

    async def revisit(self, head: Head[Any]) -> UUID:
        """This transaction's task, made to wait until workers have been over a locked stream again."""
        place = head.state.place
        await self.conn.execute(
            """INSERT INTO tasks (workspace, id, part, stream, seq, kind, partition, subject, created_at)
            VALUES (%s, %s, %s, %s, %s, %s, %s, %s, now())""",
            (
                self.workspace,
                self.task,
                self.next_task_part(),
                head.stream,
                head.seq,
                head.kind.value,
                place.partition,
                place.subject,
            ),
        )
        await pending.mark(self.conn, self.workspace, [(head.stream, pending.last_lane(head.kind))])
        return self.task

    async def repeated(self, idempotency: Idempotency | None) -> Outcome[Any] | None:
        """The outcome of the first request with this key, if there was one."""
        if not (first := await first_use(self.conn, self.workspace, idempotency)):
            return None
        head = (await self.reader.at(self.conn, self.workspace, {first.stream: first.seq})).get(first.stream)
        if head is None:  # erased just now
            return None
        await self._keep_task(head)
        return Outcome(head, changed=first.task is not None, replayed=True)

    async def unchanged(self, head: Head[Any], idempotency: Idempotency | None) -> Outcome[Any]:
        """The outcome of a write that left a locked stream as it was. Its key is used, like any other's."""
        await self.flush()
        await self._keep_task(head)
        if idempotency:
            await record_unchanged(self.conn, idempotency, head)
        return Outcome(head, changed=False)

    async def _keep_task(self, head: Head[Any]) -> None:
        """A reply is about to name an earlier write's task, which may have expired."""
        await tasks.record_finished(self.conn, self.workspace, head.task, head.kind, head.state.place)

    async def flush(self) -> None:
        drafts = [draft for draft in self._drafts.values() if draft.events]
        self._drafts = {}
        await self._store(drafts)
        self._stored += len(drafts)
        for draft in drafts:
            assert draft.head is not None
            self.appended.append(draft.head)
            self._stir(draft.expected, draft.head)

    async def _store(self, drafts: list[Draft]) -> None:
        for some in batches(drafts):
            if len(await append(self.conn, some)) != len(some):
                raise Busy("The item changed during the write. Nothing was written; try again.")
            await relink(self.conn, self.workspace, some)

    async def let_go(self) -> None:
        """Flush, and drop the states, so that a transaction of any size holds only a batch of them.

        `appended` keeps what the commit goes by: a head of each kind, and the first to expire.
        """
        await self.flush()
        expiring = sorted((one for one in self.appended if one.state.expires_at), key=lambda one: one.state.expires_at)
        self.appended = [*{head.kind: head for head in self.appended}.values(), *expiring[:1]]
        for states, stream in self._held:
            if stream in states:
                states[stream] = None
        self._held, self._is_large = [], True

    def _stir(self, before: Head[Any] | None, after: Head[Any]) -> None:
        if not (before and (ties := RULES[after.kind].aggregate.ties)):
            return
        if ties.influence(after.state) != ties.influence(before.state) or after.stream in self._stirred:
            self._hold(self._stirred, after)
        if prefix := ties.sought(before.state, after.state):
            place = after.state.place
            among = Selection.around(self.workspace, after.kind, place, prefix=prefix)
            self._hold(self._seeking[among], after)

    def _hold(self, states: dict[UUID, Any], head: Head[Any]) -> None:
        states[head.stream] = head.state
        self._held.append((states, head.stream))

    async def _loaded(self, states: dict[UUID, Any]) -> dict[UUID, Any]:
        dropped = [stream for stream, state in states.items() if state is None]
        held = {stream: state for stream, state in states.items() if state is not None}
        return held | states_of(await self.reader.heads(self.conn, self.workspace, dropped)) if dropped else held

    async def finish(self) -> None:
        """Flush, and let the streams that are tied to the changed ones follow them."""
        await self.flush()
        while self._seeking or self._stirred:
            await (self._tie(*self._seeking.popitem()) if self._seeking else self._follow())
            await self._set_down()
        if self.is_stored and self._stored >= FLOOD:
            await pending.note_flood(self.conn)

    async def _set_down(self) -> None:
        await (self.let_go() if self._is_large else self.flush())

    async def _tie(self, among: Selection, sought: dict[UUID, Any]) -> None:
        await self.take_ties_turn(among.partition, among.subject)
        if not (replies := await ids(self.conn, among)):
            return
        for part in batches(sought.items(), ANCHORS_AT_A_TIME):
            anchors = await self._loaded(dict(part))
            for some in batches(replies):
                candidates = await self.reader.heads(self.conn, self.workspace, some)
                ties = candidates and RULES[next(iter(candidates.values())).kind].aggregate.ties
                if ties and (decisions := await asyncio.to_thread(ties.find, states_of(candidates), anchors)):
                    locked = await self.lock_all({stream for stream, _ in decisions})
                    self.apply((one for one in decisions if one.stream in locked), locked, awaited=self._task_parts > 0)
            await self._set_down()

    async def _follow(self) -> None:
        stirred = {stream: self._stirred.pop(stream) for stream in list(islice(self._stirred, ANCHORS_AT_A_TIME))}
        if not (followers := await links.followers(self.conn, self.workspace, stirred)):
            return
        anchors = await self._loaded(stirred)
        for head in (await self.lock_all(followers)).values():
            ties = RULES[head.kind].aggregate.ties
            if events := ties and ties.follow(head.state, anchors):
                self.add(head, *events, awaited=self._task_parts > 0)
