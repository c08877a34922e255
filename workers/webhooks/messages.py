"""What a delivery says. It is worked out for each attempt, as a key that reads the whole workspace would be told."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import orjson

from events.domain.access import Caller, Verb
from events.domain.model import MEMFOLD, subject_id, subject_type
from events.domain.webhooks import MessageType
from events.store import feed_window
from events.store.log import Log
from events.store.past import looking_back
from projections.current import review
from projections.history import feed
from workers.webhooks.turns import Delivery, Lease, Topic


async def data_of(log: Log, lease: Lease, topic: Topic) -> dict[str, Any] | None:
    """None if there is nothing to tell, or no longer."""
    match topic.type:
        case MessageType.CHANGED:
            return await _changes(log, lease, topic)
        case MessageType.WAITING:
            return await _waiting(log, lease.workspace, topic)
        case MessageType.FAILED:
            return {"task_id": topic.task}


def body_of(lease: Lease, delivery: Delivery, data: dict[str, Any]) -> bytes:
    origin = {"workspace_id": lease.workspace, "webhook_id": lease.webhook, "sequence": delivery.sequence}
    return orjson.dumps({"type": delivery.topic.type, "timestamp": _time(delivery.at), "data": origin | data})


def _time(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


async def _changes(log: Log, lease: Lease, topic: Topic) -> dict[str, Any] | None:
    reader = Caller(account=lease.account, workspaces=(lease.workspace,), actor=MEMFOLD, verbs=frozenset({Verb.READ}))
    async with looking_back(log, reader) as past:
        changes, withheld = await feed.between(past, topic.after, topic.until)
    return {"changes": list(map(_change, changes)), "withheld_count": withheld} if changes or withheld else None


def _change(change: feed.Change) -> dict[str, Any]:
    """Without its name and its principal, which are a writer's own words."""
    subject = change.point.subject if change.point else ""
    return {
        "position": change.spot.position,
        "id": change.id,
        "kind": change.kind,
        "type": change.type,
        "version": change.version,
        "timestamp": _time(change.at),
        "user_id": subject_id(subject) if subject_type(subject) == "user" else None,
        "agent_id": subject_id(subject) if subject_type(subject) == "agent" else None,
        "partition": (change.point and change.point.partition) or None,
        "key_id": (change.actor and change.actor.key_id) or None,
        "task_id": change.task,
    }


async def _waiting(log: Log, workspace: UUID, topic: Topic) -> dict[str, Any] | None:
    found = await feed_window.maybe_waiting(log.db, workspace, topic.after, topic.until)
    heads = await log.heads(workspace, found) if found else {}
    count = sum(head.state.live and review.standing_of(head.state) in review.WAITING for head in heads.values())
    return {"count": count} if count else None
