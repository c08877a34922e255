"""Review: a signed-in person sees what was held back, and answers it."""

from typing import Annotated, Literal, cast
from uuid import UUID

from fastapi import Response
from pydantic import BaseModel, Field

from api.context import Call, Context
from api.fields import Version
from api.v2.envelope import Body, Milliseconds, Page, Reply, milliseconds, new_router, parse_id
from api.v2.procedure_shapes import ID_PREFIX, ProcedureVersion, procedure_id, version_of
from api.v2.sessions import PersonRoute
from api.v2.shapes import Availability, ItemId, Located, OneSubject, Paged, Written, announce, cursor_of, location_of
from events.commands import verdicts
from events.domain.files.flags import SCREENED_KINDS
from events.domain.model import Kind
from events.domain.procedures.model import Procedure
from events.domain.registry import REVIEWED_KINDS
from events.domain.review import Verdict, Verification
from projections.current import review
from projections.current.review import Case, Standing

router = new_router("Review", PersonRoute)

FileKind = Literal["memory_file", "path_file", "document"]
ItemKind = Literal["memory", "fact", "procedure", FileKind]


class ListForReview(OneSubject, Paged):
    states: list[Standing] = Field(list(review.HELD_BACK), min_length=1, max_length=5)
    kinds: Annotated[list[ItemKind | Literal["file"]], Field(min_length=1, max_length=7)] | None = Field(
        None, description="Default: all but files. `file` stands for memory files, path files and documents."
    )
    include_assistant: bool = Field(False, description="Also the assistant's replies that are not flagged or rejected.")

    def wanted_kinds(self) -> list[Kind]:
        names = self.kinds or REVIEWED_KINDS
        return [kind for name in names for kind in (SCREENED_KINDS if name == "file" else [Kind(name)])]


class VersionSeen(Body):
    id: ItemId
    version: Version
    expected_verification: Verification | None = Field(None, description="Refuse if somebody has given another since.")


class ReplacedMemory(BaseModel):
    id: UUID
    content: str
    verification: Verification
    said_at: Milliseconds


class ReviewItem(Located):
    id: str
    kind: Literal["memory", "fact", "procedure"]
    version: int = Field(description="The newest. Send it with the verdict.")
    state: Standing
    reason: str | None = Field(description="Why keys are not served this version.")
    content: str
    speaker: str | None
    role: str | None = Field(description="Of the message that a memory came from, if it is known.")
    verification: Verification
    availability: Availability = Field(description="Of this version.")
    written_by: str
    created_at: Milliseconds
    updated_at: Milliseconds
    procedure: ProcedureVersion | None = Field(description="All that this version of a procedure says.")
    approved: ProcedureVersion | None = Field(description="The version that keys are served in its place.")
    replaces: list[ReplacedMemory] = Field(description="The memories that approving it supersedes, or deletes.")
    asks_to_forget: bool = Field(
        description="It is a request to forget. Approving it deletes it and what it `replaces`."
    )


class FlaggedPassage(BaseModel):
    line: int
    text: str
    reason: str
    written_by: str
    author: str | None
    written_at: Milliseconds


class FlaggedFile(Located):
    id: UUID
    kind: FileKind
    name: str | None = Field(description="Its name, its path or a document's title.")
    version: int = Field(description="Send it with the approval, which dismisses these passages' flags.")
    state: Literal["flagged", "approved"]
    reason: str | None = Field(description="That of the first passage.")
    content: str = Field(description="The passages' text.")
    availability: Literal["served"] = "served"
    written_by: str = Field(description="Who wrote the first passage.")
    created_at: Milliseconds
    updated_at: Milliseconds
    passages: list[FlaggedPassage] = Field(description="The first 100 that no person has dismissed.")


class ReviewedItem(Written):
    item: ReviewItem | FlaggedFile


