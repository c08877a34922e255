"""Having the server call another program when something happens."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from memfold_client._drivers import Mode, Steps, operation
from memfold_client._parsing import parse
from memfold_client._session import Resource
from memfold_client.errors import InvalidRequestError

MessageType = Literal["items.changed", "review.waiting", "task.failed"]


@dataclass(frozen=True, kw_only=True)
class Webhook:
    webhook_id: str
    url: str
    types: list[MessageType]
    state: Literal["active", "failing", "paused"]
    paused_reason: str | None
    error: str | None  # why the last attempt failed, until one succeeds
    failures: int  # in a row
    next_attempt_at: datetime | None
    events_behind: int
    key_id: str | None
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class NewWebhook(Webhook):
    secret: str = field(repr=False)  # for checking signatures. It cannot be had again


@dataclass(frozen=True, kw_only=True)
class Delivery:
    delivery_id: str
    sequence: int
    type: MessageType
    state: Literal["waiting", "delivered", "skipped"]
    attempts: int
    attempted_at: datetime | None
    status: int | None
    error: str | None


class Webhooks(Resource[Mode]):
    """Of the whole workspace. The key needs `read` and `admin`, and no limit to a subject or a partition."""

    @operation
    def create(self, url: str, types: Sequence[MessageType] | None = None) -> Steps[NewWebhook]:
        """It is told of what happens from now on: of these types, or of all."""
        if self._scope.entity or self._scope.partition:
            raise InvalidRequestError("A webhook covers the whole workspace: name no subject or partition.")
        return parse(NewWebhook, (yield from self._session.v2("webhooks/create", {"url": url, "types": types})))

    @operation
    def deliveries(self, webhook_id: str) -> Steps[list[Delivery]]:
        """Those that wait and the last 100 before them, newest first."""
        found = yield from self._session.v2("webhooks/deliveries", {"webhook_id": webhook_id}, repeatable=True)
        return [parse(Delivery, item) for item in found["items"]]

    @operation
    def pause(self, webhook_id: str) -> Steps[Webhook]:
        """It keeps its place, so nothing is lost meanwhile."""
        return self._change("pause", webhook_id)

    @operation
    def resume(self, webhook_id: str) -> Steps[Webhook]:
        """End a pause or a wait between attempts, and go on from the first delivery that has not arrived."""
        return self._change("resume", webhook_id)

    @operation
    def delete(self, webhook_id: str) -> Steps[Webhook]:
        return self._change("delete", webhook_id)

    @operation
    def list(self) -> Steps[list[Webhook]]:
        """Oldest first."""
        return [parse(Webhook, item) for item in (yield from self._session.v2("webhooks/list", {}))["items"]]

    def _change(self, action: str, webhook_id: str) -> Steps[Webhook]:
        return parse(Webhook, (yield from self._session.v2(f"webhooks/{action}", {"webhook_id": webhook_id})))
