"""What a command or a verdict does to a procedure, and who may see one."""

from dataclasses import dataclass, replace
from uuid import UUID

from events.domain.access import Caller
from events.domain.decisions import Decision
from events.domain.model import Event, Place, subject_type
from events.domain.procedures.model import (
    Procedure,
    ProcedureCreated,
    Retired,
    Revised,
    Visibility,
    VisibilityChanged,
    Wording,
)
from events.domain.review import Case, Reviewed, Ruling, Scrutiny, Trust, assess, check_version, unmarked
from events.errors import Conflict, Invalid, NotFound
from events.text.screen import screen, strip_marker

NO_SUCH_PROCEDURE = "There is no such procedure."
BLANK = Wording(name="", description="", content="")


class ProcedureRetired(Conflict):
    pass


@dataclass(frozen=True, kw_only=True)
class Edit:
    """What a write says. None keeps what was there, except that a reason belongs to one version."""

    name: str | None = None
    description: str | None = None
    content: str | None = None
    includes: tuple[UUID, ...] | None = None
    reason: str | None = None

    def over(self, base: Wording) -> Wording:
        return Wording(
            name=base.name if self.name is None else unmarked(self.name, "name"),
            description=base.description if self.description is None else strip_marker(self.description),
            content=base.content if self.content is None else unmarked(self.content, "content"),
            includes=base.includes if self.includes is None else tuple(dict.fromkeys(self.includes)),
            reason=self.reason and strip_marker(self.reason),
        )


@dataclass(frozen=True)
class Create:
    owner: Place
    edit: Edit
    visibility: Visibility = "private"

    def wording(self, procedure: Procedure | None) -> Wording:
        _check_visibility(self.owner, self.visibility)
        return replace(self.edit, name=self.edit.name or "", content=self.edit.content or "").over(BLANK)


@dataclass(frozen=True)
class Revise:
    """Append a version. A change of visibility applies at once, though the version may have to wait."""

    edit: Edit
    visibility: Visibility | None = None
    expected_version: int | None = None

    def check(self, stream: UUID) -> None:
        if self.edit == Edit(reason=self.edit.reason) and self.visibility is None:
            raise Invalid("content: send it, or name, description, includes or visibility.")
        if stream in (self.edit.includes or ()):
            raise Invalid("includes: a procedure cannot include itself.")

    def wording(self, procedure: Procedure | None) -> Wording:
        if procedure is None:
            raise NotFound(NO_SUCH_PROCEDURE)
        if not procedure.live:
            raise ProcedureRetired("This procedure is retired. Create a new one instead.")
        check_version(self.expected_version, procedure.version)
        base = procedure.shown if procedure.newest.trust.verification == "rejected" else procedure.newest
        return self.edit.over(base.wording)


def may_see(caller: Caller, procedure: Procedure) -> bool:
    """A bound key reads its own and the shared ones, however widely it reads everything else."""
    return (
        (procedure.visibility == "team" or caller.subject in (None, procedure.place.subject))
        and caller.partition in (None, procedure.place.partition)
        and (caller.is_person or not procedure.withheld)
    )


def may_trace(caller: Caller, procedure: Procedure) -> bool:
    """Its versions, writers and reviewers are not shared with it: a bound key reads only its own procedures' past."""
    return may_see(caller, procedure) and caller.subject in (None, procedure.place.subject)


def decide(procedure: Procedure | None, command: Create | Revise, scrutiny: Scrutiny) -> list[Event]:
    wording = command.wording(procedure)

    def trust(before: Trust | None) -> Trust:
        flag = next(filter(None, map(screen, wording.texts)), None)
        return assess(flag or scrutiny.flag(wording.content), scrutiny.policy, before)

    if isinstance(command, Create):
        return [
            ProcedureCreated(place=command.owner, visibility=command.visibility, wording=wording, trust=trust(None))
        ]
    assert procedure is not None
    events: list[Event] = [Revised(wording=wording, trust=trust(procedure.newest.trust))]
    if command.visibility and command.visibility != procedure.visibility:
        _check_visibility(procedure.place, command.visibility)
        events.append(VisibilityChanged(visibility=command.visibility))
    return events


def decide_reinstatement(procedure: Procedure, wording: Wording, expected_version: int) -> list[Event]:
    """A person serves an earlier version's words again, as a new version that they approve."""
    if not procedure.live:
        raise ProcedureRetired("This procedure is retired, and takes no more versions.")
    check_version(expected_version, procedure.version)
    return [Revised(wording=wording, trust=Trust()), Reviewed(version=procedure.version + 1, verdict="approved")]


def decide_retirement(procedure: Procedure, caller: Caller) -> list[Event]:
    """It leaves listing and search for good. Doing so again changes nothing."""
    if not may_see(caller, procedure):
        raise NotFound(NO_SUCH_PROCEDURE)
    return [Retired()] if procedure.live else []


def decide_verdict(case: Case, reviewed: Reviewed) -> Ruling:
    """It is on the newest version, or rejects the approved one."""
    edition, approved = case.state.newest, case.state.approved
    if reviewed.verdict == "rejected" and approved and approved.version == reviewed.version:
        edition = approved
    check_version(reviewed.version, edition.version)
    return Ruling(edition.wording.content, [Decision(case.stream, reviewed)], edition.trust.verification)


def _check_visibility(owner: Place, visibility: Visibility) -> None:
    if visibility == "private" and subject_type(owner.subject) != "agent":
        raise Invalid('visibility: only a procedure that an agent owns can be private. Use "team".')
