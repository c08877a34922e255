"""Tasks: what became of a write. They hold no content."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.model import Kind, Place
from events.errors import Conflict, NotFound
from events.store import conditions, model_state, outbox, pending, undistilled
from events.store.database import Connection, Database, records, rows
from events.store.news import News

Status = Literal["queued", "processing", "succeeded", "failed"]

REPLAY = "replay"  # the one kind of task that is not a write
KEPT_SECONDS = 7 * 86400
EXPIRED_A_STATEMENT = 5000
MAX_WAIT_SECONDS = 30
REST_SECONDS_A_PART = 1e-4  # between two looks at a task, since a look reads all its parts

SUMMARY = """
SELECT t.id, t.workspace, CASE WHEN min(t.kind) = max(t.kind) THEN min(t.kind) ELSE 'mixed' END, CASE
        WHEN bool_or(t.status = 'failed') THEN 'failed'
        WHEN bool_and(t.status = 'succeeded') THEN 'succeeded'
        WHEN bool_or(p.lease IS NOT NULL AND p.due_at > now() OR d.leased OR t.total IS NOT NULL) THEN 'processing'
        ELSE 'queued' END AS status,
    max(t.attempts + coalesce(p.attempts, 0)), coalesce(min(t.error), min(d.problem)), bool_or(t.degraded),
    min(t.created_at), CASE WHEN bool_and(t.status <> 'queued') THEN max(t.finished_at) END,
    (array_agg(t.stream ORDER BY t.part))[1], max(t.done), max(t.total),
    CASE WHEN min(t.subject) = max(t.subject) THEN min(t.subject) END, count(*)
