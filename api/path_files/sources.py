"""Listing, following and deleting what was added."""

from typing import Annotated
from uuid import UUID

from fastapi import Query, Response
from typing_extensions import TypedDict

from api.bodies import json_reply
from api.fields import Storable
from api.path_files.scope import Cursor, LabelQuery, Limit, Scope, new_router, written
from api.path_files.shapes import SourceInfo, source_info
from events.commands import source_removals
from events.commands.source import NO_SUCH_SOURCE
from events.errors import Invalid, NotFound
from events.store.tasks import MAX_WAIT_SECONDS
from projections.current import sources

router = new_router("Path files: sources")

ExternalId = Annotated[
    Annotated[str, Storable] | None, Query(min_length=1, description="For a path file, `file:` and its path.")
]


class SourceList(TypedDict):
    sources: list[SourceInfo]
    total: int
    next: int | None


class OneSource(TypedDict):
    source: SourceInfo


class SourceDeleted(TypedDict):
    id: str
    external_id: str | None
    deleted: bool
    task_id: UUID


class SourcesDeleted(TypedDict):
    sources_deleted: int
    more: bool
    task_id: UUID


def _stream(source_id: str) -> UUID:
    try:
        return UUID(source_id)
    except ValueError:
        raise NotFound(NO_SUCH_SOURCE) from None


def _deleted(removed: source_removals.Removed) -> Response:
    return written({"id": removed.stream.hex, "external_id": removed.external_id, "deleted": True}, removed.task)


@router.get("/sources", response_model=SourceList)
async def list_sources(
    scope: Scope, labels: LabelQuery, external_id: ExternalId = None, limit: Limit = 100, cursor: Cursor = 0
) -> Response:
    """Notes, conversations and path files, newest first."""
    page = await sources.list_sources(scope.space(), labels=labels, external_id=external_id, offset=cursor, limit=limit)
    return json_reply(SourceList(sources=list(map(source_info, page.items)), total=page.total, next=page.next))


@router.get("/sources/{source_id}", response_model=OneSource)
async def get_source(
    scope: Scope, source_id: str, wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 0
) -> Response:
    """`wait` holds the reply until the source is learned, or has failed."""
    return json_reply(OneSource(source=source_info(await sources.get(scope.space(), _stream(source_id), wait=wait))))


@router.delete("/sources/{source_id}", response_model=SourceDeleted)
async def delete_source(scope: Scope, source_id: str, hard: bool = False) -> Response:
    """Delete a source, and the memories that have no other."""
    return _deleted(await source_removals.delete(scope.space(), _stream(source_id), hard=hard))


@router.delete("/sources", response_model=SourceDeleted | SourcesDeleted)
async def delete_sources(
    scope: Scope, labels: LabelQuery, external_id: ExternalId = None, hard: bool = False
) -> Response:
    """Delete the source with an external id, or up to 100 that carry the labels."""
    if (external_id is None) != bool(labels):
        raise Invalid("Send either external_id or label.")
    if external_id is not None:
        return _deleted(await source_removals.delete(scope.space(), external_id, hard=hard))
    done = await sources.delete_labelled(scope.space(), labels, hard=hard)
    return written({"sources_deleted": done.count, "more": done.more}, done.task)
