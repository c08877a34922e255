"""A workspace's changes in order, by long poll."""

from dataclasses import replace
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Request
from pydantic import BaseModel, Field, TypeAdapter

from api.context import Call
from api.fields import Version, decode_cursor, encode_cursor
from api.routing import bearer_caller
from api.v2.envelope import Body, Milliseconds, Reply, milliseconds, new_router
from api.v2.history_shapes import Located, located
from api.v2.sessions import KeyOrPersonRoute
from events.timeline import following
from events.timeline.following import Spot
from projections import tailing

router = new_router("Feed", KeyOrPersonRoute)

SPOTS: TypeAdapter[list[tuple[UUID, int, int]]] = TypeAdapter(list[tuple[UUID, Version, int]])


class Follow(Body):
    # A master key's cursor holds a position for each workspace.
    cursor: Annotated[str, Field(max_length=2**20)] | None = None
    start: Literal["beginning", "now"] = Field("beginning", description="Where to begin when there is no cursor.")
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    wait: Annotated[float, Field(ge=0, le=tailing.MAX_WAIT_SECONDS)] = 0


class Change(Located):
    """A tombstone has the type `erased`, and only an id, a kind and a time."""

    workspace_id: UUID
    position: int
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
async def follow(call: Call, body: Follow, request: Request) -> Reply[Changes]:
    """The changes after a cursor, oldest first. `wait` holds the reply until there is one."""
    cursor: following.Cursor = {}
    if body.cursor is not None:
        cursor = {workspace: Spot(position, mark) for workspace, position, mark in decode_cursor(body.cursor, SPOTS)}
    elif body.start == "now":
        cursor = await tailing.now(call.log, call.caller)
    found = await tailing.changes(call.log, call.caller, cursor, limit=body.limit, wait=body.wait)
    if body.wait and not call.caller.is_person:
        await bearer_caller(request)  # the key may have been revoked during the wait
    changes = Changes(
        items=list(map(_change, found.changes)),
        next_cursor=encode_cursor([(workspace, *spot) for workspace, spot in found.cursor.items()]),
        has_more=found.has_more,
        withheld_count=found.withheld_count,
    )
    return Reply(request_id=call.request_id, data=changes)


def _change(change: following.Change) -> Change:
    point, actor = change.point, change.actor
    return Change(
        **located(change.id, change.kind, replace(point.place, name=change.name or "") if point else None),
        workspace_id=change.workspace,
        position=change.spot.position,
        type=change.type,
        at=milliseconds(change.at),
        seq=point.seq if point else None,
        version=point.version if point else None,
        principal=actor.principal if actor else None,
        key_id=(actor.key_id or None) if actor else None,
        task_id=change.task,
    )
