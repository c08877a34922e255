import asyncio
import socket
import traceback
from datetime import UTC, datetime

import pytest

from events.errors import Unavailable
from tests import fake_llm
from tests.fake_llm import FakeLLM, fact, facts
from workers.extraction import ExtractionFailed, Known, Statement, Turn
from workers.extraction.llm import LanguageModel
from workers.extraction.verbatim import from_note

KEY = "key-zebra-771"
JANUARY, APRIL, JUNE = (datetime(2023, month, 3, tzinfo=UTC) for month in (1, 4, 6))
TURNS = [Turn("q", "assistant", "Any news?"), Turn("a", "user", "I now work at Globex", "Ana", APRIL)]
ACME = Known("m1", "Ana works at Acme.", JANUARY)


@pytest.fixture
def llm():
    with FakeLLM() as server:
        yield server


def distil(url, turns=TURNS, known=(), key=KEY, timeout=30):
    return asyncio.run(LanguageModel(url, "small", key, timeout).distil(turns, roles={"user"}, known=known))


def test_a_fact_cites_its_turns_and_supersedes_only_what_is_known(llm):
    llm.script(facts(fact("Ana works at Globex.", sources=["news", "Globex"], supersedes=["Acme", "m9"])))
    assert distil(llm.url, known=[ACME]) == [
        Statement("Ana works at Globex.", "fact", 0.9, ("a", "q"), "I now work at Globex", ("m1",))
    ]
    [request] = llm.requests
    assert (request.headers["authorization"], request.body["model"]) == (f"Bearer {KEY}", "small")
    assert request.data["passages"][1]["said_at"] == "Monday 2023-04-03T00:00+00:00"
    assert "Globex" not in request.body["messages"][0]["content"]


def test_an_old_turn_does_not_supersede_a_newer_memory(llm):
    llm.script(facts(fact("Ana works at Globex.", supersedes=["Acme"])))
    assert distil(llm.url, known=[Known("m1", ACME.text, JUNE)])[0].supersedes == ()


@pytest.mark.parametrize(
    "repeat", [fact("Acme employs Ana.", repeats="Acme"), fact("ana works at acme", supersedes=["Acme"])]
)
def test_a_known_fact_comes_back_in_the_known_words(llm, repeat):
    llm.script(facts(repeat))
    assert [(found.text, found.supersedes) for found in distil(llm.url, known=[ACME])] == [(ACME.text, ())]


def test_nothing_is_learned_from_other_roles(llm):
    llm.script(facts(fact("There is news.", sources=["news"])))
    assert distil(llm.url) == distil(llm.url, TURNS[:1]) == []
    assert len(llm.requests) == 1


def test_a_long_batch_goes_in_windows_and_each_turn_is_learned_once(llm):
    turns = [Turn(str(n), "user", f"Fact {n} " + "word " * 60) for n in range(50)]
    assert [found.turns for found in distil(llm.url + "/", turns, key=None)] == [(t.key,) for t in turns]
    assert len(llm.requests) == 3
    assert "authorization" not in llm.requests[0].headers


def test_a_fact_from_a_note_quotes_its_statement(llm):
    llm.script(facts(fact("The user is allergic to peanuts.", sources=["peanuts"], category="health")))
    note = from_note("# Allergies\n- dust\n- peanuts")
    assert asyncio.run(LanguageModel(llm.url, "small", None).distil_note(note, known=[])) == [
        Statement("The user is allergic to peanuts.", "fact", 0.9, (), "Allergies: peanuts")
    ]


def test_answers(llm):
    llm.script(fake_llm.content('```json\n{"answer": "At Acme."}\n```'), fake_llm.answer(None))
    model = LanguageModel(llm.url, "small", None)
    answers = [asyncio.run(model.answer("Where?", given)) for given in ([ACME.text], [ACME.text], [])]
    assert answers == ["At Acme.", None, None]
    assert len(llm.requests) == 2


@pytest.mark.parametrize(
    ("reply", "context"),
    [
        (fake_llm.rate_limited(7), {"retry_after": 7}),
        (fake_llm.rate_limited("Mon, 03 Apr 2023 00:00:00 GMT"), {"retry_after": 0}),
        (fake_llm.rate_limited("soon"), {}),
        (fake_llm.error(503), {}),
        (fake_llm.error(200, headers={"Content-Length": "99"}), {}),
    ],
)
def test_an_outage_is_unavailable(llm, reply, context):
    llm.script(reply)
    with pytest.raises(Unavailable) as raised:
        distil(llm.url)
    assert raised.value.context == context


def test_a_time_out_is_unavailable(llm):
    llm.script(fake_llm.time_out())
    with pytest.raises(Unavailable, match="did not answer"):
        distil(llm.url, timeout=0.3)


def test_a_refused_connection_is_unavailable():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="cannot be reached"):
            distil(f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (fake_llm.cut_off(), "cut off"),
        (fake_llm.cut_off("stop"), "not valid JSON"),
        (fake_llm.content('{"facts": ["Globex"]}'), "schema at facts.0"),
        (fake_llm.content(None), "not valid JSON"),
        (facts(fact("Globex", sources=["made up"])), "not given"),
        (fake_llm.error(200, "<html>Globex"), "not valid JSON"),
        (fake_llm.error(401, f"bad key {KEY} for Globex"), "HTTP 401"),
        (fake_llm.error(307, headers={"Location": "/v1/chat/completions"}), "HTTP 307"),
    ],
)
def test_an_unusable_reply_fails_without_leaking(llm, reply, reason):
    llm.script(reply)
    with pytest.raises(ExtractionFailed, match=reason) as raised:
        distil(llm.url)
    logged = "".join(traceback.format_exception(raised.value))
    assert KEY not in logged and "Globex" not in logged
    assert len(llm.requests) == 1


def test_a_malformed_key_fails_without_leaking(llm):
    with pytest.raises(ExtractionFailed, match="malformed") as raised:
        distil(llm.url, key=KEY + "\n")
    assert KEY not in "".join(traceback.format_exception(raised.value))
