"""One step of a replay, and the processes that take steps for it."""

import asyncio
import os
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO
from uuid import UUID

from events import faults
from events.errors import DamagedLog, MemfoldError
from events.store.database import Database
from events.store.log import Log
from events.store.news import News
from projections import registry, runner
from projections.search import indexer, store

EMBEDDING_SECONDS = 5  # between commits, and so the most that an interruption loses or a stop waits for
LENGTH_BYTES = 4


@dataclass
class Shortfalls:
    skipped: dict[UUID, str] = field(default_factory=dict)  # indexed by keywords only, and why
    without_vectors: int = 0  # for want of the model; workers add them once it loads


Step = Callable[[UUID, Collection[UUID]], Awaitable[Shortfalls]]


class HelperFailed(MemfoldError):
    pass


def plain(schemas: Mapping[str, str]) -> dict[str, str]:
    return {name: schema for name, schema in schemas.items() if name in registry.plain()}


async def apply(log: Log, schemas: Mapping[str, str], workspace: UUID, streams: Collection[UUID]) -> Shortfalls:
    cheap, index, shortfalls = plain(schemas), registry.embedded(), Shortfalls()
    while streams:
        heads, damaged = await log.sound_heads(workspace, streams, from_log_alone=True)
        if damaged:
            raise DamagedLog(f"{next(iter(damaged.values())).message} The live read models were left as they are.")
        applied = await runner.apply(log, cheap, workspace, heads.values()) if cheap else heads.values()
        done = {head.stream for head in applied}
        if index.name in schemas:
            indexed = await index.apply(
                log.db, schemas[index.name], workspace, heads.values(), seconds=EMBEDDING_SECONDS
            )
            shortfalls.skipped |= indexed.failed
            shortfalls.without_vectors += len(indexed.degraded)
            done &= {head.stream for head in indexed.done} | indexed.failed.keys()
        streams = heads.keys() - done  # pruned or erased meanwhile, or not yet embedded
    return shortfalls


@asynccontextmanager
async def helper(log: Log, schemas: Mapping[str, str], model: str | None) -> AsyncIterator[Step]:
    """Another process, with one connection. It ends with this one, however this one ends."""
    try:
        command = sys.executable, "-P", "-m", __name__
        process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    except OSError as error:
        raise HelperFailed(f"It did not start: {error.strerror}.") from error
    try:
        await _ask(process, log.db.server, log.reader.master_key, log.retention, dict(schemas), model)
        yield partial(_ask, process)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def _framed(message: Any) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(LENGTH_BYTES) + data


async def _ask(process: Process, *question: Any) -> Shortfalls:
    assert process.stdin and process.stdout
    try:
        process.stdin.write(_framed(question))
        length = int.from_bytes(await process.stdout.readexactly(LENGTH_BYTES))
        answer = pickle.loads(await process.stdout.readexactly(length))
    except (OSError, EOFError, RuntimeError):  # the last is uvloop's word for a closed pipe
        raise HelperFailed("It died.") from None
    if isinstance(answer, str):
        raise HelperFailed(answer)
    return Shortfalls(*answer)


async def _help(questions: BinaryIO, answers: BinaryIO) -> None:
    async def next_question() -> Any:
        if not (length := await asyncio.to_thread(questions.read, LENGTH_BYTES)):
            os._exit(0)
        return pickle.loads(questions.read(int.from_bytes(length)))

    async def answer(work: Awaitable[Shortfalls]) -> None:
        try:
            shortfalls = await work
            answers.write(_framed((shortfalls.skipped, shortfalls.without_vectors)))
        except Exception as error:
            answers.write(_framed(faults.reason(error)))
        answers.flush()

    async def get_ready() -> Shortfalls:
        await log.db.open()
        if model and not await indexer.embedder_for(model):
            raise MemfoldError("It could not load the embedding model.")
        return Shortfalls()

    server, master_key, retention, schemas, model = await next_question()
    log = Log(Database(server, size=2, configure=store.configure), master_key, retention, lambda _: None, News())
    async with asyncio.TaskGroup() as group:
        group.create_task(answer(get_ready()))
        while True:
            group.create_task(answer(apply(log, schemas, *await next_question())))


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as own:
        os.dup2(2, 1)  # for libraries that print
        asyncio.run(_help(sys.stdin.buffer, own))
