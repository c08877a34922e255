"""What a key's export leaves out of the items that it holds: all that no other route would hand that key."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self
from uuid import UUID

from events.domain.files.model import File, Written
from events.domain.memories.model import Learned, Memory, RolledBack, Superseded, Support, Supported, Updated
from events.domain.messages.model import Messages, MessagesAppended, MessagesStored
from events.domain.model import Event, State
from events.domain.procedures.model import Procedure, ProcedureCreated, Revised, Wording
from events.domain.review import Reviewed, Trust
from events.text.splice import Splice

LEFT_OUT = "[withheld]"
NO_WORDING = Wording(name=LEFT_OUT, description="", content=LEFT_OUT)
NO_TRUST = Trust(flag="its text was left out of an export")
NOBODY = UUID(int=0)


def mentioned(value: Event | State | None) -> tuple[UUID, ...]:
    """The other memories or procedures that it names."""
    match value:
        case Learned():
            return value.replaces
        case Superseded():
            return (value.by,)
        case RolledBack(superseded_by=UUID() as successor):
            return (successor,)
        case Memory():
            return (*value.replaces, value.superseded_by or NOBODY)
        case ProcedureCreated() | Revised():
            return value.wording.includes
        case Procedure():
            return value.shown.wording.includes
    return ()


@dataclass(frozen=True)
class Redaction:
    """Of one item."""

    hidden: Collection[int] = ()  # the versions that were still withheld when they were replaced
    last: int | None = None  # the version that a procedure serves: later ones are pending
    blank: bool = False  # every version of a file is exported empty

    @classmethod
    def of(cls, state: State, verdicts: Collection[Reviewed], flagged: Collection[int]) -> Self:
        """For a procedure, it takes its verdicts in order and the versions that were flagged when written."""
        if isinstance(state, Memory):
            served = {revision.version for revision in (*state.earlier, state.revision) if not revision.trust.withheld}
            return cls(set(range(1, state.version)) - served)
        if isinstance(state, Procedure):
            withheld = dict.fromkeys(flagged, True) | {one.version: one.verdict == "rejected" for one in verdicts}
            return cls({version for version in withheld if withheld[version]}, state.shown.version)
        return cls()

    def drops(self, event: Event | None, version: int) -> bool:
        about = event.version if isinstance(event, Reviewed) else version if isinstance(event, Revised) else 0
        return self.last is not None and about > self.last

    def event(self, event: Event, version: int, known: Collection[UUID]) -> Event:
        """`known` are those of the items that it mentions which the key may know of."""
        changes: dict[str, Any] = {}
        match event:
            case Written() if self.blank:
                changes = {"splice": Splice(0, 0, b"")}
            case MessagesStored() | MessagesAppended():
                changes = {"messages": (None,) * len(event.messages)}
            case Learned():
                changes = {"replaces": _among(event.replaces, known), "support": self._support(event.support)}
                changes |= {"place": replace(event.place, name="")} if self.hidden else {}
            case Supported():
                changes = {"support": self._support(event.support)}
            case Superseded():
                changes = {"by": _or_nobody(event.by, known)}
            case RolledBack():
                supports = tuple(map(self._support, event.supports))
                changes = {"supports": supports, "superseded_by": _or_nobody(event.superseded_by, known)}
            case ProcedureCreated() | Revised():
                changes = {"wording": _including(event.wording, known)}
        if self.hidden and hasattr(event, "name"):  # a memory's name is a digest of its text
            changes["name"] = ""
        if version in self.hidden and isinstance(event, Learned | Updated):
            changes |= {"content": LEFT_OUT, "trust": NO_TRUST}
        elif version in self.hidden and isinstance(event, ProcedureCreated | Revised):
            changes |= {"wording": NO_WORDING, "trust": NO_TRUST}
        return replace(event, **changes)

    def state(self, state: State, known: Collection[UUID]) -> State:
        match state:
            case File() if self.blank:
                return replace(state, content=b"")
            case Messages():
                return replace(state, messages=(None,) * len(state.messages))
            case Memory():
                hidden = state.version in self.hidden
                return replace(
                    state,
                    place=replace(state.place, name="") if self.hidden else state.place,
                    content=LEFT_OUT if hidden else state.content,
                    trust=NO_TRUST if hidden else state.trust,
                    supports=tuple(map(self._support, state.supports)),
                    earlier=tuple(revision for revision in state.earlier if revision.version not in self.hidden),
                    replaces=_among(state.replaces, known),
                    superseded_by=_or_nobody(state.superseded_by, known),
                )
            case Procedure():
                shown = replace(state.shown, wording=_including(state.shown.wording, known))
                approved = shown if state.approved else None
                return replace(state, version=shown.version, updated_at=shown.at, newest=shown, approved=approved)
        return state

    def _support(self, support: Support) -> Support:
        return replace(support, quote=None) if self.hidden else support


def _among(streams: tuple[UUID, ...], known: Collection[UUID]) -> tuple[UUID, ...]:
    return tuple(stream for stream in streams if stream in known)


def _or_nobody(stream: UUID | None, known: Collection[UUID]) -> UUID | None:
    return stream if stream is None or stream in known else NOBODY


def _including(wording: Wording, known: Collection[UUID]) -> Wording:
    return replace(wording, includes=_among(wording.includes, known))
