"""Adding, seeing, pausing and removing a workspace's webhooks."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args
from uuid import UUID, uuid4

from events.domain.access import Caller, Verb
from events.domain.webhooks import MessageType
from events.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound
from events.store import feed
from events.store.database import Connection, Database, rows
from events.store.log import Log
from projections.runner import catch_up
from workers.webhooks import sending, signing_secrets
from workers.webhooks.addresses import Network, parse_url

State = Literal["active", "failing", "paused"]
DeliveryState = Literal["waiting", "delivered", "skipped"]

MAX_WEBHOOKS = 20
NO_SUCH_WEBHOOK = "This workspace has no such webhook."
BY_REQUEST = "It was paused on request."
BY_RESTORE = "It was restored from a backup."

STATE = "CASE WHEN paused IS NOT NULL THEN 'paused' WHEN failures > 0 THEN 'failing' ELSE 'active' END"
SHOWN = f"""SELECT id, url, types, {STATE}, paused, d.error, failures,
    CASE WHEN paused IS NULL AND failures > 0 AND lease IS NULL THEN due_at END,
    (SELECT coalesce(max(position), 0) FROM feed WHERE workspace = w.workspace) - least(d.after, position),
    key_id, created_at
FROM webhooks w LEFT JOIN LATERAL (
    SELECT after, error FROM webhook_deliveries WHERE (workspace, webhook, state) = (w.workspace, w.id, 'waiting')
    ORDER BY sequence LIMIT 1) d ON true
