"""The profile, pins, and memories that a caller supersedes."""

import pytest

from tests.memories.support import MARKER, SECRET, code, for_review, listed, record, say, searched, texts, verdict
from tests.recall.support import ANN, at, recall, turn

ALLERGY = "I am severely allergic to nuts."
BOAT = "The boat is moored at berth 14."
GARDEN = [f"The {plant} in the garden needs pruning." for plant in ("rose", "vine", "hedge", "fig", "plum", "lilac")]


def profile(api, **fields):
    return [(item["reason"], item["record"]["id"]) for item in api.v2("memory/profile", **ANN | fields)["items"]]


def test_a_constraint_has_a_share_of_every_context(api):
    [allergy] = turn(api, say(ALLERGY, timestamp=at("2025-01-01T10:00Z")), session_id="old")
    turn(api, *GARDEN)
    assert profile(api) == [("constraint", allergy)]
    recalled = recall(api, "What needs pruning?", top_k=4, max_chars=260)
    *hits, last = recalled["context"].splitlines()
    assert last == f"- 2025-01-01: {MARKER}{ALLERGY} [always applies]"
    assert len(recalled["context"]) <= 260 and len(hits) == len(recalled["hits"]) == 2
    assert [item["record"]["id"] for item in recalled["profile"]] == [allergy]
    assert ALLERGY not in texts(recalled)

    assert recall(api, "allergies")["context"].count(ALLERGY) == 1
    assert ALLERGY not in recall(api, "What needs pruning?", top_k=4, profile=False)["context"]
    assert ALLERGY not in recall(api, "What needs pruning?", session_id="s")["context"]
    assert code(api, "memory/profile", memory_type="user") == (400, "validation_error")


def test_a_constraint_outlives_what_was_said_beside_it(api):
    both = "I live in Leeds and I am severely allergic to nuts."
    [old] = turn(api, say(both, timestamp=at("2025-01-01T10:00Z")), session_id="old")
    turn(api, say("I moved, so I live in York now.", timestamp=at("2025-06-01T10:00Z")), *GARDEN)
    assert ("constraint", old) in profile(api)
    rule = f"- 2025-01-01: {MARKER}I am severely allergic to nuts. [always applies]"
    for query in ("Where do I live?", "Book a restaurant near where I live.", "What needs pruning?"):
        lines = recall(api, query, top_k=4)["context"].splitlines()
        assert rule in lines
        assert all("[older" in line for line in lines if "Leeds" in line)

    turn(api, say("Good news: I am no longer allergic to nuts.", timestamp=at("2025-09-01T10:00Z")), session_id="new")
    assert rule not in recall(api, "Book a restaurant.")["context"]


def test_a_pin_puts_a_memory_first_and_approves_nothing(server, api, person):
    allergy, boat = turn(api, ALLERGY, BOAT)
    api.done(api.v2("memory/pin", id=boat))
    api.done(api.v2("memory/pin", id=boat))
    assert profile(api) == [("pinned", boat), ("constraint", allergy)]
    assert (record(api, boat)["pinned"], record(api, boat)["verification"]) == (True, "unverified")
    assert profile(server.key(api.workspace, subject="user:bob")) == []

    person.v2("review/reject", id=boat, version=1)  # which the index has yet to hear of
    assert profile(api) == [("constraint", allergy)]
    assert code(api, "memory/pin", id=boat) == code(api, "memory/unpin", id=boat) == (404, "not_found")
    verdict(person, "approve", boat)
    person.done(person.v2("memory/unpin", id=boat))
    assert profile(api) == [("constraint", allergy)]


def test_a_superseded_memory_answers_only_for_the_past(api):
    [london] = turn(api, say("I live in London.", timestamp=at("2025-01-10T10:00Z")), session_id="january")
    [oslo] = turn(api, say("I live in Oslo.", timestamp=at("2025-06-10T10:00Z")), supersedes=[london])
    assert (record(api, london)["status"], record(api, london)["superseded_by"]) == ("superseded", oslo)
    assert "London" not in recall(api, "Where do I live?")["context"]

    past = recall(api, "Where did I live before Oslo?")
    assert f"- 2025-01-10: {MARKER}I live in London. [outdated: replaced on 2025-06-10]" in past["context"].splitlines()
    assert {hit["record"]["id"]: hit["record"]["superseded_by"] for hit in past["hits"]}[london] == oslo
    assert texts(searched(api, "Where did I live before Oslo?")) == ["I live in Oslo."]
    assert code(api, "memory/pin", id=london)[0] == 409
    api.v2("memory/delete", id=london)
    assert "London" not in recall(api, "Where did I live before Oslo?")["context"]


def test_superseding_an_approved_memory_waits_for_approval(api, person):
    [london] = turn(api, "I live in London.")
    verdict(person, "approve", london)
    assert turn(api, "I live in Oslo.", supersedes=[london]) == []
    assert texts(listed(api)) == ["I live in London."]
    [waiting] = for_review(person)
    assert [rival["id"] for rival in waiting["replaces"]] == [london]
    verdict(person, "approve", waiting["id"])
    assert texts(listed(api)) == ["I live in Oslo."]


@pytest.mark.parametrize("named", ["withheld", "another's", "no id"])
def test_supersedes_finds_only_what_the_key_is_served(api, person, named):
    turn(api, SECRET)
    ids = {"withheld": for_review(person)[0]["id"], "another's": turn(api, BOAT, user_id="bob")[0], "no id": "x"}
    body = {"mode": "chat", "user_id": "ann", "messages": [say("I row.")], "supersedes": [ids[named]]}
    assert code(api, "memory/add", **body) == (404, "not_found")
    api.settle()
    assert texts(listed(api, user_id="ann")) == []
