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
    webhooks,
    workspace,
)

ITEMS = (files, editor, file_changes, memories, conversations, procedures, restoring)
OWNERS = (keys, people, webhooks, workspace, transfer)
AREAS = (assets, entrance, review, subjects, recall, *ITEMS, search, activity, tasks, *OWNERS)

router = APIRouter(include_in_schema=False)
for area in AREAS:
    router.include_router(area.router)
