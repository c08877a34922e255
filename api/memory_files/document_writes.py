"""Storing, changing and deleting documents."""

from contextlib import suppress
from typing import Annotated, Any
from uuid import UUID

from fastapi import Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from api import metering
from api.bodies import json_reply, media_type, read_body
from api.conditions import idempotency_key, replay_header
from api.context import Call, Context
from api.fields import Identifier, Label, Storable
from api.memory_files.errors import NotSupported
from api.memory_files.filters import json_object, split
from api.memory_files.records import DocumentRecord, TextState, document_at, record_of, records, text_state
from api.memory_files.scope import Guard, new_router
from events.commands import documents, uploads
from events.commands.documents import Change, Extract
from events.domain.files import originals
from events.domain.files.documents import Submission, check_content_type, max_bytes
from events.domain.files.model import File
from events.domain.model import DEFAULT_PARTITION
from events.errors import MemfoldError, NotFound, NotText, Unavailable
from events.store import tasks
from events.store.head import Head
from projections.current.documents import Indexed, Record
from workers.conversion.running import text_for_request

router = new_router("/v1/documents", "Documents")

WAIT_SECONDS = 10
UNLABELLED = ("", "application/x-www-form-urlencoded")  # the second is what curl calls any body
TEXT_BODY: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string", "minLength": 1}}}}
}

Wait = Annotated[
    float, Field(ge=0, le=tasks.MAX_WAIT_SECONDS, description="Seconds to hold the reply until search has the change.")
]
Long = Annotated[str, Field(max_length=16384), Storable]


class Upload(BaseModel):
    filename: Annotated[str, Field(max_length=1024), Storable] | None = None
    content_type: Label | None = None
    entity_id: Identifier | None = None
    partition: Identifier | None = None
    tags: Long | None = Field(None, description="Comma-separated.")
    source: Identifier | None = None
    metadata: Long | None = Field(None, description="A flat JSON object.")
    chunk_size: int | None = Field(None, ge=1, description="No effect: passages follow sections and paragraphs.")
    overlap: int | None = Field(None, ge=0, description="No effect.")
    acl_readers: str | None = Field(None, description="Refused: limit keys instead.")
    summarize: bool = Field(False, description="`true` is refused.")

    async def with_body(self, request: Request) -> Submission:
        if self.acl_readers is not None:
            raise NotSupported("acl_readers: access lists are not supported. Limit a key to an entity or a partition.")
        if self.summarize:
            raise NotSupported("summarize: summaries are not supported.")
        named = (self.content_type or media_type(request)).partition(";")[0].strip().lower()
        content_type = originals.type_of(None if named in UNLABELLED else named, self.filename)
        if content_type:
            check_content_type(content_type)  # before a large picture is read
        return Submission(
            title=self.filename,
            content_type=content_type,
            entity=self.entity_id,
            tags=split(self.tags),
            source=self.source,
            metadata=None if self.metadata is None else json_object(self.metadata, "metadata"),
            content=await read_body(request, max_bytes(content_type)),
        )


class Update(Upload):
    wait: Wait = WAIT_SECONDS


class Insert(Update):
    extract_facts: bool = False


class Move(BaseModel):
    """Null is the default partition."""

    model_config = ConfigDict(strict=True, extra="forbid")

    expect_partition: Identifier | None
    to_partition: Identifier | None


class Written(DocumentRecord):
    task_id: UUID
    facts_extracted: int | None
    text_state: TextState


class Restored(Written):
    status: str


class Accepted(TypedDict):
    job_id: UUID
    status: str
    poll_url: str
    doc_id: UUID
    task_id: UUID


class Removed(TypedDict):
    doc_id: UUID
    status: str
    task_id: UUID


@router.post("", status_code=201, response_model=Written, openapi_extra=TEXT_BODY)
@metering.writes_once
async def insert_document(request: Request, call: Call, asked: Annotated[Insert, Query()]) -> Response:
    """Store a text, or a PDF, DOCX or HTML file. An `Idempotency-Key` makes a retry harmless."""
    submission = await asked.with_body(request)
    extract = call.facts_in if asked.extract_facts else None
    has_text = submission.content_type not in originals.CONVERTED_TYPES
    change = await documents.insert(
        call.log,
        call.caller,
        submission,
        partition=asked.partition,
        extract=extract if has_text else None,
        idempotency_key=idempotency_key(request),
    )
    if extract and not has_text:
        change = await _with_facts(call, change, extract)
    return json_reply(await _written(call, change, asked.wait), 201, _headers(change))


