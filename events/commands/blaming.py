"""Working out a file's blame from the nearest checkpoint, and leaving checkpoints as its history grows."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

from events.domain.files.blame import Blame
from events.domain.files.model import File, Written
from events.errors import DamagedLog
from events.store import checkpoints
from events.store.codec import adapter, open_state, seal_state
from events.store.database import Connection
from events.store.head import Head
from events.store.log import Log
from events.store.reader import Reader, Recorded

EVENTS_A_CHECKPOINT = 128
EVENTS_A_STEP = 32


async def blame(conn: Connection, reader: Reader, head: Head[File]) -> Blame:
    """Who wrote each line of the file at `head`. Call it with the stream locked, or in a snapshot."""
    seq, content, lines = 0, b"", Blame()
    if start := await checkpoints.nearest(conn, head):
        seq = start[0]
        content, lines = await asyncio.to_thread(_opened, head, *start)
    elif head.base_seq:
        raise DamagedLog(f"Stream {head.stream} is damaged: its base is missing.")
    for after in range(seq, head.seq, EVENTS_A_STEP):
        recorded = await reader.recorded(conn, replace(head, seq=min(after + EVENTS_A_STEP, head.seq)), after=after)
        content, lines = await asyncio.to_thread(_followed, head, content, lines, recorded)
    return lines


def _opened(head: Head[File], seq: int, payload: bytes) -> tuple[bytes, Blame]:
    state, stored = open_state(head.key, head.kind, seq, payload)
    assert isinstance(state, File)
    return state.content, adapter(Blame).validate_python(stored)


def _followed(head: Head[File], content: bytes, lines: Blame, recorded: Sequence[Recorded]) -> tuple[bytes, Blame]:
    steps = [(event, envelope.stamp) for envelope, event in recorded if event]
    if len(steps) < len(recorded):
        raise DamagedLog(f"Stream {head.stream} is damaged: an event has lost its payload.")
    lines = lines.after(content, steps)
    for event, _ in steps:
        if isinstance(event, Written):
            content = event.splice.apply(content)
    return content, lines


def checkpoint_seqs(seq: int) -> list[int]:
    """Where a stream of this length has them. The gaps double towards the past, so there are few."""
    last = seq // EVENTS_A_CHECKPOINT
    numbers = {(last >> power) - back << power for power in range(last.bit_length()) for back in (0, 1)}
    return sorted(number * EVENTS_A_CHECKPOINT for number in numbers if number)


async def leave_checkpoints(log: Log, workspace: UUID, heads: Collection[Head[Any]]) -> None:
    long = [head for head in heads if isinstance(head.state, File) and head.seq >= EVENTS_A_CHECKPOINT]
    if not long:
        return
    async with log.db.connection() as conn:
        newest = await checkpoints.newest(conn, workspace, [head.stream for head in long])
    for head in long:
        wanted = checkpoint_seqs(head.seq)
        with suppress(DamagedLog):  # it may only have been pruned meanwhile, and damage is for `verify` to report
            for seq in wanted:
                if seq > max(head.base_seq, newest.get(head.stream, 0)):
                    await _leave_checkpoint(log, head, seq, wanted)


async def _leave_checkpoint(log: Log, head: Head[File], seq: int, keep: Collection[int]) -> None:
    async with log.db.connection() as conn:
        then = (await log.reader.at(conn, head.workspace, {head.stream: seq})).get(head.stream)
        if then is None or then.base_seq >= seq:
            return
        lines = await blame(conn, log.reader, then)
    payload = await asyncio.to_thread(seal_state, then.key, then.seq, then.state, lines)
    await log.db.transact(partial(checkpoints.write, then=then, payload=payload, keep=keep))
