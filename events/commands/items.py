"""What a caller is told of a file or a memory at some moment."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from events.domain.access import Caller
from events.domain.aggregate import History
from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.model import Kind, Place
from events.domain.registry import RULES
from events.domain.review import Trust
from events.errors import Forbidden, Invalid
from events.store.head import Head
from events.text.markdown.diff import Diff, unified_diff
from events.text.markdown.paging import page
from events.text.recalled import ASSISTANT


@dataclass(frozen=True, kw_only=True)
class Item:
    workspace: UUID
    id: UUID
    kind: Kind
    place: Place  # only a file's has a name
    version: int
    changed_at: datetime
    live: bool | None  # None only where that has been pruned
    pruned: bool = False  # then the fields below are unknown
    size: int | None = None
    expires_at: datetime | None = None
    principal: str | None = None  # who wrote the version
    number: int | None = None  # a fact's id in the path-files API
    role: str | None = None  # of the message that a memory came from
    trust: Trust | None = None  # a memory's: the last verdict on this version
    content: str | None = None  # a memory's, marked as the caller should see it


def item(caller: Caller, now: Head[Any], then: Head[File | Memory]) -> Item:
    state = then.state
    common = Item(
        workspace=then.workspace,
        id=then.stream,
        kind=then.kind,
        place=state.place,
        version=state.version,
        changed_at=then.at,
        live=state.live,
        principal=state.principal,
        expires_at=state.expires_at,
    )
    if isinstance(state, File):
        return replace(common, size=len(state.content))
    trust = (now.state.revision_of(state.version) or state).trust
    return replace(
        common,
        place=replace(state.place, name=""),
        size=len(state.content.encode()),
        number=state.number if then.kind is Kind.FACT else None,
        role=state.role or None,
        trust=trust,
        content=trust.shown(state.content, caller),
    )


def shows_text(caller: Caller, kind: Kind) -> bool:
    return RULES[kind].history >= History.TEXT and (caller.is_person or not RULES[kind].raw)


def require_text(caller: Caller, head: Head[Any]) -> None:
    if (rules := RULES[head.kind]).history < History.TEXT:
        raise Invalid(f"id: a {head.kind}'s versions are read with {rules.versions_route}.")
    if not shows_text(caller, head.kind):
        if caller.role:
            caller.require_person()
        raise Forbidden("Only a signed-in person reads a note's text. A key reads the facts learned from it.")


def comparable(caller: Caller, now: Head[Any], state: File | Memory) -> bytes:
    """An item's text as a diff takes it."""
    return state.content if isinstance(state, File) else memory_line(caller, now.state, state.version)


def memory_line(caller: Caller, memory: Memory, version: int) -> bytes:
    revision = memory.revision_of(version)
    assert revision is not None
    said = ASSISTANT + revision.content if memory.is_reply else revision.content
    return f"{revision.trust.shown(said, caller)}\n".encode()


def short_diff(old: bytes, new: bytes, old_label: str, new_label: str, max_bytes: int) -> Diff:
    """The counts are always those of the whole change."""
    whole = unified_diff(old, new, old_label, new_label)
    text = page(whole.text.encode(), 0, max_bytes).text if max_bytes > 0 else ""
    return replace(whole, text=text, truncated=whole.truncated or text != whole.text)