@router.post("/async", status_code=202, response_model=Accepted, openapi_extra=TEXT_BODY)
@metering.writes_once
async def insert_document_without_waiting(request: Request, call: Call, asked: Annotated[Upload, Query()]) -> Response:
    """Store a text, and answer before it is searchable."""
    submission, key = await asked.with_body(request), idempotency_key(request)
    change = await documents.insert(call.log, call.caller, submission, partition=asked.partition, idempotency_key=key)
    body: Accepted = {
        "job_id": change.task,
        "status": "queued",
        "poll_url": f"/v1/documents/jobs/{change.task}",
        "doc_id": change.head.stream,
        "task_id": change.task,
    }
    return json_reply(body, 202, _headers(change))


@router.put("/{doc_id}", response_model=Written, openapi_extra=TEXT_BODY)
@metering.writes
async def update_document(request: Request, call: Call, doc_id: str, asked: Annotated[Update, Query()]) -> Response:
    """Replace the text. Tags, entity and source that are left out are cleared."""
    change = await document_at(call, doc_id, asked.partition).update(await asked.with_body(request), text_for_request)
    return json_reply(await _written(call, change, asked.wait), headers=_headers(change))


@router.delete("/{doc_id}", response_model=Removed)
async def delete_document(call: Call, doc_id: str, partition: Guard = None, hard: bool = False) -> Response:
    """Hide the document or, with `hard`, erase it and the facts extracted from it."""
    document = document_at(call, doc_id, partition)
    task = await (document.erase() if hard else document.delete())
    body: Removed = {"doc_id": document.id, "status": "purged" if hard else "tombstoned", "task_id": task}
    return json_reply(body, headers={"X-Task-Id": str(task)})


@router.post("/{doc_id}/restore", response_model=Restored)
@metering.writes
async def restore_document(call: Call, doc_id: str, partition: Guard = None, wait: Wait = WAIT_SECONDS) -> Response:
    change = await document_at(call, doc_id, partition).restore()
    return json_reply({**await _written(call, change, wait), "status": "restored"}, headers=_headers(change))


@router.post("/{doc_id}/move", response_model=Written)
@metering.writes
async def move_document(call: Call, doc_id: str, asked: Move, wait: Wait = WAIT_SECONDS) -> Response:
    """Move the document and its facts to another partition."""
    change = await document_at(call, doc_id, asked.expect_partition or DEFAULT_PARTITION).move(asked.to_partition)
    return json_reply(await _written(call, change, wait), headers=_headers(change))


@router.post("/{doc_id}/reembed", response_model=Written)
@metering.writes
async def reembed_document(call: Call, doc_id: str, partition: Guard = None, wait: Wait = WAIT_SECONDS) -> Response:
    """Embed whichever of its passages lack a vector from the index's model."""
    change = await document_at(call, doc_id, partition).reembed()
    return json_reply(await _written(call, change, wait), headers=_headers(change))


@router.post("/{doc_id}/extract", response_model=Written)
@metering.writes
async def extract_facts(call: Call, doc_id: str, partition: Guard = None, wait: Wait = WAIT_SECONDS) -> Response:
    """Store each fact in the text as a document. Those that it already has are kept."""
    change = await document_at(call, doc_id, partition).extract(call.facts_in)
    return json_reply(await _written(call, change, wait), headers=_headers(change))


async def _written(call: Context, change: Change, wait: float) -> Written:
    """The SDKs' users search straight after they write, so the reply waits a little for the index."""
    head = change.head
    try:
        head = await _awaited(call, change, wait)
        [record] = await records(call, [Record.of(head)])
    except Unavailable:  # the write is durable, and "busy" would tell the caller to send it again
        record = record_of(Record.of(head), Indexed())
    return {**record, "task_id": change.task, "facts_extracted": change.facts, "text_state": text_state(head.state)}


async def _awaited(call: Context, change: Change, wait: float) -> Head[File]:
    """The document, with the text of its upload if that is ready in time."""
    if wait:
        with suppress(NotFound):  # a replayed write's task may have expired
            await tasks.wait(call.log.db, call.log.news, call.caller, change.task, wait)
    now = await call.log.head(change.head.address) if change.head.state.upload else None
    if now and now.state.refusal:
        if now.state.version == 1:  # it never had a text
            await uploads.discard(call.log, now, call.caller.actor)
        raise NotText(now.state.refusal)
    return now if now and now.state.place == change.head.state.place else change.head


async def _with_facts(call: Context, change: Change, extract: Extract) -> Change:
    head = await _awaited(call, change, tasks.MAX_WAIT_SECONDS)
    if head.state.upload:
        return change
    try:
        extracted = await documents.Document(
            call.log, call.caller, head.stream, head.state.place.partition or None
        ).extract(extract)
    except MemfoldError as error:
        message = f"The document is stored, but without facts. {error.message}"
        raise type(error)(message, **error.context, doc_id=head.stream) from None
    return extracted._replace(replayed=change.replayed)


def _headers(change: Change) -> dict[str, str]:
    return {"X-Task-Id": str(change.task)} | replay_header(change.replayed)
