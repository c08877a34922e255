"""Every route of the dashboard."""

from fastapi import APIRouter

from api.dashboard import assets, editing, entrance, files, items, keys, review, search, subjects, tasks, workspace

router = APIRouter(include_in_schema=False)
for area in (assets, entrance, review, subjects, files, editing, items, search, tasks, keys, workspace):
    router.include_router(area.router)
