"""Users, agents, apps and runs. Deleting one erases it."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Request
from pydantic import BaseModel

from api.context import Call
from api.fields import Identifier
from api.mem0 import labels
from api.mem0.reading import DEFAULT_PAGE_SIZE, PageNumber, PageSize
from api.mem0.routing import new_router
from api.mem0.shapes import Mem0Page, Removal, paging
from events.commands import batch_removals
from events.commands.batch_removals import Batches
from events.commands.subject_erasure import erase_subject
from events.domain.messages.model import Messages
from events.domain.model import agent, subject_id, subject_type, user
from events.errors import Invalid
from projections.current import memory_labels

router = new_router()

EntityType = Literal["user", "agent", "app", "run"]


class Mem0Entity(BaseModel):
    id: str
    name: str
    type: str
    total_memories: int
    created_at: datetime
    updated_at: datetime
    metadata: dict[str, Any]


class Mem0Entities(Mem0Page[Mem0Entity]):
    total_users: int
    total_agents: int
    total_apps: int
    total_runs: int


def batches_of(ids: Mapping[str, str]) -> Batches:
    """The messages that were added with all of these ids."""
    exact = {name: value for name, value in ids.items() if value != labels.ANY}

    def holds(batch: Messages) -> bool:
        subject = batch.place.subject
        has = {"agent_id": batch.metadata.get(labels.AGENT), "app_id": batch.metadata.get(labels.APP)}
        has |= {f"{subject_type(subject)}_id": subject_id(subject), "run_id": exact.get("run_id", batch.session)}
        return all(has.get(name) is not None and value in (labels.ANY, has[name]) for name, value in ids.items())

    return Batches(user(exact["user_id"]) if "user_id" in exact else None, exact.get("run_id"), holds)


@router.get("/v1/entities/")
async def mem0_entities(
    request: Request,
    call: Call,
    page: Annotated[PageNumber | None, Query()] = None,
    page_size: Annotated[PageSize | None, Query()] = None,
) -> Mem0Entities:
    """All of them, unless a page is asked for: the clients' `reset` deletes those of one reply."""
    found = await memory_labels.labels(call.log, call.caller, {labels.AGENT: "agent", labels.APP: "app"})
    size = page_size or (DEFAULT_PAGE_SIZE if page else max(len(found), 1))
    page, totals = page or 1, Counter(label.type for label in found)
    entities = [
        Mem0Entity(
            id=label.name,
            name=label.name,
            type="run" if label.type == memory_labels.SESSION else label.type,
            total_memories=label.memories,
            created_at=label.first_at,
            updated_at=label.last_at,
            metadata={},
        )
        for label in found[(page - 1) * size : page * size]
    ]
    return Mem0Entities(
        **paging(request, page, size, len(found)),
        results=entities,
        total_users=totals["user"],
        total_agents=totals["agent"],
        total_apps=totals["app"],
        total_runs=totals[memory_labels.SESSION],
    )


@router.delete("/v2/entities/{entity_type}/{name:path}/")
async def mem0_erase_entity(call: Call, entity_type: EntityType, name: Identifier) -> Removal:
    """A user or an agent goes with all that it has in any API. An app or a run takes what only it taught."""
    log, caller = call.log, call.caller
    caller.require_delete(hard=True)
    if name == labels.ANY:
        raise Invalid(f"name: `{labels.ANY}` is not an entity. Erase them one by one.")
    is_only_a_label = entity_type == "agent" and subject_type(caller.subject or "") == "user"  # to a user's own key
    if entity_type in ("user", "agent") and not is_only_a_label:
        await erase_subject(log, caller, user(name) if entity_type == "user" else agent(name))
    if entity_type != "user":
        await batch_removals.erase_all(log, caller, batches_of({f"{entity_type}_id": name}))
    return Removal(message=f"The {entity_type} is erased.", event_id=await batch_removals.finished_task(log, caller))
