from dataclasses import replace

import pytest

from events.domain.model import Kind, Place
from events.domain.procedures.model import ProcedureCreated, Retired, Revised, VisibilityChanged, Wording
from events.domain.procedures.rules import (
    Create,
    Edit,
    ProcedureRetired,
    Revise,
    decide,
    decide_retirement,
    decide_verdict,
)
from events.domain.review import Case, Reviewed, Scrutiny, Trust
from events.errors import Invalid, NotFound, VersionConflict
from tests.rules.support import ANN, KEY, SECRET, A, given

BOT = Place("", "agent:bot")
SHIP = Wording(name="ship", description="", content="Tag, then deploy.")
CREATED = ProcedureCreated(place=BOT, visibility="private", wording=SHIP, trust=Trust())
APPROVED = Reviewed(version=1, verdict="approved")
REVISED = Revised(wording=replace(SHIP, content="Just deploy."), trust=Trust())


def procedure(*events):
    return given(Kind.PROCEDURE, CREATED, *events)


def test_creating():
    edit = Edit(name="ship", content=SHIP.content)
    assert decide(None, Create(BOT, edit), Scrutiny()) == [CREATED]
    with pytest.raises(Invalid, match="only a procedure that an agent owns"):
        decide(None, Create(ANN, edit), Scrutiny())


def test_a_revision_keeps_what_it_leaves_out():
    assert decide(procedure(), Revise(Edit(content="Just deploy."), "team"), Scrutiny()) == [
        REVISED,
        VisibilityChanged(visibility="team"),
    ]


@pytest.mark.parametrize("field", ["name", "description", "content", "reason"])
def test_every_text_is_screened(field):
    [event] = decide(procedure(), Revise(Edit(**{field: SECRET})), Scrutiny())
    assert event.trust.withheld


def test_a_revision_after_a_rejection_builds_on_the_approved_version():
    rejected = procedure(APPROVED, REVISED, Reviewed(version=2, verdict="rejected"))
    [event] = decide(rejected, Revise(Edit(name="release")), Scrutiny())
    assert event.wording == replace(SHIP, name="release")


def test_refused_revisions():
    with pytest.raises(ProcedureRetired):
        decide(procedure(Retired()), Revise(Edit(name="x")), Scrutiny())
    with pytest.raises(VersionConflict):
        decide(procedure(REVISED), Revise(Edit(name="x"), expected_version=1), Scrutiny())


def test_retiring_happens_once_and_not_to_another_agent_s():
    assert decide_retirement(procedure(), KEY) == [Retired()]
    assert decide_retirement(procedure(Retired()), KEY) == []
    with pytest.raises(NotFound):
        decide_retirement(procedure(), replace(KEY, subject="agent:other"))


def test_behind_a_newer_version_the_approved_one_can_only_be_rejected():
    case, rejected = Case(A, procedure(APPROVED, REVISED)), Reviewed(version=1, verdict="rejected")
    assert decide_verdict(case, rejected) == (SHIP.content, [(A, rejected)], "approved")
    with pytest.raises(VersionConflict):
        decide_verdict(case, APPROVED)
