"""A conversation as it was said, with what each message taught."""

from typing import Annotated

from fastapi import Query, Response

from api.dashboard.routing import ReviewerRoute, new_router
from api.dashboard.visits import Visiting
from api.fields import MAX_INTEGER
from events.commands import conversations
from events.domain.model import MESSAGE_KINDS

REACH = 25

router = new_router(ReviewerRoute)


@router.get("/conversations/{source}")
async def show_conversation(
    visit: Visiting, source: str, message: Annotated[int | None, Query(ge=0, le=MAX_INTEGER)] = None
) -> Response:
    head = await visit.find(MESSAGE_KINDS, source)
    excerpt = await conversations.around(visit.log, visit.caller, head, message or 0, REACH)
    return await visit.page("conversation", head=head, excerpt=excerpt, number=message)
