"""Procedures, on the read side. One that is shared belongs to every subject."""

from typing import Any

from events.domain.access import Caller
from events.domain.model import Kind
from events.domain.procedures.model import Procedure
from events.domain.review import Trust
from events.store import conditions
from events.store.conditions import Condition
from events.store.head import Head
from projections.kinds.view import Citation, ReviewedView

TEAM = "team"  # the subject under which shared procedures are indexed; no real subject is spelt so
OPENING_CHARACTERS = 2000  # how much of the content is searched


class Procedures(ReviewedView[Procedure]):
    kinds = searched = (Kind.PROCEDURE,)
    table = "procedures"
    kind_sql = "'procedure'"
    pending_sql = "t.pending_version IS NOT NULL"

    def row(self, head: Head[Procedure]) -> dict[str, Any]:
        procedure = head.state
        return {
            "visibility": procedure.visibility,
            "pending_version": procedure.pending_version,
            "verification": procedure.newest.trust.verification,
            "size": len(procedure.newest.wording.content.encode()),
        }

    def entry(self, head: Head[Procedure]) -> dict[str, Any] | None:
        procedure = head.state
        if not procedure.served:
            return None
        wording = procedure.served.wording
        return {
            "subject": TEAM if procedure.visibility == "team" else procedure.place.subject,
            "text": f"{wording.name}\n{wording.description}\n\n{wording.content[:OPENING_CHARACTERS]}",
        }

    def citation(self, head: Head[Procedure], start: int) -> Citation:
        shown = head.state.shown
        return Citation(f"procedure {shown.wording.name}", shown.at, shown.trust)

    def searched_subjects(self, caller: Caller, subject: str | None) -> list[str] | None:
        owner = caller.subject or subject
        return None if owner is None else [TEAM, owner] if subject in (None, owner) else [TEAM]

    def listed(self, caller: Caller, subject: str | None) -> Condition:
        condition, parameters = conditions.within(caller, "t", None)
        if caller.subject is not None:
            condition += " AND (visibility = 'team' OR subject = %(bound_to)s)"
        if subject:
            condition += " AND (visibility = 'team' OR subject = %(subject)s)"
        return condition, {**parameters, "subject": subject, "bound_to": caller.subject}

    def trust(self, state: Procedure) -> Trust:
        return state.newest.trust

    def is_pending(self, state: Procedure) -> bool:
        return bool(state.pending_version)
