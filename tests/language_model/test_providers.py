"""One call, against a mock with each provider's quirks."""

import asyncio
import json
import socket
import traceback
from datetime import UTC, datetime
from uuid import uuid4

import jsonschema
import pytest
from tokenizers import Tokenizer

from events.domain.memories.gist import Gist
from tests import fake_llm, llama
from tests.fake_llm import FakeLLM, content, error, fact, facts, plausible
from workers.language_model import prompts
from workers.language_model.chat import Chat
from workers.language_model.failures import ExtractionFailed, Misconfigured, ModelOut
from workers.language_model.model import LanguageModel
from workers.language_model.provider import Provider
from workers.language_model.windows import Known, Passage, Window

KEY = "key-zebra-771"
APRIL = datetime(2023, 4, 3, tzinfo=UTC)
ASKED = Passage(part="q", text="Any news?", role="assistant", learn=False)
SAID = Passage(part="a", text="I now work at Globex", role="user", speaker="Ana", said_at=APRIL)
ACME = Known(uuid4(), "Ana works at Acme.", APRIL)
GLOBEX = "Ana works at Globex."
GOOD = {"text": GLOBEX, "sources": ["p2"]}
REPLY = json.dumps({"facts": [GOOD]})


@pytest.fixture
def llm():
    with FakeLLM() as server:
        yield server


def model_at(url, **settings):
    return LanguageModel(Chat(Provider(**{"url": url, "model": "small", "api_key": KEY} | settings)))


def distil(model, passages=(ASKED, SAID), known=(ACME,)):
    model = model_at(model) if isinstance(model, str) else model
    return asyncio.run(model.distil(Window.opening(passages, model.provider, "").knowing(known)))


def refusal(message, status=400):
    return error(status, json.dumps({"error": {"message": message}}))


def test_a_fact_cites_its_passages_and_contradicts_only_what_it_was_shown(llm):
    about = {"topic": "employer", "questions": ["Where do I work?"], "from": "2023-04", "until": "soon"}
    llm.script(facts(fact(GLOBEX, sources=["news", "Globex"], supersedes=["Acme", "k9"], **about)))
    [found] = distil(llm.url)
    assert (found.text, found.sources, found.contradicts) == (GLOBEX, (SAID, ASKED), (ACME,))
    assert found.gist == Gist(topic="employer", questions=("Where do I work?",), valid_from="2023-04")
    [request] = llm.requests
    assert (request.headers["authorization"], request.body["model"]) == (f"Bearer {KEY}", "small")
    assert request.data["passages"][1]["said_at"] == "Monday 2023-04-03 00:00"
    assert "Globex" not in request.body["messages"][0]["content"]


def test_the_prompts_example_fits_the_schema_that_is_sent(llm):
    distil(llm.url)
    [request] = llm.requests
    example = next(line for line in request.body["messages"][0]["content"].splitlines() if line.startswith("{"))
    jsonschema.validate(json.loads(example), request.body["response_format"]["json_schema"]["schema"])


@pytest.mark.parametrize(
    "repeat", [fact("Acme employs Ana.", repeats="Acme"), fact("ana works at acme", supersedes=["Acme"])]
)
def test_a_known_fact_comes_back_in_the_known_words(llm, repeat):
    llm.script(facts(repeat))
    assert [(found.text, found.repeats, found.contradicts) for found in distil(llm.url)] == [(ACME.text, ACME, ())]


def test_nothing_is_learned_from_context_alone(llm):
    llm.script(facts(fact("There is news.", sources=["news"])))
    assert distil(llm.url) == []


@pytest.mark.parametrize(
    ("taken", "refused"),
    [
        pytest.param("json_schema", None, id="LM Studio and Anthropic refuse json_object"),
        pytest.param("json_object", refusal("This response_format type is unavailable now"), id="no schema"),
        pytest.param("json_object", refusal("response_format: Input should be 'text'", 500), id="no schema, as 500"),
        pytest.param(None, refusal("Unknown field", 422), id="no JSON mode"),
    ],
)
def test_it_finds_the_format_that_the_server_takes_and_keeps_to_it(llm, taken, refused):
    def format_of(request):
        return request.body.get("response_format", {}).get("type")

    llm.default = lambda request: plausible(request) if format_of(request) == taken else refused
    model = model_at(llm.url)
    assert len(distil(model)) == 1
    asked = len(llm.requests)
    assert len(distil(model)) == 1 and len(llm.requests) == asked + 1


