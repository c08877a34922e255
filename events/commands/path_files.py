"""Path files: text kept exactly as written, under a path in a space."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from events.commands.source_removals import MAX_A_CALL, Removal, remove
from events.commands.space import Space
from events.domain.access import Verb
from events.domain.files.model import File, Moved
from events.domain.files.path_files import MAX_BYTES, MAX_PATH_CHARACTERS, check_length, check_path
from events.domain.files.rules import ALWAYS, NO_SUCH_FILE, Precondition, Put
from events.domain.model import Kind
from events.errors import AlreadyExists, InvalidName, NotFound
from events.store import streams
from events.store.head import Head
from events.store.idempotency import Idempotency
from events.store.streams import Selection
from events.store.transaction import Outcome, Transaction, batches

NAMES_A_CHECK = 1000


@dataclass(frozen=True)
class Move:
    count: int
    task: UUID


@dataclass(frozen=True)
class PathFiles:
    """Changes to many paths of a space take turns, so that none sees half of another."""

    space: Space

    async def read(self, path: str) -> Head[File]:
        check_path(path)
        self.space.require(Verb.READ)
        address = self.space.address(Kind.PATH_FILE, path)
        head = await self.space.log.head(address)
        if head is None or not head.is_at(address):  # it can leave between the look-up and the fold
            raise NotFound(NO_SUCH_FILE)
        return head

    async def put(
        self,
        path: str,
        text: str,
        *,
        labels: dict[str, str] | None = None,
        precondition: Precondition = ALWAYS,
        idempotency_key: str | None = None,
    ) -> Outcome[File]:
        """Create or replace a file. With no `labels`, it keeps those it has."""
        check_path(path)
        check_length(len(text))
        self.space.require(Verb.WRITE)
        address, content = self.space.address(Kind.PATH_FILE, path), text.encode()
        put = Put(
            place=address.place,
            max_bytes=MAX_BYTES,
            limits_headings=False,
            precondition=precondition,
            content=content,
            attributes=None if labels is None else {"labels": labels} if labels else {},
        )
        idempotency = Idempotency.of(
            idempotency_key, [address.kind, address.place], [labels, precondition], content, caller=self.space.caller
        )
        return await self.space.log.write(
            address, put, self.space.caller.actor, idempotency=idempotency, size=len(content)
        )

    async def delete(self, path: str, *, hard: bool = False, precondition: Precondition = ALWAYS) -> Removal:
        """Delete the file or, with `hard`, erase it and every deleted file that ended at its path."""
        check_path(path)
        self.space.require(Verb.DELETE)

        async def work(tx: Transaction) -> Removal:
            head = await tx.lock(self.space.address(Kind.PATH_FILE, path))
            precondition.check(head.state if head else None)
            if not await self._remove(tx, [path], hard):
                raise NotFound(NO_SUCH_FILE)
            return Removal(1, await tx.finished_task(Kind.PATH_FILE, self.space.place()))

        return await self.space.transact(work)

    async def delete_prefix(self, prefix: str, *, hard: bool = False) -> Removal:
        """`delete` for the first paths that start with `prefix`."""
        check_path(prefix, "prefix", is_prefix=True)
        self.space.require(Verb.DELETE)

        async def work(tx: Transaction) -> Removal:
            await self.space.take_turn(tx, "/")
            found = await streams.first_names(tx.conn, self._files(hard, prefix=prefix), MAX_A_CALL + 1)
            count = await self._remove(tx, found[:MAX_A_CALL], hard)
            task = await tx.finished_task(Kind.PATH_FILE, self.space.place())
            return Removal(count, task, more=len(found) > MAX_A_CALL)

        return await self.space.transact(work)

    async def move(self, origin: str, target: str, *, precondition: Precondition = ALWAYS) -> Move:
        """Move the file at `origin` or, if there is none, every file beneath it. All move, or none does."""
        check_path(origin, "from")
        check_path(target, "to")
        self.space.require(Verb.WRITE)

        async def work(tx: Transaction) -> Move:
            await self.space.take_turn(tx, "/")
            file = await tx.lock(self.space.address(Kind.PATH_FILE, origin))
            precondition.check(file.state if file else None)
            if file:
                files = {file.stream: (origin, file.at)}
            elif not (files := await self._lock_beneath(tx, origin)):
                raise NotFound("from: there is no file at that path or beneath it.")
            paths = {stream: target + path.removeprefix(origin) for stream, (path, _) in files.items()}
            if max(map(len, paths.values())) > MAX_PATH_CHARACTERS:
                raise InvalidName(f"to: a moved file's path would be longer than {MAX_PATH_CHARACTERS} characters.")
            # A file created after this check fails the unique index, and the move is then decided again.
            for names in batches(sorted(paths.values()), NAMES_A_CHECK):
                if taken := await streams.first_names(tx.conn, self._files(names=names), 1):
                    raise AlreadyExists(f"There is already a file at {taken[0]}. Nothing was moved.")
            at = max(datetime.now(UTC), *(last for _, last in files.values()))  # one time, so no past is half moved
            for some in batches(paths):
                await tx.let_go()
                # Past the cache, which a large directory would fill.
                heads = {file.stream: file} if file else await tx.reader.at(tx.conn, tx.workspace, dict.fromkeys(some))
                for stream, head in heads.items():
                    tx.add(head, Moved(place=self.space.place(paths[stream])), at=at)
            return Move(len(paths), tx.task)

        return await self.space.transact(work)

    def _files(self, deleted_too: bool = False, **more: Any) -> Selection:
        return self.space.streams([Kind.PATH_FILE], deleted_too=deleted_too, **more)

    async def _lock_beneath(self, tx: Transaction, directory: str) -> dict[UUID, tuple[str, datetime]]:
        """Each file's path, and the time of its last event."""
        beneath = self._files(prefix=f"{directory}/")
        # The second pass takes the files that were created while the first waited for its locks.
        await streams.ids(tx.conn, beneath, lock=True)
        return {row.stream: (row.place.name, row.at) for row in await tx.lock_rows(beneath)}

    async def _remove(self, tx: Transaction, paths: list[str], hard: bool) -> int:
        """Returns at how many of the paths there was something to remove."""
        found = await tx.lock_rows(self._files(hard, names=paths))
        await remove(tx, [row.stream for row in found], hard=hard)
        return len({row.place.name for row in found})
