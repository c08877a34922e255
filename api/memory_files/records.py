"""A document as its routes and search show it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from typing_extensions import TypedDict

from api.context import Context
from events.commands.documents import Document
from events.domain.files.document_rules import NO_SUCH_DOCUMENT
from events.domain.files.model import File
from events.domain.files.originals import Original
from events.domain.model import Kind, subject_id
from events.errors import NotFound
from projections.current.documents import Indexed, Record, indexed


class Description(TypedDict):
    doc_id: UUID
    title: str | None
    content_type: str
    entity_id: str | None
    tags: list[str]
    source: str | None
    partition: str | None
    metadata: dict[str, Any]
    created_at: datetime
    updated_at: datetime


class DocumentRecord(Description):
    cid: str
    size_bytes: int
    chunks: int
    vectors: int
    version: int


TextState = Literal["ready", "converting", "unsupported"]


def text_state(file: File) -> TextState:
    return "converting" if file.upload else "ready" if file.content else "unsupported"


def document_at(call: Context, doc_id: str, partition: str | None) -> Document:
    try:
        return Document(call.log, call.caller, UUID(doc_id), partition)
    except ValueError:
        raise NotFound(NO_SUCH_DOCUMENT) from None


def description(document: Record) -> Description:
    return {
        "doc_id": document.id,
        "title": document.name or document.attributes.get("title"),
        "content_type": document.facets["content_type"],
        "entity_id": subject_id(document.subject),
        "tags": document.facets["tags"],
        "source": document.facets["source"],
        "partition": document.partition or None,
        "metadata": document.facets["metadata"],
        "created_at": document.created_at,
        "updated_at": document.updated_at,
    }


async def records(call: Context, documents: Sequence[Record]) -> list[DocumentRecord]:
    counts = await indexed(call.log, call.caller.workspace, documents)
    return [record_of(document, counts.get(document.stream, Indexed())) for document in documents]


def record_of(document: Record, counts: Indexed) -> DocumentRecord:
    sent = Original.named_in(document.attributes) or Original(document.size, document.content_hash.hex())
    return {
        **description(document),
        "cid": f"blake3:{sent.digest}",
        "size_bytes": sent.size,
        "chunks": counts.chunks,
        "vectors": counts.vectors,
        "version": 1 if document.kind == Kind.MEMORY_FILE else document.revision,  # a file's version never changes
    }
