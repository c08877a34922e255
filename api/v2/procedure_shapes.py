"""The bodies and replies of `procedures/…`."""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from api.fields import NotBlank, Storable, Version
from api.v2.envelope import Body, Milliseconds, Page, milliseconds, parse_id
from api.v2.shapes import Availability, ItemId, Paged, WithheldCount, Written
from events.domain.model import subject_id, subject_type
from events.domain.procedures import model
from events.domain.procedures.model import Edition, Visibility
from events.domain.procedures.rules import NO_SUCH_PROCEDURE, Edit
from events.domain.review import Verification
from events.errors import Invalid, NotFound
from events.store.head import Head

ID_PREFIX = "pr_"
MAX_CONTENT_CHARACTERS = 100_000

Name = Annotated[str, Field(min_length=1, max_length=200), Storable, NotBlank]
Remark = Annotated[str, Field(max_length=2000), Storable]
Steps = Annotated[str, Field(min_length=1, max_length=MAX_CONTENT_CHARACTERS), Storable]
Includes = Annotated[list[ItemId], Field(max_length=50, description="Other procedures that the writer can read.")]


def procedure_id(stream: UUID) -> str:
    return f"{ID_PREFIX}{stream}"


def stream_of(text: str) -> UUID:
    return parse_id(text.removeprefix(ID_PREFIX), NO_SUCH_PROCEDURE)


class ProcedureId(Body):
    procedure_id: ItemId


class ProcedureHistory(ProcedureId, Paged):
    pass


class ProcedureEdit(Body):
    name: Name | None = None
    description: Remark | None = None
    content: Steps | None = None
    includes: Includes | None = None
    visibility: Visibility | None = None
    reason: Remark | None = Field(None, description="Why this version was written.")

    @property
    def edit(self) -> Edit:
        try:
            includes = None if self.includes is None else tuple(map(stream_of, self.includes))
        except NotFound:
            raise Invalid("includes: it holds something that is not a procedure's id.") from None
        return Edit(
            name=self.name, description=self.description, content=self.content, includes=includes, reason=self.reason
        )


class CreateProcedure(ProcedureEdit):
    name: Name
    content: Steps
    visibility: Visibility = "private"


class UpdateProcedure(ProcedureId, ProcedureEdit):
    """A field that is left out keeps its value."""

    expected_version: Version | None = Field(None, description="`pending_version` if there is one, else `version`.")


class ProcedureSummary(BaseModel):
    procedure_id: str
    name: str
    description: str
    version: int = Field(description="The approved version or, while there is none, the newest.")
    pending_version: int | None = Field(description="A newer version that keys are not served.")
    status: Literal["active", "retired"]
    visibility: Visibility
    verification: Verification
    availability: Availability
    owner_agent_id: str | None
    user_id: str | None
    workspace_id: UUID
    created_at: Milliseconds
    updated_at: Milliseconds


class Procedure(ProcedureSummary):
    kind: Literal["procedure"]
    scope: Literal["workspace"]
    workspaces: None
    origin: Literal["agent"]
    agents_can_edit: Literal[False] = Field(description="No agent but its owner can.")
    content: str = Field(description="A key reads it behind `[unverified] ` until a person approves it.")
    includes: list[str]


class OneProcedure(BaseModel):
    procedure: Procedure


class WrittenProcedure(OneProcedure, Written):
    pass


class ProcedureVersion(BaseModel):
    version: int
    name: str
    description: str
    content: str
    includes: list[str]
    reason: str | None
    verification: Verification
    availability: Availability
    written_by: str
    created_at: Milliseconds


class ProcedureVersions(Page[ProcedureVersion]):
    pending_version: int | None


class ProcedureHit(BaseModel):
    procedure: ProcedureSummary
    score: float = Field(description="From 0 to 1. It never rises down the list.")
    excerpt: str = Field(description="Escaped HTML, with `<mark>` around the words that matched.")


class ProcedureHits(BaseModel):
    hits: list[ProcedureHit]
    withheld_count: WithheldCount


def summary_of(head: Head[model.Procedure], edition: Edition) -> ProcedureSummary:
    procedure = head.state
    owner = {subject_type(procedure.place.subject): subject_id(procedure.place.subject)}
    return ProcedureSummary(
        procedure_id=procedure_id(head.stream),
        name=edition.wording.name,
        description=edition.wording.description,
        version=edition.version,
        pending_version=procedure.pending_version,
        status="active" if procedure.live else "retired",
        visibility=procedure.visibility,
        verification=edition.trust.verification,
        availability=edition.trust.availability,
        owner_agent_id=owner.get("agent"),
        user_id=owner.get("user"),
        workspace_id=head.workspace,
        created_at=milliseconds(procedure.created_at),
        updated_at=milliseconds(edition.at),
    )


def procedure_of(head: Head[model.Procedure], edition: Edition) -> Procedure:
    return Procedure(
        **dict(summary_of(head, edition)),
        kind="procedure",
        scope="workspace",
        workspaces=None,
        origin="agent",
        agents_can_edit=False,
        content=edition.wording.content,
        includes=list(map(procedure_id, edition.wording.includes)),
    )


def version_of(edition: Edition) -> ProcedureVersion:
    wording = edition.wording
    return ProcedureVersion(
        version=edition.version,
        name=wording.name,
        description=wording.description,
        content=wording.content,
        includes=list(map(procedure_id, wording.includes)),
        reason=wording.reason,
        verification=edition.trust.verification,
        availability=edition.trust.availability,
        written_by=edition.principal,
        created_at=milliseconds(edition.at),
    )
