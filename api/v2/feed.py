"""A workspace's changes in order, by long poll."""

from dataclasses import replace
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Request
from pydantic import BaseModel, Field, TypeAdapter

from api.context import Call
from api.fields import Version, decode_cursor, encode_cursor
from api.routing import bearer_caller
from api.v2.envelope import Milliseconds, Reply, milliseconds, new_router
from api.v2.history_shapes import ByWriter, InSubject, Located, located
from api.v2.sessions import KeyOrPersonRoute
from events.store.feed_window import Only
from projections.history import feed, feed_tail
from projections.history.feed import Spot

router = new_router("Feed", KeyOrPersonRoute)

SPOTS: TypeAdapter[list[tuple[UUID, int, int]]] = TypeAdapter(list[tuple[UUID, Version, int]])


class Follow(InSubject, ByWriter):
    """With no subject or partition named, it follows all that the caller may read."""

    # A master key's cursor holds a position for each workspace.
    cursor: Annotated[str, Field(max_length=2**20)] | None = None
    start: Literal["beginning", "now"] = Field("beginning", description="Where to begin when there is no cursor.")
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    wait: Annotated[float, Field(ge=0, le=feed_tail.MAX_WAIT_SECONDS)] = 0


class Change(Located):
    """A tombstone has only an id, a kind and a time. Its type is `erased`, or `versions_erased` up to `version`."""

    workspace_id: UUID
    position: int
    cursor: str = Field(description="Send it to go on just after this change.")
    type: str
    at: Milliseconds
    seq: int | None
    version: int | None
    principal: str | None
    key_id: str | None
    task_id: UUID | None


class Changes(BaseModel):
    items: list[Change]
    next_cursor: str
    has_more: bool = Field(description="The cursor has not reached the end, so ask again without waiting.")
    withheld_count: int = Field(description="Events passed over because their items are kept from keys.")


@router.post("/feed")
async def follow(call: Call, request: Request, body: Follow | None = None) -> Reply[Changes]:
    """The changes after a cursor, oldest first. `wait` holds the reply until there is one."""
    body = body or Follow()
    cursor: feed.Cursor = {}
    if body.cursor is not None:
        cursor = {workspace: Spot(position, mark) for workspace, position, mark in decode_cursor(body.cursor, SPOTS)}
    elif body.start == "now":
        cursor = await feed_tail.now(call.log, call.caller)
        if not body.wait:  # only the cursor is wanted, so it must not move past a write that lands just now
            empty = Changes(items=[], next_cursor=_encoded(cursor), has_more=False, withheld_count=0)
            return Reply(request_id=call.request_id, data=empty)
    only = Only(body.subject_for(call.caller), body.partition, body.writes)
    found = await feed_tail.changes(call.log, call.caller, cursor, only=only, limit=body.limit, wait=body.wait)
    if body.wait and not call.caller.role:
        await bearer_caller(request)  # the key may have been revoked during the wait
    changes = Changes(
        items=[_change(change, after) for change, after in found.changes],
        next_cursor=_encoded(found.cursor),
        has_more=found.has_more,
        withheld_count=found.withheld_count,
    )
    return Reply(request_id=call.request_id, data=changes)


def _encoded(cursor: feed.Cursor) -> str:
    return encode_cursor([(workspace, *spot) for workspace, spot in cursor.items()])


def _change(change: feed.Change, after: feed.Cursor) -> Change:
    point, actor = change.point, change.actor
    return Change(
        **located(change.id, change.kind, replace(point.place, name=change.name or "") if point else None),
        workspace_id=change.workspace,
        position=change.spot.position,
        cursor=_encoded(after),
        type=change.type,
        at=milliseconds(change.at),
        seq=point.seq if point else None,
        version=change.version,
        principal=actor.principal if actor else None,
        key_id=(actor.key_id or None) if actor else None,
        task_id=change.task,
    )
