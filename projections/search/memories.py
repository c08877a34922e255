"""Searching and recalling the Memory API's memories."""

from collections.abc import Sequence

from events.domain.access import Caller
from events.domain.memories.model import Memory
from events.domain.model import Kind, subject_id
from projections.current.memories import Whose
from projections.search.finder import Finder, Found, Method
from projections.search.retrieval import retrieve


async def search_memories(
    finder: Finder, caller: Caller, whose: Whose, query: str, *, limit: int, method: Method = "hybrid"
) -> list[Found]:
    return await retrieve(
        finder,
        caller,
        [Kind.MEMORY],
        query,
        limit=limit,
        method=method,
        subject=whose.subject,
        subject_prefix=whose.prefix,
    )


def recall(caller: Caller, whose: Whose, found: Sequence[Found], max_characters: int) -> tuple[str, list[Found]]:
    """A dated line for each hit that fits whole, best first, and those hits."""
    lines, used, room = [], [], max_characters + 1  # the last line has no line end
    for one in found:
        memory: Memory = one.head.state
        about = "" if whose.id else f"({subject_id(memory.place.subject)}) "
        speaker = f"{memory.speaker}: " if memory.speaker else ""
        # On one line, so that no text can pass for another memory, or for an approved one.
        said = " ".join(f"{about}{speaker}{memory.content}".split())
        line = f"- {memory.said_at:%Y-%m-%d}: {memory.trust.shown(said, caller)}"
        if len(line) < room:
            lines.append(line)
            used.append(one)
            room -= len(line) + 1
    return "\n".join(lines), used
