from uuid import UUID

import pytest

from events.domain.memories.events import Forgotten, Retracted, Superseded, Supported
from events.domain.memories.learning import CONTRADICTS_APPROVED, Finding, Identity, Learn, decide
from events.domain.model import Kind
from events.domain.policy import Policy
from events.domain.review import HELD_BY_POLICY, REPEATS_REJECTED, Reviewed, Scrutiny, Trust
from tests.rules.support import ANN, NOW, SOURCE, A, learned, memory, new_ids, outline, said

NEW = UUID(int=100)
OSLO, LIMA = "I live in Oslo.", "I live in Lima."


def found(text, **fields):
    defaults = {"speaker": "", "category": "fact", "confidence": 0.9, "support": said("1:b", days=1), "flag": None}
    return Finding(text=text, **defaults | fields)


def when(memories, *findings, **fields):
    identities = (Identity(stream, stream.int) for stream in new_ids())
    command = Learn(
        source=SOURCE, kind=Kind.MEMORY, scope=ANN, findings=findings, identities=identities, now=NOW, **fields
    )
    return decide(memories, command)


def test_new_words_are_learned_and_their_repeat_supports_them():
    first, again = when({}, found(OSLO), found("i live in oslo"))
    assert first == (NEW, learned(OSLO, number=100, support=said("1:b", days=1)))
    assert again == (NEW, Supported(support=said("1:b", days=1)))


def test_words_that_were_deleted_are_learned_afresh_unless_they_were_withheld():
    assert outline(when({A: memory(learned(OSLO), Forgotten())}, found(OSLO))) == [(NEW, "learned")]
    withheld = memory(learned(OSLO, trust=Trust(flag="a secret")), Forgotten())
    assert outline(when({A: withheld}, found(OSLO))) == [(A, "supported")]


def test_a_contradiction_supersedes():
    new, old = when({A: memory(learned(OSLO))}, found(LIMA, supersedes=(A,)))
    assert new.event.replaces == (A,) and old == (A, Superseded(by=NEW, on="2026-03-02"))


def test_contradicting_an_approved_memory_waits_for_a_person():
    approved = memory(learned(OSLO), Reviewed(version=1, verdict="approved"))
    [(stream, event)] = when({A: approved}, found(LIMA, supersedes=(A,)))
    assert (stream, event.trust, event.replaces) == (NEW, Trust(flag=CONTRADICTS_APPROVED), (A,))


@pytest.mark.parametrize(
    ("flag", "scrutiny", "expected"),
    [
        ("a secret", Scrutiny(), "a secret"),
        (None, Scrutiny(Policy(hold_unverified=True)), HELD_BY_POLICY),
        (None, Scrutiny(rejected=[LIMA]), REPEATS_REJECTED),
    ],
)
def test_withheld_words_end_nothing(flag, scrutiny, expected):
    [(_, event)] = when({A: memory(learned(OSLO))}, found(LIMA, supersedes=(A,), flag=flag), scrutiny=scrutiny)
    assert event.trust == Trust(flag=expected)


def test_a_statement_that_moved_is_supported_before_it_is_retracted():
    assert when({A: memory(learned(OSLO))}, found(OSLO), unsupported={A: ["0:a"]}) == [
        (A, Supported(support=said("1:b", days=1))),
        (A, Retracted(source=SOURCE, parts=("0:a",))),
    ]
