"""Context and answers as facts change, and for questions that name a time."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.path_files.change_cases import HELD_OUT, TUNING
from tests.path_files.support import refusal

JANUARY, JUNE = "2025-01-05", "2025-06-05"


def add(api, *notes):
    """Each is a text, when it was said and, perhaps, a space."""
    items = [dict(zip(("text", "said_at", "space"), note, strict=False)) for note in notes]
    api.done(api.post("/v1/memories/batch", json={"items": items}))


def answer(api, question, **fields):
    return api.post("/v1/ask", json={"question": question, **fields}).json()["answer"]


def context(api, question, **fields):
    return api.post("/v1/context", json={"question": question, **fields}).json()["context"].splitlines()


def test_the_later_value_is_first_and_the_older_is_marked(api):
    add(api, ("I live in London", JANUARY), ("I live in Tromsø", JUNE))
    assert answer(api, "Where do I live?") == "I live in Tromsø"
    assert context(api, "Where do I live?") == [
        f"- I live in Tromsø  [Note, {JUNE}]",
        f"- I live in London [older: a later line may replace it]  [Note, {JANUARY}]",
    ]
    for about_the_past in ("Where did I live in March 2025?", "Where did I live before?", "Where did I use to live?"):
        assert answer(api, about_the_past) == "I live in London", about_the_past


@pytest.mark.parametrize(("notes", "found"), [(TUNING, 11), (HELD_OUT, 7)], ids=["tuning", "held out"])
def test_a_later_value_is_the_answer_and_a_later_remark_is_not(api, notes, found):
    cases = [*notes.changed, *notes.kept]
    add(
        api,
        *((old, JANUARY, f"s{number}") for number, (_, old, _) in enumerate(cases)),
        *((new, JUNE, f"s{number}") for number, (_, _, new) in enumerate(cases)),
    )
    expected = [new for _, _, new in notes.changed] + [old for _, old, _ in notes.kept]
    answers = [answer(api, question, space=f"s{number}") for number, (question, _, _) in enumerate(cases)]
    right = [given == wanted for given, wanted in zip(answers, expected, strict=True)]
    changed, kept = sum(right[: len(notes.changed)]), sum(right[len(notes.changed) :])
    wrong = [(case[0], given) for case, given, good in zip(cases, answers, right, strict=True) if not good]
    print({"changed": changed, "kept": kept}, wrong)
    assert changed >= found and kept >= 12, wrong


def test_yesterday_is_the_day_before_the_question(api):
    now, android = datetime.now(UTC), "Yesterday we decided to drop the Android app."
    add(api, (android, (now - timedelta(days=90)).isoformat()))
    question = "What did we decide yesterday?"
    assert answer(api, question) is None

    launch = "We decided to postpone the launch."
    add(api, (launch, (now - timedelta(days=1)).isoformat()))
    at = {"now": now.isoformat()}
    assert answer(api, question, **at) == launch
    assert context(api, question, with_sources=False, **at)[0] == f"- {launch}"
    assert api.post("/v1/search", json={"q": question, **at}).json()["memories"][0]["text"] == launch
    assert answer(api, question, now=(now - timedelta(days=90)).isoformat()) == android


def test_days_are_those_of_the_speaker_and_the_asker(api):
    dentist, soup, pasta = "I have the dentist tomorrow.", "I cooked soup.", "I cooked pasta."
    add(api, (dentist, "2026-06-01T20:00:00-07:00"), (soup, "2026-06-09T03:00:00Z"), (pasta, "2026-06-09T20:00:00Z"))
    assert context(api, "dentist", limit=1) == [f"- {dentist}  [Note, 2026-06-01]"]
    asked = {"now": "2026-06-10T02:00:00Z", "time_zone": "America/Los_Angeles"}
    assert answer(api, "What did I cook yesterday?", **asked) == soup
    assert answer(api, "What did I cook today?", **asked) == pasta
    assert context(api, "soup", limit=1, **asked) == [f"- {soup}  [Note, 2026-06-08]"]
    assert refusal(api.post("/v1/ask", json={"question": "When?", "time_zone": "Mars"})) == (422, "invalid_request")
