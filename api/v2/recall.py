"""Searching memories, recalling them for a prompt, and the profile."""

import asyncio

from fastapi import Request, Response

from api import metering
from api.context import Call, Context
from api.express import express
from api.v2 import memory_bodies as bodies
from api.v2 import memory_shapes as shapes
from api.v2.envelope import Page, Reply, new_router, parse_id
from api.v2.hit_shapes import AnyHit, any_hits
from api.v2.memory_shapes import hit_of, profile_of
from api.v2.sessions import KeyOrPersonRoute
from events.commands import memory_reads
from events.domain.memories.rules import NO_SUCH_MEMORY
from events.domain.model import Kind
from events.errors import Invalid
from projections.current.memories import withheld_count
from projections.search import all_kinds, context, memories, recall
from projections.search.finder import Found, Method

router = new_router("Memories", KeyOrPersonRoute)


def _search_of(body: bodies.SearchMemories, method: Method) -> memories.Search:
    return memories.Search(
        whose=body.whose, query=body.query, limit=body.top_k, method=method, filter=body.filter, asking=body.asking
    )


@router.post("/memory/search", response_model=Reply[shapes.MemoryHits])
@metering.retrieves
@express
async def search_memories(request: Request, call: Call, body: bodies.SearchMemories) -> Response:
    """The memories that best match a query. With no subject named, every subject of the type is searched."""
    method = await call.services.finder.possible(body.method)
    found, withheld = await asyncio.gather(
        memories.search(call.services.finder, call.caller, _search_of(body, method)),
        withheld_count(call.log, call.caller, body.whose),
    )
    hits = [hit_of(one, rank, call.caller) for rank, one in enumerate(found, 1)]
    data = shapes.MemoryHits(hits=hits, method=method, withheld_count=withheld)
    return Response(Reply(request_id=call.request_id, data=data).model_dump_json(), media_type="application/json")


@router.post("/memory/recall", response_model=Reply[shapes.Recalled])
@metering.retrieves
@express
async def recall_memories(request: Request, call: Call, body: bodies.RecallMemories) -> Response:
    """What bears on a query, and what always applies, written out for a prompt within `max_chars`."""
    method = await call.services.finder.possible(body.method)
    wanted = recall.Recall(
        search=_search_of(body, method),
        max_characters=body.max_chars,
        min_relevance=body.min_relevance,
        profile=body.profile,
        kinds=list(map(Kind, body.kinds or ["memory"])),
        partition=body.partition,
    )
    recalled, withheld = await asyncio.gather(
        recall.recall(call.services.finder, call.caller, wanted),
        all_kinds.withheld_count(call.log, call.caller, body.subject)
        if wanted.has_other_kinds
        else withheld_count(call.log, call.caller, body.whose),
    )
    data = shapes.Recalled(
        hits=_recalled_hits(call, recalled),
        method=method,
        withheld_count=withheld,
        context=recalled.context,
        profile=profile_of(recalled.profile, call.caller),
    )
    return Response(Reply(request_id=call.request_id, data=data).model_dump_json(), media_type="application/json")


def _recalled_hits(call: Context, recalled: recall.Recalled) -> list[shapes.RecalledMemory | AnyHit]:
    def memory(found: Found, rank: int) -> shapes.RecalledMemory:
        later = head.stream if (head := recalled.later.get(found.head.stream)) else None
        superseded_by, followed_by = (None, later) if found.head.state.live else (later, None)
        return shapes.RecalledMemory(**vars(hit_of(found, rank, call.caller, superseded_by)), followed_by=followed_by)

    mixed = any(one.head.kind is not Kind.MEMORY for one in recalled.hits)
    general = any_hits(recalled.hits, call.caller) if mixed else []
    return [
        memory(one, rank) if one.head.kind is Kind.MEMORY else general[rank - 1]
        for rank, one in enumerate(recalled.hits, 1)
    ]


@router.post("/memory/near")
async def near_memories(call: Call, body: bodies.MemoryId) -> Reply[Page[shapes.MemoryRecord]]:
    """Up to three earlier memories that this one may replace. It is a guess, and changes nothing."""
    head = await memory_reads.get(call.log, call.caller, Kind.MEMORY, parse_id(body.id, NO_SUCH_MEMORY))
    found = await memories.near(call.services.finder, call.caller, head)
    page = Page[shapes.MemoryRecord](items=[shapes.record_of(one.head, call.caller) for one in found], next_cursor=None)
    return Reply(request_id=call.request_id, data=page)


@router.post("/memory/profile")
@metering.retrieves
async def read_profile(call: Call, body: bodies.ReadProfile) -> Reply[shapes.Profile]:
    """What applies whatever the question: pinned memories, standing constraints, and who the subject is."""
    if body.subject is None:
        raise Invalid("user_id: a profile is somebody's; send user_id or agent_id.")
    profile, withheld = await asyncio.gather(
        memories.profile(call.services.finder, call.caller, body.subject, body.filter, limit=body.limit),
        withheld_count(call.log, call.caller, body.whose),
    )
    lines = (context.Wording(call.caller).memory(one.head.state) for one in profile)
    data = shapes.Profile(items=profile_of(profile, call.caller), context="\n".join(lines), withheld_count=withheld)
    return Reply(request_id=call.request_id, data=data)
