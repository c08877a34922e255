"""History, reads of the past, blame, restore and roll back."""

from dataclasses import asdict, replace
from uuid import UUID

from fastapi import Response
from pydantic import AwareDatetime, TypeAdapter

from api import metering
from api.context import Call, Context
from api.fields import Label, Version, decode_cursor, encode_cursor
from api.v2 import history_shapes as shapes
from api.v2.envelope import Page, Reply, long_reply, milliseconds, new_router
from api.v2.history_shapes import Diff, Item, located, moment
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import announce
from events.commands import restore, rollback
from events.domain.memories.model import BACKGROUND
from events.domain.registry import LISTABLE_KINDS, RESTORABLE_KINDS
from events.errors import Invalid
from events.store.turns import one_at_a_time
from projections.history import activity, as_of

router = new_router("History", KeyOrPersonRoute)

EVENT_POSITION: TypeAdapter[activity.Position] = TypeAdapter(tuple[AwareDatetime, UUID, Version])
ITEM_POSITION: TypeAdapter[as_of.Position] = TypeAdapter(tuple[Label, UUID])


@router.post("/history/list")
async def list_events(call: Call, body: shapes.ListEvents) -> Reply[Page[shapes.Event]]:
    """The events of one item or, if none is named, of a subject. Newest first."""
    for field in ("kinds", "all_partitions", "all_subjects"):
        if body.names_item and getattr(body, field):
            raise Invalid(f"{field}: it goes with a subject, not with one item.")
    of = body.item(call.caller) if body.names_item else body.scope(call.caller, tuple(body.kinds or LISTABLE_KINDS))
    before = None if body.cursor is None else decode_cursor(body.cursor, EVENT_POSITION)
    found = await activity.events(
        call.log, body.held(call.caller), of, by=body.writes, before=before, limit=body.limit, diffs=body.diffs
    )
    next_cursor = encode_cursor(found.next) if found.next else None
    page = Page[shapes.Event](items=list(map(_event, found.entries)), next_cursor=next_cursor)
    return Reply(request_id=call.request_id, data=page)


def _event(entry: activity.Entry) -> shapes.Event:
    point = entry.point
    return shapes.Event(
        **located(point.stream, point.kind, replace(point.place, name=entry.name or "")),
        workspace_id=point.workspace,
        seq=point.seq,
        type=entry.type,
        version=point.version,
        at=milliseconds(point.at),
        principal=entry.actor.principal,
        key_id=entry.actor.key_id or None,
        task_id=entry.task,
        pruned=entry.pruned,
        author=entry.author,
        previous_path=entry.previous_name,
        restored_version=entry.restored_version,
        verdict=entry.verdict,
        diff=Diff.of(entry.diff),
    )


@router.post("/history/items")
async def list_items(call: Call, body: shapes.ListItems) -> Reply[shapes.Items]:
    """A subject's files and memories as they stood at a time, or as they are."""
    scope = body.scope(call.caller, tuple(body.kinds or RESTORABLE_KINDS))
    found = await as_of.items(
        call.log,
        call.caller,
        scope if body.include_assistant else replace(scope, unless_prefix=BACKGROUND),
        at=moment(body.at),
        include_deleted=body.include_deleted,
        after=None if body.cursor is None else decode_cursor(body.cursor, ITEM_POSITION),
        limit=body.limit,
    )
    page = shapes.Items(
        items=list(map(Item.of, found.items)),
        next_cursor=encode_cursor(found.next) if found.next else None,
        erased_count=found.erased_count,
    )
    return Reply(request_id=call.request_id, data=page)


@router.post("/history/read")
async def read_item(call: Call, body: shapes.ReadItem) -> Reply[shapes.Reading]:
    """One item at a time or a version. With `at`, a path is the one that the file had then."""
    found = await as_of.read(
        call.log, body.held(call.caller), body.item(call.caller), at=moment(body.at), version=body.version
    )
    reading = shapes.Reading.of(found.item, content=found.content, current_version=found.current_version)
    return Reply(request_id=call.request_id, data=reading)


@router.post("/history/diff")
async def diff_item(call: Call, body: shapes.DiffItem) -> Reply[shapes.Comparison]:
    """The change between two versions or times; by default, the last one."""
    found = await as_of.diff(
        call.log,
        body.held(call.caller),
        body.item(call.caller),
        from_version=body.from_version,
        from_at=moment(body.from_at),
        to_version=body.to_version,
        to_at=moment(body.to_at),
        context=body.context,
    )
    comparison = shapes.Comparison(
        item=Item.of(found.item),
        from_version=found.from_version,
        to_version=found.item.version,
        diff=Diff(**asdict(found.diff)),
    )
    return Reply(request_id=call.request_id, data=comparison)


@router.post("/history/blame", response_model=Reply[shapes.Blame])
async def blame_file(call: Call, body: shapes.BlameItem) -> Response:
    """For each line of a file, the version, author and principal that wrote it."""
    async with one_at_a_time():
        return await _blamed(call, body)


async def _blamed(call: Context, body: shapes.BlameItem) -> Response:
    found = await as_of.blame(
        call.log,
        body.held(call.caller),
        body.item(call.caller),
        at=moment(body.at),
        version=body.version,
        first_line=body.first_line,
        limit=body.limit,
    )
    lines = (
        shapes.Line(
            line=number,
            text=text,
            version=origin.version,
            author=origin.author,
            principal=origin.principal or None,
            at=milliseconds(origin.at),
        )
        for number, text, origin in found.lines
    )
    blame = shapes.Blame(item=Item.of(found.item), lines=[], total_lines=found.total_lines)
    return await long_reply(call.request_id, blame, "lines", lines)


@router.post("/history/restore")
@metering.writes
async def restore_item(call: Call, body: shapes.RestoreItem, response: Response) -> Reply[shapes.Restored]:
    """Bring back an old version, or with neither `version` nor `at` a deleted item, as a new event."""
    done = await restore.restore(
        call.log,
        body.held(call.caller),
        body.item(call.caller),
        at=moment(body.at),
        version=body.version,
        expected_version=body.expected_version,
        path=body.to_path,
    )
    restored = shapes.Restored(
        item=Item.of(done.item),
        restored_version=done.restored_version,
        changed=done.changed,
        task_id=announce(response, done.task),
    )
    return Reply(request_id=call.request_id, data=restored)


# Not metered: an agent that floods its memory also spends the allowance, and that must not block the cure.
@router.post("/history/rollback", response_model=Reply[shapes.RolledBack])
async def roll_back(call: Call, body: shapes.RollBack, response: Response) -> Response:
    """Put a subject back as it stood at a time, all of it or none. A dry run shows the changes first."""
    done = await rollback.roll_back(
        call.log,
        call.caller,
        body.scope(call.caller, RESTORABLE_KINDS),
        shapes.end_of(body.at),
        dry_run=body.dry_run,
        skip_pruned=body.skip_pruned,
        expected_version=body.expected_version,
    )
    rolled_back = shapes.RolledBack(
        dry_run=body.dry_run,
        changes=[],
        pruned=[shapes.Unchanged(**located(one.id, one.kind, one.place), version=one.version) for one in done.pruned],
        version=done.version,
        withheld_count=done.withheld_count,
        erased_count=done.erased_count,
        undo_at=milliseconds(done.undo_at) if done.undo_at else None,
        task_id=announce(response, done.task) if done.task else None,
    )
    changes = map(shapes.Reversal.of, done.changes)
    return await long_reply(call.request_id, rolled_back, "changes", changes, response.headers)