def test_openais_reasoning_models_get_their_own_field_for_the_limit(llm):
    llm.script(refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."))
    distil(model_at(llm.url, reply_tokens=900))
    first, second = (request.body for request in llm.requests)
    assert first.pop("max_tokens") == second.pop("max_completion_tokens") == 900 and first == second


def test_extra_fields_are_added_and_null_takes_one_out(llm):
    distil(model_at(llm.url, api_key=None, extra={"temperature": 0, "response_format": None}))
    [request] = llm.requests
    assert (sorted(request.body), request.body["temperature"]) == (
        ["max_tokens", "messages", "model", "temperature"],
        0,
    )
    assert "authorization" not in request.headers


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_azures_address_keeps_its_query(ending):
    with FakeLLM("/v1/deployments/gpt/chat/completions?api-version=2024-10-21") as azure:
        assert len(distil(f"{azure.url}/deployments/gpt{ending}?api-version=2024-10-21")) == 1
        assert azure.requests[0].headers["api-key"] == KEY


@pytest.mark.parametrize(
    "written",
    [
        f'<think>Maybe {{"facts": []}}? No: [p2] says {{more.</think>\n{REPLY}',
        f"Here is the JSON [as asked]:\n```json\n{REPLY}\n```\nAnything else?",
        [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": REPLY[:9]}, {"text": REPLY[9:]}],
        json.dumps([GOOD]),
        json.dumps({"facts": GOOD, "forget": None}),
        json.dumps({"facts": [GOOD | {"repeats": [], "supersedes": None, "category": None, "questions": "Where?"}]}),
        json.dumps({"facts": [GOOD | {"sources": "p2", "standing": "no", "from": 2023, "until": "2023-02-31"}]}),
        json.dumps({"facts": [{"text": "Made up.", "sources": ["p9"]}, "words", {"sources": ["p2"]}, GOOD]}),
    ],
)
def test_the_usable_facts_of_an_untidy_reply_are_kept(llm, written):
    llm.script(content(written))
    assert [(found.text, found.category) for found in distil(llm.url)] == [(GLOBEX, "fact")]


def test_one_id_may_stand_for_a_list_and_odd_characters_are_made_storable(llm):
    llm.script(content(json.dumps({"facts": [GOOD | {"supersedes": "k1", "text": "Globex\0\ud800"}]})))
    assert [(found.text, found.contradicts) for found in distil(llm.url)] == [("Globex\ufffd\ufffd", (ACME,))]


@pytest.mark.parametrize(
    "text",
    [
        "We talked about the allotment for a while, and the leeks. ",
        "我们昨天讨论了新的项目计划。",
        "4f9c-07 x_1=[3,5]; ",
        "Мы обсудили план. ",
    ],
)
@pytest.mark.parametrize("context_tokens", [2816, 4096, 8192])
def test_a_request_fits_the_context_even_of_a_small_vocabulary(llm, text, context_tokens):
    tokenizer = Tokenizer.from_pretrained(llama.SMALLEST)
    passages = [Passage(part=str(n), text=(text * 40)[:500], role="user", said_at=APRIL) for n in range(40)]
    known = [Known(uuid4(), f"{n} {text * 2}", APRIL) for n in range(96)]
    distil(model_at(llm.url, context_tokens=context_tokens, reply_tokens=512), passages, known)
    [request] = llm.requests
    sent = sum(len(tokenizer.encode(message["content"])) + 5 for message in request.body["messages"])
    assert request.data["known"] and sent + request.body["max_tokens"] <= context_tokens


def test_a_long_note_goes_in_windows_that_shrink_when_a_reply_is_cut_off(llm):
    llm.default = lambda request: fake_llm.cut_off() if len(request.data["passages"]) > 11 else plausible(request)
    passages = [Passage(part=str(n), text=f"Fact {n}") for n in range(50)]
    found = asyncio.run(model_at(llm.url).distil_all(passages, ""))
    assert [one.sources for one in found] == [(passage,) for passage in passages]


def test_answers(llm):
    llm.script(content('```json\n{"answer": "At Acme."}\n```'), fake_llm.answer(None), fake_llm.answer(42))
    model = model_at(llm.url, context_tokens=2048, reply_tokens=512)
    givens = [ACME.text], [ACME.text], ["word " * 600] * 9, []
    assert [asyncio.run(model.answer("Where?", given)) for given in givens] == ["At Acme.", None, "42", None]
    assert [len(request.data["statements"]) for request in llm.requests] == [1, 1, 2]
    assert llm.requests[0].body["messages"][0]["content"] == prompts.ANSWER.instructions


@pytest.mark.parametrize(
    ("reply", "cause", "context"),
    [
        (fake_llm.rate_limited(7), "rate_limit", {"retry_after": 7}),
        (fake_llm.rate_limited("Mon, 03 Apr 2023 00:00:00 GMT"), "rate_limit", {"retry_after": 0}),
        (fake_llm.rate_limited("soon"), "rate_limit", {}),
        (error(429, '{"error": {"code": "insufficient_quota"}}'), "quota", {}),
        (refusal("Your credit balance is too low"), "quota", {}),
        (error(402), "quota", {}),
        (error(529), "server_error", {}),
        (error(200, '{"error": {"code": 502, "message": "Provider returned error"}}'), "server_error", {}),
        (error(200, '{"error": {"code": 429}}'), "rate_limit", {}),
        (error(200, '{"error": "overloaded"}'), "server_error", {}),
        (error(200, '{"choices": [{"error": {"code": 503}, "message": {"content": "{"}}]}'), "server_error", {}),
        (error(200, headers={"Content-Length": "99"}), "server_error", {}),
        (fake_llm.time_out(), "timeout", {}),
    ],
)
def test_an_outage_has_a_cause(llm, reply, cause, context):
    llm.script(reply)
    with pytest.raises(ModelOut) as raised:
        distil(model_at(llm.url, timeout=0.3 if reply.hangs else 30))
    assert (raised.value.cause, raised.value.context) == (cause, context)


def test_a_wrong_port_is_an_outage():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(ModelOut, match="cannot be reached"):
            distil(f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (fake_llm.cut_off(), "cut off"),
        (fake_llm.cut_off("stop"), "not valid JSON"),
        (content(REPLY[:-2] + ', {"text": "Ana wor'), "not valid JSON"),
        (content("[" * 50_000), "not valid JSON"),
        (content(None), "not valid JSON"),
        (content("", "content_filter"), "content filter"),
        (content('{"facts": ["Globex"]}'), "No fact"),
        (facts(fact("Globex", sources=["made up"])), "No fact"),
        (error(200, "<html>Globex"), "MEMFOLD_LLM_URL"),
        (error(401, f"bad key {KEY} for Globex"), "HTTP 401.*MEMFOLD_LLM_API_KEY"),
        (error(400, '[{"error": {"message": "Please pass a valid API key"}}]'), "MEMFOLD_LLM_API_KEY"),
        (refusal("model 'small' not found", 404), "MEMFOLD_LLM_MODEL"),
        (refusal("This model's maximum context length is 4096 tokens: Globex"), "MEMFOLD_LLM_CONTEXT_TOKENS"),
        (refusal("Request too large for this model, on tokens per min", 429), "MEMFOLD_LLM_CONTEXT_TOKENS"),
        (error(307, headers={"Location": "/v1/chat/completions"}), "HTTP 307"),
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
    with pytest.raises(Misconfigured, match="malformed") as raised:
        distil(model_at(llm.url, api_key=KEY + "\n"))
    assert KEY not in "".join(traceback.format_exception(raised.value))
