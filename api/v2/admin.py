"""What an operator does to the whole installation."""

from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import Response
from pydantic import Field

from api.context import Call
from api.v2.envelope import Body, Reply, new_router
from api.v2.tasks import Task, get_task
from projections.registry import NAMES
from workers import replay_task
from workers.wake import REPLAY

router = new_router("Admin")

if TYPE_CHECKING:
    Name = str
else:
    Name = Literal[NAMES]


class ReplayRequest(Body):
    projections: Annotated[list[Name], Field(min_length=1, max_length=len(NAMES))] | None = Field(
        None, description="Default: all of them, or `search` alone with `use_configured_model`."
    )
    use_configured_model: bool = Field(
        False, description="Move the search index to the workers' `MEMFOLD_EMBEDDING_MODEL`."
    )


@router.post("/admin/replay")
async def start_replay(call: Call, body: ReplayRequest, response: Response) -> Reply[Task]:
    """Rebuild every workspace's read models from the log, while they go on serving.

    It takes the admin verb, on a key of the default account that is limited to no subject or partition.
    """
    task_id = await replay_task.request(
        call.log.db, call.caller, body.projections, use_configured_model=body.use_configured_model
    )
    call.services.waker([REPLAY])
    response.headers["X-Task-Id"] = str(task_id)
    return await get_task(call, str(task_id))
