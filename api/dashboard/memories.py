"""A memory's page: where it came from and what became of it. Correcting, pinning, expiring and deleting it."""

from typing import Annotated, Any, ClassVar, NamedTuple

from fastapi import Response
from pydantic import Field

from api import metering
from api.dashboard import expiring, flagged, timelines
from api.dashboard.consequences import STILL_IN_FILE, is_still_in_a_file, what_keys_get
from api.dashboard.forms import Fields, Typed
from api.dashboard.routing import PageRoute, new_router
from api.dashboard.visits import Number, Visit, Visiting
from api.dashboard.wording import UNCHANGED
from api.fields import Storable, Version
from events.commands import conversations, memory_reads, memory_writes
from events.domain.memories.model import MAX_MEMORY_CHARACTERS, Memory, Support
from events.domain.memories.parts import message_index
from events.domain.model import MEMORY_KINDS, MESSAGE_KINDS, Kind
from events.errors import Conflict, Invalid, MemfoldError, NotFound, VersionConflict, VersionNotFound
from events.store.head import Head
from projections.current import review

SUPPORTS_LISTED = 20
SUPPORTS_QUOTED = 3
NEIGHBOURS = 1
OVERTAKEN = "It has a newer version than you saw, so nothing was changed."


class MemoryRoute(PageRoute):
    max_form_bytes = 16 * MAX_MEMORY_CHARACTERS  # a character is sent as up to twelve bytes


router = new_router(MemoryRoute)


class Origin(NamedTuple):
    support: Support
    source: Head[Any] | None
    number: int | None  # of its message
    excerpt: conversations.Excerpt | None


class Pinning(Fields):
    seen: Version | None = None
    pinned: bool


class Correction(Fields):
    labels: ClassVar = {"content": "Its text"}

    seen: Version
    content: Annotated[Typed, Field(min_length=1, max_length=MAX_MEMORY_CHARACTERS), Storable]


class Deletion(Fields):
    seen: Version


async def _origins(visit: Visit, head: Head[Memory]) -> list[Origin]:
    supports = sorted(head.state.supports, key=lambda support: support.said_at, reverse=True)[:SUPPORTS_LISTED]
    sources = await visit.log.heads(head.workspace, {support.source for support in supports})
    origins: list[Origin] = []
    for support in supports:
        source, number, excerpt = sources.get(support.source), None, None
        if source and source.kind in MESSAGE_KINDS and visit.caller.is_person:
            number = message_index(support.parts[0])
            if len(origins) < SUPPORTS_QUOTED:
                excerpt = await conversations.around(visit.log, visit.caller, source, number, NEIGHBOURS)
        origins.append(Origin(support, source, number, excerpt))
    return origins


async def _page(
    visit: Visit, memory: str, problem: MemfoldError | None = None, version: int | None = None, after: str | None = None
) -> Response:
    log, caller = visit.log, visit.caller
    head = await visit.find(MEMORY_KINDS, memory)
    _, revisions = await memory_reads.history(log, caller, head.kind, head.stream)
    shown = next((one for one in revisions if one.version == (version or head.state.version)), None)
    if shown is None:
        raise VersionNotFound(f"Version {version} does not exist or is no longer kept.")
    successor = await memory_reads.successor(log, caller, head)
    return await visit.page(
        "memory",
        problem=problem,
        head=head,
        revision=shown,
        case=await review.case_of(log, caller, head) if caller.is_person else None,
        flagged=await flagged.of(log, [head]),
        caveat=STILL_IN_FILE
        if (head.state.withheld or head.state.is_gone) and await is_still_in_a_file(log, head)
        else "",
        replaced=(await log.heads(head.workspace, await memory_reads.predecessors(log, caller, head))).values(),
        successor=successor and await log.head(head.address._replace(stream=successor)),
        origins=await _origins(visit, head),
        timeline=await timelines.of(visit, head.stream, after),
    )


@router.get("/memories/{memory}")
async def show_memory(
    visit: Visiting, memory: str, version: Number | None = None, after: str | None = None
) -> Response:
    return await _page(visit, memory, None, version, after)


@router.post("/memories/{memory}/pin")
@metering.writes
async def pin_memory(visit: Visiting, memory: str) -> Response:
    head, wanted = await visit.find([Kind.MEMORY], memory), visit.form.parse(Pinning)
    if wanted.pinned and wanted.seen not in (None, head.state.version):
        return await _page(visit, memory, Conflict(OVERTAKEN))
    await memory_writes.pin(visit.log, visit.caller, head.kind, head.stream, pinned=wanted.pinned)
    done = "It is not pinned."
    if wanted.pinned:
        done = "It is pinned, but no key is served it." if head.state.withheld else "It is pinned to the profile."
    return visit.go_back("memories", head.stream, done=done)


@router.post("/memories/{memory}/correct")
@metering.writes
async def correct_memory(visit: Visiting, memory: str) -> Response:
    head = await visit.find(MEMORY_KINDS, memory)
    try:
        wanted = visit.form.parse(Correction)
        if wanted.content == head.state.content:
            return visit.go_back("memories", head.stream, done=UNCHANGED)
        head = await memory_writes.update(
            visit.log, visit.caller, head.kind, head.stream, wanted.content, expected_version=wanted.seen
        )
    except VersionConflict:
        return await _page(visit, memory, Conflict(f"{OVERTAKEN} Your text is kept below."))
    except Invalid as error:
        return await _page(visit, memory, error)
    except NotFound:
        raise NotFound("It was deleted or superseded after you saw it, so nothing was saved.") from None
    done = f"Saved as version {head.state.version}. {await what_keys_get(visit.log, head)}"
    return visit.go_back("memories", head.stream, done=done)


@router.post("/memories/{memory}/expire")
@metering.writes
async def expire_memory(visit: Visiting, memory: str) -> Response:
    head = await visit.find(MEMORY_KINDS, memory)
    try:
        return visit.go("memories", head.stream, done=await expiring.apply(visit, head))
    except VersionConflict:
        return await _page(visit, memory, Conflict(OVERTAKEN))
    except Invalid as error:
        return await _page(visit, memory, error)
    except NotFound:
        raise NotFound("It was deleted after you saw it, so nothing was changed.") from None


@router.post("/memories/{memory}/delete")
async def delete_memory(visit: Visiting, memory: str) -> Response:
    head, seen = await visit.find(MEMORY_KINDS, memory), visit.form.parse(Deletion).seen
    if head.state.is_gone:
        return visit.go_back("memories", head.stream, done="It had been deleted already.")
    try:
        await memory_writes.delete(visit.log, visit.caller, head.kind, head.stream, expected_version=seen)
    except VersionConflict:
        return await _page(visit, memory, Conflict(OVERTAKEN))
    caveat = f" {STILL_IN_FILE}" if await is_still_in_a_file(visit.log, head) else ""
    return visit.go_back("memories", head.stream, done=f"Deleted. It can be restored from Ended.{caveat}")
