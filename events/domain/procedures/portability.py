"""A procedure in an export."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from events.domain.model import Event
from events.domain.portability import LEFT_OUT, NO_TRUST, Portability, Redaction, Rescreen, among
from events.domain.procedures.model import Procedure, ProcedureCreated, Revised, Wording
from events.domain.review import Reviewed

NO_WORDING = Wording(name=LEFT_OUT, description="", content=LEFT_OUT)


@dataclass(frozen=True)
class _Served(Redaction[Procedure]):
    """Versions after the `last` are pending."""

    hidden: Collection[int] = ()  # those that are withheld

    def drops(self, event: Event | None, version: int) -> bool:
        about = event.version if isinstance(event, Reviewed) else version if isinstance(event, Revised) else 0
        return self.last is not None and about > self.last

    def event(self, event: Event, version: int, known: Collection[UUID]) -> Event:
        if not isinstance(event, ProcedureCreated | Revised):
            return event
        if version in self.hidden:
            return replace(event, wording=NO_WORDING, trust=NO_TRUST)
        return replace(event, wording=_including(event.wording, known))

    def state(self, state: Procedure, known: Collection[UUID]) -> Procedure:
        shown = replace(state.shown, wording=_including(state.shown.wording, known))
        approved = shown if state.approved else None
        return replace(state, version=shown.version, updated_at=shown.at, newest=shown, approved=approved)


def _including(wording: Wording, known: Collection[UUID]) -> Wording:
    return replace(wording, includes=among(wording.includes, known))


class ProcedurePortability(Portability[Procedure]):
    def contents(self, state: Procedure) -> dict[str, Any]:
        return {**vars(state.shown.wording), **vars(state.shown.trust), "visibility": state.visibility}

    def redaction(self, state: Procedure, events: Sequence[tuple[int, Event]], *, raw: bool) -> Redaction[Procedure]:
        withheld = {}
        for version, event in events:
            if isinstance(event, ProcedureCreated | Revised):
                withheld[version] = event.trust.withheld
            elif isinstance(event, Reviewed):
                withheld[event.version] = event.verdict == "rejected"
        return _Served(last=state.shown.version, hidden={version for version in withheld if withheld[version]})

    def mentioned(self, value: Event | Procedure) -> tuple[UUID, ...]:
        if isinstance(value, Procedure):
            return value.shown.wording.includes
        return value.wording.includes if isinstance(value, ProcedureCreated | Revised) else ()

    def screened_event(self, event: Event, before: Procedure | None, rescreen: Rescreen) -> Event:
        if not isinstance(event, ProcedureCreated | Revised):
            return event
        version, inherited = (before.version + 1, before.newest.trust) if before else (1, None)
        return replace(event, trust=rescreen(version, event.trust, event.wording.texts, inherited))
