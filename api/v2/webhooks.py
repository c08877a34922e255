"""Webhooks, and what was delivered to them."""

from typing import Annotated
from uuid import UUID

from pydantic import BaseModel, Field

from api.context import Call
from api.v2.envelope import Body, Milliseconds, Reply, milliseconds, new_router, parse_id
from api.v2.sessions import KeyOrPersonRoute
from events.domain.webhooks import MessageType
from workers.webhooks import endpoints
from workers.webhooks.addresses import MAX_URL_CHARACTERS

router = new_router("Webhooks", KeyOrPersonRoute)


class CreateWebhook(Body):
    url: Annotated[str, Field(max_length=MAX_URL_CHARACTERS)]
    types: list[Annotated[MessageType, Field(strict=False)]] = Field(
        list(MessageType), min_length=1, max_length=len(MessageType)
    )


class WebhookId(Body):
    webhook_id: str

    @property
    def id(self) -> UUID:
        return parse_id(self.webhook_id, endpoints.NO_SUCH_WEBHOOK)


class Webhook(BaseModel):
    webhook_id: UUID
    url: str
    types: list[MessageType]
    state: endpoints.State
    paused_reason: str | None
    error: str | None = Field(description="Why the last attempt failed, until one succeeds.")
    failures: int = Field(description="Attempts in a row that have failed.")
    next_attempt_at: Milliseconds | None
    events_behind: int = Field(description="How much of the feed it has yet to get through.")
    key_id: str | None = Field(description="The key that added or last resumed it. It is paused once that key ends.")
    created_at: Milliseconds


class NewWebhook(Webhook):
    secret: str = Field(description="For checking signatures. It cannot be shown again.")


class Webhooks(BaseModel):
    items: list[Webhook]


class Delivery(BaseModel):
    delivery_id: UUID = Field(description="Its `webhook-id` header.")
    sequence: int
    type: MessageType
    state: endpoints.DeliveryState = Field(
        description="`skipped` if nothing was left to tell by the time of an attempt."
    )
    attempts: int
    attempted_at: Milliseconds | None
    status: int | None = Field(description="The HTTP status of the last attempt, if it got one.")
    error: str | None


class Deliveries(BaseModel):
    items: list[Delivery]


def _webhook(webhook: endpoints.Webhook) -> Webhook:
    times = {
        "created_at": milliseconds(webhook.created_at),
        "next_attempt_at": webhook.next_attempt_at and milliseconds(webhook.next_attempt_at),
    }
    return Webhook(webhook_id=webhook.id, **vars(webhook) | times)


def _delivery(delivery: endpoints.Delivery) -> Delivery:
    times = {"attempted_at": delivery.attempted_at and milliseconds(delivery.attempted_at)}
    return Delivery(delivery_id=delivery.id, **vars(delivery) | times)


@router.post("/webhooks/create")
async def create_webhook(call: Call, body: CreateWebhook) -> Reply[NewWebhook]:
    """For an owner, or a key with `read` and `admin` that is not limited to a subject or a partition."""
    made, secret = await endpoints.create(call.log, call.caller, body.url, body.types, call.services.webhook_networks)
    return Reply(request_id=call.request_id, data=NewWebhook(secret=secret, **vars(_webhook(made))))


@router.post("/webhooks/list")
async def list_webhooks(call: Call, body: Body | None = None) -> Reply[Webhooks]:
    """All of the workspace's, oldest first."""
    found = await endpoints.list_webhooks(call.log.db, call.caller)
    return Reply(request_id=call.request_id, data=Webhooks(items=list(map(_webhook, found))))


@router.post("/webhooks/deliveries")
async def list_deliveries(call: Call, body: WebhookId) -> Reply[Deliveries]:
    """Those that wait and the last 100 before them, newest first."""
    _, found = await endpoints.deliveries(call.log.db, call.caller, body.id)
    return Reply(request_id=call.request_id, data=Deliveries(items=list(map(_delivery, found))))


@router.post("/webhooks/pause")
async def pause_webhook(call: Call, body: WebhookId) -> Reply[Webhook]:
    """It keeps its place, so nothing is lost meanwhile."""
    return Reply(request_id=call.request_id, data=_webhook(await endpoints.pause(call.log.db, call.caller, body.id)))


@router.post("/webhooks/resume")
async def resume_webhook(call: Call, body: WebhookId) -> Reply[Webhook]:
    """End a pause or a wait between attempts, and go on from the first delivery that has not arrived."""
    return Reply(request_id=call.request_id, data=_webhook(await endpoints.resume(call.log.db, call.caller, body.id)))


@router.post("/webhooks/delete")
async def delete_webhook(call: Call, body: WebhookId) -> Reply[Webhook]:
    """With its secret and its deliveries. The reply shows it as it was."""
    return Reply(request_id=call.request_id, data=_webhook(await endpoints.delete(call.log.db, call.caller, body.id)))
