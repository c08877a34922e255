"""Restoring a file or a memory, and going on when that is refused."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import Response

from api import metering
from api.dashboard import diffs
from api.dashboard.consequences import what_keys_get
from api.dashboard.forms import Fields, Trimmed
from api.dashboard.routing import new_router
from api.dashboard.visits import Visit, Visiting
from api.dashboard.wording import UNCHANGED, area_of
from api.fields import Text, Version
from events.commands import file_merges
from events.commands.restore import restore
from events.domain.files.merging import MergeConflict
from events.domain.model import FILE_KINDS
from events.domain.registry import RESTORABLE_KINDS
from events.errors import AlreadyExists, Conflict, Invalid, MemfoldError, VersionConflict
from events.store.head import Head
from projections.history import as_of

router = new_router()


class Restore(Fields):
    version: Version
    seen: Version  # the newest when the page was drawn
    newer: Literal["keep", "drop"] | None = None  # what to do with changes since, once the person has been asked
    path: Annotated[Text, Trimmed] | None = None


@router.post("/items/{item}/restore")
@metering.writes
async def restore_item(visit: Visiting, item: str) -> Response:
    head, wanted = await visit.find(RESTORABLE_KINDS, item), visit.form.parse(Restore)
    try:
        done = await (_keeping_newer if wanted.newer == "keep" else _exactly)(visit, head, wanted)
    except VersionConflict:
        problem = Conflict("It has a newer version than you saw, so nothing was restored.")
        return await _ask(visit, item, wanted, problem, "newer")
    except MergeConflict:
        problem = Conflict("The newer changes touch the same lines, so they cannot be kept. Nothing was restored.")
        return await _ask(visit, item, wanted, problem, "overlap")
    except (AlreadyExists, Invalid) as error:
        return await _ask(visit, item, wanted, error, "path")
    return visit.go(area_of(head.kind), head.stream, done=done)


async def _exactly(visit: Visit, head: Head[Any], wanted: Restore) -> str:
    expected = None if wanted.newer == "drop" else wanted.seen
    done = await restore(
        visit.log, visit.caller, head.stream, version=wanted.version, expected_version=expected, path=wanted.path
    )
    if not done.changed:
        return UNCHANGED if done.item.live else "It was learned again and that one is served, so nothing was restored."
    if head.kind in FILE_KINDS:
        return "Restored."
    now = await visit.find([head.kind], str(head.stream))
    return f"Restored. {await what_keys_get(visit.log, now)}"


async def _keeping_newer(visit: Visit, head: Head[Any], wanted: Restore) -> str:
    then = (await visit.log.version(head, wanted.version)).state.content
    merged = await file_merges.merge(visit.log, visit.caller, head.stream, then, base_version=wanted.seen)
    return f"Restored, with what was written after version {wanted.seen} kept." if merged.changed else UNCHANGED


async def _ask(visit: Visit, item: str, wanted: Restore, problem: MemfoldError, obstacle: str) -> Response:
    head, meanwhile = await visit.find(RESTORABLE_KINDS, item), None
    if obstacle != "path":
        compared = await as_of.diff(visit.log, visit.caller, head.stream, from_version=wanted.seen, to_version=None)
        meanwhile = await asyncio.to_thread(diffs.draw, compared.diff)
    return await visit.page(
        "restore", problem=problem, head=head, wanted=wanted, obstacle=obstacle, meanwhile=meanwhile
    )