FROM tasks t LEFT JOIN LATERAL (
    SELECT * FROM pending
    WHERE t.status = 'queued' AND (workspace, stream) = (t.workspace, t.stream) AND lane <> 'project' OFFSET 0
) p ON true
LEFT JOIN LATERAL (
    SELECT l.lease IS NOT NULL AND l.due_at > now() AS leased,
        coalesce((SELECT problem FROM model_outage), l.problem) AS problem
    FROM undistilled u JOIN distil_lines l USING (workspace, line)
    WHERE t.status = 'queued' AND (u.workspace, u.stream) = (t.workspace, t.stream) AND u.error IS NULL LIMIT 1
) d ON true
WHERE {where} GROUP BY t.id, t.workspace
"""


@dataclass(frozen=True)
class Task:
    id: UUID
    workspace: UUID
    kind: str
    status: Status
    attempts: int
    error: str | None  # why it failed or, while it is open, why it waits
    degraded: bool
    created_at: datetime
    finished_at: datetime | None
    stream: UUID | None  # the first that it waits on
    done: int | None
    total: int | None
    subject: str | None  # None if it has several
    parts: int

    @property
    def ended(self) -> bool:
        return self.status in ("succeeded", "failed")


class Ending(NamedTuple):
    stream: UUID
    seq: int
    attempts: int
    degraded: bool = False


def new_id() -> UUID:
    """A version 7 UUID: tasks sort by time."""
    milliseconds, rest = divmod(time.time_ns(), 1_000_000)
    high = milliseconds << 16 | 0x7000 | rest * 4096 // 1_000_000
    return UUID(int=high << 64 | 1 << 63 | int.from_bytes(os.urandom(8)) >> 2)


async def get(db: Database, caller: Caller, task_id: UUID) -> Task:
    """Any verb will do: a writer may follow its writes."""
    scope, parameters = conditions.readable(caller, "t")
    query = SUMMARY.format(where=f"t.id = %(id)s AND {scope}")
    if not (found := await db.rows(query, {**parameters, "id": task_id})):
        raise NotFound("There is no such task.")
    return Task(*found[0])


async def wait(db: Database, news: News, caller: Caller, task_id: UUID, seconds: float) -> Task:
    """The task, as soon as it ends or the time runs out."""
    with news.watch([task_id], seconds) as watch:
        while not ((task := await get(db, caller, task_id)).ended or watch.is_over):
            await watch.wait(at_least=task.parts * REST_SECONDS_A_PART)
    return task


async def recent(db: Database, caller: Caller, *, status: Status | None, before: UUID | None, limit: int) -> list[Task]:
    caller.require(Verb.READ)
    where, parameters = conditions.readable(caller, "t")
    if before:
        where += " AND t.id < %(before)s"
    if status not in (None, "succeeded"):
        where += """ AND (t.workspace, t.id) IN (
            SELECT workspace, id FROM tasks WHERE workspace = ANY(%(workspaces)s) AND status <> 'succeeded')"""
    query = f"""SELECT * FROM ({SUMMARY.format(where=where)}) t
        WHERE status = coalesce(%(status)s, status) ORDER BY id DESC LIMIT %(limit)s"""
    found = await db.rows(query, {**parameters, "status": status, "before": before, "limit": limit})
    return [Task(*row) for row in found]


async def retry(db: Database, caller: Caller, task_id: UUID) -> None:
    """Queue a failed task again, with the other failed tasks of its streams, or end its wait for the language model."""
    caller.require_write()
    scope, parameters = conditions.writable(caller, "t")

    async def requeue(conn: Connection) -> None:
        query = f"SELECT stream, kind, status FROM tasks t WHERE id = %(id)s AND {scope}"
        parts = await rows(conn, query, {**parameters, "id": task_id})
        if not parts:
            raise NotFound("There is no such task.")
        if parts[0][1] == REPLAY:
            raise Conflict("A replay is not retried: start another, which takes up what this one built.")
        failed = {stream: Kind(kind) for stream, kind, status in parts if status == "failed"}
        unfinished = [stream for stream, _, status in parts if status != "succeeded"]
        if await undistilled.retry(conn, caller.workspace, unfinished):
            await model_state.end_pause(conn)
        elif not failed:
            raise Conflict("Only a task that has failed, or that waits for the language model, can be retried.")
        await conn.execute(
            """UPDATE tasks SET status = 'queued', error = NULL, finished_at = NULL
            WHERE workspace = %s AND stream = ANY(%s) AND status = 'failed'""",
            (caller.workspace, list(failed)),
        )
        await pending.mark(conn, caller.workspace, [(s, pending.last_lane(kind)) for s, kind in failed.items()])

    await db.transact(requeue)


async def retry_failed(db: Database, caller: Caller) -> int:
    """Queue every failed write again. Returns how many there were."""
    caller.require_write()
    scope, parameters = conditions.writable(caller, "t")
    query = f"SELECT DISTINCT id FROM tasks t WHERE {scope} AND status = 'failed' AND kind <> '{REPLAY}'"
    failed = await db.rows(query, parameters)
    for (task,) in failed:
        with suppress(Conflict, NotFound):  # it went with another task of its stream
            await retry(db, caller, task)
    return len(failed)


async def record_finished(conn: Connection, workspace: UUID, task: UUID, kind: Kind, place: Place) -> None:
    """Make sure that a task with nothing left to do can be looked up."""
    await conn.execute(
        """INSERT INTO tasks (workspace, id, part, kind, partition, subject, status, created_at, finished_at)
        VALUES (%s, %s, 0, %s, %s, %s, 'succeeded', now(), now()) ON CONFLICT DO NOTHING""",
        (workspace, task, kind.value, place.partition, place.subject),
    )


async def end(conn: Connection, workspace: UUID, endings: Collection[Ending], *, error: str | None = None) -> set[UUID]:
    """End each stream's tasks up to a seq. Returns the news: those tasks and streams.

    A success also makes good the stream's earlier failures, but not a write that the language model failed on.
    """
    ended = await rows(
        conn,
        """UPDATE tasks t SET degraded = e.degraded, (status, error) = (
                SELECT CASE WHEN reason IS NULL THEN 'succeeded' ELSE 'failed' END, reason FROM (
                    SELECT coalesce(%(error)s::text, min(u.error)) AS reason FROM undistilled u
                    WHERE (u.workspace, u.stream) = (t.workspace, t.stream) AND u.error IS NOT NULL AND u.seqs @> t.seq
                ) r),
            attempts = t.attempts + e.attempts, finished_at = greatest(now(), t.created_at)
        FROM json_to_recordset(%(ended)s) AS e (stream uuid, seq bigint, attempts integer, degraded boolean)
        WHERE t.workspace = %(workspace)s AND t.stream = ANY(%(streams)s) AND t.status <> 'succeeded'
          AND t.stream = e.stream AND t.seq <= e.seq
        RETURNING t.id, CASE WHEN t.status = 'failed' THEN NOT EXISTS (
            SELECT FROM tasks was WHERE (was.workspace, was.id) = (t.workspace, t.id) AND was.status = 'failed'
            OFFSET 0) END""",
        {
            "error": error,
            "ended": records([ending._asdict() for ending in endings]),
            "workspace": workspace,
            "streams": [ending.stream for ending in endings],
        },
    )
    await outbox.tasks_failed(conn, workspace, {task for task, has_just_failed in ended if has_just_failed})
    return {*(task for task, _ in ended), *(ending.stream for ending in endings)}


async def count_attempt(conn: Connection, workspace: UUID, stream: UUID) -> None:
    query = "UPDATE tasks SET attempts = attempts + 1 WHERE workspace = %s AND stream = %s AND status = 'queued'"
    await conn.execute(query, (workspace, stream))


async def expire(conn: Connection) -> None:
    query = f"""DELETE FROM tasks WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM tasks WHERE finished_at < now() - interval '{KEPT_SECONDS}s'
        ORDER BY finished_at LIMIT {EXPIRED_A_STATEMENT} FOR UPDATE SKIP LOCKED))"""
    while (await conn.execute(query)).rowcount == EXPIRED_A_STATEMENT:
        pass


async def forget(conn: Connection, caller: Caller, subject: str) -> None:
    """Drop the tasks of a subject that have succeeded: they hold no content, but they name it."""
    scope, parameters = conditions.writable(caller, "t")
    query = f"DELETE FROM tasks t WHERE {scope} AND subject = %(subject)s AND status = 'succeeded'"
    await conn.execute(query, {**parameters, "subject": subject})
