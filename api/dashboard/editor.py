"""Editing a file. A save is merged with what others wrote meanwhile, and a refusal keeps the text."""

import asyncio
from typing import Self

from fastapi import Response

from api import metering
from api.dashboard import diffs, textarea
from api.dashboard.forms import Fields, Form
from api.dashboard.routing import ReviewerRoute, new_router
from api.dashboard.visits import Visit, Visiting
from api.dashboard.wording import UNCHANGED
from api.fields import Version
from events.commands import file_merges
from events.domain.files.merging import MergeConflict
from events.domain.files.model import File
from events.domain.model import FILE_KINDS
from events.domain.registry import RESTORABLE_KINDS
from events.errors import Conflict, Invalid, NotFound, TooLarge, VersionNotFound
from events.identity import audit
from events.store.head import Head
from events.text.markdown.diff import unified_diff


class EditRoute(ReviewerRoute):
    max_form_bytes = 8 * textarea.MAX_BYTES  # a line break is sent as six bytes


MARKERS = ("<<<<<<< yours", ">>>>>>> current")

router = new_router(EditRoute)


class Draft(Fields):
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
    return await visit.page("file_edit", head=head, obstacle=obstacle, text=text, version=head.state.version)


@router.post("/files/{file}/edit")
@metering.writes
async def save(visit: Visiting, file: str) -> Response:
    draft = Draft.of(visit.form)
    try:
        head = await visit.find(FILE_KINDS, file)
    except NotFound:
        raise NotFound("The file has been erased. Your text is below, in case you want it.") from None
    try:
        if obstacle := _obstacle(head):
            raise Conflict(f"The file cannot be saved. {obstacle}")
        base = (await visit.log.version(head, draft.version)).state.content
        if all(marker in draft.text and marker.encode() not in base for marker in MARKERS):
            raise Invalid(
                f"The text still has a conflict. Keep what you want of it, and delete its {MARKERS[0]} marks."
            )
        content = await asyncio.to_thread(textarea.stored, draft.text, base)
        saved = await file_merges.merge(visit.log, visit.caller, head.stream, content, base_content=base)
    except MergeConflict as conflict:
        return await _conflict(visit, await visit.find(FILE_KINDS, file), conflict)
    except VersionNotFound:
        return await _without_base(visit, head, draft)
    except (Conflict, Invalid, NotFound, TooLarge) as error:
        return await visit.page("file_edit", problem=error, head=head, obstacle=None, **draft.model_dump())
    merged = ", merged with what others wrote meanwhile" if saved.head.state.content != content else ""
    done = f"Saved as version {saved.head.state.version}{merged}." if saved.changed else UNCHANGED
    return visit.go("files", head.stream, done=done)


async def _conflict(visit: Visit, head: Head[File], conflict: MergeConflict) -> Response:
    """The form now starts from the version that it clashed with, and holds all that did merge."""
    return await visit.page(
        "file_edit",
        problem=Conflict("Somebody changed the same lines while you were editing, so nothing was saved."),
        head=head,
        obstacle=None,
        text=textarea.shown(conflict.context["marked_content"].encode()),
        version=conflict.context["current_version"],
        conflicts=conflict.context["conflicts"],
    )


async def _without_base(visit: Visit, head: Head[File], draft: Draft) -> Response:
    yours = await asyncio.to_thread(textarea.stored, draft.text, head.state.content)
    await audit.record_read(visit.log.db, visit.caller, [(head, head.state.version)])
    changes = await asyncio.to_thread(unified_diff, head.state.content, yours, "current", "yours")
    return await visit.page(
        "file_edit",
        problem=Conflict(
            "The version that you edited is no longer kept, so your text cannot be merged. Nothing was saved."
        ),
        head=head,
        obstacle=None,
        text=draft.text,
        version=head.state.version,
        difference=diffs.draw(changes),
    )
