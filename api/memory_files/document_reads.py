"""Listing and reading documents, and following their jobs."""

from typing import Annotated, Literal, NotRequired
from uuid import UUID

from fastapi import Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from api.bodies import json_reply
from api.context import Call
from api.fields import MAX_INTEGER
from api.memory_files.errors import JobNotFound
from api.memory_files.filters import Filters
from api.memory_files.records import DocumentRecord, TextState, document_at, records, text_state
from api.memory_files.scope import Guard, new_router
from api.memory_files.shapes import Section, Sections
from api.memory_files.writes import Selector
from events.commands import file_reads, uploads
from events.domain.files.originals import Original
from events.domain.model import Kind
from events.errors import NotFound
from events.store import tasks
from projections.current.documents import Record, list_documents
from projections.current.facets import facets_of

router = new_router("/v1/documents", "Documents")

PAGE_BYTES, MAX_PAGE_BYTES = 64 * 1024, 2**20
JOB_STATES: dict[tasks.Status, tuple[str, float, str]] = {
    "queued": ("queued", 0, "Stored, and waiting to be indexed."),
    "processing": ("processing", 0.5, "Stored, and being indexed."),
    "succeeded": ("completed", 1, "Stored and searchable."),
    "failed": ("failed", 1, "It could not be converted or indexed."),
}


class ListQuery(Filters):
    offset: Annotated[int, Field(ge=0, le=MAX_INTEGER)] = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class DocumentList(TypedDict):
    documents: list[DocumentRecord]
    count: int
    total: int
    offset: int
    limit: int
    has_more: bool


class DocumentText(TypedDict):
    doc_id: UUID
    content_type: str
    source: Literal["original", "derived"]
    state: TextState
    text: str
    offset: int
    next_offset: int | None
    total_bytes: int
    truncated: bool
    section: Section | None
    sections: NotRequired[Sections]


class Job(TypedDict):
    job_id: UUID
    status: str
    doc_id: UUID | None
    error: str | None
    progress: float
    message: str


@router.get("", response_model=DocumentList)
async def list_active_documents(call: Call, asked: Annotated[ListQuery, Query()]) -> Response:
    """Active documents and the current version of each memory file, newest first."""
    found, total = await list_documents(
        call.log,
        call.caller,
        entity=asked.entity_id,
        partition=asked.partition,
        where=asked.documents(),
        offset=asked.offset,
        limit=asked.limit,
    )
    body: DocumentList = {
        "documents": await records(call, found),
        "count": len(found),
        "total": total,
        "offset": asked.offset,
        "limit": asked.limit,
        "has_more": asked.offset + len(found) < total,
    }
    return json_reply(body)


@router.get("/jobs/{job_id}", response_model=Job)
async def get_job(call: Call, job_id: str) -> Response:
    """A job is the task of a write to a document."""
    try:
        task = await tasks.get(call.log.db, call.caller, UUID(job_id))
    except (ValueError, NotFound):
        task = None
    if task is None or task.kind != Kind.DOCUMENT:
        raise JobNotFound("There is no such job.")
    status, progress, message = JOB_STATES[task.status]
    body: Job = {
        "job_id": task.id,
        "status": status,
        "doc_id": task.stream,
        "error": task.error,
        "progress": progress,
        "message": message,
    }
    return json_reply(body)


@router.get("/{doc_id}", response_model=DocumentRecord)
async def get_document(call: Call, doc_id: str, partition: Guard = None) -> Response:
    [record] = await records(call, [Record.of(await document_at(call, doc_id, partition).read())])
    return json_reply(record)


@router.get("/{doc_id}/download", response_class=Response, responses={200: {"content": {"*/*": {}}}})
async def download_document(call: Call, doc_id: str, partition: Guard = None) -> Response:
    """The bytes as they were sent."""
    head = await document_at(call, doc_id, partition).read()
    # As an attachment, so that no browser runs stored HTML on the server's origin.
    headers = {"Content-Disposition": "attachment"}
    return Response(await uploads.as_sent(call.log, head), headers=headers, media_type=facets_of(head)["content_type"])


@router.get("/{doc_id}/text", response_model=DocumentText)
async def read_document_text(
    call: Call,
    doc_id: str,
    partition: Guard = None,
    section: Selector | None = None,
    outline: bool = False,
    offset: Annotated[int | None, Query(ge=0)] = None,
    max_bytes: Annotated[int | None, Query(ge=1, le=MAX_PAGE_BYTES)] = None,
) -> Response:
    """A page of the text or of one section or, with `outline`, the sections alone."""
    document = document_at(call, doc_id, partition)
    head = await document.read()
    size = max_bytes if outline else max_bytes or PAGE_BYTES
    page, selected = await file_reads.excerpt(
        head.state, section=section, outline=outline, offset=offset, max_bytes=size
    )
    body: DocumentText = {
        "doc_id": document.id,
        "content_type": facets_of(head)["content_type"],
        "source": "derived" if Original.named_in(head.state.attributes) else "original",
        "state": text_state(head.state),
        "text": page.text,
        "offset": page.offset,
        "next_offset": page.next_offset,
        "total_bytes": page.total_bytes,
        "truncated": page.truncated,
        "section": selected.describe() if selected else None,
    }
    if outline:
        body["sections"] = head.state.outline.as_json()
    return json_reply(body)