def _file(case: Case) -> FlaggedFile:
    head, file = case.head, case.head.state
    passages = [
        FlaggedPassage(
            line=line,
            text=text,
            reason=reason,
            written_by=origin.principal,
            author=origin.author,
            written_at=milliseconds(origin.at),
        )
        for _, line, text, reason, origin in case.passages
    ]
    return FlaggedFile(
        **dict(location_of(head)),
        id=head.stream,
        kind=cast(FileKind, head.kind.value),
        name=file.place.name or file.attributes.get("title"),
        version=file.version,
        state="flagged" if passages else "approved",
        reason=passages[0].reason if passages else None,
        content="\n".join(passage.text for passage in passages),
        written_by=passages[0].written_by if passages else file.principal,
        created_at=milliseconds(file.created_at),
        updated_at=milliseconds(file.updated_at),
        passages=passages,
    )


def _item(case: Case) -> ReviewItem | FlaggedFile:
    head, state = case.head, case.head.state
    if head.kind in SCREENED_KINDS:
        return _file(case)
    procedure = state if isinstance(state, Procedure) else None
    held_back = review.standing_of(state) in review.HELD_BACK or state.withheld
    approved = procedure.approved if procedure and procedure.pending_version else None
    return ReviewItem(
        **dict(location_of(head)),
        id=procedure_id(head.stream) if procedure else str(head.stream),
        kind="procedure" if procedure else "fact" if head.kind is Kind.FACT else "memory",
        version=state.version,
        state=review.standing_of(state),
        reason=review.reason_of(state),
        content=procedure.newest.wording.content if procedure else state.content,
        speaker=None if procedure else state.speaker or None,
        role=None if procedure else state.role or None,
        verification=review.trust_of(state).verification,
        availability="withheld" if held_back else "served",
        written_by=procedure.newest.principal if procedure else state.principal,
        created_at=milliseconds(state.created_at),
        updated_at=milliseconds(state.updated_at),
        procedure=version_of(procedure.newest) if procedure else None,
        approved=version_of(approved) if approved else None,
        asks_to_forget=not procedure and state.asks_to_forget,
        replaces=[
            ReplacedMemory(
                id=rival.stream,
                content=rival.state.content,
                verification=rival.state.trust.verification,
                said_at=milliseconds(rival.state.said_at),
            )
            for rival in case.replaces
        ],
    )


@router.post("/review/list")
async def list_for_review(call: Call, body: ListForReview | None = None) -> Reply[Page[ReviewItem | FlaggedFile]]:
    """Memories, facts and procedures, newest first. By default, those whose newest version keys are not served."""
    body = body or ListForReview()
    cases, following = await review.list_cases(
        call.log,
        call.caller,
        standings=body.states,
        kinds=body.wanted_kinds(),
        subject=body.subject,
        background=body.include_assistant,
        after=body.after,
        limit=body.limit,
    )
    return Reply(request_id=call.request_id, data=Page(items=list(map(_item, cases)), next_cursor=cursor_of(following)))


async def _give(call: Context, body: VersionSeen, verdict: Verdict, response: Response) -> Reply[ReviewedItem]:
    stream = parse_id(body.id.removeprefix(ID_PREFIX), verdicts.NOTHING_TO_REVIEW)
    head = await verdicts.give(
        call.log, call.caller, stream, body.version, verdict, expected=body.expected_verification
    )
    reviewed = ReviewedItem(
        item=_item(await review.case_of(call.log, call.caller, head)), task_id=announce(response, head.task)
    )
    return Reply(request_id=call.request_id, data=reviewed)


@router.post("/review/approve")
async def approve(call: Call, body: VersionSeen, response: Response) -> Reply[ReviewedItem]:
    """Serve this version to keys, without the marker. It is refused if a newer one has been written.

    For a file, it dismisses the flags of that version, and leaves any that came since.
    """
    return await _give(call, body, "approved", response)


@router.post("/review/reject")
async def reject(call: Call, body: VersionSeen, response: Response) -> Reply[ReviewedItem]:
    """Withhold this version from keys, and the same text if it is written again."""
    return await _give(call, body, "rejected", response)
