"""A procedure's page, how its versions differ, and serving an earlier one again."""

import asyncio
from typing import Any

from fastapi import Response

from api import metering
from api.dashboard import diffs, prose
from api.dashboard.consequences import what_keys_get
from api.dashboard.forms import Fields
from api.dashboard.routing import new_router
from api.dashboard.visits import Number, Visit, Visiting
from api.fields import Version
from events.commands import procedure_reads, procedure_writes
from events.domain.model import Kind
from events.domain.procedures.model import Edition, Procedure
from events.errors import Conflict, VersionConflict, VersionNotFound
from events.store.head import Head
from events.text.markdown.diff import Diff, unified_diff

EDITIONS_LISTED = 20

router = new_router()


class Reinstatement(Fields):
    version: Version
    seen: Version


async def compare(visit: Visit, head: Head[Procedure], old: Edition | None, new: Edition) -> Diff:
    """Of all that a version changes, not its content alone."""

    async def spelt_out(edition: Edition) -> bytes:
        wording, visibility = edition.wording, await procedure_reads.visibility_at(visit.log, head, edition.version)
        included = await visit.log.heads(head.workspace, wording.includes)
        names = (included[one].state.shown.wording.name if one in included else "(erased)" for one in wording.includes)
        includes = "".join(f"Includes: {name} ({one})\n" for name, one in zip(names, wording.includes, strict=True))
        about = f"Name: {wording.name}\nDescription: {wording.description}\nVisibility: {visibility}\n{includes}"
        return (f"{about}\n{wording.content}".removesuffix("\n") + "\n").encode()

    before, after = await spelt_out(old) if old else b"", await spelt_out(new)
    return await asyncio.to_thread(unified_diff, before, after, "approved", "newest")


@router.get("/procedures/{procedure}")
async def show_procedure(visit: Visiting, procedure: str, version: Number | None = None, page: Number = 1) -> Response:
    """A version, and how it differs from the approved one if it waits behind that, or else from the one before."""
    head = await visit.find([Kind.PROCEDURE], procedure)
    state = head.state
    version = version or (state.version if visit.caller.is_person else state.shown.version)
    before = version + EDITIONS_LISTED // 2
    listed = await procedure_reads.history(visit.log, visit.caller, head.stream, before=before, limit=EDITIONS_LISTED)
    editions = {edition.version: edition for edition in listed.editions}
    if (edition := editions.get(version)) is None:
        raise VersionNotFound(f"Version {version} does not exist.")
    base = state.approved if version == state.pending_version else editions.get(version - 1)
    changes = await compare(visit, head, base, edition) if base else None

    def drawn() -> dict[str, Any]:
        return {"drawing": changes and diffs.draw(changes, page=page), "html": prose.render(edition.wording.content)}

    return await visit.page(
        "procedure",
        head=head,
        edition=edition,
        base=base,
        editions=listed.editions,
        includes=await visit.log.heads(head.workspace, edition.wording.includes),
        page=page,
        **await asyncio.to_thread(drawn),
    )


@router.post("/procedures/{procedure}/reinstate")
@metering.writes
async def reinstate(visit: Visiting, procedure: str) -> Response:
    head, wanted = await visit.find([Kind.PROCEDURE], procedure), visit.form.parse(Reinstatement)
    try:
        head = await procedure_writes.reinstate(
            visit.log, visit.caller, head.stream, wanted.version, expected_version=wanted.seen
        )
    except VersionConflict:
        raise Conflict("It has a newer version than you saw, so nothing was changed. Go back and reload.") from None
    done = f"Version {wanted.version} is written again as a new one. {await what_keys_get(visit.log, head)}"
    return visit.go("procedures", head.stream, done=done)
