"""Every route of the dashboard."""

from fastapi import APIRouter

from api.dashboard import (
    assets,
    editing,
    entrance,
    files,
    items,
    keys,
    leaving,
    review,
    search,
    subjects,
    tasks,
    workspace,
)

AREAS = (assets, entrance, review, subjects, files, editing, items, search, tasks, keys, workspace, leaving)

router = APIRouter(include_in_schema=False)
for area in AREAS:
    router.include_router(area.router)
