"""Editing a file. When a save is refused, the person's text comes back with the reason."""

import asyncio
from dataclasses import replace
from typing import Self

from fastapi import Response
from pydantic import BaseModel

from api import metering
from api.dashboard import diffs, textarea
from api.dashboard.forms import Form
from api.dashboard.visits import PageRoute, Visit, Visiting, new_router
from api.fields import Version
from events.commands.named_files import MemoryFile
from events.commands.path_files import PathFiles
from events.commands.space import Space
from events.domain.files.model import File
from events.domain.files.rules import Precondition
from events.domain.model import FILE_KINDS, Kind, subject_id
from events.domain.registry import RESTORABLE_KINDS
from events.errors import Conflict, MemfoldError, NotFound, VersionConflict
from events.identity import audit
from events.store.head import Head
from events.text.markdown.diff import unified_diff


class EditRoute(PageRoute):
    max_form_bytes = 8 * textarea.MAX_BYTES  # a line break is sent as six bytes


router = new_router(EditRoute)


class Draft(BaseModel):
    version: Version
    text: str

    @classmethod
    def of(cls, form: Form) -> Self:
        """The text's field is named after its version.

        Going back, a browser fetches the page anew and refills its fields by name. Under one name, it would put
        an old draft beside the newest version's number, and saving would overwrite that version unasked.
        """
        return Form({"version": form.all("version"), "text": form.all(f"text-{form.get('version')}")}).parse(cls)


def _obstacle(head: Head[File]) -> str | None:
    if head.kind not in RESTORABLE_KINDS:
        return "Only memory files and path files are edited in the dashboard."
    return textarea.obstacle(head.state.content) if head.state.live else "It is deleted. Restore it first."


@router.get("/files/{file}/edit")
async def edit(visit: Visiting, file: str) -> Response:
    head = await visit.find(FILE_KINDS, file)
    obstacle = _obstacle(head)
    await audit.record_read(visit.log.db, visit.caller, [] if obstacle else [(head, head.state.version)])
    text = None if obstacle else textarea.shown(head.state.content)
    return await visit.page(
        "file_edit", head=head, obstacle=obstacle, text=text, version=head.state.version, meanwhile=None
    )


@router.post("/files/{file}/edit")
@metering.writes
async def save(visit: Visiting, file: str) -> Response:
    draft = Draft.of(visit.form)
    try:
        head = await visit.find(FILE_KINDS, file)
    except NotFound:
        gone = NotFound("The file has been erased. Your text is below, in case you want it.")
        return await visit.page("file_gone", problem=gone, text=draft.text)
    try:
        if obstacle := _obstacle(head):
            raise Conflict(f"The file cannot be saved. {obstacle}")
        content = await asyncio.to_thread(textarea.stored, draft.text, head.state.content)
        wrote = await _put(visit, head, content, Precondition(version=draft.version))
    except VersionConflict:
        return await _conflict(visit, await visit.find(FILE_KINDS, file), draft)
    except MemfoldError as error:
        return await visit.page(
            "file_edit", problem=error, head=head, obstacle=None, meanwhile=None, **draft.model_dump()
        )
    return visit.go("files", head.stream, done="saved" if wrote else "unchanged")


async def _put(visit: Visit, head: Head[File], content: bytes, precondition: Precondition) -> bool:
    """Returns whether that made a version."""
    place = head.state.place
    if head.kind is Kind.PATH_FILE:
        files = PathFiles(Space(visit.log, visit.caller, place.subject, place.partition))
        outcome = await files.put(place.name, content.decode(), precondition=precondition)
    else:
        # An entity id stands for an agent only to a caller that is bound to that agent.
        bound = replace(visit.caller, subject=place.subject)
        file = MemoryFile(visit.log, bound, subject_id(place.subject) or "", place.name, place.partition)
        outcome = await file.put(content, precondition)
    return outcome.head.state.version != head.state.version


async def _conflict(visit: Visit, head: Head[File], draft: Draft) -> Response:
    """The form now names the newest version, so saving again is a choice to replace it."""
    try:
        base, since = (await visit.log.version(head, draft.version)).state.content, draft.version
    except NotFound:  # pruned meanwhile: the draft is the nearest thing to it
        base, since = await asyncio.to_thread(textarea.stored, draft.text, head.state.content), None
    await audit.record_read(visit.log.db, visit.caller, [(head, head.state.version)])
    changes = await asyncio.to_thread(unified_diff, base, head.state.content, "yours", "theirs")
    return await visit.page(
        "file_edit",
        problem=Conflict("The file changed while you were editing, so nothing was saved. Your text is kept below."),
        head=head,
        obstacle=None,
        text=draft.text,
        version=head.state.version,
        meanwhile=diffs.draw(changes),
        since=since,
        key_names=await visit.key_names(),
    )
