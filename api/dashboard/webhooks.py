"""Adding webhooks, and seeing to those that fail."""

from typing import Annotated, Any, ClassVar
from uuid import UUID

from fastapi import Response
from pydantic import Field

from api.dashboard.forms import Fields, Trimmed
from api.dashboard.routing import OwnerRoute, new_router
from api.dashboard.visits import Visit, Visiting
from api.v2.envelope import parse_id
from events.domain.webhooks import MessageType
from events.errors import Conflict, Invalid, NotFound
from workers.webhooks import endpoints
from workers.webhooks.addresses import MAX_URL_CHARACTERS

router = new_router(OwnerRoute)

TYPES = {
    MessageType.CHANGED: "Changes",
    MessageType.WAITING: "Items waiting for review",
    MessageType.FAILED: "Failed tasks",
}


class NewWebhook(Fields):
    labels: ClassVar = {"url": "Address", "types": "Tell it of"}

    url: Annotated[str, Trimmed]
    types: list[MessageType] = Field([])


class Seen(Fields):
    seen: bool  # as paused


def _id(webhook: str) -> UUID:
    return parse_id(webhook, endpoints.NO_SUCH_WEBHOOK)


async def _page(visit: Visit, secret: str | None = None, **context: Any) -> Response:
    found = await endpoints.list_webhooks(visit.log.db, visit.caller)
    return await visit.page(
        "webhooks", webhooks=found, secret=secret, types=TYPES, max_url=MAX_URL_CHARACTERS, **context
    )


@router.get("/webhooks")
async def list_webhooks(visit: Visiting) -> Response:
    return await _page(visit)


@router.post("/webhooks")
async def create_webhook(visit: Visiting) -> Response:
    """The secret is in this reply alone."""
    try:
        wanted = visit.form.parse(NewWebhook)
        networks = visit.services.webhook_networks
        _, secret = await endpoints.create(visit.log, visit.caller, wanted.url, wanted.types, networks)
    except (Invalid, Conflict) as error:
        return await _page(visit, problem=error)
    return await _page(visit, secret)


@router.get("/webhooks/{webhook}")
async def list_deliveries(visit: Visiting, webhook: str) -> Response:
    found, deliveries = await endpoints.deliveries(visit.log.db, visit.caller, _id(webhook))
    return await visit.page("webhook", webhook=found, deliveries=deliveries, types=TYPES)


@router.post("/webhooks/{webhook}/pause")
async def pause(visit: Visiting, webhook: str) -> Response:
    try:
        await endpoints.pause(visit.log.db, visit.caller, _id(webhook), seen_paused=visit.form.parse(Seen).seen)
    except (Conflict, NotFound) as error:
        return await _page(visit, problem=error)
    return visit.go_back("webhooks", done="The webhook is paused. It keeps its place.")


@router.post("/webhooks/{webhook}/resume")
async def resume(visit: Visiting, webhook: str) -> Response:
    try:
        await endpoints.resume(visit.log.db, visit.caller, _id(webhook), seen_paused=visit.form.parse(Seen).seen)
    except (Conflict, NotFound) as error:
        return await _page(visit, problem=error)
    return visit.go_back("webhooks", done="The webhook is resumed. What it has missed is queued, in order.")


@router.post("/webhooks/{webhook}/delete")
async def delete(visit: Visiting, webhook: str) -> Response:
    try:
        await endpoints.delete(visit.log.db, visit.caller, _id(webhook))
    except NotFound as error:
        return await _page(visit, problem=error)
    return visit.go("webhooks", done="The webhook is deleted.")
