"""A memory file or a path file, by its name and within a caller's rights."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, ClassVar
from uuid import UUID

from events.commands import file_reads
from events.commands.erasure import erase
from events.commands.path_files import PathFiles
from events.commands.space import Space
from events.domain import expiry
from events.domain.access import Caller, Verb
from events.domain.expiry import Expiry
from events.domain.files import path_files, rules
from events.domain.files.memory_files import MAX_BYTES, check_name
from events.domain.files.model import Deleted, File
from events.domain.files.rules import NO_SUCH_FILE, Op, Patch, Precondition, Put
from events.domain.model import Event, Kind, Named, Place
from events.errors import Invalid, NotFound, PreconditionRequired
from events.identity import audit
from events.store.head import Head
from events.store.idempotency import Idempotency
from events.store.log import Log
from events.store.streams import StreamRow
from events.store.transaction import Outcome, Transaction
from events.store.writer import Decide
from events.text.markdown.diff import Diff


@dataclass(frozen=True)
class Deletion:
    file: StreamRow
    versions: int
    task: UUID


@dataclass(frozen=True)
class NamedFile:
    """One name or path, as one caller sees it."""

    kind: ClassVar[Kind]
    limits: ClassVar[dict[str, Any]]  # the fields of a `FileWrite`

    log: Log
    caller: Caller
    entity: str | None
    name: str
    partition: str | None = None

    @property
    def address(self) -> Named:
        place = Place(self.partition or self.caller.own_partition, self.caller.subject_named(self.entity), self.name)
        return Named(self.caller.workspace, self.kind, place)

    async def read(self) -> Head[File]:
        head, _ = await self.read_version(None)
        return head

    async def read_version(self, version: int | None) -> tuple[Head[File], bool]:
        """A retained version (None: the newest), and whether it is the current one."""
        current = await self._current()
        head = await self.log.version(current, version or current.state.version)
        await audit.record_read(self.log.db, self.caller, [(head, head.state.version)])
        return head, head is current

    async def compare(self, old: int | None, new: int | None, context: int) -> tuple[Head[File], int, int, Diff]:
        head = await self._current()
        old, new, diff = await file_reads.compare(self.log, head, old, new, context)
        await audit.record_read(self.log.db, self.caller, [(head, old), (head, new)])
        return head, old, new, diff

    async def _current(self) -> Head[File]:
        self.caller.require(Verb.READ)
        address = self.address
        for subject in self.caller.subjects_named(self.entity):
            place = replace(address.place, subject=subject)
            head = await self.log.head(address._replace(place=place)) if self.caller.may_read(place) else None
            if head and head.state.live and head.state.place == place:  # a path file may have just been moved
                return head
        raise NotFound(NO_SUCH_FILE)

    async def put(
        self,
        content: bytes,
        precondition: Precondition,
        *,
        title: str | None = None,
        expires_at: Expiry | None = None,
        author: str | None = None,
        idempotency_key: str | None = None,
    ) -> Outcome[File]:
        if not precondition.given:
            raise PreconditionRequired("A whole-file write needs If-Match or If-None-Match: *.")
        if title is not None and self.kind is not Kind.MEMORY_FILE:
            raise Invalid("title: only a memory file takes one. A path can hold any name.")
        if not content and self.kind is Kind.MEMORY_FILE:
            raise Invalid("body: a memory file cannot be empty.")
        address = self.address
        put = Put(
            place=address.place,
            **self.limits,
            precondition=precondition,
            author=author,
            content=content,
            attributes=None if title is None else {"title": title},
        )
        return await self._write(
            address, put, ["put"] if title is None else ["put", title], idempotency_key, expires_at
        )

    async def patch(
        self,
        op: Op,
        content: bytes,
        *,
        section: str | None = None,
        level: int = 2,
        create_if_missing: bool = True,
        precondition: Precondition = rules.ALWAYS,
        expires_at: Expiry | None = None,
        author: str | None = None,
        idempotency_key: str | None = None,
    ) -> Outcome[File]:
        address = self.address
        patch = Patch(
            place=address.place,
            **self.limits,
            precondition=precondition,
            author=author,
            op=op,
            content=content,
            section=section,
            level=level,
            create_if_missing=create_if_missing,
        )
        return await self._write(address, patch, [op, section, level, create_if_missing], idempotency_key, expires_at)

    async def _write(
        self, address: Named, command: Put | Patch, request: list[object], key: str | None, expires_at: Expiry | None
    ) -> Outcome[File]:
        self.caller.require_write(Verb.WRITE, address.place)
        decide: Decide = command
        if expires_at:
            decide, request = partial(self._with_expiry, command, expires_at, datetime.now(UTC)), [*request, expires_at]
        idempotency = Idempotency.of(
            key,
            [address.kind, address.place],
            [*request, command.precondition, command.author],
            command.content,
            caller=self.caller,
        )
        size = len(command.content)
        if isinstance(command, Patch):
            known = self.log.reader.cache.find(address)
            if known is None or (known.state.is_large and command.may_scan(known.state)):
                size = command.max_bytes
        outcome = await self.log.write(address, decide, self.caller.actor, idempotency=idempotency, size=size)
        await file_reads.parse([outcome.head.state])
        return outcome

    def _with_expiry(self, command: Put | Patch, expires_at: Expiry, now: datetime, file: File | None) -> list[Event]:
        expiry.check_future(expires_at, now)  # only here, as a repeat is answered however late it comes
        events = command(file)
        if changes := expiry.decide(file if file and file.live else None, expires_at, self.caller):
            command.precondition.check(file)
        return [*events, *changes]


class MemoryFile(NamedFile):
    kind = Kind.MEMORY_FILE
    limits: ClassVar = {"max_bytes": MAX_BYTES}

    def __init__(self, log: Log, caller: Caller, entity: str, name: str, partition: str | None = None) -> None:
        check_name(name)
        caller.check_partition(partition)
        super().__init__(log, caller, entity, name, partition)

    async def delete(self, *, hard: bool = False, precondition: Precondition = rules.ALWAYS) -> Deletion:
        address = self.address
        self.caller.require_delete(address.place, hard=hard)

        async def work(tx: Transaction) -> Deletion:
            # Erasure goes by the stream's row alone, so that a damaged file can be erased too.
            row = None
            for subject in self.caller.subjects_named(self.entity):
                place = replace(address.place, subject=subject)
                held = await tx.lock_row(address._replace(place=place)) if self.caller.may_change(place) else None
                if held and held.live:  # the one that a read finds
                    row = held
                    break
                row = row or held
            precondition.check(row)
            if row is None or not (hard or row.live):
                raise NotFound(NO_SUCH_FILE)
            if not hard:
                tx.add((await tx.lock_all([row.stream]))[row.stream], Deleted())
                return Deletion(row, 1, tx.task)
            await erase(tx, [row.stream])
            return Deletion(row, _retained(self.log, row), await tx.finished_task(address.kind, row.place))

        return await self.log.transact(address.workspace, self.caller.actor, work)


class PathFile(NamedFile):
    kind = Kind.PATH_FILE
    limits: ClassVar = {
        "max_bytes": path_files.MAX_BYTES,
        "max_characters": path_files.MAX_CHARACTERS,
        "limits_headings": False,
    }

    def __init__(self, log: Log, caller: Caller, entity: str | None, path: str, partition: str | None = None) -> None:
        path_files.check_path(path, "name")
        super().__init__(log, caller, entity, path, partition)

    async def delete(self, *, hard: bool = False, precondition: Precondition = rules.ALWAYS) -> Deletion:
        place = self.address.place
        self.caller.require_delete(place, hard=hard)
        space = Space(self.log, self.caller, place.subject, place.partition)
        found = await self.log.find(space.streams([self.kind], deleted_too=hard, names=[self.name]))
        if not found:
            precondition.check(None)
            raise NotFound(NO_SUCH_FILE)
        removal = await PathFiles(space).delete(self.name, hard=hard, precondition=precondition)
        versions = sum(_retained(self.log, row) for row in found) if hard else 1
        return Deletion(max(found, key=lambda row: row.live), versions, removal.task)


def named_file(log: Log, caller: Caller, entity: str | None, name: str, partition: str | None) -> MemoryFile | PathFile:
    if name.startswith("/"):
        return PathFile(log, caller, entity, name, partition)
    if entity is None:
        raise Invalid("entity_id: a memory file belongs to a user or an agent. Name one.")
    return MemoryFile(log, caller, entity, name, partition)


def _retained(log: Log, row: StreamRow) -> int:
    return row.version - log.retention.oldest(row.version, row.base_version) + 1
