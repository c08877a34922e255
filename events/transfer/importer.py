"""Reading an export into an empty workspace: all of it, or none."""

import asyncio
import errno
import tempfile
from collections.abc import AsyncIterable
from dataclasses import dataclass
from typing import IO
from uuid import UUID

from psycopg import errors

from events.domain.access import Caller
from events.domain.model import DEFAULT_PARTITION, OWNER, Kind, Place
from events.errors import Conflict, Forbidden, Invalid, TooLarge, Unavailable
from events.identity import workspaces
from events.store import bulk, streams
from events.store.database import Connection, rows
from events.store.log import Log
from events.store.pending import Lane
from events.store.streams import Selection
from events.store.transaction import Transaction
from events.transfer import archive, turns
from events.transfer.loader import Loader
from events.transfer.screening import Screening

MAX_UPLOAD_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Imported:
    counts: dict[Kind, int]
    verdicts_dropped: int
    task: UUID  # it succeeds once every item is searchable


async def import_upload(log: Log, caller: Caller, pieces: AsyncIterable[bytes], declared_size: int = 0) -> Imported:
    """The file waits in a temporary one, so that no transaction stays open for a slow sender."""
    await _check_target(log, caller)
    too_large = TooLarge(
        f"An upload is at most {MAX_UPLOAD_BYTES} bytes. Run `memfold import` on the server instead.",
        limit_bytes=MAX_UPLOAD_BYTES,
    )
    if declared_size > MAX_UPLOAD_BYTES:
        raise too_large
    try:
        with tempfile.TemporaryFile() as file:
            start = b""
            async for piece in pieces:
                if len(start) < archive.MAX_HEADER_BYTES and len(start := start + piece) >= archive.MAX_HEADER_BYTES:
                    archive.check_start(start)
                if file.tell() + len(piece) > MAX_UPLOAD_BYTES:
                    raise too_large
                await asyncio.to_thread(file.write, piece)
            return await import_file(log, caller, file)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise Unavailable("The server's temporary folder has no room for the file. Nothing was imported.") from error


async def import_file(log: Log, caller: Caller, file: IO[bytes]) -> Imported:
    await _check_target(log, caller)
    await asyncio.to_thread(archive.check, file)
    screening = None
    if not caller.is_person:
        async with log.db.connection() as conn:
            policy = await workspaces.policy(conn, caller.workspace)
        screening = await asyncio.to_thread(Screening, policy, archive.read(file))

    async def work(tx: Transaction) -> Imported:
        query = "SELECT pg_try_advisory_xact_lock(hashtextextended('import ' || %s, 0))"
        if await rows(tx.conn, query, (str(tx.workspace),)) == [(False,)]:
            raise Conflict("Another import into this workspace is under way.")
        await _check_empty(tx.conn, tx.workspace)
        loader = Loader(tx, screening)
        steps = loader.steps(archive.read(file))
        while (finished := await asyncio.to_thread(next, steps, None)) is not None:
            await _write(tx, finished)
        task = await tx.finished_task(Kind.MEMORY, Place(DEFAULT_PARTITION, OWNER))
        return Imported(dict(loader.counts), screening.dropped if screening else 0, task)

    async with turns.turn():
        imported = await log.transact(caller.workspace, caller.actor, work)
    log.wake(list(Lane))
    return imported


async def _write(tx: Transaction, finished: list[dict[str, object]]) -> None:
    try:
        await tx.flush()
        await bulk.finish(tx.conn, tx.workspace, finished)
    except errors.UniqueViolation:
        raise Conflict(
            "Two items have one id or name: in the export, or through a write during the import. Nothing was imported."
        ) from None
    except (errors.DataError, errors.ProgramLimitExceeded):
        raise Invalid("The export holds a name or a number that cannot be stored. Nothing was imported.") from None
    tx.appended.clear()  # or every item would stay in memory until the commit


async def _check_target(log: Log, caller: Caller) -> None:
    caller.require_key_or_owner()
    caller.require_write()
    if caller.subject is not None or caller.partition is not None:
        raise Forbidden("An import fills a whole workspace. Use a key that is bound to no subject or partition.")
    log.backlog.admit(caller.workspace)
    async with log.db.connection() as conn:
        await _check_empty(conn, caller.workspace)


async def _check_empty(conn: Connection, workspace: UUID) -> None:
    if await streams.some(conn, Selection(workspace=workspace), 1):
        raise Conflict("The workspace is not empty; deleted items count too. Import into a new one.")
