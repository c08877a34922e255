"""Taking one writer's changes to a procedure back. It only ever gains versions, and retiring it is final."""

from dataclasses import dataclass, replace
from typing import Literal

from events.domain.access import Caller
from events.domain.model import Event
from events.domain.procedures import rules
from events.domain.procedures.model import Edition, Procedure, Retired, Revised, Visibility, VisibilityChanged, Wording
from events.domain.review import Reviewed, Scrutiny
from events.domain.trail import Left, Trail, carried
from events.text.splice import Splice
from events.text.unwriting import Unwriting

REASON = "Undo of another writer's changes"


@dataclass(frozen=True, kw_only=True)
class Undoing:
    now: Procedure
    wording: Wording | None = None  # for a new version
    visibility: Visibility | None = None
    retires: bool = False
    was_approved: bool = False  # exactly this wording
    rests_on_withheld: bool = False  # a version that keys were never served
    is_all_served: bool = True  # no version in question is or was kept from keys, so they may see the diff
    left: tuple[Left, ...] = ()

    @property
    def actions(self) -> tuple[Literal["retire", "rewrite", "relabel"], ...]:
        if self.retires:
            return ("retire",)
        return (*(("rewrite",) if self.wording else ()), *(("relabel",) if self.visibility else ()))


def without(trail: Trail[Procedure]) -> Undoing:
    now, steps = trail.now, list(trail.walk())
    if not now.live:
        by_them = any(isinstance(change.event, Retired) and not change.stays for change in trail.changes)
        return Undoing(now=now, left=(Left("retired"),) if by_them and not trail.is_their_own else ())
    states = list(trail.states())
    editions = {state.version: state.newest for state in states}  # each with the last verdict on it
    served = {state.version for state in states if state.served and state.served.version == state.version}
    common = Undoing(now=now, is_all_served=served == editions.keys() and not any(map(_is_withheld, editions.values())))
    staying = [after.version for change, _, after in steps if change.stays and isinstance(change.event, Revised)]
    if trail.start is None:
        return replace(common, left=(Left("edited"),)) if staying else replace(common, retires=True)
    wording, visibility = trail.start.newest.wording, trail.start.visibility
    text = Unwriting(wording.content.encode())
    for (_, _, stays), before, after in steps:
        assert before is not None
        old, new = before.newest.wording, after.newest.wording
        text.apply(Splice.between(old.content.encode(), new.content.encode()), stays=stays)
        if stays:
            visibility = carried(visibility, before.visibility, after.visibility)
            wording = replace(
                wording,
                name=carried(wording.name, old.name, new.name),
                description=carried(wording.description, old.description, new.description),
                includes=carried(wording.includes, old.includes, new.includes),
            )
    content, tangled = text.result()
    if not content.strip():
        return replace(common, left=(Left("edited"),))
    wording = replace(wording, content=content.decode(), reason=None)
    return replace(
        common,
        wording=None if _says(now.newest, wording) else wording,
        visibility=None if visibility == now.visibility else visibility,
        was_approved=bool(now.approved and _says(now.approved, wording))
        or any(one.trust.verification == "approved" and _says(one, wording) for one in editions.values()),
        rests_on_withheld=any(_is_withheld(editions[version]) for version in (trail.start.version, *staying)),
        left=tuple(Left("edited", passage.decode()) for passage in tangled),
    )


def decide(undoing: Undoing, scrutiny: Scrutiny, caller: Caller) -> list[Event]:
    """A key's version is judged as its edit would be. A person's has the approval that its wording had."""
    if undoing.retires:
        return [Retired()]
    events: list[Event] = []
    if wording := undoing.wording:
        edit = rules.Edit(**{**vars(wording), "reason": REASON})
        events += rules.decide(undoing.now, rules.Revise(edit), scrutiny)
        if caller.is_person and undoing.was_approved and not scrutiny.flag(wording.content):
            events.append(Reviewed(version=undoing.now.version + 1, verdict="approved"))
    return [*events, VisibilityChanged(visibility=undoing.visibility)] if undoing.visibility else events


def _says(edition: Edition, wording: Wording) -> bool:
    return replace(edition.wording, reason=None) == wording


def _is_withheld(edition: Edition) -> bool:
    return edition.trust.withheld


def as_text(wording: Wording | None) -> bytes:
    """All of a wording, for a diff."""
    if wording is None:
        return b""
    includes = "".join(f"includes: {stream}\n" for stream in wording.includes)
    return f"name: {wording.name}\ndescription: {wording.description}\n{includes}\n{wording.content}\n".encode()
