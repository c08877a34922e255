"""Storing, reading and changing memories. `recall.py` searches them."""

from fastapi import Response

from api import metering
from api.conditions import replay_header
from api.context import Call, Context
from api.v2 import memory_bodies as bodies
from api.v2 import memory_shapes as shapes
from api.v2.envelope import Reply, milliseconds, new_router, parse_id
from api.v2.memory_shapes import MemoryRecord, MemoryText, record_of
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import CountedPage, Written, announce, cursor_of
from events.commands import batches, memory_reads, memory_writes
from events.domain.access import Verb
from events.domain.memories.rules import NO_SUCH_MEMORY, may_see
from events.domain.model import Kind
from events.errors import Invalid
from projections.current import memories

router = new_router("Memories", KeyOrPersonRoute)


@router.post("/memory/add")
@metering.writes_once
async def add_memories(call: Call, body: bodies.AddMemories, response: Response) -> Reply[shapes.Accepted]:
    """Store messages. Memories are learned from them in the background: follow the task."""
    if body.subject is None:
        raise Invalid("user_id: a memory belongs to somebody; send user_id or agent_id.")
    stored = await batches.add(call.log, call.caller, body.subject, body.command, idempotency_key=body.idempotency_key)
    response.headers.update(replay_header(stored.replayed))
    accepted = shapes.Accepted(
        task_id=announce(response, stored.task),
        status=stored.status,
        accepted_messages=len(body.messages),
        idempotent_replay=stored.replayed,
        created_at=milliseconds(stored.at),
    )
    return Reply(request_id=call.request_id, data=accepted)


@router.post("/memory/list")
async def list_memories(call: Call, body: bodies.ListMemories) -> Reply[CountedPage[MemoryRecord]]:
    """Newest first."""
    listing = await memories.list_memories(
        call.log,
        call.caller,
        body.whose,
        body.filter,
        background=body.include_assistant,
        after=body.after,
        limit=body.limit,
    )
    page = CountedPage[MemoryRecord](
        items=[record_of(head, call.caller) for head in listing.heads],
        next_cursor=cursor_of(listing.next),
        withheld_count=await memories.withheld_count(call.log, call.caller, body.whose),
    )
    return Reply(request_id=call.request_id, data=page)


@router.post("/memory/get")
async def get_memory(call: Call, body: bodies.MemoryId) -> Reply[shapes.OneMemory]:
    head = await memory_reads.get(call.log, call.caller, Kind.MEMORY, parse_id(body.id, NO_SUCH_MEMORY))
    record = record_of(head, call.caller, await memory_reads.successor(call.log, call.caller, head))
    return Reply(request_id=call.request_id, data=shapes.OneMemory(record=record))


@router.post("/memory/history")
async def memory_history(call: Call, body: bodies.MemoryHistory) -> Reply[shapes.MemoryVersions]:
    """A memory's versions, newest first. They outlive a soft delete."""
    head, revisions = await memory_reads.history(call.log, call.caller, Kind.MEMORY, parse_id(body.id, NO_SUCH_MEMORY))
    if before := body.before_version:
        revisions = [revision for revision in revisions if revision.version < before]
    items = [
        shapes.MemoryVersion(
            **dict(MemoryText.of(head.stream, revision, revision.trust.shown(revision.content, call.caller))),
            written_by=revision.principal,
        )
        for revision in revisions[: body.limit]
    ]
    versions = shapes.MemoryVersions(
        items=items,
        next_cursor=cursor_of(items[-1].version if len(revisions) > body.limit else None),
        status=head.state.ending or "active",
        superseded_by=await memory_reads.successor(call.log, call.caller, head),
        supersedes=await memory_reads.predecessors(call.log, call.caller, head),
    )
    return Reply(request_id=call.request_id, data=versions)


@router.post("/memory/update")
@metering.writes
async def update_memory(call: Call, body: bodies.UpdateMemory, response: Response) -> Reply[shapes.UpdatedMemory]:
    """Write a new, unverified version."""
    stream = parse_id(body.id, NO_SUCH_MEMORY)
    head = await memory_writes.update(
        call.log, call.caller, Kind.MEMORY, stream, body.content, expected_version=body.expected_version
    )
    readable = Verb.READ in call.caller.verbs and may_see(call.caller, head.state)
    record = record_of(head, call.caller) if readable else MemoryText.current(head, call.caller)
    updated = shapes.UpdatedMemory(record=record, task_id=announce(response, head.task))
    return Reply(request_id=call.request_id, data=updated)


async def _pin(call: Context, body: bodies.MemoryId, response: Response, *, pinned: bool) -> Reply[Written]:
    stream = parse_id(body.id, NO_SUCH_MEMORY)
    task = await memory_writes.pin(call.log, call.caller, Kind.MEMORY, stream, pinned=pinned)
    return Reply(request_id=call.request_id, data=Written(task_id=announce(response, task)))


@router.post("/memory/pin")
@metering.writes
async def pin_memory(call: Call, body: bodies.MemoryId, response: Response) -> Reply[Written]:
    """Put a memory first in its subject's profile. It is not approved by that."""
    return await _pin(call, body, response, pinned=True)


@router.post("/memory/unpin")
@metering.writes
async def unpin_memory(call: Call, body: bodies.MemoryId, response: Response) -> Reply[Written]:
    """Take a pin off. A memory that reads as a standing constraint stays in the profile."""
    return await _pin(call, body, response, pinned=False)


@router.post("/memory/delete")
async def delete_memory(call: Call, body: bodies.DeleteMemory, response: Response) -> Reply[Written]:
    """End a memory. A hard delete has erased it, and the messages it was taken from, before it answers."""
    stream = parse_id(body.id, NO_SUCH_MEMORY)
    task = await memory_writes.delete(call.log, call.caller, Kind.MEMORY, stream, hard=body.hard)
    return Reply(request_id=call.request_id, data=Written(task_id=announce(response, task)))
