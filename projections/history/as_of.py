"""Listing, reading, comparing and blaming items as they stood."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from events.commands import blaming
from events.commands.items import Item, comparable, item, require_text
from events.domain.access import Caller
from events.domain.files.blame import Origin, split_lines
from events.domain.files.model import File
from events.domain.model import FILE_KINDS, Kind
from events.errors import Invalid, NotFound
from events.identity import audit
from events.store import conditions
from events.store.database import rows
from events.store.head import Head
from events.store.log import Log
from events.store.past import EVENT_AT, POINT_COLUMNS, Past, Point, check_one_moment, is_kept, is_withheld, looking_back
from events.store.scope import ItemName, Scope
from events.text.markdown.diff import Diff, unified_diff

Position = tuple[str, UUID]  # a kind and an id


@dataclass(frozen=True)
class Listing:
    items: list[Item]
    next: Position | None
    erased_count: int


class Reading(NamedTuple):
    item: Item
    content: str
    current_version: int


class Comparison(NamedTuple):
    item: Item  # the newer side
    from_version: int
    diff: Diff


class Line(NamedTuple):
    number: int
    text: str
    origin: Origin


class Blamed(NamedTuple):
    item: Item
    lines: list[Line]
    total_lines: int


async def items(
    log: Log,
    caller: Caller,
    scope: Scope,
    *,
    at: datetime | None = None,
    include_deleted: bool = False,
    after: Position | None = None,
    limit: int = 50,
) -> Listing:
    """A subject's items at a time, by kind and id: the one order that no move or prune disturbs."""
    streams, parameters = scope.streams(caller)
    in_scope, _ = scope.condition(caller, "e")
    query = f"""SELECT e.type <> 'deleted', {POINT_COLUMNS} FROM (
            SELECT * FROM ({streams}) s WHERE (kind, stream) > (%(kind)s, %(stream)s) ORDER BY kind, stream
        ) s, {EVENT_AT} WHERE {in_scope} AND (e.type <> 'deleted' OR %(deleted)s)
        ORDER BY s.kind, s.stream LIMIT %(limit)s"""
    parameters |= {"at": at, "deleted": include_deleted, "limit": limit + 1}
    listed: list[Item] = []
    kind, stream = after or ("", UUID(int=0))
    async with looking_back(log, caller) as past:
        while len(listed) <= limit:
            found = await rows(past.conn, query, {**parameters, "kind": kind, "stream": stream})
            described = await _described(past, {Point(*point): live for live, *point in found})
            listed += [one for one in described if include_deleted or one.live is not False]
            if len(found) <= limit:
                break
            stream, kind = found[-1][2:4]
        erased = await past.erased_since(scope, at) if at else 0
    last = listed[limit - 1] if len(listed) > limit else None
    return Listing(listed[:limit], (last.kind.value, last.id) if last else None, erased)


async def _described(past: Past, live: dict[Point, bool]) -> list[Item]:
    heads = await past.heads(live)
    points = [point for point in live if not is_withheld(past.caller, heads[point.stream], point.version)]
    lost = {point for point in points if not is_kept(heads[point.stream], point.seq, point.version)}
    folded = await past.fold((heads[point.stream], point.seq) for point in points if point not in lost)
    names = await past.names(lost)
    return [
        Item(
            workspace=point.workspace,
            id=point.stream,
            kind=Kind(point.kind),
            place=replace(point.place, name=names[point] or ""),
            version=point.version,
            changed_at=point.at,
            live=live[point] if point.kind in FILE_KINDS else None,  # a memory also ends without a deletion
            pruned=True,
        )
        if point in lost
        else item(past.caller, heads[point.stream], folded[point.stream])
        for point in points
    ]


async def read(
    log: Log, caller: Caller, name: ItemName, *, at: datetime | None = None, version: int | None = None
) -> Reading:
    """One item at a time or a version. One that stood deleted is read too, and says so."""
    async with looking_back(log, caller) as past:
        now, then = await _locate(past, name, at, version)
    await audit.record_read(log.db, caller, [(now, then.state.version)])
    shown = item(caller, now, then)
    current = now if caller.may_read(now.state.place) else then
    content = then.state.content.decode() if shown.content is None else shown.content
    return Reading(shown, content, current.state.version)


