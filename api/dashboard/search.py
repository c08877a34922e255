"""One search over everything that the workspace serves."""

from typing import Annotated, Literal

from fastapi import Query, Response
from markupsafe import Markup

from api import metering
from api.dashboard.files import passage_url
from api.dashboard.routing import new_router
from api.dashboard.visits import Subject, Visit, Visiting
from api.dashboard.wording import area_of, visible
from api.fields import Storable
from events.commands import file_reads
from events.domain.files.model import File
from projections.kinds.registry import SEARCHED_KINDS
from projections.search import all_kinds
from projections.search.finder import MAX_QUERY_CHARACTERS, Found
from projections.search.flagged import flag_of
from projections.search.highlight import best_match, highlight
from projections.search.query import Asking

HITS = 30

router = new_router()


def _link(visit: Visit, found: Found, query: str) -> tuple[str, str | None]:
    """The address of the passage, and the heading above it. A passage can be taller than the window, so the address
    leads to its best match.
    """
    head = found.head
    if not isinstance(head.state, File):
        return visit.url(area_of(head.kind), head.stream), None
    section = head.state.outline.at(found.start)
    text, match = found.hit.text, best_match(found.hit.text, query)
    address = passage_url(visit, head, found.start + len(text[:match].encode()), text[match:])
    return address, section.heading if section else None


@router.get("/search")
@metering.retrieves
async def search(
    visit: Visiting,
    q: Annotated[str, Query(max_length=MAX_QUERY_CHARACTERS), Storable] = "",
    tab: Literal["all", "files", "memories", "procedures"] = "all",
    subject: Subject = "",
) -> Response:
    found = []
    if q.strip():
        kinds = [kind for kind in SEARCHED_KINDS if tab in ("all", area_of(kind))]
        found = await all_kinds.search_everything(
            visit.services.finder,
            visit.caller,
            q,
            kinds=kinds,
            subject=subject or None,
            limit=HITS,
            asking=Asking(assistant=True, words=True),
        )
    await file_reads.parse(one.head.state for one in found)
    # `highlight` escapes the text that it marks.
    hits = [
        (one.head, *_link(visit, one, q), Markup(highlight([visible(one.hit.text)], q)), flag_of(one)) for one in found
    ]
    return await visit.page("search", q=q, tab=tab, subject=subject, hits=hits)
