"""What an agent is told of a subject: its profile, and the context for a question."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Response

from api import metering
from api.dashboard.routing import new_router
from api.dashboard.visits import Subject, Visiting
from api.fields import Storable
from events.domain.model import Kind, subject_id, subject_type
from events.errors import Invalid
from projections.current.facets import MemoryFilter
from projections.current.memories import Whose
from projections.kinds.registry import SEARCHED_KINDS
from projections.search import memories, recall
from projections.search.finder import MAX_QUERY_CHARACTERS, Found
from projections.search.query import Asking
from projections.stats import overview

PROFILE_LINES = 30
HITS = 10
STANDING = {
    "pinned": "It is pinned",
    "constraint": "It reads as a standing constraint",
    "identity": "It reads as saying who they are",
}

router = new_router()


def _why(found: Found, rank: int, recalled: recall.Recalled) -> list[str]:
    hit = found.hit
    places = {"meaning": hit.vector_rank, "words": hit.lexical_rank}
    why = [f"Hit {rank}, with relevance {hit.fit:.2f}"]
    why += [f"Number {place} by {way}" for way, place in places.items() if place]
    if found.head.stream in recalled.later:
        why.append("A later memory seems to replace it" if found.head.state.live else "The question is about the past")
    return why


@router.get("/recall")
@metering.retrieves
async def show_recall(
    visit: Visiting,
    subject: Subject,
    q: Annotated[str, Query(max_length=MAX_QUERY_CHARACTERS), Storable] = "",
    max_chars: Annotated[int, Query(ge=1, le=1_000_000)] = 8000,
    everything: bool = False,
) -> Response:
    if not subject:
        raise Invalid("subject: choose a user or an agent.")
    finder, as_key = visit.services.finder, replace(visit.caller, is_person=False)
    recalled, lines = None, []
    if q.strip():
        whose = Whose("agent" if subject_type(subject) == "agent" else "user", subject_id(subject))
        search = memories.Search(whose=whose, query=q, limit=HITS, asking=Asking(assistant=True))
        kinds = SEARCHED_KINDS if everything else [Kind.MEMORY]
        recalled = await recall.recall(
            finder, as_key, recall.Recall(search=search, max_characters=max_chars, kinds=kinds)
        )
        reasons = [(one.head, _why(one, rank, recalled)) for rank, one in enumerate(recalled.hits, 1)]
        reasons += [(one.head, ["From the profile", STANDING[one.sort]]) for one in recalled.profile]
        lines = list(zip(filter(None, recalled.context.split("\n")), reasons, strict=True))
    return await visit.page(
        "recall",
        holdings=await overview.holdings(visit.log, visit.caller, subject),
        tab="recall",
        q=q,
        max_chars=max_chars,
        everything=everything,
        recalled=recalled,
        lines=lines,
        profile=await memories.profile(finder, as_key, subject, MemoryFilter(), limit=PROFILE_LINES),
        standing=STANDING,
    )
