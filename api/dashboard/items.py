"""A memory's page, a procedure's, and restoring."""

import asyncio
from typing import Any

from fastapi import Response
from pydantic import BaseModel

from api import metering
from api.dashboard import diffs, prose, timelines
from api.dashboard.visits import Number, Visiting, new_router
from api.dashboard.wording import area_of
from api.fields import Version
from events.commands import memory_writes, procedure_reads
from events.commands.restore import restore
from events.domain.model import MEMORY_KINDS, Kind
from events.domain.registry import RESTORABLE_KINDS
from events.errors import Conflict, VersionConflict, VersionNotFound
from projections.current import review

EDITIONS_LISTED = 20
SUPPORTS_LISTED = 20

router = new_router()


class Restore(BaseModel):
    version: Version
    seen: Version  # the newest when the page was drawn


class Pinning(BaseModel):
    pinned: bool


@router.get("/memories/{memory}")
async def show_memory(visit: Visiting, memory: str, after: str | None = None) -> Response:
    head = await visit.find(MEMORY_KINDS, memory)
    supports = sorted(head.state.supports, key=lambda support: support.said_at, reverse=True)[:SUPPORTS_LISTED]
    return await visit.page(
        "memory",
        head=head,
        case=await review.case_of(visit.log, head),
        supports=supports,
        sources=await visit.log.heads(head.workspace, {support.source for support in supports}),
        timeline=await timelines.of(visit, head.stream, after),
        key_names=await visit.key_names(),
    )


@router.post("/memories/{memory}/pin")
@metering.writes
async def pin_memory(visit: Visiting, memory: str) -> Response:
    head, pinned = await visit.find([Kind.MEMORY], memory), visit.form.parse(Pinning).pinned
    await memory_writes.pin(visit.log, visit.caller, head.kind, head.stream, pinned=pinned)
    return visit.go("memories", head.stream, done="pinned" if pinned else "unpinned")


@router.get("/procedures/{procedure}")
async def show_procedure(visit: Visiting, procedure: str, version: Number | None = None, page: Number = 1) -> Response:
    """A version, and how it differs from the approved one if it waits behind that, or else from the one before."""
    head = await visit.find([Kind.PROCEDURE], procedure)
    state, version = head.state, version or head.state.version
    if version > state.version:
        raise VersionNotFound(f"Version {version} does not exist.")
    before = version + EDITIONS_LISTED // 2
    listed = await procedure_reads.history(visit.log, visit.caller, head.stream, before=before, limit=EDITIONS_LISTED)
    editions = {edition.version: edition for edition in listed.editions}
    edition = editions[version]
    base = state.approved if version == state.pending_version else editions.get(version - 1)

    def drawn() -> dict[str, Any]:
        drawing = base and diffs.draw(diffs.between(base.wording, edition.wording), page=page)
        return {"drawing": drawing, "html": prose.render(edition.wording.content)}

    return await visit.page(
        "procedure",
        head=head,
        edition=edition,
        base=base,
        editions=listed.editions,
        includes=await visit.log.heads(head.workspace, edition.wording.includes),
        page=page,
        key_names=await visit.key_names(),
        **await asyncio.to_thread(drawn),
    )


@router.post("/items/{item}/restore")
@metering.writes
async def restore_item(visit: Visiting, item: str) -> Response:
    head, wanted = await visit.find(RESTORABLE_KINDS, item), visit.form.parse(Restore)
    try:
        done = await restore(visit.log, visit.caller, head.stream, version=wanted.version, expected_version=wanted.seen)
    except VersionConflict:
        raise Conflict("It has a newer version than you saw, so nothing was restored. Go back and reload.") from None
    return visit.go(area_of(head.kind), head.stream, done="restored" if done.changed else "unchanged")
