"""Procedures: versioned ways of working."""

from fastapi import APIRouter, Response

from api import metering
from api.context import Call, Context
from api.v2 import procedure_shapes as shapes
from api.v2.envelope import Reply, new_router
from api.v2.procedure_shapes import ProcedureSummary, WrittenProcedure, procedure_of, stream_of, summary_of
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import CountedPage, Paged, Query, announce, cursor_of
from events.commands import procedure_reads, procedure_writes
from events.domain.model import Kind
from events.domain.procedures.model import Procedure
from events.domain.procedures.rules import Edit
from events.store.head import Head
from projections.current import procedures
from projections.search import procedures as procedure_search
from projections.search.retrieval import retrieve

by_key = new_router("Procedures")
by_anyone = new_router("Procedures", KeyOrPersonRoute)


async def _written(call: Context, head: Head[Procedure], edit: Edit, response: Response) -> Reply[WrittenProcedure]:
    procedure = procedure_of(head, await procedure_writes.echo(call.log, call.caller, head, edit))
    written = WrittenProcedure(procedure=procedure, task_id=announce(response, head.task))
    return Reply(request_id=call.request_id, data=written)


@by_key.post("/procedures/create")
@metering.writes
async def create_procedure(call: Call, body: shapes.CreateProcedure, response: Response) -> Reply[WrittenProcedure]:
    """It belongs to the key's subject. Only an agent's can be private."""
    head = await procedure_writes.create(call.log, call.caller, body.edit, body.visibility)
    return await _written(call, head, body.edit, response)


@by_key.post("/procedures/update")
@metering.writes
async def update_procedure(call: Call, body: shapes.UpdateProcedure, response: Response) -> Reply[WrittenProcedure]:
    """Append a version. Behind an approved one it waits for review, and is named as `pending_version`."""
    head = await procedure_writes.update(
        call.log,
        call.caller,
        stream_of(body.procedure_id),
        body.edit,
        visibility=body.visibility,
        expected_version=body.expected_version,
    )
    return await _written(call, head, body.edit, response)


@by_anyone.post("/procedures/retire")
async def retire_procedure(call: Call, body: shapes.ProcedureId, response: Response) -> Reply[WrittenProcedure]:
    """Take it out of listing and search for good. It stays readable by its id."""
    head = await procedure_writes.retire(call.log, call.caller, stream_of(body.procedure_id))
    return await _written(call, head, Edit(), response)


@by_anyone.post("/procedures/get")
async def get_procedure(call: Call, body: shapes.ProcedureId) -> Reply[shapes.OneProcedure]:
    head = await procedure_reads.get(call.log, call.caller, stream_of(body.procedure_id))
    [edition] = await procedure_reads.as_served(call.log, call.caller, head, [head.state.shown])
    return Reply(request_id=call.request_id, data=shapes.OneProcedure(procedure=procedure_of(head, edition)))


@by_anyone.post("/procedures/history")
async def procedure_history(call: Call, body: shapes.ProcedureHistory) -> Reply[shapes.ProcedureVersions]:
    """Its versions, newest first, for its owner and for callers bound to no subject."""
    versions = await procedure_reads.history(
        call.log, call.caller, stream_of(body.procedure_id), before=body.before_version, limit=body.limit
    )
    page = shapes.ProcedureVersions(
        items=list(map(shapes.version_of, versions.editions)),
        next_cursor=cursor_of(versions.next_before),
        pending_version=versions.head.state.pending_version,
    )
    return Reply(request_id=call.request_id, data=page)


@by_anyone.post("/procedures/list")
async def list_procedures(call: Call, body: Paged | None = None) -> Reply[CountedPage[ProcedureSummary]]:
    """The active procedures, newest first."""
    body = body or Paged()
    listing = await procedures.list_procedures(call.log, call.caller, after=body.after, limit=body.limit)
    page = CountedPage[ProcedureSummary](
        items=[summary_of(head, head.state.shown) for head in listing.heads],
        next_cursor=cursor_of(listing.next),
        withheld_count=await procedures.withheld_count(call.log, call.caller),
    )
    return Reply(request_id=call.request_id, data=page)


@by_anyone.post("/procedures/search")
@metering.retrieves
async def search_procedures(call: Call, body: Query) -> Reply[shapes.ProcedureHits]:
    """Search the names, the descriptions and the opening of the content."""
    found = await retrieve(
        call.services.finder, call.caller, [Kind.PROCEDURE], body.query, limit=body.top_k, method=body.method
    )
    hits = []
    for one in found:
        edition = one.head.state.shown
        excerpt = edition.trust.shown(procedure_search.excerpt(edition.wording, body.query), call.caller)
        hits.append(
            shapes.ProcedureHit(procedure=summary_of(one.head, edition), score=one.hit.relevance, excerpt=excerpt)
        )
    withheld = await procedures.withheld_count(call.log, call.caller)
    return Reply(request_id=call.request_id, data=shapes.ProcedureHits(hits=hits, withheld_count=withheld))


router = APIRouter()
router.include_router(by_key)
router.include_router(by_anyone)
