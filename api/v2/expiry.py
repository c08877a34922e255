"""Having a file or a memory deleted at a time."""

from uuid import UUID

from fastapi import Response
from pydantic import BaseModel, Field

from api import metering
from api.context import Call
from api.fields import Version
from api.v2.envelope import Milliseconds, Reply, new_router
from api.v2.history_shapes import MaybeItem
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import ExpiresAt, announce, expires_at, expiry_of
from events.commands import expiry

router = new_router("Expiry", KeyOrPersonRoute)


class SetExpiry(MaybeItem):
    expires_at: ExpiresAt
    expected_version: Version | None = None


class ExpirySet(BaseModel):
    id: UUID
    expires_at: Milliseconds | None = Field(description="Null for never.")
    task_id: UUID


@router.post("/expiry/set")
@metering.writes
async def set_expiry(call: Call, body: SetExpiry, response: Response) -> Reply[ExpirySet]:
    """From that moment the item is deleted, whether or not a worker is running."""
    when = expiry_of(body.expires_at)
    assert when is not None
    done = await expiry.set_expiry(
        call.log, call.caller, body.item(call.caller), when, expected_version=body.expected_version
    )
    head = done.head
    result = ExpirySet(id=head.stream, expires_at=expires_at(head.state), task_id=announce(response, head.task))
    return Reply(request_id=call.request_id, data=result)
