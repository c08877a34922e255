"""Creating, uploading, moving, expiring and deleting files."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated, ClassVar, Literal

from fastapi import APIRouter, Response

from api import metering
from api.bodies import utf8
from api.dashboard import expiring
from api.dashboard.editor import EditRoute
from api.dashboard.forms import Fields, Trimmed, Typed
from api.dashboard.routing import ReviewerRoute, new_router
from api.dashboard.visits import Subject, Visit, Visiting
from api.dashboard.wording import counted
from api.fields import Identifier, Text, Version
from events.commands import documents, source_removals
from events.commands.named_files import MemoryFile, PathFile, named_file
from events.commands.path_files import PathFiles
from events.commands.space import Space
from events.domain.access import Caller
from events.domain.files import originals
from events.domain.files.documents import Submission
from events.domain.files.model import File
from events.domain.files.path_files import check_length
from events.domain.files.rules import Precondition
from events.domain.model import FILE_KINDS, OWNER, Kind, Place, agent, subject_id, user
from events.errors import AlreadyExists, Conflict, Invalid, MemfoldError, NotFound, TooLarge, VersionConflict
from events.store.head import Head

NEW = Precondition(exists=False)
DOCUMENT_TYPES = {".pdf": originals.PDF, ".docx": originals.DOCX}
REFUSALS = (Invalid, Conflict, TooLarge)
OVERTAKEN = "The file changed after you saw it, so nothing was done. This is how it is now."


class UploadRoute(ReviewerRoute):
    max_form_bytes = 32 * 2**20


writing, uploading = new_router(EditRoute), new_router(UploadRoute)


class Destination(Fields):
    labels: ClassVar = {"whose": "Whose", "subject": "User or agent id", "body": "Text", "path": "Name or path"}

    whose: Literal["user", "agent", "workspace"]
    subject: Annotated[Identifier | Literal[""], Trimmed] = ""
    partition: Annotated[Identifier | Literal[""], Trimmed] = ""

    def place(self, name: str) -> Place:
        if bool(self.subject) == (self.whose == "workspace"):
            raise Invalid("subject: give it for a user or an agent, and leave it empty for the workspace's own files.")
        subjects = {"user": user(self.subject), "agent": agent(self.subject), "workspace": OWNER}
        return Place(self.partition, subjects[self.whose], name)


class NewFile(Destination):
    labels: ClassVar = Destination.labels | {"name": "Name or path"}

    name: Annotated[Text, Trimmed]
    text: Typed = ""


class Uploads(Destination):
    folder: Annotated[Text, Trimmed] = "/"


class Seen(Fields):
    seen: Version
    seen_name: Text = ""


class Move(Seen):
    labels: ClassVar = {"to": "New path"}

    to: Annotated[Text, Trimmed]


def _named(visit: Visit, place: Place) -> MemoryFile | PathFile:
    if not (place.subject or place.name.startswith("/")):
        raise Invalid("name: the workspace's own files have paths, which start with /.")
    return named_file(visit.log, _within(visit, place), subject_id(place.subject), place.name, place.partition or None)


def _within(visit: Visit, place: Place) -> Caller:
    """An entity id stands for an agent only to a caller that is bound to that agent."""
    return replace(visit.caller, subject=place.subject or None)


async def _page(visit: Visit, subject: str = "", problem: MemfoldError | None = None) -> Response:
    return await visit.page("file_new", problem=problem, subject=subject)


@writing.get("/new-file")
async def new_file(visit: Visiting, subject: Subject = "") -> Response:
    return await _page(visit, subject)


@writing.post("/new-file")
@metering.writes
async def create_file(visit: Visiting) -> Response:
    try:
        wanted = visit.form.parse(NewFile)
        made = await _named(visit, wanted.place(wanted.name)).put(wanted.text.encode(), NEW)
    except VersionConflict:
        return await _page(visit, problem=AlreadyExists("name: a file is there already, so nothing was written."))
    except REFUSALS as error:
        return await _page(visit, problem=error)
    return visit.go("files", made.head.stream, done="The file is made.")


@uploading.post("/upload")
@metering.writes
async def upload(visit: Visiting) -> Response:
    """Every file is checked before any is stored, and none replaces another."""
    stored: list[Place] = []
    try:
        wanted = visit.form.parse(Uploads)
        files = {wanted.place(f"{wanted.folder.rstrip('/')}/{name}"): content for name, content in visit.form.uploads}
        if not wanted.folder.startswith("/"):
            raise Invalid("folder: it must start with /.")
        if not files or len(files) < len(visit.form.uploads):
            raise Invalid("files: choose at least one, and no two of the same name.")
        for place, content in files.items():
            await _check_upload(visit, place, content)
        for place, content in files.items():
            await _store(visit, place, content)
            stored.append(place)
    except REFUSALS as error:
        outcome = (
            f"{counted(len(stored), 'file was', 'files were')} stored before that." if stored else "Nothing was stored."
        )
        return await _page(visit, problem=type(error)(f"{error.message} {outcome}"))
    return visit.go("subject", subject=stored[0].subject, tab="files", done=f"{counted(len(stored), 'file')} uploaded.")


def _as_document(place: Place, content: bytes) -> Submission | None:
    path = PurePosixPath(place.name)
    if not (kind := DOCUMENT_TYPES.get(path.suffix.lower())):
        return None
    if not content or len(content) > originals.MAX_BYTES:
        raise Invalid(f"{place.name}: a document must have between 1 and {originals.MAX_BYTES:,} bytes.")
    entity = subject_id(place.subject)
    return Submission(
        content=content, title=path.name, content_type=kind, entity=entity, tags=[], source=None, metadata=None
    )


async def _store(visit: Visit, place: Place, content: bytes) -> None:
    if document := _as_document(place, content):
        await documents.insert(visit.log, _within(visit, place), document, partition=place.partition or None)
    else:
        await _named(visit, place).put(content, NEW)


async def _check_upload(visit: Visit, place: Place, content: bytes) -> None:
    if _as_document(place, content):
        return
    check_length(len(utf8(content, place.name)), place.name)
    held = await visit.log.head(_named(visit, place).address)
    if held and held.state.live:
        raise AlreadyExists(f"There is a file at {place.name} already.")


async def _as_seen(visit: Visit, file: str, seen: Seen) -> Head[File]:
    head = await visit.find(FILE_KINDS, file)
    if not head.state.live or (head.state.version, head.state.place.name) != (seen.seen, seen.seen_name):
        raise VersionConflict(OVERTAKEN)
    return head


async def _refused(visit: Visit, file: str, error: MemfoldError) -> Response:
    problem = Conflict(OVERTAKEN) if isinstance(error, VersionConflict | NotFound) else error
    return await visit.page("file_manage", problem=problem, head=await visit.find(FILE_KINDS, file))


@writing.get("/files/{file}/manage")
async def manage(visit: Visiting, file: str) -> Response:
    return await visit.page("file_manage", head=await visit.find(FILE_KINDS, file))


@writing.post("/files/{file}/move")
@metering.writes
async def move_file(visit: Visiting, file: str) -> Response:
    try:
        wanted = visit.form.parse(Move)
        head = await _as_seen(visit, file, wanted)
        if head.kind is not Kind.PATH_FILE:
            raise Invalid("Only a path file can be moved. A memory file's name is what programs know it by.")
        place = head.state.place
        files = PathFiles(Space(visit.log, visit.caller, place.subject, place.partition))
        await files.move(place.name, wanted.to, precondition=Precondition(version=wanted.seen))
    except (*REFUSALS, NotFound) as error:
        return await _refused(visit, file, error)
    return visit.go("files", head.stream, done="Moved, with its history.")


@writing.post("/files/{file}/expire")
@metering.writes
async def expire_file(visit: Visiting, file: str) -> Response:
    head = await visit.find(FILE_KINDS, file)
    try:
        return visit.go("files", head.stream, done=await expiring.apply(visit, head))
    except (*REFUSALS, NotFound) as error:
        return await _refused(visit, file, error)


@writing.post("/files/{file}/delete")
async def delete_file(visit: Visiting, file: str) -> Response:
    try:
        seen = visit.form.parse(Seen)
        head = await _as_seen(visit, file, seen)
        if head.kind is Kind.DOCUMENT:
            await documents.Document(visit.log, visit.caller, head.stream).delete()
        elif head.kind is Kind.NOTE:
            place = head.state.place
            await source_removals.delete(Space(visit.log, visit.caller, place.subject, place.partition), head.stream)
        else:
            await _named(visit, head.state.place).delete(precondition=Precondition(version=seen.seen))
    except (*REFUSALS, NotFound) as error:
        return await _refused(visit, file, error)
    return visit.go("files", head.stream, done="Deleted.")


router = APIRouter()
router.include_router(writing)
router.include_router(uploading)
