"""Following, listing and retrying tasks."""

from typing import Annotated
from uuid import UUID

from fastapi import Query
from pydantic import BaseModel, Field, TypeAdapter

from api.context import Call, Context
from api.fields import decode_cursor, encode_cursor
from api.v2.envelope import Body, Cursor, Limit, Milliseconds, Page, Reply, milliseconds, new_router, parse_id
from api.v2.sessions import KeyOrPersonRoute
from events.commands import batches
from events.store import tasks
from events.store.pending import Lane

router = new_router("Tasks", KeyOrPersonRoute)

POSITION = TypeAdapter(UUID)


class Progress(BaseModel):
    done: int
    total: int


class Task(BaseModel):
    task_id: UUID
    status: tasks.Status
    kind: str = Field(description="What was written, `mixed` for items of several kinds, or `replay`.")
    attempts: int
    error: str | None = Field(description="Why it failed or, while it is open, why it waits for the language model.")
    degraded: bool = Field(description="It is searchable by keywords only until the embedding model loads.")
    progress: Progress | None = Field(description="For a replay that has begun: how many streams it has rebuilt.")
    created_at: Milliseconds
    finished_at: Milliseconds | None
    memory_ids: list[UUID] | None = Field(
        description="For `memory/add`: the served memories that it taught or repeated."
    )
    withheld_count: int | None = Field(description="For `memory/add`: how many more it has, which are withheld.")


class TaskId(Body):
    task_id: str


async def _shown(call: Context, found: list[tasks.Task], *, include_assistant: bool = False) -> list[Task]:
    taught = await batches.taught(call.log.db, found, background=include_assistant)
    return [
        Task(
            task_id=task.id,
            status=task.status,
            kind=task.kind,
            attempts=task.attempts,
            error=task.error,
            degraded=task.degraded,
            progress=None if task.total is None else Progress(done=task.done or 0, total=task.total),
            created_at=milliseconds(task.created_at),
            finished_at=milliseconds(task.finished_at) if task.finished_at else None,
            memory_ids=taught[task.id].served if task.id in taught else None,
            withheld_count=taught[task.id].withheld_count if task.id in taught else None,
        )
        for task in found
    ]


@router.get("/tasks")
async def list_tasks(
    call: Call, status: tasks.Status | None = None, limit: Limit = 50, cursor: Cursor | None = None
) -> Reply[Page[Task]]:
    """The last week's tasks, newest first."""
    before = None if cursor is None else decode_cursor(cursor, POSITION)
    found = await tasks.recent(call.log.db, call.caller, status=status, before=before, limit=limit + 1)
    next_cursor = encode_cursor(found[limit - 1].id) if len(found) > limit else None
    return Reply(
        request_id=call.request_id,
        data=Page(items=await _shown(call, found[:limit]), next_cursor=next_cursor),
    )


@router.post("/tasks/retry")
async def retry_task(call: Call, body: TaskId) -> Reply[Task]:
    """Queue a failed task again. One that waits for the language model is tried at once."""
    await tasks.retry(call.log.db, call.caller, parse_id(body.task_id))
    call.log.wake(list(Lane))
    return await get_task(call, body.task_id)


@router.get("/tasks/{task_id}")
async def get_task(
    call: Call,
    task_id: str,
    wait: Annotated[float, Query(ge=0, le=tasks.MAX_WAIT_SECONDS)] = 0,
    include_assistant: Annotated[bool, Query(description="List the assistant's replies in `memory_ids` too.")] = False,
) -> Reply[Task]:
    """A task has succeeded once all that follows from its write is searchable. `wait` holds the reply until it ends."""
    found = await tasks.wait(call.log.db, call.log.news, call.caller, parse_id(task_id), wait)
    [task] = await _shown(call, [found], include_assistant=include_assistant)
    return Reply(request_id=call.request_id, data=task)
