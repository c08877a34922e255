"""Loading what one writer has changed, and what rests on it."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from events.domain.memories.undoing import LEARNING_TYPES
from events.domain.model import MEMORY_KINDS
from events.domain.registry import RULES
from events.domain.review import Reviewed
from events.domain.trail import Change, Trail
from events.domain.undo import Touched, Undo
from events.store import links, streams
from events.store.head import Head
from events.store.past import Past
from events.store.streams import LOCK, Selection
from events.store.writes import Found

Heads = dict[UUID, Head[Any]]


async def survey(past: Past, written: Mapping[UUID, list[Found]], *, lock: bool) -> tuple[Undo, Heads]:
    workspace, undo = past.caller.workspace, Undo(past.caller)

    async def load(wanted: Collection[UUID]) -> Heads:
        return await past.reader.heads(past.conn, workspace, wanted, lock=LOCK if lock else "")

    # Sources are locked before memories, as an extraction locks them.
    rows = await streams.find(past.conn, Selection(workspace=workspace, streams=written))
    heads = await load([row.stream for row in rows if row.kind not in MEMORY_KINDS])
    tasks = {event.task for stream in heads for event in written[stream]}
    await asyncio.to_thread(undo.add_sources, await _touched(past, heads, written, tasks))
    undo.keep_clear_of(await streams.holders(past.conn, workspace, undo.plan.file_names))

    resting = {link.stream for link in await links.to_sources(past.conn, workspace, undo.followed)}
    followers = await load((written.keys() | resting) - heads.keys())
    replaced = {old for head in followers.values() if head.kind in MEMORY_KINDS for old in head.state.replaces}
    followers |= await load(replaced - followers.keys())
    await asyncio.to_thread(undo.add_followers, await _touched(past, followers, written, tasks))
    return undo, heads | followers


async def _touched(
    past: Past, heads: Heads, written: Mapping[UUID, list[Found]], tasks: Collection[UUID]
) -> dict[UUID, Touched]:
    """`tasks` are those of the writer's changes to sources. What was learned goes by them, however late that was."""

    def is_taken_back(head: Head[Any], event: Found) -> bool:
        is_learned = head.kind in MEMORY_KINDS and event.type in LEARNING_TYPES
        return event.task in tasks if is_learned else event.type != Reviewed.type

    taken = {
        stream: {event.seq: event for event in written.get(stream, ()) if is_taken_back(head, event)}
        for stream, head in heads.items()
    }
    spans = [(head, max(min(taken[stream], default=head.seq + 1) - 1, head.base_seq)) for stream, head in heads.items()]
    starts = await past.fold((head, seq) for head, seq in spans if seq)
    recorded = await past.reader.recorded_since(past.conn, past.caller.workspace, spans)
    touched = {}
    for (head, seq), since in zip(spans, recorded, strict=True):
        theirs = taken[head.stream]
        changes = [Change(event, envelope.stamp, envelope.seq not in theirs) for envelope, event in since if event]
        trail = Trail(
            starts[head.stream].state if seq else None, changes, head.state, RULES[head.kind].aggregate.evolve
        )
        is_pruned = any(at <= head.base_seq and event.type not in LEARNING_TYPES for at, event in theirs.items())
        began_it = 1 in theirs
        touched[head.stream] = Touched(head.kind, trail, max(theirs, default=0), is_pruned, began_it)
    return touched