async def diff(
    log: Log,
    caller: Caller,
    name: ItemName,
    *,
    from_version: int | None = None,
    from_at: datetime | None = None,
    to_version: int | None = None,
    to_at: datetime | None = None,
    context: int = 3,
) -> Comparison:
    """By default, the last change. Version 0, or a time when the item was not there, is the empty text."""
    check_one_moment(from_at, from_version, "from_")
    check_one_moment(to_at, to_version, "to_")
    async with looking_back(log, caller) as past:
        now, new = await _locate(past, name, to_at, to_version)
        old: Head[Any] | None = None
        if from_at:
            try:
                old = await past.moment(now, at=from_at)
            except NotFound:
                old = None
        elif version := (_version_before(caller, now, new.state.version) if from_version is None else from_version):
            old = await past.moment(now, version=version)

    def side(head: Head[Any] | None, at: datetime | None) -> tuple[bytes, int]:
        if head is None or (at and not head.state.live):
            return b"", 0
        return comparable(caller, now, head.state), head.state.version

    (before, old_version), (after, new_version) = side(old, from_at), side(new, to_at)
    await audit.record_read(log.db, caller, [(now, old_version), (now, new_version)])
    changed = await asyncio.to_thread(unified_diff, before, after, f"v{old_version}", f"v{new_version}", context)
    return Comparison(item(caller, now, new), old_version, changed)


def _version_before(caller: Caller, head: Head[Any], version: int) -> int:
    """The nearest earlier one that is not kept from the caller, or 0."""
    return next((earlier for earlier in range(version - 1, 0, -1) if not is_withheld(caller, head, earlier)), 0)


async def blame(
    log: Log,
    caller: Caller,
    name: ItemName,
    *,
    at: datetime | None = None,
    version: int | None = None,
    first_line: int = 1,
    limit: int | None = None,
) -> Blamed:
    """The write that each line of a file came from."""
    async with looking_back(log, caller) as past:
        now, then = await _locate(past, name, at, version)
        if not isinstance(then.state, File):
            raise Invalid("id: only a file has lines to blame. For a memory, list its history.")
        blamed = await blaming.blame(past.conn, log.reader, then)
        foreign = await _written_elsewhere(past, now) if now.kind is Kind.DOCUMENT else []
    await audit.record_read(log.db, caller, [(now, then.state.version)])

    def blamed_lines(content: bytes) -> Blamed:
        origins = {origin.version: origin for origin in blamed.origins}
        for written_elsewhere in origins.keys() & foreign:
            origins[written_elsewhere] = replace(origins[written_elsewhere], author=None, principal="")
        texts = split_lines(content)
        wanted = range(len(texts))[first_line - 1 :][:limit]
        lines = [Line(index + 1, texts[index].decode(), origins[blamed.lines[index]]) for index in wanted]
        return Blamed(item(caller, now, then), lines, len(texts))

    return await asyncio.to_thread(blamed_lines, then.state.content)


async def _written_elsewhere(past: Past, document: Head[Any]) -> list[int]:
    """The versions from a time when it had a subject or a partition that the caller may not read."""
    readable, parameters = conditions.readable(past.caller, "e")
    found = await rows(
        past.conn,
        f"""SELECT version FROM events e WHERE (workspace, stream) = (%(workspace)s, %(stream)s)
        AND type <> 'moved' GROUP BY version HAVING NOT bool_and({readable})""",
        {**parameters, "workspace": document.workspace, "stream": document.stream},
    )
    return [version for (version,) in found]


async def _locate(past: Past, name: ItemName, at: datetime | None, version: int | None) -> tuple[Head[Any], Head[Any]]:
    check_one_moment(at, version)
    now = await past.find(name, at)
    require_text(past.caller, now)
    return now, await past.moment(now, at=at, version=version)
