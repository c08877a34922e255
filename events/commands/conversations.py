"""Messages as they were said, among their neighbours and with what they taught. No key reads them."""

from collections import defaultdict
from dataclasses import dataclass

from events.commands import sessions
from events.domain.access import Caller
from events.domain.memories.model import Memory
from events.domain.memories.parts import message_index
from events.domain.messages.exchanges import Slot
from events.domain.messages.model import Messages
from events.store import links
from events.store.head import Head
from events.store.log import Log


@dataclass(frozen=True)
class Line:
    slot: Slot
    is_taken_back: bool  # its batch is deleted
    taught: list[Head[Memory]]


@dataclass(frozen=True)
class Excerpt:
    lines: list[Line]
    earlier: Slot | None  # the nearest message that is left out on that side
    later: Slot | None


async def around(log: Log, caller: Caller, source: Head[Messages], number: int, reach: int) -> Excerpt:
    """The message with that number in its source, and up to `reach` on either side of it in its session."""
    caller.require_person()
    batches, batch = [source], source.state
    async with log.db.connection() as conn:
        if batch.session:
            before = await sessions.latest(
                conn, log.reader, source.workspace, batch.place, reach + 1, before=source.stream
            )
            batches = [*reversed(before), source, *await sessions.following(conn, log.reader, source, reach + 1)]
        slots = [
            Slot(one.stream, index, message, message.role if message else "")
            for one in batches
            for index, message in enumerate(one.state.messages)
        ]
        middle = sum(len(one.state.messages) for one in batches[: batches.index(source)])
        middle += min(number, len(batch.messages))
        first, end = max(middle - reach, 0), middle + reach + 1
        shown = {(slot.source, slot.number) for slot in slots[first:end]}
        resting = await links.to_sources(conn, source.workspace, {stream for stream, _ in shown})
    wanted = {link.stream for link in resting if link.active and (link.source, message_index(link.part)) in shown}
    taught = defaultdict(list)
    for head in sorted((await log.heads(source.workspace, wanted)).values(), key=lambda head: head.state.created_at):
        for said in {(support.source, support.parts[0]) for support in head.state.supports}:
            if any(said[0] == one.stream for one in batches):
                taught[said[0], message_index(said[1])].append(head)
    deleted = {one.stream for one in batches if not one.state.live}
    return Excerpt(
        [Line(slot, slot.source in deleted, taught[slot.source, slot.number]) for slot in slots[first:end]],
        next((slot for slot in reversed(slots[:first]) if slot.message), None),
        next((slot for slot in slots[end:] if slot.message), None),
    )
