"""Documents, of which each version of a memory file is one, within a caller's rights."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar
from uuid import UUID

from events.commands import document_facts as facts
from events.commands.document_facts import Facts
from events.commands.erasure import erase, erase_before, erase_where
from events.commands.memory_files import VERSION_BITS, doc_id
from events.domain.access import Caller, Verb
from events.domain.files.documents import Submission
from events.domain.files.model import Deleted, File, Moved, Undeleted
from events.domain.model import DEFAULT_PARTITION, ById, Kind, Place
from events.errors import Busy, Conflict, NotFound, UseMemoryRoutes, VersionNotFound
from events.identity import audit
from events.store import conditions, feed
from events.store.database import Connection, rows
from events.store.draft import Idempotency
from events.store.head import Head
from events.store.log import Log, first_seq
from events.store.pending import Lane
from events.store.transaction import LOCK, StreamRow, Transaction

T = TypeVar("T")
Extract = Callable[[bytes], Awaitable[Facts]]

KINDS = (Kind.MEMORY_FILE, Kind.DOCUMENT)
NO_SUCH_DOCUMENT = "There is no such document."


class Change(NamedTuple):
    head: Head[File]
    task: UUID
    facts: int | None = None  # how many the document has, if they were asked for
    replayed: bool = False


class _Located(NamedTuple):
    address: ById
    row: StreamRow
    version: int  # the one that the id names


def id_of(head: Head[File]) -> UUID:
    return doc_id(head.stream, head.state.version) if head.kind is Kind.MEMORY_FILE else head.stream


async def insert(
    log: Log,
    caller: Caller,
    submission: Submission,
    *,
    partition: str | None,
    extract: Extract | None = None,
    idempotency_key: str | None = None,
) -> Change:
    """Store a document and, given an extractor, its facts: all of them or nothing."""
    caller.check_partition(partition)
    place = Place(partition or caller.own_partition, caller.subject_named(submission.entity))
    caller.require_write(Verb.WRITE, place)
    request = [submission.attributes(None), extract is not None]
    idempotency = Idempotency.of(idempotency_key, [Kind.DOCUMENT, place], request, submission.content)
    events = await asyncio.to_thread(submission.events, None, place)
    found = await extract(submission.content) if extract else None

    async def work(tx: Transaction) -> Change:
        if first := await tx.earlier(idempotency):
            count = None if found is None else len(await facts.streams_of(tx, first, 1))
            return Change(first, first.task, count, replayed=True)
        head = tx.add(Kind.DOCUMENT, *events, idempotency=idempotency)
        return Change(head, tx.task, None if found is None else await facts.record(tx, head, head.stream, found))

    return await log.transact(caller.workspace, caller.actor, work)


async def erase_partition(log: Log, caller: Caller, partition: str) -> tuple[int, UUID]:
    """Erase the documents and memory files there that the caller may change, deleted ones too: a count and a task."""
    caller.require_write(Verb.DELETE)
    condition, parameters = conditions.writable(caller, "s")
    condition += " AND s.partition = %(partition)s AND s.kind = ANY(%(kinds)s)"
    parameters |= {"partition": partition, "kinds": [kind.value for kind in KINDS]}
    # Counted first, since a fact may go with its parent before its own turn comes.
    [(count,)] = await log.db.rows(f"SELECT count(*) FROM streams s WHERE {condition}", parameters)
    await erase_where(log, caller.workspace, caller.actor, condition, parameters)
    place = Place(caller.partition or partition, caller.subject_named(None))
    return count, await log.transact(caller.workspace, caller.actor, lambda tx: tx.finished_task(Kind.DOCUMENT, place))


@dataclass(frozen=True)
class Document:
    """One id, as one caller sees it. With a `partition`, a document that is elsewhere does not exist."""

    log: Log
    caller: Caller
    id: UUID
    partition: str | None = None

    def __post_init__(self) -> None:
        self.caller.check_partition(self.partition or None)

    async def read(self) -> Head[File]:
        """A live document, or a retained version of a live memory file."""
        self.caller.require(Verb.READ)
        async with self.log.db.connection() as conn:
            located = await self._locate(conn)
        head = await self.log.head(located.address)
        shown = [audit.Shown(self.caller.workspace, located.row.stream, self.id)]
        if not self.caller.may_read(located.row.place):
            await audit.record(self.log.db, self.caller, "denied", shown)
        if not (head and head.state.live and self._sees(head.state.place)):
            raise NotFound(NO_SUCH_DOCUMENT)
        try:
            head = head if id_of(head) == self.id else await self.log.version(head, located.version)
        except VersionNotFound:
            raise NotFound(NO_SUCH_DOCUMENT) from None
        await audit.record(self.log.db, self.caller, "read", shown)
        return head

    async def update(self, submission: Submission) -> Change:
        """Replace the text and what is said about it. A new text retires the facts of the old one."""

        async def work(tx: Transaction, head: Head[File]) -> Change:
            file = self._active(_not_a_memory_file(head)).state
            place = replace(file.place, subject=self.caller.subject_named(submission.entity))
            self.caller.require_write(Verb.WRITE, place)
            events = await asyncio.to_thread(submission.events, file, place)
            for fact in await facts.beside(tx, head):
                if place != file.place:
                    tx.add(fact, Moved(place=place))
                if fact.state.live and submission.content != file.content:
                    tx.add(fact, Deleted())
            if place != file.place:
                events.insert(0, Moved(place=place, revises=not events))
            return Change(tx.add(head, *events) if events else head, await tx.finished_task(head.kind, place))

        return await self._change(Verb.WRITE, work)

    async def move(self, to: str | None) -> Change:
        self.caller.check_partition(to)

        async def work(tx: Transaction, head: Head[File]) -> Change:
            place = replace(self._active(_not_a_memory_file(head)).state.place, partition=to or DEFAULT_PARTITION)
            self.caller.require_write(Verb.WRITE, place)
            if place != head.state.place:
                for fact in await facts.beside(tx, head):
                    tx.add(fact, Moved(place=place))
                head = tx.add(head, Moved(place=place))
            return Change(head, await tx.finished_task(head.kind, place))

        return await self._change(Verb.WRITE, work)

    async def delete(self) -> UUID:
        async def work(tx: Transaction, head: Head[File]) -> UUID:
            if not self._is_active(head):
                raise Conflict("The document is already deleted, or a later version has replaced it.")
            for fact in await facts.beside(tx, head) if head.kind is Kind.DOCUMENT else ():
                if fact.state.live:
                    tx.add(fact, Deleted())
            return tx.add(head, Deleted()).task

        return await self._change(Verb.DELETE, work)

    async def restore(self) -> Change:
        """Bring a deleted document back, with the facts that its deletion took."""

        async def work(tx: Transaction, head: Head[File]) -> Change:
            if _not_a_memory_file(head).state.live:
                raise Conflict("The document is not deleted.")
            for fact in await facts.beside(tx, head):
                if not fact.state.live and fact.task == head.task:
                    tx.add(fact, Undeleted())
            return Change(tx.add(head, Undeleted()), tx.task)

        return await self._change(Verb.WRITE, work)

    async def erase(self) -> UUID:
        """Erase the document and its facts. An earlier version of a memory file takes all before it too."""

        async def work(tx: Transaction) -> UUID:
            address, row, version = await self._lock(tx, Verb.DELETE)
            if version == row.version:  # without a fold, so that a damaged document can be erased too
                await erase(tx, [row.stream])
                return await tx.finished_task(address.kind, row.place)
            head = (await tx.lock_all([row.stream]))[row.stream]
            extracted = await facts.streams_of(tx, head, version)
            if version < head.base_version and not extracted:
                raise NotFound(NO_SUCH_DOCUMENT)
            await erase_before(tx, head, await first_seq(tx.conn, head, version + 1))
            await erase(tx, extracted)
            await feed.bury_versions(tx.conn, tx.workspace, head.stream, head.kind, head.state.place, version)
            return await tx.revisit(head)

        return await self.log.transact(self.caller.workspace, self.caller.actor, work)

    async def reembed(self) -> Change:
        """Have whichever of its passages lack a vector from the index's model embedded."""

        async def work(tx: Transaction, head: Head[File]) -> Change:
            return Change(head, await tx.revisit(self._active(head)))

        change = await self._change(Verb.WRITE, work)
        self.log.wake([Lane.INDEX])
        return change

    async def extract(self, extract: Extract) -> Change:
        """Bring its facts in line with its text. No lock is held while the extractor works."""

        async def look(tx: Transaction, head: Head[File]) -> File:
            facts.check_source(self._active(head))
            return head.state

        seen = await self._change(Verb.WRITE, look)
        found = await extract(seen.content)

        async def work(tx: Transaction, head: Head[File]) -> Change:
            if self._active(head).state.version != seen.version:
                raise Busy("The document changed during extraction. Nothing was written; try again.")
            count = await facts.record(tx, head, self.id, found)
            return Change(head, await tx.finished_task(head.kind, head.state.place), count)

        return await self._change(Verb.WRITE, work)

    async def _change(self, verb: Verb, work: Callable[[Transaction, Head[File]], Awaitable[T]]) -> T:
        async def locked(tx: Transaction) -> T:
            stream = (await self._lock(tx, verb)).row.stream
            return await work(tx, (await tx.lock_all([stream]))[stream])

        return await self.log.transact(self.caller.workspace, self.caller.actor, locked)

    async def _lock(self, tx: Transaction, verb: Verb) -> _Located:
        self.caller.require_write(verb)
        located = await self._locate(tx.conn, LOCK)
        if not (self._sees(located.row.place) and self.caller.may_change(located.row.place)):
            raise NotFound(NO_SUCH_DOCUMENT)
        return located

    async def _locate(self, conn: Connection, lock: str = "") -> _Located:
        workspace, low = self.caller.workspace, self.id.int >> VERSION_BITS << VERSION_BITS
        for kind, stream, live, current, base_version, *place in await rows(
            conn,
            f"""SELECT kind, stream, live, version, base_version, partition, subject, name FROM streams
            WHERE workspace = %s AND stream BETWEEN %s AND %s
              AND (kind = 'memory_file' OR (kind = 'document' AND stream = %s)) {lock}""",
            (workspace, UUID(int=low), UUID(int=low + 2**VERSION_BITS - 1), self.id),
        ):
            version = self.id.int ^ stream.int if kind == Kind.MEMORY_FILE else current
            if 1 <= version <= current:
                row = StreamRow(stream, live, current, base_version, Place(*place))
                return _Located(ById(workspace, Kind(kind), stream), row, version)
        raise NotFound(NO_SUCH_DOCUMENT)

    def _sees(self, place: Place) -> bool:
        return self.caller.may_read(place) and self.partition in (None, place.partition)

    def _is_active(self, head: Head[File]) -> bool:
        return head.state.live and id_of(head) == self.id

    def _active(self, head: Head[File]) -> Head[File]:
        if not self._is_active(head):
            raise NotFound(NO_SUCH_DOCUMENT)
        return head


def _not_a_memory_file(head: Head[File]) -> Head[File]:
    if head.kind is Kind.MEMORY_FILE:
        raise UseMemoryRoutes("This document is a version of a memory file. Change it at /v1/memory/files.")
    return head
