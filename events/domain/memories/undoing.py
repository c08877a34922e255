"""Memories as they would be without one writer's changes, and without the sources that go with those."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from events.domain.memories.events import Learned, Retracted, Superseded, Supported, Updated
from events.domain.memories.model import Ending, Memory, Support
from events.domain.trail import Left, Trail, carried

# A worker logs these, in the name and the task of the write that it learned from.
LEARNING_TYPES = tuple(event.type for event in (Learned, Supported, Retracted, Superseded))


@dataclass(frozen=True)
class Sources:
    """Those that the undo changes."""

    ending: set[UUID] = field(default_factory=set)
    # A worker reads these again, and retracts what they no longer say.
    standing: set[UUID] = field(default_factory=set)


@dataclass
class _Kept:
    version: int
    supports: list[Support]
    is_deleted: bool
    superseded_by: UUID | None
    pinned: bool
    expires_at: datetime | None
    own_metadata: dict[str, Any]
    was_corrected: bool = False  # by someone else
    is_tangled: bool = False  # who corrected the writer's own correction

    @classmethod
    def of(cls, memory: Memory) -> "_Kept":
        deleted = memory.ending == "deleted"
        labels = memory.pinned, memory.expires_at, memory.own_metadata
        return cls(memory.version, list(memory.supports), deleted, memory.superseded_by, *labels)

    def carry(self, before: Memory, after: Memory) -> None:
        self.supports = [one for one in self.supports if one in after.supports or one not in before.supports]
        self.supports += [one for one in after.supports if one not in before.supports and one not in self.supports]
        self.is_deleted = carried(self.is_deleted, before.ending == "deleted", after.ending == "deleted")
        self.superseded_by = carried(self.superseded_by, before.superseded_by, after.superseded_by)
        self.pinned = carried(self.pinned, before.pinned, after.pinned)
        self.expires_at = carried(self.expires_at, before.expires_at, after.expires_at)
        old, new = before.own_metadata, after.own_metadata
        self.own_metadata = {name: value for name, value in self.own_metadata.items() if name in new or name not in old}
        self.own_metadata |= {name: value for name, value in new.items() if name not in old or old[name] != value}


def with_successor(stream: UUID, now: Memory, memory: Memory, going: Mapping[UUID, UUID | None]) -> Memory:
    """What a memory that goes had superseded stands again, unless a later one has superseded that in turn.

    `memory` is as `without` leaves it. `going` has each memory that is then gone, with its present successor.
    """
    successor, passed = memory.superseded_by or now.superseded_by, {stream}
    was_superseded = memory.superseded_by is not None
    while successor and successor in going and successor not in passed:
        passed.add(successor)
        successor, was_superseded = going[successor], True
    if not was_superseded or memory.is_gone:
        return memory
    successor = None if successor in passed else successor
    return _ended(replace(memory, superseded_by=successor), "superseded" if successor else None)


def without(trail: Trail[Memory], sources: Sources, *, needs_support: bool) -> tuple[Memory, list[Left]]:
    """A fact `needs_support`: it is served only while a source says it."""
    now, kept = trail.now, _kept(trail)
    returning = [one for one in kept.supports if one.source in sources.standing and one not in now.supports]
    supports = (*(one for one in now.supports if one.source not in sources.ending), *returning)
    is_unsaid = not supports and (bool(now.supports) or now.ending == "retracted")
    outlives = is_unsaid and kept.was_corrected and now.live and not needs_support
    ending: Ending | None = None
    if kept.is_deleted:
        ending = "deleted"
    elif is_unsaid and not outlives:
        ending = "retracted"
    elif kept.superseded_by:
        ending = "superseded"
    revision = now.revision_of(kept.version) or now.revision
    left = [Left("edited")] if (outlives or kept.is_tangled) and ending is None else []
    if revision.version != kept.version:
        left = [Left("pruned")]
    memory = replace(now, supports=supports, superseded_by=kept.superseded_by, expires_at=kept.expires_at)
    memory = replace(memory, pinned=kept.pinned, own_metadata=kept.own_metadata)
    if revision.content != now.content:
        memory = replace(memory, version=revision.version, content=revision.content, trust=revision.trust)
    return _ended(memory, ending), left


def _kept(trail: Trail[Memory]) -> _Kept:
    kept = _Kept.of(trail.start) if trail.start else None
    for (event, _, stays), before, after in trail.walk():
        if kept is None or before is None:
            kept = _Kept.of(after if stays else replace(after, supports=()))
        elif stays:
            kept.carry(before, after)
            if isinstance(event, Updated):
                was = before.revision_of(kept.version)
                kept.is_tangled |= was is not None and was.content not in (before.content, after.content)
                kept.version, kept.was_corrected = after.version, True
    assert kept is not None
    return kept


def _ended(memory: Memory, ending: Ending | None) -> Memory:
    return replace(memory, ending=ending, live=ending is None)
