"""Taking back what one writer wrote."""

from uuid import UUID

from fastapi import Response
from pydantic import BaseModel, Field

from api.context import Call
from api.fields import Version
from api.v2.envelope import Reply, long_reply, new_router
from api.v2.history_shapes import ByWriter, InSubject, Reversal, Unchanged, located
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import announce
from events.commands import undo
from events.domain.trail import Reason

router = new_router("History", KeyOrPersonRoute)


class Undo(InSubject, ByWriter):
    """With no subject or partition named, it covers all that the caller may change."""

    dry_run: bool = False
    expected_version: Version | None = Field(None, description="The `version` that the dry run gave.")


class UndoneItem(Reversal):
    final: bool = Field(description="It retires a procedure, which nothing can bring back.")


class LeftItem(Unchanged):
    reason: Reason
    text: str | None = Field(description="The passage, where only part of a text stays.")


class Undone(BaseModel):
    dry_run: bool
    changes: list[UndoneItem]
    left: list[LeftItem] = Field(description="What the writer did that could not be taken back.")
    version: int = Field(description="Stands for these changes. Send it as `expected_version`.")
    withheld_count: int = Field(description="Items that only a signed-in person can undo.")
    erased_count: int = Field(description="Items erased after `since`, by anyone. Nothing is known of them.")
    task_id: UUID | None = Field(description="Undo this task to undo the undo.")


# Not metered, for the same reason as a rollback.
@router.post("/history/undo", response_model=Reply[Undone])
async def undo_writes(call: Call, body: Undo, response: Response) -> Response:
    """Take back what one key, principal, session or task wrote, and keep what others did. All of it or none."""
    done = await undo.undo(
        call.log,
        call.caller,
        body.writes,
        subject=body.subject_for(call.caller),
        partition=body.partition,
        dry_run=body.dry_run,
        expected_version=body.expected_version,
    )
    undone = Undone(
        dry_run=body.dry_run,
        changes=[],
        left=[
            LeftItem(**located(item.id, item.kind, item.place), version=item.version, **left._asdict())
            for item, left in done.left
        ],
        version=done.version,
        withheld_count=done.withheld_count,
        erased_count=done.erased_count,
        task_id=announce(response, done.task) if done.task else None,
    )
    changes = (UndoneItem.of(change, final="retire" in change.actions) for change in done.changes)
    return await long_reply(call.request_id, undone, "changes", changes, response.headers)
