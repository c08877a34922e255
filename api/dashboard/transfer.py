"""Exporting a workspace or a subject, and erasing a subject."""

from fastapi import Response
from pydantic import BaseModel

from api.dashboard.visits import Subject, Visit, Visiting, new_router
from api.dashboard.wording import subject_name
from api.downloads import ExportDownload
from events.commands import subject_erasure
from events.errors import Invalid, MemfoldError
from events.transfer import exporter
from projections.stats import overview

router = new_router()


class Confirmation(BaseModel):
    typed: str


async def _page(visit: Visit, subject: str, problem: MemfoldError | None = None) -> Response:
    holdings = await overview.holdings(visit.log, visit.caller, subject) if subject else None
    return await visit.page("data", problem=problem, holdings=holdings)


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
    if visit.form.parse(Confirmation).typed.split() != subject_name(subject).split():
        return await _page(visit, subject, Invalid("That is not this subject's id, so nothing was erased."))
    await subject_erasure.erase_subject(visit.log, visit.caller, subject)
    return visit.go("subjects", done="erased")
