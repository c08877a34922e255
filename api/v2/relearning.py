"""Learning again from stored messages."""

from uuid import UUID

from fastapi import Response
from pydantic import BaseModel, Field

from api import metering
from api.context import Call
from api.v2.envelope import Reply, new_router
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import OneSubject, announce
from events.commands.relearning import relearn

router = new_router("Memories", KeyOrPersonRoute)


class Relearn(OneSubject):
    dry_run: bool = Field(False, description="Only count.")


class Relearning(BaseModel):
    dry_run: bool
    messages: int = Field(description="How many go to the language model.")
    characters: int = Field(description="Their length, as a guide to the cost.")
    skipped: int = Field(description="Messages that are erased, or whose memory was withheld, edited or ended.")
    task_id: UUID | None = Field(description="It succeeds once the new facts are searchable. Null in a dry run.")


@router.post("/memory/relearn")
@metering.writes
async def relearn_messages(call: Call, body: Relearn, response: Response) -> Reply[Relearning]:
    """Have the language model read a subject's stored messages again or, with none named, all that the key may change.

    It takes the admin and write verbs. Approved and pinned memories stay as they are.
    """
    has_model = call.language_model is not None
    done = await relearn(call.log, call.caller, body.subject, dry_run=body.dry_run, has_model=has_model)
    data = Relearning(
        dry_run=body.dry_run,
        messages=done.messages,
        characters=done.characters,
        skipped=done.skipped,
        task_id=done.task and announce(response, done.task),
    )
    return Reply(request_id=call.request_id, data=data)
