"""Filters, `min_relevance` and `kinds`."""

import pytest

from tests.memories.support import MARKER, code, listed, record, say, searched, texts
from tests.recall.support import ANN, at, recall, reply, turn

TEA, CALL, BUILD = "I prefer green tea.", "The call with Acme is about tea.", "The build server is called teapot."


@pytest.fixture(scope="module")
def filled(server):
    api = server.workspace()
    turn(api, say(TEA, timestamp=at("2026-01-01T10:00Z")), session_id="a", metadata={"app": "shop", "tier": 1})
    turn(api, say(CALL, timestamp=at("2026-02-01T10:00Z")), session_id="b", metadata={"app": "mail", "tier": 3})
    turn(api, say(BUILD, timestamp=at("2026-03-01T10:00Z")), session_id="c")
    turn(api, say(TEA, timestamp=at("2026-01-02T10:00Z")), session_id="c", metadata={"app": "mail"})
    return api


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ({"metadata": {"app": "mail"}}, {TEA, CALL}),
        ({"metadata": {"app": "shop"}}, {TEA}),
        ({"metadata": {"app": "mail", "tier": {"lt": 2}}}, set()),
        ({"metadata": {"tier": {"gte": 2}}}, {CALL}),
        ({"metadata": {"app": {"in": ["shop", "x'; --"]}}}, {TEA}),
        ({"since": at("2026-02-01T10:00Z")}, {CALL, BUILD}),
        ({"since": at("2026-01-15T00:00Z"), "until": at("2026-02-01T10:00Z")}, {CALL}),
        ({"session_id": "c"}, {TEA, BUILD}),
        ({"category": "preference"}, {TEA}),
    ],
)
def test_a_filter_is_applied_before_the_cut(filled, where, wanted):
    assert set(texts(listed(filled, **where))) == wanted
    assert set(texts(searched(filled, "tea", top_k=len(wanted) or 1, **where))) == wanted
    recalled = recall(filled, "tea", top_k=len(wanted) or 1, **where)
    assert set(texts(recalled)) == wanted and recalled["profile"] == []


def test_a_record_has_the_latest_metadata(filled):
    [tea] = listed(filled, category="preference")["items"]
    assert record(filled, tea["id"])["metadata"] == {"app": "mail", "tier": 1}


@pytest.mark.parametrize("metadata", [{"a": None}, {"a": [1]}, {"a": "x" * 5000}, {"a": "\0"}, {"": 1}])
def test_metadata_that_cannot_be_kept_is_refused(filled, metadata):
    body = {"mode": "chat", "user_id": "ann", "messages": [say("I row.")], "metadata": metadata}
    assert code(filled, "memory/add", **body) == (400, "validation_error")


def test_an_unknown_operator_is_refused(filled):
    assert code(filled, "memory/list", **ANN, metadata={"app": {"like": "m%"}}) == (400, "validation_error")


def test_relevance_can_say_that_nothing_fits(filled):
    fitting, unrelated = "What is the build server called?", "Who won the 1998 football cup?"
    assert texts(recall(filled, fitting, min_relevance=0.3))[0] == BUILD
    nothing = recall(filled, unrelated, min_relevance=0.3, profile=False)
    assert (nothing["hits"], nothing["context"]) == ([], "")
    assert recall(filled, unrelated)["hits"][0]["score"] == 2 / 61


def test_kinds_fill_one_context(api):
    turn(api, "Our release train leaves on Thursdays.")
    api.put_file("team.md", "# Release\n\nThe release is frozen at six.\n", "ann")
    api.post("/v1/memories", json={"text": "Ann signs each release."}, headers={"X-Geniffy-Space": "ann"})
    api.v2("procedures/create", name="ship", visibility="team", content="Tag the release, then publish.")
    api.put_file("team.md", "# Release\n\nBob's release notes.\n", "bob")
    api.settle()

    assert [hit["kind"] for hit in recall(api, "release")["hits"]] == ["memory"]
    recalled = recall(api, "release", kinds=["memory", "fact", "memory_file", "procedure"])
    lines = {
        hit["kind"]: line[14:] for hit, line in zip(recalled["hits"], recalled["context"].split("\n"), strict=True)
    }
    assert lines["fact"] == f"{MARKER}Ann signs each release."
    assert lines["memory_file"].endswith("The release is frozen at six. [from file team.md, section Release]")
    assert not lines["memory_file"].startswith(MARKER)
    assert lines["procedure"].startswith(MARKER) and lines["procedure"].endswith("[from procedure ship]")
    assert len(lines) == 4 and "Bob" not in recalled["context"]
    assert len(recall(api, "release", user_id=None, kinds=["memory", "procedure"])["hits"]) == 2

    turn(api, recalled["context"] + "\nI row.")
    assert len(listed(api)["items"]) == 2


def test_a_long_reply_is_cut_to_where_it_answers(api):
    filler = " ".join(f"Step {n} is to tidy shelf {n} in the hall." for n in range(60))
    turn(api, "Plan my move.", say(f"{filler} The van hire firm is Kestrel Vans. {filler}", "assistant"))
    context = recall(api, "Which van hire firm did you suggest?", max_chars=500)["context"]
    [line] = [line for line in context.splitlines() if "The assistant said: …" in line]
    assert "Kestrel Vans" in line and line.endswith("…") and len(context) <= 500


def test_long_replies_leave_room_for_the_hits_below_them(api):
    for stage in ("sowing", "watering", "pruning", "picking", "storing"):
        advice = " ".join(f"Tip {number} on {stage} tomatoes is to keep at it." for number in range(40))
        turn(api, f"Tell me about {stage} tomatoes.", reply(advice), session_id=stage)
    recalled = recall(api, "What did you tell me about tomatoes?", max_chars=3000)
    assert len(recalled["hits"]) == 10 and 2500 < len(recalled["context"]) <= 3000
