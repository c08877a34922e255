"""A procedure's events, and their fold."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import ClassVar, Literal, assert_never
from uuid import UUID

from events.domain.model import Event, Place, Stamp, State
from events.domain.review import REPLACES_REJECTED, Reviewed, Trust

Visibility = Literal["private", "team"]


@dataclass(frozen=True, kw_only=True)
class Wording:
    """All that a version says, and so all that a verdict covers."""

    name: str
    description: str
    content: str = field(repr=False)
    includes: tuple[UUID, ...] = ()
    reason: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return self.name, self.description, self.content, self.reason or ""


@dataclass(frozen=True, kw_only=True)
class Edition:
    version: int
    wording: Wording
    trust: Trust
    principal: str
    at: datetime


@dataclass(frozen=True, kw_only=True)
class ProcedureCreated(Event):
    type: ClassVar[str] = "created"

    place: Place  # its subject is the owner
    visibility: Visibility
    wording: Wording
    trust: Trust


@dataclass(frozen=True, kw_only=True)
class Revised(Event):
    type: ClassVar[str] = "revised"

    wording: Wording
    trust: Trust


@dataclass(frozen=True, kw_only=True)
class VisibilityChanged(Event):
    type: ClassVar[str] = "visibility_changed"

    visibility: Visibility


@dataclass(frozen=True, kw_only=True)
class Retired(Event):
    type: ClassVar[str] = "retired"


@dataclass(frozen=True, kw_only=True)
class Procedure(State):
    """`live` until it is retired. Versions other than the newest and the approved one are in the log."""

    visibility: Visibility
    newest: Edition
    approved: Edition | None = None

    @property
    def served(self) -> Edition | None:
        """What keys are given: the approved version or, while there is none, the newest unless it is withheld."""
        return self.approved or (None if self.newest.trust.withheld else self.newest)

    @property
    def shown(self) -> Edition:
        """What a read answers with, once the caller may see the procedure at all."""
        return self.approved or self.newest

    @property
    def pending_version(self) -> int | None:
        return self.version if self.approved and self.approved.version != self.version else None

    @property
    def withheld(self) -> bool:
        return self.served is None

    @property
    def weight(self) -> int:
        return 2 * len(self.newest.wording.content)


def edition_of(event: ProcedureCreated | Revised, version: int, stamp: Stamp) -> Edition:
    return Edition(version=version, wording=event.wording, trust=event.trust, principal=stamp.principal, at=stamp.at)


ProcedureEvent = ProcedureCreated | Revised | Reviewed | VisibilityChanged | Retired


def evolve(procedure: Procedure | None, event: ProcedureEvent, stamp: Stamp) -> Procedure:
    if isinstance(event, ProcedureCreated):
        return Procedure(
            place=event.place,
            version=1,
            created_at=stamp.at,
            updated_at=stamp.at,
            visibility=event.visibility,
            newest=edition_of(event, 1, stamp),
        )
    assert procedure is not None
    match event:
        case Revised():
            version = procedure.version + 1
            return replace(procedure, version=version, updated_at=stamp.at, newest=edition_of(event, version, stamp))
        case Reviewed():
            return _reviewed(procedure, event)
        case VisibilityChanged():
            return replace(procedure, visibility=event.visibility)
        case Retired():
            return replace(procedure, live=False)
        case _:
            assert_never(event)


def _reviewed(procedure: Procedure, event: Reviewed) -> Procedure:
    """A verdict is on the newest version, or takes back the approval of the served one."""
    newest, approved = procedure.newest, procedure.approved
    if event.version == newest.version:
        newest = replace(newest, trust=Trust(event.verdict))
        approved = newest if event.verdict == "approved" else approved
    if event.verdict == "rejected" and approved and approved.version == event.version:
        approved = None
        if not newest.trust.withheld:  # a pending version must not be served for want of an approved one
            newest = replace(newest, trust=Trust(flag=REPLACES_REJECTED))
    return replace(procedure, newest=newest, approved=approved)