WHERE workspace = %s"""


@dataclass(frozen=True)
class Webhook:
    id: UUID
    url: str
    types: list[str]
    state: State
    paused_reason: str | None
    error: str | None  # of the last attempt, until one succeeds
    failures: int
    next_attempt_at: datetime | None
    events_behind: int
    key_id: str | None
    created_at: datetime


@dataclass(frozen=True)
class Delivery:
    id: UUID
    sequence: int
    type: str
    state: DeliveryState
    attempts: int
    attempted_at: datetime | None
    status: int | None
    error: str | None


def _workspace_of(caller: Caller) -> UUID:
    """A webhook tells of a whole workspace, so only a caller who reads all of it may have to do with one."""
    caller.require(Verb.ADMIN)
    caller.require(Verb.READ)
    if caller.subject or caller.partition:
        raise Forbidden("A webhook covers the whole workspace, and this key is limited to a subject or a partition.")
    return caller.workspace


async def _get(conn: Connection, workspace: UUID, webhook: UUID, lock: str = "") -> Webhook:
    for row in await rows(conn, f"{SHOWN} AND id = %s {lock}", (workspace, webhook)):
        return Webhook(*row)
    raise NotFound(NO_SUCH_WEBHOOK)


async def create(
    log: Log, caller: Caller, url: str, types: Collection[MessageType], allowed: Collection[Network]
) -> tuple[Webhook, str]:
    """It is told of what happens from now on. Returns its secret too, which cannot be had again."""
    workspace, webhook = _workspace_of(caller), uuid4()
    if not types:
        raise Invalid("types: choose at least one.")
    address = parse_url(url)
    try:
        await sending.addresses_of(address, allowed)
    except Invalid as error:
        raise Invalid(f"url: {error.message[0].lower()}{error.message[1:]}") from None
    secret, sealed = signing_secrets.new(log.reader.master_key, workspace, webhook)
    await catch_up(log, [workspace])

    async def insert(conn: Connection) -> Webhook:
        position = await feed.lock(conn, workspace)  # so that whoever publishes next sees the new row
        taken = await rows(conn, "SELECT url FROM webhooks WHERE workspace = %s", (workspace,))
        if (str(address),) in taken:
            raise AlreadyExists("url: the workspace has a webhook at that address already.")
        if len(taken) >= MAX_WEBHOOKS:
            raise Conflict(f"A workspace may have at most {MAX_WEBHOOKS} webhooks.")
        wanted = [one.value for one in MessageType if one in types]
        await conn.execute(
            """INSERT INTO webhooks (workspace, id, url, types, secret, key_id, position)
            VALUES (%s, %s, %s, %s, %s, %s, %s)""",
            (workspace, webhook, str(address), wanted, sealed, caller.actor.key_id or None, position),
        )
        return await _get(conn, workspace, webhook)

    return await log.db.transact(insert), secret


async def list_webhooks(db: Database, caller: Caller) -> list[Webhook]:
    """Oldest first."""
    return [Webhook(*row) for row in await db.rows(f"{SHOWN} ORDER BY created_at, id", (_workspace_of(caller),))]


async def deliveries(db: Database, caller: Caller, webhook: UUID) -> tuple[Webhook, list[Delivery]]:
    """Those that are kept, newest first."""
    workspace = _workspace_of(caller)
    query = """SELECT id, sequence, type, state, attempts, attempted_at, status, error FROM webhook_deliveries
        WHERE workspace = %s AND webhook = %s ORDER BY sequence DESC"""
    async with db.connection() as conn:
        found = await _get(conn, workspace, webhook)
        return found, [Delivery(*row) for row in await rows(conn, query, (workspace, webhook))]


async def _update(
    db: Database, caller: Caller, webhook: UUID, change: str, value: str | None, seen_paused: bool | None
) -> Webhook:
    """`seen_paused` is how a page showed it."""
    workspace = _workspace_of(caller)

    async def update(conn: Connection) -> Webhook:
        before = await _get(conn, workspace, webhook, "FOR NO KEY UPDATE OF w")
        if seen_paused not in (None, before.state == "paused"):
            since = "resumed" if seen_paused else "paused"
            raise Conflict(f"The webhook was {since} after you opened this page, so nothing was changed.")
        await conn.execute(
            f"UPDATE webhooks SET {change} WHERE workspace = %s AND id = %s", (value, workspace, webhook)
        )
        return await _get(conn, workspace, webhook)

    return await db.transact(update)


async def pause(db: Database, caller: Caller, webhook: UUID, *, seen_paused: bool | None = None) -> Webhook:
    return await _update(db, caller, webhook, "paused = coalesce(paused, %s)", BY_REQUEST, seen_paused)


async def resume(db: Database, caller: Caller, webhook: UUID, *, seen_paused: bool | None = None) -> Webhook:
    """Go on at once from the first delivery that has not arrived. It then lasts as long as this caller's key."""
    # An attempt that is under way keeps its lease, or two workers would send at once.
    change = """paused = NULL, failures = 0, failing_since = NULL, key_id = %s,
        due_at = CASE WHEN lease IS NULL THEN now() ELSE due_at END"""
    return await _update(db, caller, webhook, change, caller.actor.key_id or None, seen_paused)


async def delete(db: Database, caller: Caller, webhook: UUID) -> Webhook:
    """With its secret and its deliveries. Returns it as it was."""
    workspace = _workspace_of(caller)

    async def remove(conn: Connection) -> Webhook:
        found = await _get(conn, workspace, webhook, "FOR UPDATE OF w")
        await conn.execute("DELETE FROM webhooks WHERE workspace = %s AND id = %s", (workspace, webhook))
        return found

    return await db.transact(remove)


async def pause_restored(conn: Connection) -> None:
    """A copy must not call the original's endpoints until somebody says so."""
    await conn.execute("UPDATE webhooks SET paused = coalesce(paused, %s), lease = NULL", (BY_RESTORE,))


async def census(conn: Connection) -> tuple[dict[str, int], float]:
    """How many the installation has in each state, and how long the worst of those not paused has been held up."""
    found = await rows(
        conn,
        f"""SELECT {STATE}, count(*), extract(epoch FROM now() - min(least(failing_since, due_at)))::float
        FROM webhooks GROUP BY 1""",
    )
    counts = dict.fromkeys(get_args(State), 0) | {state: count for state, count, _ in found}
    return counts, max([0, *(seconds or 0 for state, _, seconds in found if state != "paused")])
