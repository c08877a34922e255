"""Marking webhooks as due, in the transaction that gives them something to tell. No timer has to look for it."""

from collections.abc import Collection
from uuid import UUID

from events.domain.webhooks import MessageType
from events.store.database import Connection

# It writes even to a row that is due already: the row's lock keeps a worker from finding the webhook idle just then.
MARK = "UPDATE webhooks SET news = news + 1, due_at = coalesce(due_at, now()) WHERE workspace = %(workspace)s"
DUE = "FROM webhooks WHERE due_at <= now() AND paused IS NULL"


async def tasks_failed(conn: Connection, workspace: UUID, tasks: Collection[UUID]) -> None:
    if not tasks:
        return
    await conn.execute(
        f"""WITH marked AS ({MARK} AND %(type)s = ANY(types) RETURNING id)
        INSERT INTO webhook_failed_tasks (workspace, webhook, position, task)
        SELECT %(workspace)s, id, (SELECT coalesce(max(position), 0) FROM feed WHERE workspace = %(workspace)s), task
        FROM marked, unnest(%(tasks)s::uuid[]) task ON CONFLICT DO NOTHING""",
        {"workspace": workspace, "type": MessageType.FAILED.value, "tasks": list(tasks)},
    )
