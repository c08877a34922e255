"""One worker's turn at a webhook: its lease, and the deliveries that it makes and settles under it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from events.domain.webhooks import MessageType
from events.store import outbox
from events.store.database import Connection, records, rows
from workers.webhooks.sending import TIMEOUT_SECONDS, Outcome

LEASE_SECONDS = TIMEOUT_SECONDS + 5
DELIVERIES_KEPT = 100
PATIENCE_DAYS = 3
KEY_ENDED = "The key that added or resumed it has been revoked, or has expired."
GAVE_UP = f"It failed for {PATIENCE_DAYS} days."

HELD = "workspace = %(workspace)s AND id = %(webhook)s AND lease = %(token)s"
ITS = "workspace = %(workspace)s AND webhook = %(webhook)s"
RENEW = f"due_at = now() + interval '{LEASE_SECONDS}s'"
ATTEMPTED = "attempts = attempts + 1, attempted_at = now(), status = %(status)s, error = %(error)s"


@dataclass(frozen=True)
class Lease:
    token: UUID
    account: UUID
    workspace: UUID
    webhook: UUID
    url: str
    types: list[str]
    sealed_secret: bytes

    def parameters(self, **more: Any) -> dict[str, Any]:
        return {"workspace": self.workspace, "webhook": self.webhook, "token": self.token, **more}


class Topic(NamedTuple):
    """What a delivery tells of: a stretch of the feed, or a task."""

    type: MessageType
    after: int
    until: int
    task: UUID | None = None


class Delivery(NamedTuple):
    sequence: int
    id: UUID
    at: datetime
    topic: Topic


class Standing(NamedTuple):
    news: int
    failures: int
    position: int
    feed_end: int
    failed_task: UUID | None  # the first that has no delivery yet
    failed_after: int | None  # the position that it follows
    waiting: Delivery | None  # the first


async def claim(conn: Connection, limit: int) -> list[Lease]:
    token = uuid4()
    found = await rows(
        conn,
        f"""UPDATE webhooks w SET lease = %s, {RENEW}
        WHERE ctid = ANY (ARRAY(SELECT ctid {outbox.DUE} ORDER BY due_at LIMIT %s FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING (SELECT account FROM workspaces WHERE id = w.workspace), workspace, id, url, types, secret""",
        (token, limit),
    )
    return [Lease(token, *row) for row in found]


async def standing(conn: Connection, lease: Lease) -> Standing | None:
    """None once the lease is lost. It is one statement, so that all which `news` counts is seen."""
    found = await rows(
        conn,
        f"""SELECT news, failures, w.position,
            (SELECT coalesce(max(position), 0) FROM feed WHERE workspace = %(workspace)s), f.*, d.*
        FROM (SELECT * FROM webhooks WHERE {HELD}) w
        LEFT JOIN (
            SELECT task, position FROM webhook_failed_tasks WHERE {ITS} ORDER BY position, task LIMIT 1) f ON true
        LEFT JOIN (
            SELECT sequence, id, at, type, after, until, task FROM webhook_deliveries
            WHERE {ITS} AND state = 'waiting' ORDER BY sequence LIMIT 1) d ON true""",
        lease.parameters(),
    )
    for *own, sequence, delivery, at, type_, after, until, task in found:
        waiting = sequence and Delivery(sequence, delivery, at, Topic(MessageType(type_), after, until, task))
        return Standing._make([*own, waiting])
    return None


async def add(conn: Connection, lease: Lease, topics: Sequence[Topic], position: int) -> None:
    """Make a delivery of each topic, and move on to a position of the feed."""
    await conn.execute(
        f"""WITH held AS (
            UPDATE webhooks SET position = %(position)s, sequence = sequence + %(count)s, {RENEW} WHERE {HELD}
            RETURNING sequence - %(count)s AS last
        ), topics AS (
            SELECT * FROM held, json_to_recordset(%(topics)s) AS t (
                number integer, type text, after bigint, until bigint, task uuid)
        ), failed AS (
            DELETE FROM webhook_failed_tasks WHERE {ITS} AND (position, task) = (
                SELECT until, task FROM topics WHERE task IS NOT NULL)
            RETURNING at
        )
        INSERT INTO webhook_deliveries (workspace, webhook, sequence, type, after, until, task, at)
        SELECT %(workspace)s, %(webhook)s, last + number, type, after, until, task, coalesce((SELECT at FROM failed), (
            SELECT at FROM feed f JOIN events USING (workspace, stream, seq)
            WHERE f.workspace = %(workspace)s AND f.position = %(position)s), now())
        FROM topics""",
        lease.parameters(
            position=position,
            count=len(topics),
            topics=records([{"number": number, **topic._asdict()} for number, topic in enumerate(topics, 1)]),
        ),
    )


async def may_send(conn: Connection, lease: Lease) -> bool:
    """Renew the lease for one request. A webhook is paused here if its key has ended."""
    found = await rows(
        conn,
        f"""UPDATE webhooks w SET {RENEW}, paused = coalesce(paused, (
            SELECT %(ended)s FROM api_keys WHERE id = w.key_id AND (revoked_at IS NOT NULL OR expires_at <= now())))
        WHERE {HELD} RETURNING paused IS NULL""",
        lease.parameters(ended=KEY_ENDED),
    )
    return bool(found and found[0][0])


async def finish(conn: Connection, lease: Lease, delivery: Delivery, outcome: Outcome | None) -> None:
    """It was delivered or, with no outcome, had nothing left to tell."""
    await conn.execute(
        f"""WITH held AS (
            UPDATE webhooks SET failures = 0, failing_since = NULL, {RENEW} WHERE {HELD} RETURNING 1
        ), forgotten AS (
            DELETE FROM webhook_deliveries USING held WHERE {ITS} AND sequence <= %(sequence)s - {DELIVERIES_KEPT}
        )
        UPDATE webhook_deliveries SET {ATTEMPTED + ", state = 'delivered'" if outcome else "state = 'skipped'"}
        FROM held WHERE {ITS} AND sequence = %(sequence)s""",
        lease.parameters(sequence=delivery.sequence, **(outcome._asdict() if outcome else {})),
    )


async def back_off(
    conn: Connection, lease: Lease, delivery: Delivery | None, outcome: Outcome, seconds: float, pause: str | None
) -> None:
    """End the turn on a failure. `pause` is a reason to stop trying."""
    await conn.execute(
        f"""WITH held AS (
            UPDATE webhooks SET lease = NULL, due_at = now() + %(seconds)s * interval '1s', failures = failures + 1,
                failing_since = coalesce(failing_since, now()), paused = coalesce(paused, %(pause)s,
                    CASE WHEN failing_since < now() - interval '{PATIENCE_DAYS}d' THEN %(gave_up)s END)
            WHERE {HELD} RETURNING 1
        )
        UPDATE webhook_deliveries SET {ATTEMPTED} FROM held WHERE {ITS} AND sequence = %(sequence)s""",
        lease.parameters(
            sequence=delivery and delivery.sequence, seconds=seconds, pause=pause, gave_up=GAVE_UP, **outcome._asdict()
        ),
    )


async def release(conn: Connection, lease: Lease, *, told: int | None = None) -> None:
    """End the turn. If it has `told` all the news that there is, the webhook is no longer due."""
    await conn.execute(
        f"""UPDATE webhooks SET lease = NULL, due_at = CASE WHEN news = %(told)s THEN NULL ELSE now() END
        WHERE {HELD}""",
        lease.parameters(told=told),
    )
