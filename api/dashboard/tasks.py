"""What became of writes: a chart of throughput and lag, and the tasks themselves."""

from datetime import timedelta
from typing import Literal
from uuid import UUID

from fastapi import Response

from api.dashboard.charts import Chart
from api.dashboard.routing import new_router
from api.dashboard.visits import Visiting
from api.dashboard.wording import counted
from api.v2.envelope import parse_id
from events.store import model_state, tasks
from events.store.pending import Lane
from projections.stats import throughput

Span = Literal["hour", "day", "week"]

INTERVALS: dict[Span, tuple[timedelta, int]] = {
    "hour": (timedelta(minutes=2), 30),
    "day": (timedelta(minutes=30), 48),
    "week": (timedelta(hours=4), 42),
}
TASKS_A_PAGE = 25

router = new_router()


@router.get("/tasks")
async def list_tasks(
    visit: Visiting, span: Span = "hour", tab: tasks.Status | None = None, after: UUID | None = None
) -> Response:
    db, caller = visit.log.db, visit.caller
    length, count = INTERVALS[span]
    found = await tasks.recent(db, caller, status=tab, before=after, limit=TASKS_A_PAGE + 1)
    async with db.connection() as conn:
        model_usage = await model_state.usage(conn, [caller.workspace])
    return await visit.page(
        "tasks",
        span=span,
        tab=tab,
        model_usage=model_usage,
        interval_seconds=length.total_seconds(),
        chart=Chart(await throughput.intervals(db, caller, length, count)),
        backlog=await throughput.backlog(db, caller),
        tasks=found[:TASKS_A_PAGE],
        after=found[TASKS_A_PAGE - 1].id if len(found) > TASKS_A_PAGE else None,
    )


@router.post("/tasks/{task}/retry")
async def retry(visit: Visiting, task: str) -> Response:
    await tasks.retry(visit.log.db, visit.caller, parse_id(task))
    visit.log.wake(list(Lane))
    return visit.go_back("tasks", done="The task is queued again.")


@router.post("/tasks/retry")
async def retry_all(visit: Visiting) -> Response:
    count = await tasks.retry_failed(visit.log.db, visit.caller)
    visit.log.wake(list(Lane))
    done = (
        f"{counted(count, 'task is', 'tasks are')} queued again."
        if count
        else "No task that can be retried had failed."
    )
    return visit.go_back("tasks", done=done)
