"""Exporting a workspace or a subject, and erasing a subject."""

import asyncio

from fastapi import Response
from pydantic import Field

from api.dashboard.forms import Fields
from api.dashboard.routing import OwnerRoute, new_router
from api.dashboard.visits import Subject, Visit, Visiting
from api.dashboard.wording import counted, subject_name
from api.downloads import ExportDownload
from events.commands import subject_erasure
from events.domain.model import subject_id
from events.errors import Invalid, MemfoldError
from events.identity import administration
from events.identity.keys import Key
from events.transfer import exporter
from projections.stats import overview

router = new_router(OwnerRoute)


class Confirmation(Fields):
    typed: str
    revoked: list[str] = Field([])


async def _keys_of(visit: Visit, subject: str) -> list[Key]:
    keys = await administration.list_keys(visit.log.db, visit.caller)
    return [key for key in keys if key.limits.subject == subject and key.state == "active"]


async def _page(visit: Visit, subject: str, problem: MemfoldError | None = None) -> Response:
    if not subject:
        return await visit.page("data", holdings=None)
    alike = await overview.subjects(
        visit.log, visit.caller, containing=subject_name(subject).strip(), start="", limit=100
    )
    return await visit.page(
        "data",
        problem=problem,
        holdings=await overview.holdings(visit.log, visit.caller, subject),
        keys=await _keys_of(visit, subject),
        twins=[one.subject for one in alike if one.subject != subject and _bare(one.subject) == _bare(subject)],
    )


def _bare(subject: str) -> str:
    return (subject_id(subject) or "").strip().casefold()


@router.get("/data")
async def show_choices(visit: Visiting, subject: Subject = "") -> Response:
    return await _page(visit, subject)


@router.post("/export")
async def export(visit: Visiting, subject: Subject = "") -> Response:
    return await ExportDownload.of(exporter.export(visit.log, visit.caller, subject or None))


@router.post("/erase")
async def erase(visit: Visiting, subject: Subject = "") -> Response:
    if not subject:
        raise Invalid("subject: choose the user or agent to erase.")
    # As the page shows it, so that an id with a line break or an unseen character can be confirmed too.
    confirmed = visit.form.parse(Confirmation)
    if confirmed.typed.split() != subject_name(subject).split():
        return await _page(visit, subject, Invalid("That is not this subject's id, so nothing was erased."))
    keys = await _keys_of(visit, subject)
    revoked = [key for key in keys if key.id in confirmed.revoked]
    # First, so that none writes it back meanwhile.
    await asyncio.gather(*(administration.revoke_key(visit.log.db, visit.caller, key.id) for key in revoked))
    erased = sum((await subject_erasure.erase_subject(visit.log, visit.caller, subject)).counts.values())
    done = ["The subject is erased." if erased else "The subject had nothing to erase."]
    done += [f"{counted(len(revoked), 'key was', 'keys were')} revoked."] * bool(revoked)
    done += [f"{counted(len(keys) - len(revoked), 'key')} can still write for it."] * (keys != revoked)
    return visit.go("subjects", done=" ".join(done))
