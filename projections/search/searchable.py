"""What each kind of stream gives the search index. Only what keys may be served goes in."""

from typing import Any

from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.model import Kind
from events.domain.procedures.model import Procedure
from events.store.head import Head
from projections.current.facets import facets_of
from projections.search.entries import Entry

TEAM = "team"  # the subject under which shared procedures are indexed; no real subject is spelt so
PROCEDURE_OPENING_CHARACTERS = 2000


def entry_of(head: Head[Any]) -> Entry | None:
    """A stream's entry. Its corpus is its kind."""
    state = head.state
    if not state.live or state.withheld:
        return None
    subject = state.place.subject
    particulars: dict[str, Any]
    match state:
        case File() if head.kind is not Kind.NOTE:
            particulars = {
                "text": state.content.decode(),
                "markdown": True,
                "name": state.place.name or state.attributes.get("title") or "",
            }
        case Memory():
            latest = state.latest
            particulars = {"text": state.content, "speaker": state.speaker, "said_at": state.said_at}
            if latest and latest.position is not None:
                particulars |= {"thread": latest.session or latest.source.hex, "position": latest.position}
        case Procedure() if state.served:
            wording = state.served.wording
            subject = TEAM if state.visibility == "team" else subject
            opening = wording.content[:PROCEDURE_OPENING_CHARACTERS]
            particulars = {"text": f"{wording.name}\n{wording.description}\n\n{opening}"}
        case _:
            return None
    return Entry(
        head.workspace,
        head.stream,
        head.kind.value,
        state.place.partition,
        subject,
        facets=facets_of(head),
        **particulars,
    )
