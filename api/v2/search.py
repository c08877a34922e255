"""`POST /api/v2/search`: every kind of item in one ranking."""

from pydantic import BaseModel

from api import metering
from api.context import Call
from api.fields import Identifier
from api.v2.envelope import Reply, new_router
from api.v2.hit_shapes import AnyHit, any_hits
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import Kinds, OneSubject, Question, WithheldCount
from events.commands import file_reads
from events.domain.model import Kind
from projections.kinds.registry import SEARCHED_KINDS
from projections.search import all_kinds
from projections.search.finder import Method

router = new_router("Search", KeyOrPersonRoute)


class SearchEverything(OneSubject, Question):
    kinds: Kinds | None = None
    partition: Identifier | None = None
    explain: bool = False


class AnyHits(BaseModel):
    hits: list[AnyHit]
    method: Method
    withheld_count: WithheldCount


@router.post("/search")
@metering.retrieves
async def search_everything(call: Call, body: SearchEverything) -> Reply[AnyHits]:
    """Memory files, documents, path files, memories, facts and procedures, as far as the caller may read them."""
    method = await call.services.finder.possible(body.method)
    found = await all_kinds.search_everything(
        call.services.finder,
        call.caller,
        body.query,
        kinds=list(map(Kind, body.kinds or SEARCHED_KINDS)),
        subject=body.subject,
        partition=body.partition,
        limit=body.top_k,
        method=method,
        asking=body.asking,
    )
    await file_reads.parse(one.head.state for one in found)
    hits = any_hits(found, call.caller, explain=body.explain)
    withheld = await all_kinds.withheld_count(call.log, call.caller, body.subject)
    return Reply(request_id=call.request_id, data=AnyHits(hits=hits, method=method, withheld_count=withheld))
