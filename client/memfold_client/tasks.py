"""A write is stored when it returns, and searchable once its task has succeeded."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal
from urllib.parse import quote

from memfold_client._drivers import Items, Mode, Steps, listing, operation
from memfold_client._parsing import parse
from memfold_client._session import PAGE_SIZE, Resource, Session, pages
from memfold_client.errors import TaskFailedError, TaskTimeoutError

Status = Literal["queued", "processing", "succeeded", "failed"]

LONGEST_POLL_SECONDS = 30
DEFAULT_WAIT_SECONDS = 120


@dataclass(frozen=True, kw_only=True)
class Task:
    task_id: str
    status: Status
    kind: str
    attempts: int
    error: str | None  # why it failed or, while it is open, why it waits
    degraded: bool
    created_at: datetime
    finished_at: datetime | None
    memory_ids: list[str] | None = None
    withheld_count: int | None = None  # of the memories that it taught, which `memory_ids` leaves out


@dataclass(frozen=True, kw_only=True)
class Write(Generic[Mode]):
    """What every write returns."""

    task_id: str
    _session: Session[Mode] = field(repr=False, compare=False)

    @property
    def _driver(self) -> Mode:
        return self._session.driver

    @operation
    def wait(self, timeout: float = DEFAULT_WAIT_SECONDS) -> Steps[Task]:
        """Return once the write is searchable. Raises `TaskFailedError` or `TaskTimeoutError`."""
        return _wait(self._session, self.task_id, timeout)


class Tasks(Resource[Mode]):
    """The last week's tasks that the key can see, of any subject."""

    @operation
    def get(self, task_id: str) -> Steps[Task]:
        return _poll(self._session, task_id, 0)

    @operation
    def wait(self, task_id: str, timeout: float = DEFAULT_WAIT_SECONDS) -> Steps[Task]:
        """Return once the task has succeeded. Raises `TaskFailedError` or `TaskTimeoutError`."""
        return _wait(self._session, task_id, timeout)

    @operation
    def retry(self, task_id: str) -> Steps[Task]:
        """Queue a failed task again. One that waits for the language model is tried at once."""
        return parse(Task, (yield from self._session.v2("tasks/retry", {"task_id": task_id})))

    @listing
    def list(self, status: Status | None = None) -> Items[Task]:
        """Newest first."""

        def fetch(cursor: str | None) -> Steps[Any]:
            reply = yield from self._session.get("/api/v2/tasks", status=status, limit=PAGE_SIZE, cursor=cursor)
            return reply["data"]

        return pages(Task, fetch)


def _poll(session: Session[Any], task_id: str, wait: float) -> Steps[Task]:
    path = f"/api/v2/tasks/{quote(task_id, safe='')}"
    reply = yield from session.request("GET", path, query={"wait": round(wait, 3)}, repeatable=True, wait=wait)
    return parse(Task, reply["data"])


def _wait(session: Session[Any], task_id: str, timeout: float) -> Steps[Task]:
    deadline = time.monotonic() + timeout
    while True:
        task = yield from _poll(session, task_id, min(max(deadline - time.monotonic(), 0), LONGEST_POLL_SECONDS))
        if task.status == "succeeded":
            return task
        if task.status == "failed":
            raise TaskFailedError(f"Task {task_id} failed: {task.error}", details={"task_id": task_id})
        if time.monotonic() >= deadline:
            message = (
                f"Task {task_id} is still {task.status} after {timeout:g} s. {task.error or 'Is a worker running?'}"
            )
            raise TaskTimeoutError(message, details={"task_id": task_id})
