"""Reading the feed from a cursor. `events.store.feed` gives out the positions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from heapq import merge
from typing import Any, NamedTuple
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import Actor, Kind
from events.domain.procedures.model import Revised
from events.domain.registry import RULES, SHARED_KINDS
from events.errors import Invalid, ResyncRequired
from events.store import feed_window
from events.store.database import rows
from events.store.feed_window import Only
from events.store.head import Head
from events.store.past import Past, Point, may_know, may_trace

ERASED, VERSIONS_ERASED = "erased", "versions_erased"
SPOTS_A_STEP = 100_000  # each change has a cursor, and a master key's has a spot for each workspace
POSITIONS_A_STEP = 10_000  # bounds the work for a key that may see little of its workspace


class Spot(NamedTuple):
    """A position in one workspace's feed, with the mark that it was given."""

    position: int = 0
    mark: int = 0


Cursor = Mapping[UUID, Spot]  # a workspace that is left out is read from its beginning


EVERYTHING = Only()


@dataclass(frozen=True, kw_only=True)
class Change:
    workspace: UUID
    spot: Spot
    id: UUID
    kind: Kind
    type: str
    at: datetime
    version: int | None  # the item's after the event, or the last of those erased
    # A tombstone has none of these.
    point: Point | None = None
    actor: Actor | None = None
    task: UUID | None = None
    name: str | None = None


@dataclass(frozen=True)
class Changes:
    changes: list[tuple[Change, Cursor]]  # each with the cursor just after it
    cursor: Cursor
    has_more: bool
    withheld_count: int


class _Passed(NamedTuple):
    """A position that the cursor may move to, with what the caller is told of it."""

    workspace: UUID
    spot: Spot
    change: Change | None = None
    withheld: bool = False


async def end(past: Past) -> dict[UUID, Spot]:
    """The cursor that has seen all that has been published."""
    found = await rows(
        past.conn,
        """SELECT w, f.position, f.mark FROM unnest(%s::uuid[]) w, LATERAL (
            SELECT position, mark FROM feed WHERE workspace = w ORDER BY position DESC LIMIT 1) f""",
        (list(past.caller.workspaces),),
    )
    return {workspace: Spot(position, mark) for workspace, position, mark in found}


async def read(past: Past, cursor: Cursor, limit: int, only: Only) -> Changes:
    """One step along the feed. It may find nothing to show and still have more to go."""
    last = await end(past)
    await _check(past, cursor, last)
    limit = min(limit, 1 + SPOTS_A_STEP // (1 + len(last)))
    behind = [workspace for workspace, spot in last.items() if cursor.get(workspace, Spot()) != spot]
    starts = {workspace: cursor.get(workspace, Spot()).position for workspace in behind}
    windows = [await _window(past, one, after, after + POSITIONS_A_STEP, limit, only) for one, after in starts.items()]
    # Taking turns by time keeps a busy workspace from starving the others of a master key.
    in_order = merge(*windows, key=lambda passed: passed.change.at.timestamp() if passed.change else 0)
    moved, changes, withheld = dict(cursor), list[tuple[Change, Cursor]](), 0
    for passed in in_order:
        if passed.change and len(changes) == limit:
            break
        moved[passed.workspace] = passed.spot
        if passed.change:
            changes.append((passed.change, dict(moved)))
        withheld += passed.withheld
    return Changes(changes, moved, any(moved.get(workspace) != last[workspace] for workspace in behind), withheld)


async def between(past: Past, after: int, until: int) -> tuple[list[Change], int]:
    """The changes in a short stretch of the caller's one workspace, and how many were withheld."""
    window = await _window(past, past.caller.workspace, after, until, until - after, EVERYTHING)
    return [passed.change for passed in window if passed.change], sum(passed.withheld for passed in window)


async def _check(past: Past, cursor: Cursor, last: Cursor) -> None:
    if len(past.caller.workspaces) == 1 and not past.caller.is_master and cursor.keys() - set(past.caller.workspaces):
        raise Invalid("cursor: it belongs to another workspace.")
    for workspace, spot in cursor.items():
        if spot != last.get(workspace) and not (workspace in last and spot == await _spot(past, workspace, spot[0])):
            raise ResyncRequired(
                "The cursor points to a change that this server does not have, as after a database restore. "
                "Take a new cursor, then read everything again."
            )


async def _spot(past: Past, workspace: UUID, position: int) -> Spot | None:
    query = "SELECT position, mark FROM feed WHERE workspace = %s AND position = %s"
    return next((Spot(*row) for row in await rows(past.conn, query, (workspace, position))), None)


def _as_shared(change: Change, caller: Caller, head: Head[Any]) -> Change | None:
    """Those with whom an item is only shared learn that it changed: not by whom, nor of a version that waits."""
    if may_trace(caller, head):
        return change
    served = RULES[head.kind].aggregate.served_version(head.state)
    version = change.version or 0
    if version > served and change.type == Revised.type:
        return None
    return replace(change, version=min(version, served), actor=None, task=None)


async def _window(past: Past, workspace: UUID, after: int, until: int, limit: int, only: Only) -> list[_Passed]:
    caller = past.caller
    found = await feed_window.read(past, workspace, after, until, limit, only)
    points = {row[0]: Point(*row[11:]) for row in found if row[7] is not None}
    names = await past.names(points.values())
    shared = await past.heads(point for point in points.values() if point.kind in SHARED_KINDS)
    window = []
    for position, mark, withheld, erased, erased_kind, erased_at, up_to, type_, principal, key_id, task, *_ in found:
        spot, point = Spot(position, mark), points.get(position)
        if point and point.stream in shared and not may_know(caller, shared[point.stream]):
            window.append(_Passed(workspace, spot, withheld=withheld and caller.may_read(point.place)))
        elif withheld and not caller.is_person:
            window.append(_Passed(workspace, spot, withheld=True))
        elif point:
            change = Change(
                workspace=workspace,
                spot=spot,
                id=point.stream,
                kind=Kind(point.kind),
                type=type_,
                at=point.at,
                version=point.version,
                point=point,
                actor=Actor(principal, key_id),
                task=task,
                name=names[point],
            )
            as_told = _as_shared(change, caller, shared[point.stream]) if point.stream in shared else change
            window.append(_Passed(workspace, spot, as_told))
        else:
            change = Change(
                workspace=workspace,
                spot=spot,
                id=erased,
                kind=Kind(erased_kind),
                type=VERSIONS_ERASED if up_to else ERASED,
                at=erased_at,
                version=up_to,
            )
            window.append(_Passed(workspace, spot, change))
    if len(found) < limit:  # the rest of the window holds nothing for this caller
        query = "SELECT position, mark FROM feed WHERE workspace = %s AND position <= %s ORDER BY position DESC LIMIT 1"
        [scanned] = await rows(past.conn, query, (workspace, until))
        window.append(_Passed(workspace, Spot(*scanned)))
    return window
