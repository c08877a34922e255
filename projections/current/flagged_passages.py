"""A file's flagged passages as a person sees them: each with its line and its writer."""

import asyncio
from typing import NamedTuple

from events.commands.blaming import blame
from events.domain.access import Caller
from events.domain.files.blame import Origin
from events.domain.files.flags import shown_flags
from events.domain.files.model import File
from events.identity import audit
from events.store.head import Head
from events.store.log import Log
from events.store.past import looking_back


class Passage(NamedTuple):
    start: int  # in bytes
    line: int
    text: str
    reason: str
    origin: Origin


async def flagged_passages(log: Log, caller: Caller, seen: Head[File]) -> tuple[Head[File], list[Passage]]:
    """With the file as it is now, which is what they are of."""
    async with looking_back(log, caller) as past:
        head = (await log.reader.heads(past.conn, seen.workspace, [seen.stream])).get(seen.stream)
        if head is None or not (flags := await asyncio.to_thread(shown_flags, head.state)):
            return head or seen, []
        blamed = await blame(past.conn, log.reader, head)
    await audit.record_read(log.db, caller, [(head, head.state.version)])
    content, origins = head.state.content, {origin.version: origin for origin in blamed.origins}
    passages, first, counted = [], 0, 0
    for start, end, reason in flags:
        first, counted = first + content.count(b"\n", counted, start), start
        text = content[start:end].decode().rstrip()
        newest = max(blamed.lines[first : first + text.count("\n") + 1])
        passages.append(Passage(start, first + 1, text, reason, origins[newest]))
    return head, passages
