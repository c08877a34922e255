"""Memories and facts, on the read side."""

from typing import Any

from events.domain.memories.model import Memory
from events.domain.model import MEMORY_KINDS
from events.domain.review import Trust
from events.store.head import Head
from projections.kinds.view import ReviewedView


class Memories(ReviewedView[Memory]):
    kinds = searched = MEMORY_KINDS
    table = "memories"
    stored_bytes_sql = "octet_length(t.content)"

    def row(self, head: Head[Memory]) -> dict[str, Any]:
        memory = head.state
        return {
            "verification": memory.trust.verification,
            "category": memory.category,
            "content": memory.content,
            "said_at": memory.said_at,
            "facets": self.facets(head),
        }

    def facets(self, head: Head[Memory]) -> dict[str, Any]:
        memory = head.state
        return {
            "category": memory.category,
            "sources": sorted({support.source.hex for support in memory.supports}),
            "sessions": sorted({support.session for support in memory.supports if support.session}),
        }

    def entry(self, head: Head[Memory]) -> dict[str, Any]:
        memory, latest = head.state, head.state.latest
        fields: dict[str, Any] = {"text": memory.content, "speaker": memory.speaker, "said_at": memory.said_at}
        if latest and latest.position is not None:
            fields |= {"thread": latest.session or latest.source.hex, "position": latest.position}
        return fields

    def trust(self, state: Memory) -> Trust:
        return state.trust
