"""Documents, of which each version of a memory file is one, within a caller's rights."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple
from uuid import UUID, uuid4

from events.commands.erasure import erase, erase_before
from events.commands.scope_erasure import erase_scope
from events.domain.access import Caller, Verb
from events.domain.files.document_rules import (
    NO_SUCH_DOCUMENT,
    Command,
    Delete,
    Facts,
    Family,
    Move,
    NeedsText,
    SetFacts,
    Undelete,
    Update,
    current_id,
    decide,
    extracted_at,
)
from events.domain.files.documents import Submission
from events.domain.files.memory_files import VERSION_BITS
from events.domain.files.model import File
from events.domain.model import ById, Kind, Place
from events.errors import NotFound, VersionNotFound
from events.identity import audit
from events.store import feed, links, streams
from events.store.audit_trail import Shown
from events.store.database import Connection
from events.store.head import Head, states_of
from events.store.idempotency import Idempotency
from events.store.log import Log, first_seq
from events.store.pending import Lane
from events.store.streams import Selection, StreamRow
from events.store.transaction import Transaction

Extract = Callable[[bytes], Awaitable[Facts]]
TextOf = Callable[[str, bytes], Awaitable[bytes]]  # a file of a content type

KINDS = (Kind.MEMORY_FILE, Kind.DOCUMENT)


class Change(NamedTuple):
    head: Head[File]
    task: UUID
    facts: int | None = None  # how many the document has, if they were asked for
    replayed: bool = False


class _Located(NamedTuple):
    row: StreamRow
    version: int  # the one that the id names


def id_of(head: Head[File]) -> UUID:
    return current_id(head.kind, head.stream, head.state)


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
    idempotency = Idempotency.of(idempotency_key, [Kind.DOCUMENT, place], request, submission.content, caller=caller)
    events = await asyncio.to_thread(submission.events, None, place)

    async def repeated(tx: Transaction) -> Change | None:
        if not (first := await tx.repeated(idempotency)):
            return None
        count = len(await _facts_up_to(tx, first.head, 1)) if extract else None
        return Change(first.head, first.head.task, count, replayed=True)

    # A repeat does not pay for the extractor, or fail with it.
    if extract and idempotency and (first := await log.transact(caller.workspace, caller.actor, repeated)):
        return first
    found = await extract(submission.content) if extract else None

    async def work(tx: Transaction) -> Change:
        if first := await repeated(tx):
            return first
        head = await asyncio.to_thread(tx.add, Kind.DOCUMENT, *events, idempotency=idempotency)  # it may be large
        if found is None:
            return Change(head, tx.task)
        family = Family(id=head.stream, kind=head.kind, stream=head.stream, file=head.state)
        decisions = decide(family, SetFacts(found, head.state.version, iter(uuid4, None)), caller)
        return Change(head, tx.task, len(tx.apply(decisions, {}, new=Kind.DOCUMENT)))

    return await log.transact(caller.workspace, caller.actor, work)


async def erase_partition(log: Log, caller: Caller, partition: str) -> tuple[int, UUID]:
    """Erase the documents and memory files there that the caller may change, deleted ones too: a count and a task."""
    caller.require_write(Verb.DELETE)
    there = Selection.writable(caller, partition=partition, kinds=KINDS)
    count = (await log.count(there)).total()  # first, since a fact may go with its parent before its own turn comes
    await erase_scope(log, caller.actor, there)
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
        head = await self.log.head(ById(self.caller.workspace, located.row.kind, located.row.stream))
        shown = [Shown(self.caller.workspace, located.row.stream, self.id)]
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

    async def update(self, submission: Submission, text_of: TextOf) -> Change:
        """No lock is held while a file is converted."""
        try:
            return await self._change(Verb.WRITE, Update(submission))
        except NeedsText as asked:
            submission = replace(submission, content_type=asked.content_type)
            text = await text_of(asked.content_type, submission.content)
        return await self._change(Verb.WRITE, Update(submission, text))

    async def move(self, to: str | None) -> Change:
        self.caller.check_partition(to)
        return await self._change(Verb.WRITE, Move(to))

    async def delete(self) -> UUID:
        return (await self._change(Verb.DELETE, Delete())).task

    async def restore(self) -> Change:
        return await self._change(Verb.WRITE, Undelete())

    async def erase(self) -> UUID:
        """Erase the document and its facts. An earlier version of a memory file takes all before it too."""

        async def work(tx: Transaction) -> UUID:
            row, version = await self._lock(tx, Verb.DELETE)
            if version == row.version:  # without a fold, so that a damaged document can be erased too
                await erase(tx, [row.stream])
                return await tx.finished_task(row.kind, row.place)
            head = (await tx.lock_all([row.stream]))[row.stream]
            extracted = await _facts_up_to(tx, head, version)
            if version < head.base_version and not extracted:
                raise NotFound(NO_SUCH_DOCUMENT)
            await erase_before(tx, head, await first_seq(tx.conn, head, version + 1))
            await erase(tx, extracted)
            await feed.bury_versions(tx.conn, tx.workspace, head.stream, head.kind, head.state.place, version)
            return await tx.revisit(head)

        return await self.log.transact(self.caller.workspace, self.caller.actor, work)

    async def reembed(self) -> Change:
        """Have whichever of its passages lack a vector from the index's model embedded."""

        async def work(tx: Transaction) -> Change:
            family, heads = await self._family(tx, Verb.WRITE)
            family.require_active()
            return Change(heads[family.stream], await tx.revisit(heads[family.stream]))

        change = await self.log.transact(self.caller.workspace, self.caller.actor, work)
        self.log.wake([Lane.INDEX])
        return change

    async def extract(self, extract: Extract) -> Change:
        """Bring its facts in line with its text. No lock is held while the extractor works."""
        seen, _ = await self.log.transact(
            self.caller.workspace, self.caller.actor, partial(self._family, verb=Verb.WRITE)
        )
        seen.require_source()
        found = await extract(seen.file.content)
        return await self._change(Verb.WRITE, SetFacts(found, seen.file.version, iter(uuid4, None)))

    async def _change(self, verb: Verb, command: Command) -> Change:
        async def work(tx: Transaction) -> Change:
            family, heads = await self._family(tx, verb)
            decisions = await asyncio.to_thread(decide, family, command, self.caller)
            heads = await asyncio.to_thread(tx.apply, decisions, heads, new=Kind.DOCUMENT)
            head = heads.pop(family.stream)
            facts = replace(family, extracted=states_of(heads)).facts.values()
            count = sum(fact.live for fact in facts) if isinstance(command, SetFacts) else None
            return Change(head, await tx.finished_task(head.kind, head.state.place), count)

        return await self.log.transact(self.caller.workspace, self.caller.actor, work)

    async def _family(self, tx: Transaction, verb: Verb) -> tuple[Family, dict[UUID, Head[File]]]:
        stream = (await self._lock(tx, verb)).row.stream
        return await lock_family(tx, (await tx.lock_all([stream]))[stream], self.id)

    async def _lock(self, tx: Transaction, verb: Verb) -> _Located:
        self.caller.require_write(verb)
        located = await self._locate(tx.conn, lock=True)
        if not (self._sees(located.row.place) and self.caller.may_change(located.row.place)):
            raise NotFound(NO_SUCH_DOCUMENT)
        return located

    async def _locate(self, conn: Connection, *, lock: bool = False) -> _Located:
        low = self.id.int >> VERSION_BITS << VERSION_BITS
        first, last = UUID(int=low), UUID(int=low + 2**VERSION_BITS - 1)
        near = Selection(workspace=self.caller.workspace, kinds=KINDS, ids_from=first, ids_to=last)
        for row in await streams.find(conn, near, lock=lock):
            if row.kind is Kind.DOCUMENT and row.stream == self.id:
                return _Located(row, row.version)
            if row.kind is Kind.MEMORY_FILE and 1 <= (version := self.id.int ^ row.stream.int) <= row.version:
                return _Located(row, version)
        raise NotFound(NO_SUCH_DOCUMENT)

    def _sees(self, place: Place) -> bool:
        return self.caller.may_read(place) and self.partition in (None, place.partition)


async def _facts_up_to(tx: Transaction, parent: Head[File], version: int) -> list[UUID]:
    found = await links.to_sources(tx.conn, tx.workspace, [parent.stream])
    return [link.stream for link in found if extracted_at(link.part) <= version]


async def lock_family(tx: Transaction, head: Head[File], id_: UUID) -> tuple[Family, dict[UUID, Head[File]]]:
    """Lock a locked document's facts too."""
    facts = await tx.lock_all(await _facts_up_to(tx, head, head.state.version))
    with_it = {fact.stream for fact in facts.values() if fact.task == head.task}
    family = Family(
        id=id_,
        kind=head.kind,
        stream=head.stream,
        file=head.state,
        extracted=states_of(facts),
        changed_with_it=with_it,
    )
    return family, {**facts, head.stream: head}
