import pytest

from events.domain.memories.events import Forgotten, Revived, Superseded, Supported, Updated
from events.domain.memories.model import name_of
from events.domain.memories.rules import Correct, Forget, Namesake, decide, decide_verdict
from events.domain.review import REPLACES_REJECTED, Case, Reviewed, Scrutiny, Trust
from events.errors import NotFound, VersionConflict
from tests.rules.support import KEY, PERSON, SECRET, A, B, learned, memory, said

OSLO, LIMA = "I live in Oslo.", "I live in Lima."
APPROVED, REJECTED = Reviewed(version=1, verdict="approved"), Reviewed(version=1, verdict="rejected")


def test_a_correction_loses_the_approval():
    assert decide(memory(learned(OSLO), APPROVED), Correct(LIMA, Scrutiny()), KEY) == [
        Updated(content=LIMA, trust=Trust(), name=name_of("", LIMA))
    ]


def test_a_correction_is_screened_and_frees_nothing():
    [secret] = decide(memory(learned(OSLO)), Correct(SECRET, Scrutiny()), KEY)
    assert secret.trust.withheld
    assert decide(memory(learned(OSLO), REJECTED), Correct(LIMA, Scrutiny()), KEY) == [
        Updated(content=LIMA, trust=Trust(flag=REPLACES_REJECTED), name=name_of("", OSLO))
    ]


def test_a_correction_into_another_memory_s_words_takes_its_withholding_and_not_its_name():
    command = Correct(LIMA, Scrutiny(), Namesake(Trust(flag="a secret"), is_another=True))
    assert decide(memory(learned(OSLO)), command, KEY) == [Updated(content=LIMA, trust=Trust(flag="a secret"), name="")]


def test_a_correction_of_another_version_or_of_an_ended_memory_is_refused():
    with pytest.raises(VersionConflict):
        decide(memory(learned(OSLO)), Correct(LIMA, Scrutiny(), expected_version=2), KEY)
    with pytest.raises(NotFound):
        decide(memory(learned(OSLO), Forgotten()), Correct(LIMA, Scrutiny()), KEY)


def test_only_a_person_forgets_a_withheld_memory():
    withheld = memory(learned(OSLO), REJECTED)
    assert decide(withheld, Forget(), PERSON) == [Forgotten()]
    with pytest.raises(NotFound):
        decide(withheld, Forget(), KEY)


def test_approval_ends_what_it_replaces_unless_that_was_said_again_since():
    newer = memory(learned(LIMA, replaces=(B,), support=said(days=1)))
    assert decide_verdict(Case(A, newer, {B: memory(learned(OSLO))}), APPROVED).decisions == [
        (A, APPROVED),
        (B, Superseded(by=A, on="2026-03-02")),
    ]
    again = memory(learned(OSLO), Supported(support=said(days=2)))
    assert decide_verdict(Case(A, newer, {B: again}), APPROVED).decisions == [(A, APPROVED)]


def test_rejection_brings_back_what_it_superseded_unless_that_was_learned_afresh():
    newer, older = memory(learned(LIMA, replaces=(B,))), {B: memory(learned(OSLO), Superseded(by=A))}
    assert decide_verdict(Case(A, newer, older), REJECTED).decisions == [
        (A, REJECTED),
        (B, Revived(name=name_of("", OSLO))),
    ]
    assert decide_verdict(Case(A, newer, older, displaced=[B]), REJECTED).decisions == [(A, REJECTED)]


def test_a_verdict_on_a_version_that_was_replaced_is_refused():
    with pytest.raises(VersionConflict):
        decide_verdict(Case(A, memory(learned(OSLO), Updated(content=LIMA, trust=Trust(), name=""))), APPROVED)
