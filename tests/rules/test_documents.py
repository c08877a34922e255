from dataclasses import replace
from uuid import UUID

import pytest

from events.domain.files.document_rules import Delete, Family, Move, SetFacts, Undelete, Update, decide
from events.domain.files.documents import Submission
from events.domain.files.model import EXTRACTED_FROM, Deleted
from events.domain.model import Kind
from events.errors import Busy, Conflict, Forbidden, UseMemoryRoutes
from tests.rules.support import KEY, A, B, C, file, new_ids, outline

TEXT = "Ann drives a Volvo."


def fact(part="1:x", then=()):
    return file(TEXT, name="", attributes={EXTRACTED_FROM: [A.hex, part]}, then=then)


def family(then=(), **fields):
    defaults = {"kind": Kind.DOCUMENT, "extracted": {B: fact()}}
    return Family(id=A, stream=A, file=file(TEXT, name="", then=then), **defaults | fields)


def update(text, entity="ann"):
    unsaid = dict.fromkeys(("title", "content_type", "source", "metadata"))
    return Update(Submission(content=text.encode(), entity=entity, tags=[], **unsaid))


def test_a_new_text_retires_the_facts_and_new_labels_do_not():
    assert outline(decide(family(), update("Ann cycles."), KEY)) == [(B, "deleted"), (A, "replaced")]
    assert outline(decide(family(), update(TEXT), KEY)) == [(A, "described")]


def test_facts_move_with_their_document_within_the_key_s_limits():
    assert outline(decide(family(), Move("eu"), KEY)) == [(B, "moved"), (A, "moved")]
    assert decide(family(), Move(None), KEY) == []
    with pytest.raises(Forbidden):
        decide(family(), update(TEXT, "bob"), replace(KEY, subject="user:ann"))


def test_only_the_facts_of_the_text_that_moves_go_with_it():
    assert outline(decide(family(), update(TEXT, "bob"), KEY))[0] == (B, "moved")
    assert outline(decide(family(), update("Bob cycles.", "bob"), KEY)) == [
        (B, "deleted"),
        (A, "moved"),
        (A, "replaced"),
    ]
    earlier = family(extracted={B: fact("0:x", then=[Deleted()])})
    assert outline(decide(earlier, Move("eu"), KEY)) == [(A, "moved")]


def test_it_comes_back_with_only_the_facts_that_its_deletion_took():
    assert outline(decide(family(), Delete(), KEY)) == [(B, "deleted"), (A, "deleted")]
    facts = {B: fact(then=[Deleted()]), C: fact("1:y", then=[Deleted()])}
    deleted = family([Deleted()], extracted=facts, changed_with_it=[B])
    assert outline(decide(deleted, Undelete(), KEY)) == [(B, "undeleted"), (A, "undeleted")]


def test_extracting_again_keeps_the_facts_that_it_has():
    command = SetFacts({"x": (TEXT,), "z": ("Ann has a dog.",)}, 1, new_ids())
    decisions = decide(family(extracted={B: fact(), C: fact("1:y")}), command, KEY)
    assert outline(decisions) == [(C, "deleted"), (UUID(int=100), "created")]


@pytest.mark.parametrize(
    ("given", "command", "refusal"),
    [
        (family([Deleted()]), Delete(), Conflict),
        (family(), Undelete(), Conflict),
        (family(), SetFacts({}, 2, new_ids()), Busy),
        (family(kind=Kind.MEMORY_FILE), Move("eu"), UseMemoryRoutes),
    ],
)
def test_refusals(given, command, refusal):
    with pytest.raises(refusal):
        decide(given, command, KEY)
