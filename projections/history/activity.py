"""The events of an item or a subject: who, when and what changed."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from events.commands.items import memory_line, short_diff, shows_text
from events.domain.access import Caller
from events.domain.files.model import Written
from events.domain.memories.events import Learned, Updated
from events.domain.memories.model import Memory
from events.domain.model import FILE_KINDS, Actor, Event, Kind
from events.domain.review import Reviewed
from events.identity import audit
from events.store import conditions
from events.store.database import rows
from events.store.head import Head
from events.store.log import Log
from events.store.past import POINT_COLUMNS, Past, Point, is_withheld, looking_back, may_trace
from events.store.reader import Recorded
from events.store.scope import ItemName, Scope, one_stream
from events.store.writes import ALL_WRITES, Writes
from events.text.markdown.diff import Diff

DIFF_BYTES = 4096

Position = tuple[datetime, UUID, int]  # an event's time, stream and seq

EVENTS = f"""
SELECT e.type, e.principal, e.key_id, e.task, {POINT_COLUMNS} FROM ({{streams}}) s, LATERAL (
    SELECT * FROM events e WHERE (workspace, stream) = (s.workspace, s.stream) AND {{visible}}
      AND (%(at)s::timestamptz IS NULL OR (at, stream, seq) < (%(at)s, %(stream)s::uuid, %(seq)s::bigint))
    ORDER BY seq DESC LIMIT %(limit)s) e
ORDER BY e.at DESC, e.stream DESC, e.seq DESC LIMIT %(limit)s
"""


@dataclass(frozen=True, kw_only=True)
class Entry:
    point: Point
    type: str
    actor: Actor
    task: UUID
    name: str | None  # a file's, after the event
    pruned: bool = False  # its payload is gone, and with it the fields below
    previous_name: str | None = None
    author: str | None = None
    restored_version: int | None = None
    verdict: str | None = None
    diff: Diff | None = None

    @property
    def position(self) -> Position:
        return self.point.at, self.point.stream, self.point.seq


@dataclass(frozen=True)
class History:
    entries: list[Entry]
    next: Position | None


async def events(
    log: Log,
    caller: Caller,
    of: ItemName | Scope,
    *,
    by: Writes = ALL_WRITES,
    before: Position | None = None,
    limit: int = 50,
    diffs: bool = True,
) -> History:
    """Newest first. Only events whose own scope the caller may read are listed."""
    async with looking_back(log, caller, events_only=True) as past:
        if isinstance(of, Scope):
            streams, parameters = of.streams(caller)
            visible, _ = of.condition(caller, "e")
        else:
            head = await past.find(of)
            visible, parameters = conditions.readable(caller, "e")
            streams, its_own = one_stream(head.workspace, head.stream)
            parameters |= its_own
        wanted, its_own = by.condition(caller)
        parameters |= its_own
        query = EVENTS.format(streams=streams, visible=f"{visible} AND {wanted}")
        entries: list[Entry] = []
        heads: dict[UUID, Head[Any]] = {}
        while len(entries) <= limit:
            at, stream, seq = before or (None, None, None)
            found = await rows(
                past.conn, query, {**parameters, "at": at, "stream": stream, "seq": seq, "limit": limit + 1}
            )
            some = [
                Entry(point=Point(*point), type=type_, actor=Actor(principal, key_id), task=task, name=None)
                for type_, principal, key_id, task, *point in found
            ]
            heads |= await past.heads(entry.point for entry in some)
            entries += [entry for entry in some if may_trace(caller, heads[entry.point.stream])]
            if len(some) <= limit:
                break
            before = some[-1].position
        detailed = await _detailed(past, entries[:limit], heads, diffs)
    shown = [(heads[entry.point.stream], entry.point.version) for entry in detailed if entry.diff]
    await audit.record_read(log.db, caller, shown)
    return History(detailed, detailed[-1].position if len(entries) > limit else None)


async def _detailed(past: Past, entries: list[Entry], heads: dict[UUID, Head[Any]], diffs: bool) -> list[Entry]:
    left = {entry.point: entry.point._replace(seq=entry.point.seq - 1) for entry in entries if entry.type == "moved"}
    names = await past.names([*(entry.point for entry in entries), *left.values()])
    seqs = defaultdict(list)
    for entry in entries:
        seqs[entry.point.stream].append(entry.point.seq)
    details: dict[tuple[UUID, int], dict[str, Any]] = {}
    for stream, wanted in seqs.items():
        for seq, fields in (await _details(past, heads[stream], set(wanted), diffs)).items():
            details[stream, seq] = fields

    def finished(entry: Entry) -> Entry:
        fields = details.get((entry.point.stream, entry.point.seq), {"pruned": True})
        # Only a path file is renamed, and it never leaves its scope, so its former path is the caller's to see.
        previous = names[left[entry.point]] if entry.point in left and entry.point.kind == Kind.PATH_FILE else None
        return replace(entry, name=names[entry.point], previous_name=previous, **fields)

    return list(map(finished, entries))


async def _details(past: Past, head: Head[Any], seqs: set[int], diffs: bool) -> dict[int, dict[str, Any]]:
    """What the payloads of these events add to their envelopes. Pruned ones are left out."""
    start = max(min(seqs) - 1, head.base_seq)
    recorded = await past.reader.recorded(past.conn, replace(head, seq=max(seqs)), after=start)
    changes: dict[int, Diff] = {}
    diffs = diffs and shows_text(past.caller, head.kind)
    if diffs and head.kind in FILE_KINDS and any(isinstance(event, Written) for _, event in recorded):
        content = (await past.fold([(head, start)]))[head.stream].state.content if start else b""
        changes = await asyncio.to_thread(_file_diffs, content, recorded, seqs)
    elif diffs and isinstance(head.state, Memory):
        changes = _memory_diffs(past.caller, head, recorded)
    return {envelope.seq: {**_stated(event), "diff": changes.get(envelope.seq)} for envelope, event in recorded}


def _stated(event: Event | None) -> dict[str, Any]:
    if isinstance(event, Written):
        return {"author": event.author, "restored_version": getattr(event, "from_version", None)}
    return {"verdict": event.verdict} if isinstance(event, Reviewed) else {}


def _file_diffs(content: bytes, recorded: list[Recorded], seqs: set[int]) -> dict[int, Diff]:
    changes = {}
    for envelope, event in recorded:
        if isinstance(event, Written):
            old, content = content, event.splice.apply(content)
            if envelope.seq in seqs:
                changes[envelope.seq] = _diff(old, content, envelope.version)
    return changes


def _memory_diffs(caller: Caller, head: Head[Memory], recorded: list[Recorded]) -> dict[int, Diff]:
    def text(version: int) -> bytes | None:
        if not version:
            return b""
        shown = head.state.revision_of(version) and not is_withheld(caller, head, version)
        return memory_line(caller, head.state, version) if shown else None

    changes = {}
    for envelope, event in recorded:
        if isinstance(event, Learned | Updated):
            old, new = text(envelope.version - 1), text(envelope.version)
            if old is not None and new is not None:
                changes[envelope.seq] = _diff(old, new, envelope.version)
    return changes


def _diff(old: bytes, new: bytes, version: int) -> Diff:
    return short_diff(old, new, f"v{version - 1}", f"v{version}", DIFF_BYTES)
