"""Trust: what a person has said of an item's text, and whether keys are served it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple
from uuid import UUID

from events.domain.access import Caller
from events.domain.decisions import Decision
from events.domain.model import Event
from events.domain.policy import Policy
from events.errors import Invalid, VersionConflict
from events.text.screen import MARKER, strip_marker

Verdict = Literal["approved", "rejected"]
Verification = Literal["unverified", Verdict]

HELD_BY_POLICY = "the workspace holds everything unverified"
REPLACES_REJECTED = "it replaces text that was rejected"
REPEATS_REJECTED = "it repeats text that was rejected"


@dataclass(frozen=True)
class Trust:
    verification: Verification = "unverified"
    flag: str | None = None  # why it waits for a person

    @property
    def withheld(self) -> bool:
        return self.flag is not None or self.verification == "rejected"

    @property
    def availability(self) -> Literal["served", "withheld"]:
        return "withheld" if self.withheld else "served"

    def shown(self, text: str, caller: Caller) -> str:
        """The text with the marker that tells a model nobody has approved it."""
        return text if caller.is_person or self.verification == "approved" else MARKER + text


@dataclass(frozen=True, kw_only=True)
class Reviewed(Event):
    """A person's verdict on the version they saw."""

    type: ClassVar[str] = "reviewed"

    version: int
    verdict: Verdict


@dataclass(frozen=True)
class Case:
    """An item under review."""

    stream: UUID
    state: Any
    related: Mapping[UUID, Any] = field(default_factory=dict)  # the states of those that `Review.related` names
    displaced: Collection[UUID] = ()  # those of them whose name another stream now holds


class Ruling(NamedTuple):
    text: str  # that the verdict is on
    decisions: list[Decision]
    before: Verification  # of that version


class Review(NamedTuple):
    """How a verdict is given on one aggregate."""

    decide: Callable[[Case, Reviewed], Ruling]
    related: Callable[[Any], Collection[UUID]] = lambda state: ()  # the other streams that a verdict can change


@dataclass(frozen=True)
class Scrutiny:
    """What new text is judged by, besides the screen."""

    policy: Policy = field(default_factory=Policy)
    rejected: Collection[str] = ()  # those of the texts in question that a person has rejected before

    def flag(self, text: str) -> str | None:
        return REPEATS_REJECTED if text in self.rejected else None


def assess(flag: str | None, policy: Policy, before: Trust | None = None) -> Trust:
    """The trust in new text, given the screen's finding. Writing never grants approval or lifts withholding."""
    if flag is None and policy.hold_unverified:
        flag = HELD_BY_POLICY
    if flag is None and before and before.withheld:
        flag = before.flag or REPLACES_REJECTED
    return Trust("unverified", flag)


def unmarked(text: str, field: str) -> str:
    """A write's text, without the markers that it picked up from a read."""
    if not (stripped := strip_marker(text)).strip():
        raise Invalid(f"{field}: it must hold more than white space and the {MARKER.strip()} marker.")
    return stripped


def check_version(seen: int | None, current: int) -> None:
    """Refuse an edit or a verdict that was made with another version in view."""
    if seen not in (None, current):
        raise VersionConflict(f"The current version is {current}, not {seen}.", current_version=current)
