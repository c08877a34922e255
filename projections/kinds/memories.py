"""Memories and facts, on the read side."""

from typing import Any

from events.domain.memories.model import Memory
from events.domain.model import MEMORY_KINDS
from events.domain.review import Trust
from events.store.head import Head
from projections.kinds.view import Layer, ReviewedView


class Memories(ReviewedView[Memory]):
    kinds = searched = MEMORY_KINDS
    table = "memories"
    words_sql = "t.content"
    background_sql = "t.background"
    hidden_sql = "t.hidden"
    stored_bytes_sql = "octet_length(t.content)"

    def row(self, head: Head[Memory]) -> dict[str, Any]:
        memory = head.state
        return {
            "verification": memory.trust.verification,
            "category": memory.category,
            "content": memory.content,
            "said_at": memory.said_at,
            "facets": self.facets(head),
            "background": memory.background,
            "hidden": self.is_hidden(memory),
            "first_said_at": memory.first_said_at,
            "changed_at": memory.changed_at,
            "expires_at": memory.expires_at,
            "sayings": [saying._asdict() for saying in memory.sayings],
        }

    def facets(self, head: Head[Memory]) -> dict[str, Any]:
        memory = head.state
        said_with = [support.metadata for support in memory.supports] or [{}] * bool(memory.own_metadata)
        return {
            "category": memory.category,
            "sources": sorted({support.source.hex for support in memory.supports}),
            "sessions": sorted({support.session for support in memory.supports if support.session}),
            "said": memory.said_at.timestamp(),
            "said_with": list({repr(one): one | memory.own_metadata for one in said_with}.values()),
            **({"own_words": True} if memory.is_own_words else {}),
        }

    def is_findable(self, state: Memory) -> bool:
        """A superseded memory still answers a question about the past."""
        return state.live or (state.ending == "superseded" and bool(state.supports))

    def entry(self, head: Head[Memory]) -> dict[str, Any]:
        memory, latest = head.state, head.state.latest
        fields: dict[str, Any] = {"text": memory.content, "speaker": memory.speaker, "said_at": memory.said_at}
        fields |= {"zone": memory.zone, "superseded": memory.is_outdated, "pinned": memory.pinned}
        fields["role"] = "assistant" if memory.is_reply else ""
        if gist := memory.gist:
            fields |= {"hints": gist.wording, "standing": gist.standing and not gist.past, "layer": Layer.FACT}
        elif memory.shelved:
            fields["layer"] = Layer.BEHIND
        if latest and latest.position is not None:
            fields |= {"thread": latest.session or latest.source.hex, "position": latest.position}
        return fields

    def trust(self, state: Memory) -> Trust:
        return state.trust

    def is_hidden(self, state: Memory) -> bool:
        return state.background and state.is_hidden and not state.trust.withheld
