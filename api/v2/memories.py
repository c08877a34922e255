"""Storing, reading and changing memories."""

import asyncio

from fastapi import Request, Response

from api import metering
from api.conditions import replay_header
from api.context import Call, Context
from api.express import express
from api.v2 import memory_shapes as shapes
from api.v2.envelope import Reply, milliseconds, new_router, parse_id
from api.v2.memory_shapes import MemoryRecord, MemoryText, hits_of, record_of
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import CountedPage, Written, announce, cursor_of
from events.commands import batches, memory_reads, memory_writes
from events.domain.access import Verb
from events.domain.memories.rules import NO_SUCH_MEMORY, may_see
from events.domain.model import Kind
from events.errors import Invalid
from projections.current import memories
from projections.search import memories as memory_search
from projections.search.finder import Found

router = new_router("Memories", KeyOrPersonRoute)


@router.post("/memory/add")
@metering.writes
async def add_memories(call: Call, body: shapes.AddMemories, response: Response) -> Reply[shapes.Accepted]:
    """Store messages. Memories are learned from them in the background: follow the task."""
    if body.subject is None:
        raise Invalid("user_id: a memory belongs to somebody; send user_id or agent_id.")
    stored = await batches.add(
        call.log,
        call.caller,
        body.subject,
        [sent.message for sent in body.messages],
        mode=body.mode,
        session=body.session_id,
        idempotency_key=body.idempotency_key,
    )
    response.headers.update(replay_header(stored.replayed))
    accepted = shapes.Accepted(
        task_id=announce(response, stored.batch.task),
        status=stored.status,
        accepted_messages=len(body.messages),
        idempotent_replay=stored.replayed,
        created_at=milliseconds(stored.batch.state.created_at),
    )
    return Reply(request_id=call.request_id, data=accepted)


async def _search(call: Context, body: shapes.SearchMemories) -> tuple[list[Found], int]:
    return await asyncio.gather(
        memory_search.search_memories(
            call.services.finder, call.caller, body.whose, body.query, limit=body.top_k, method=body.method
        ),
        memories.withheld_count(call.log, call.caller, body.whose),
    )


@router.post("/memory/search", response_model=Reply[shapes.MemoryHits])
@metering.retrieves
@express
async def search_memories(request: Request, call: Call, body: shapes.SearchMemories) -> Response:
    """The memories that best match a query. With no subject named, every subject of the type is searched."""
    found, withheld = await _search(call, body)
    hits = shapes.MemoryHits(hits=hits_of(found, call.caller), method=body.method, withheld_count=withheld)
    return Response(Reply(request_id=call.request_id, data=hits).model_dump_json(), media_type="application/json")


@router.post("/memory/recall")
@metering.retrieves
async def recall_memories(call: Call, body: shapes.RecallMemories) -> Reply[shapes.Recalled]:
    """A search, with as many hits as fit `max_chars` written out for a prompt."""
    found, withheld = await _search(call, body)
    context, used = memory_search.recall(call.caller, body.whose, found, body.max_chars)
    recalled = shapes.Recalled(
        context=context, hits=hits_of(used, call.caller), method=body.method, withheld_count=withheld
    )
    return Reply(request_id=call.request_id, data=recalled)


@router.post("/memory/list")
async def list_memories(call: Call, body: shapes.ListMemories) -> Reply[CountedPage[MemoryRecord]]:
    """Newest first."""
    listing = await memories.list_memories(
        call.log,
        call.caller,
        body.whose,
        session=body.session_id,
        category=body.category,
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
async def get_memory(call: Call, body: shapes.MemoryId) -> Reply[shapes.OneMemory]:
    head = await memory_reads.get(call.log, call.caller, Kind.MEMORY, parse_id(body.id, NO_SUCH_MEMORY))
    record = record_of(head, call.caller, await memory_reads.successor(call.log, call.caller, head))
    return Reply(request_id=call.request_id, data=shapes.OneMemory(record=record))


@router.post("/memory/history")
async def memory_history(call: Call, body: shapes.MemoryHistory) -> Reply[shapes.MemoryVersions]:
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
async def update_memory(call: Call, body: shapes.UpdateMemory, response: Response) -> Reply[shapes.UpdatedMemory]:
    """Write a new, unverified version."""
    stream = parse_id(body.id, NO_SUCH_MEMORY)
    head = await memory_writes.update(
        call.log, call.caller, Kind.MEMORY, stream, body.content, expected_version=body.expected_version
    )
    record = (
        record_of(head, call.caller)
        if Verb.READ in call.caller.verbs and may_see(call.caller, head.state)
        else MemoryText.of(stream, head.state.revision, head.state.trust.shown(head.state.content, call.caller))
    )
    updated = shapes.UpdatedMemory(record=record, task_id=announce(response, head.task))
    return Reply(request_id=call.request_id, data=updated)


@router.post("/memory/delete")
async def delete_memory(call: Call, body: shapes.DeleteMemory, response: Response) -> Reply[Written]:
    """End a memory. A hard delete has erased it, and the messages it was taken from, before it answers."""
    stream = parse_id(body.id, NO_SUCH_MEMORY)
    task = await memory_writes.delete(call.log, call.caller, Kind.MEMORY, stream, hard=body.hard)
    return Reply(request_id=call.request_id, data=Written(task_id=announce(response, task)))
