from dataclasses import replace

import pytest

from events.domain import restore, rollback
from events.domain.access import Verb
from events.domain.files.model import Deleted, Undeleted
from events.domain.memories.events import Forgotten, Retracted, Revived, Updated
from events.domain.memories.model import name_of
from events.domain.model import Kind
from events.domain.restore import Restore
from events.domain.review import Reviewed, Scrutiny, Trust
from events.domain.rollback import Plan, RollBack, Step
from events.errors import AlreadyExists, Conflict, Forbidden, HistoryPruned, VersionConflict
from tests.rules.support import ANN, KEY, NOW, PERSON, SOURCE, A, B, C, file, given, learned, memory, outline

OSLO = "I live in Oslo."
APPROVED = Reviewed(version=1, verdict="approved")
EDITED = Updated(content="I live in Lima.", trust=Trust(), name="")
COMMAND = RollBack(now=NOW, scrutiny={(Kind.MEMORY, ""): Scrutiny()})


def restoring(now, then, caller=KEY, kind=Kind.PATH_FILE, **fields):
    return restore.decide(now, Restore(kind=kind, then=then, **fields), caller)


def test_an_old_text_returns_as_a_new_version():
    now = file("one", "two")
    after = given(Kind.PATH_FILE, *restoring(now, file("one")), state=now)
    assert (after.content, after.version, after.op) == (b"one", 3, "restore")
    assert restoring(after, file("one")) == []
    with pytest.raises(VersionConflict):
        restoring(now, file("one"), expected_version=1)


def test_a_deleted_file_returns_unless_its_name_is_taken():
    deleted = file("one", then=[Deleted()])
    assert restoring(deleted, file("one")) == [Undeleted()]
    with pytest.raises(AlreadyExists):
        restoring(deleted, file("one"), name_taken=True)


@pytest.mark.parametrize(("caller", "trust"), [(PERSON, Trust("approved")), (KEY, Trust())])
def test_only_a_person_s_restore_brings_back_an_approval(caller, trust):
    now, then = memory(learned(OSLO), APPROVED, EDITED), memory(learned(OSLO))
    assert restoring(now, then, caller, Kind.MEMORY) == [Updated(content=OSLO, trust=trust, name=name_of("", OSLO))]


def test_a_deleted_memory_returns_but_not_a_fact_that_no_source_says():
    then = memory(learned(OSLO))
    assert restoring(memory(learned(OSLO), Forgotten()), then, kind=Kind.MEMORY) == [Revived(name=name_of("", OSLO))]
    with pytest.raises(Conflict, match="Restore its source"):
        restoring(memory(learned(OSLO), Retracted(source=SOURCE)), then, kind=Kind.FACT)


def step(stream, now, then, kind=Kind.PATH_FILE):
    return Step(stream, kind, now, then)


def plan_of(*steps):
    plan = Plan()
    for one in steps:
        plan.add(one, one.stream.hex)
    return plan


def test_a_rollback_rewrites_deletes_and_undeletes():
    steps = [
        step(A, file("one", "two"), file("one")),
        step(B, file("new"), None),
        step(C, file("old", then=[Deleted()]), file("old")),
    ]
    assert outline(rollback.decide(steps, COMMAND, KEY)) == [
        (A, "restored"),
        (B, "deleted"),
        (C, "undeleted"),
    ]


def test_a_memory_learned_again_gives_its_name_back_to_the_one_that_returns():
    first, second = memory(learned(OSLO), Forgotten()), memory(learned(OSLO))
    steps = {A: step(A, first, memory(learned(OSLO)), Kind.MEMORY), B: step(B, second, None, Kind.MEMORY)}
    command = replace(COMMAND, namesakes={(Kind.MEMORY, second.place): (B, second)})
    ended, returned = rollback.decide([steps[one] for one in plan_of(*steps.values()).order], command, KEY)
    assert (ended.stream, ended.event.ending) == (B, "deleted")
    assert (returned.stream, returned.event.ending, returned.event.name) == (A, None, first.place.name)


def test_refused_rollbacks():
    plan = plan_of(step(A, file("new"), None))
    with pytest.raises(Forbidden, match="delete"):
        plan.require_verbs(replace(KEY, verbs=frozenset([Verb.READ, Verb.WRITE])))
    with pytest.raises(VersionConflict):
        rollback.check(plan, expected_version=plan.version + 1)
    with pytest.raises(AlreadyExists):
        rollback.check(plan, taken=[(Kind.PATH_FILE, ANN)])
    with pytest.raises(HistoryPruned):
        rollback.check(replace(plan, pruned=1))
    rollback.check(replace(plan, pruned=1), expected_version=plan.version, skip_pruned=True)
    assert rollback.decide([step(A, file("new"), None)], COMMAND, KEY) == [(A, Deleted())]
