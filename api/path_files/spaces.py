"""Listing and erasing spaces, and whose key this is."""

from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from fastapi import Response
from typing_extensions import TypedDict

from api.bodies import json_reply
from api.context import Call
from api.path_files.scope import Scope, new_router, written
from events.commands.source_removals import erase_space
from events.commands.space import Space
from events.domain.access import Verb
from events.domain.model import subject_id
from events.identity import workspaces
from projections.current import sources

router = new_router("Path files: spaces")


class SpaceInfo(TypedDict):
    space: str | None
    sources: int
    memories: int
    last_added_at: datetime


class SpaceList(TypedDict):
    spaces: list[SpaceInfo]
    total: int


class SpaceErased(TypedDict):
    space: str
    erased: bool
    sources_removed: int
    task_id: UUID


class KeyOwner(TypedDict):
    name: str
    memory: Literal["personal"]
    space: str | None


@router.get("/spaces", response_model=SpaceList)
async def list_spaces(call: Call) -> Response:
    """The spaces that hold something, busiest first."""
    spaces = [
        SpaceInfo(
            space=subject_id(row.subject),
            sources=row.sources,
            memories=row.memories,
            last_added_at=row.last_added_at.astimezone(UTC),
        )
        for row in await sources.list_spaces(call.log, call.caller)
    ]
    return json_reply(SpaceList(spaces=spaces, total=len(spaces)))


@router.delete("/spaces/{name}", response_model=SpaceErased)
async def delete_space(call: Call, name: str) -> Response:
    """Erase all that this API holds for one user. It cannot be undone."""
    removal = await erase_space(Space.named(call.log, call.caller, name))
    return written({"space": name, "erased": True, "sources_removed": removal.count}, removal.task)


@router.get("/me", response_model=KeyOwner)
async def describe_key(scope: Scope) -> Response:
    """The key's workspace, and the space that this request reaches."""
    space = scope.space()
    space.require(Verb.READ)
    async with space.log.db.connection() as conn:
        workspace = await workspaces.find(conn, str(space.workspace))
    return json_reply(KeyOwner(name=workspace.name, memory="personal", space=subject_id(space.subject)))
