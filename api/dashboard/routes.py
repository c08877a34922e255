"""Every route of the dashboard."""

from fastapi import APIRouter

from api.dashboard import (
    assets,
    editor,
    entrance,
    files,
    items,
    keys,
    review,
    search,
    subjects,
    tasks,
    transfer,
    workspace,
)

AREAS = (assets, entrance, review, subjects, files, editor, items, search, tasks, keys, workspace, transfer)

router = APIRouter(include_in_schema=False)
for area in AREAS:
    router.include_router(area.router)
