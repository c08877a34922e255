"""Documents: a text, or a PDF, DOCX or HTML file, stored whole and found by search."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from json import dumps
from pathlib import Path
from typing import Any
from urllib.parse import quote

from memfold_client._drivers import Item, Items, Mode, Steps, listing, operation
from memfold_client._parsing import parse
from memfold_client._session import PAGE_SIZE, Resource, write_key
from memfold_client.errors import InvalidRequestError
from memfold_client.file_results import Section
from memfold_client.tasks import Write

DOCUMENTS = "/v1/documents"
WAIT_SECONDS = 30
TYPES = {
    ".pdf": "application/pdf",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".html": "text/html",
    ".htm": "text/html",
}

Source = str | os.PathLike[str] | bytes


@dataclass(frozen=True, kw_only=True)
class Document:
    doc_id: str
    title: str | None
    content_type: str
    size_bytes: int  # as it was sent
    cid: str  # "blake3:" and the digest of those bytes
    version: int
    entity_id: str | None
    partition: str | None
    tags: list[str]
    metadata: dict[str, Any]
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class DocumentWrite(Document, Write[Mode]):
    text_state: str  # "converting" if that outlasted the call. Then `wait()` tells how it ends


@dataclass(frozen=True, kw_only=True)
class DocumentText:
    text: str
    state: str
    offset: int
    next_offset: int | None
    total_bytes: int
    section: Section | None
    sections: list[Section] = field(default_factory=list)


class Documents(Resource[Mode]):
    @operation
    def add(
        self,
        file: Source,
        *,
        title: str | None = None,
        content_type: str | None = None,
        tags: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
        replaces: str | None = None,
        wait: float = WAIT_SECONDS,
        idempotency_key: str | None = None,
    ) -> Steps[DocumentWrite[Mode]]:
        """Store the file at a path, or these bytes, as a new document or in place of the one that it `replaces`.

        With no `content_type`, the suffix of the path or of the title tells a PDF, DOCX or HTML file from text.
        One that has no text to give is refused with the reason: `InvalidRequestError`.
        """
        name = None if isinstance(file, bytes) else Path(file).name
        content_type = content_type or TYPES.get(Path(name or title or "").suffix.lower(), "text/plain")
        if any("," in tag for tag in tags):
            raise InvalidRequestError("tags: a tag cannot hold a comma.")
        query = self._where(filename=title or name, content_type=content_type, tags=",".join(tags) or None, wait=wait)
        reply = yield from self._session.request(
            "PUT" if replaces else "POST",
            self._route(replaces) if replaces else DOCUMENTS,
            query=query | {"metadata": None if metadata is None else dumps(dict(metadata))},
            headers={"Content-Type": "application/octet-stream", "Idempotency-Key": write_key(idempotency_key)},
            source=io.BytesIO(file if isinstance(file, bytes) else Path(file).read_bytes()),
            repeatable=not replaces,
            wait=wait,
        )
        return parse(DocumentWrite, reply, _session=self._session)

    @operation
    def get(self, doc_id: str) -> Steps[Document]:
        return parse(Document, (yield from self._session.get(self._route(doc_id), partition=self._scope.partition)))

    @operation
    def read(
        self,
        doc_id: str,
        *,
        section: str | None = None,
        outline: bool = False,
        offset: int | None = None,
        max_bytes: int | None = None,
    ) -> Steps[DocumentText]:
        """A page of its text or of one section, or only the outline. A PDF's sections are "Page 1" and so on."""
        query = {"section": section, "outline": outline, "offset": offset, "max_bytes": max_bytes}
        reply = yield from self._session.get(f"{self._route(doc_id)}/text", partition=self._scope.partition, **query)
        return parse(DocumentText, reply)

    @operation
    def download(self, doc_id: str) -> Steps[bytes]:
        """The bytes as they were sent."""
        route, query = f"{self._route(doc_id)}/download", {"partition": self._scope.partition}
        return (yield from self._session.exchange("GET", route, query=query, repeatable=True)).content

    @listing
    def list(self, *, tags: Sequence[str] = ()) -> Items[Document]:
        """Those that have all of these tags, newest first. Each memory file is one too."""
        query, offset = self._where(tags=",".join(tags) or None, limit=PAGE_SIZE), 0
        while True:
            page = yield from self._session.get(DOCUMENTS, **query, offset=offset)
            for document in page["documents"]:
                yield Item(parse(Document, document))
            offset += page["count"]
            if not page["has_more"]:
                return

    @operation
    def delete(self, doc_id: str, *, hard: bool = False) -> Steps[Write[Mode]]:
        """Hide it or, with `hard`, erase it with its file and its facts."""
        query = {"partition": self._scope.partition, "hard": hard}
        reply = yield from self._session.request("DELETE", self._route(doc_id), query=query, repeatable=False)
        return parse(Write, reply, _session=self._session)

    def _where(self, **query: Any) -> dict[str, Any]:
        return {"entity_id": self._scope.entity, "partition": self._scope.partition, **query}

    def _route(self, doc_id: str) -> str:
        return f"{DOCUMENTS}/{quote(doc_id, safe='')}"
