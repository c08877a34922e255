"""Memory files, documents, path files and notes, on the read side."""

from datetime import datetime
from typing import Any

from events.domain.files.flags import SCREENED_KINDS, open_flags
from events.domain.files.model import File
from events.domain.model import FILE_KINDS, Kind, subject_id
from events.store.head import Head
from projections.kinds.view import Citation, View


class Files(View[File]):
    kinds = FILE_KINDS
    table = "files"
    stored_bytes_sql = (
        "(SELECT sum(size) FROM {versions} v WHERE (v.workspace, v.stream) = (t.workspace, t.stream))"
        " + coalesce((t.attributes->'original'->>'size')::bigint, 0)"
    )
    words_sql = "concat_ws(' ', t.name, t.attributes->>'title')"
    searched = (Kind.MEMORY_FILE, Kind.DOCUMENT, Kind.PATH_FILE)

    def row(self, head: Head[File]) -> dict[str, Any]:
        file = head.state
        return {
            "entity": subject_id(file.place.subject) or "",
            "revision": file.revision,
            "size": len(file.content),
            "characters": len(file.content.decode()),
            "content_hash": file.content_hash,
            "op": file.op,
            "author": file.author,
            "principal": file.principal,
            "attributes": file.attributes,
            "facets": self.facets(head),
            "flagged": file.live and head.kind in SCREENED_KINDS and any(open_flags(file)),
            "content": file.content,
        }

    def facets(self, head: Head[File]) -> dict[str, Any]:
        file = head.state
        if head.kind is Kind.MEMORY_FILE:  # each version is a document, created when it was written
            tags = ["kind:memory_file", f"memfile:{file.place.name}"]
            return _document({"tags": tags, "content_type": "text/markdown"}, file.updated_at)
        return _document(file.attributes, file.created_at) if head.kind is Kind.DOCUMENT else {}

    def entry(self, head: Head[File]) -> dict[str, Any]:
        file = head.state
        return {"text": file.content.decode(), "markdown": True, "name": _name(file)}

    def citation(self, head: Head[File], start: int) -> Citation:
        file, kind = head.state, "document" if head.kind is Kind.DOCUMENT else "file"
        section = file.outline.at(start)
        where = f", section {section.heading}" if section else ""
        return Citation(f"{kind} {_name(file) or head.stream}{where}", file.updated_at)


def _name(file: File) -> str:
    return file.attributes.get("title") or file.place.name


def _document(attributes: dict[str, Any], created_at: datetime) -> dict[str, Any]:
    return {
        "tags": attributes.get("tags", []),
        "content_type": attributes["content_type"],
        "source": attributes.get("source"),
        "metadata": attributes.get("metadata", {}),
        "created": created_at.timestamp(),
    }
