"""Every route of the dashboard."""

from fastapi import APIRouter

from api.dashboard import (
    activity,
    assets,
    conversations,
    editor,
    entrance,
    file_changes,
    files,
    keys,
    memories,
    people,
    procedures,
    recall,
    restoring,
    review,
    search,
    subjects,
    tasks,
    transfer,
    workspace,
)

ITEMS = (files, editor, file_changes, memories, conversations, procedures, restoring)
AREAS = (assets, entrance, review, subjects, recall, *ITEMS, search, activity, tasks, keys, people, workspace, transfer)

router = APIRouter(include_in_schema=False)
for area in AREAS:
    router.include_router(area.router)
