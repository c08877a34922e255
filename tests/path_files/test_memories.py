"""Notes, conversations, sources and recall, through the vendor's SDK."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import httpx
import pytest
from geniffy import AsyncGeniffy, BadRequestError, NotFoundError

from tests.fake_llm import FakeLLM, cut_off, fact, facts
from tests.harness import PATIENCE
from tests.path_files.support import known, learned, refusal, sdk_for, texts

TEA, RENT = "I prefer green tea.", "The rent is 900 euros."
LUMEN = "Priya Nair signs the Lumen renewal, and it comes up in March."


def user(content, **more):
    return {"role": "user", "content": content, **more}


def test_a_note_is_learned_and_recalled(sdk):
    assert sdk.context_full("anything")["empty"] and "do not guess" in sdk.context("anything")
    assert sdk.ask("Who signs?").answer is None
    added = sdk.memories.add(f"{LUMEN}\n\n{TEA}", title="Call\nnotes", said_at=date(2023, 5, 8), labels={"k": "v"})
    source = learned(sdk, added)
    assert (source.facts, source.external_id, source.labels, len(source.id)) == (2, None, {"k": "v"}, 32)
    best = sdk.search("who approves the contract renewal")[0]
    assert (best.text, best.said_at, best.source.id) == (LUMEN, "2023-05-08T00:00:00Z", source.id)
    assert sdk.context("Lumen", limit=1) == f"- {LUMEN}  [Call notes, 2023-05-08]"
    answer = sdk.ask("Who signs the Lumen renewal?")
    assert (answer.answer, texts(answer.memories), answer.message) == (LUMEN, [LUMEN], None)
    unknown = sdk.ask("What is the capital of Peru?")
    assert (unknown.answer, unknown.memories, bool(unknown.message)) == (None, [], True)
    assert texts(sdk.search("Lumen", kind="pref")) == texts(sdk.memories.list(kind="pref").memories) == [TEA]
    assert sdk.memories.list(kind="pref").counts["all"] == len(sdk.search("Lumen", kind="all")) == 2


def test_the_latest_of_two_answers_wins(sdk):
    for question, statements in {
        "Where do I work?": ["I work at Acme.", "I now work at Globex.", "I work at Initech.", "I work at Acme."],
        "Where do I live?": ["I live in Oslo.", "I moved to Rome."],
        "What are the payment terms?": ["Payment terms are Net 30.", "Payment terms are now Net 45."],
    }.items():
        for month, text in enumerate(statements, 1):
            learned(sdk, sdk.memories.add(text, said_at=date(2024, month, 5)))
            assert sdk.ask(question).answer == text
    learned(sdk, sdk.memories.add("I now have two cats."))
    assert sdk.ask("Where do I work?").answer == "I work at Acme."


def test_messages_are_taken_as_frameworks_hold_them(sdk):
    messages = [
        {"role": "system", "content": "The system prompt is long."},
        {"role": "developer", "content": "Developers wrote this line."},
        user([{"type": "text", "text": TEA}, {"type": "image", "source": {}}], name="Ann", id="m1"),
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"type": "function_call", "name": "look_up", "arguments": "{}"},
        user([{"type": "tool_result", "content": "The tool said this."}]),
        {"role": "model", "parts": [{"text": "Which city do you live in?"}]},
        {"role": "user", "parts": [{"text": "Lisbon"}]},
    ]
    learned(sdk, sdk.memories.add(messages=messages))
    assert {(m.text, m.about) for m in sdk.memories.iter()} == {
        (TEA, "Ann"),
        ("Which city do you live in? — Lisbon", None),
    }
    assert sdk.context("tea", limit=1, with_sources=False) == f"- Ann: {TEA}"


def test_saying_a_thing_again_makes_one_memory(sdk):
    for role in ("user", "assistant", "user"):
        learned(sdk, sdk.memories.add(messages=[{"role": role, "content": "I use vim"}, user("ok"), user("Noted.")]))
    assert list(known(sdk)) == ["I use vim"]


def test_a_session_is_one_source_however_its_turns_arrive(sdk):
    run, turns = sdk.session("run-42", title="Refund agent"), [{"role": "system", "content": "Be brief."}]
    ids = {run.save(turns).id, run.save([*turns, user(TEA)]).id}

    def say(n):
        return sdk.memories.add(messages=[user(f"I bought ticket {n} today.")], session="run-42").id

    with ThreadPoolExecutor(4) as pool:
        ids |= set(pool.map(say, range(6)))
    source = learned(sdk, sdk.sources.get(external_id="run-42"))
    assert (ids, source.title, source.facts) == ({source.id}, "Refund agent", 7)


@pytest.mark.parametrize("form", [lambda *t: {"text": "\n\n".join(t)}, lambda *t: {"messages": list(map(user, t))}])
def test_an_external_id_updates_its_source(sdk, form):
    first = learned(sdk, sdk.memories.add(**form(TEA, RENT), external_id="t/1", labels={"a": "1"}, title="T"))
    tea = known(sdk)[TEA]
    second = learned(sdk, sdk.memories.add(**form(TEA, LUMEN), external_id="t/1"))
    assert (second.id, second.labels, second.title) == (first.id, {"a": "1"}, "T")
    assert (known(sdk).keys(), known(sdk)[TEA]) == ({TEA, LUMEN}, tea)
    assert sdk.memories.add(**form(TEA, LUMEN), external_id="t/1").status == "learned"
    learned(sdk, sdk.memories.add(**form(TEA, LUMEN), external_id="t/1", labels={"a": "2"}))
    assert (known(sdk, labels={"a": "1"}), known(sdk, labels={"a": "2"})[TEA]) == ({}, tea)
    sdk.sources.delete(external_id="t/1")
    assert (known(sdk), sdk.sources.list().total) == ({}, 0)
    for gone in (lambda: sdk.sources.get(first.id), lambda: sdk.sources.delete(first.id), lambda: sdk.sources.get("x")):
        with pytest.raises(NotFoundError):
            gone()


def test_notes_and_conversations_share_external_ids(sdk):
    learned(sdk, sdk.memories.add(TEA, external_id="x"))
    with pytest.raises(BadRequestError, match="a note has this"):
        sdk.memories.add(messages=[user(RENT)], session="x")
    learned(sdk, sdk.memories.add(messages=[user(RENT)], external_id="x"))
    assert (list(known(sdk)), sdk.sources.list().total) == ([RENT], 1)


def test_one_idempotency_key_adds_one_source(api, sdk):
    def add(text):
        return api.post("/v1/memories", json={"text": text}, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(add, [TEA] * 6))
    assert len({(reply.json()["source"]["id"], reply.json()["task_id"]) for reply in replies}) == 1
    assert (sdk.sources.list().total, refusal(add(RENT))) == (1, (409, "idempotency_key_reused"))


def test_a_batch_fails_item_by_item(api, sdk):
    items = [
        {"text": RENT, "external_id": "a"},
        {"url": "http://127.0.0.1/"},
        {"text": TEA, "space": "ann"},
        {"text": 5},
        {"text": TEA, "space": ""},
        "not an object",
        {"text": LUMEN, "external_id": "a"},
        {"messages": [user(TEA)], "session": "a"},
    ]
    reply = sdk.memories.add_many(items)
    assert [result["error"] and result["error"]["code"] for result in reply["results"]] == [
        *(None, "not_supported", None, "invalid_request", "bad_space", "invalid_request", None, "conflict")
    ]
    assert (reply["added"], reply["failed"]) == (3, 5)
    api.done(reply)
    assert (list(known(sdk)), list(known(sdk.space("ann")))) == ([LUMEN], [TEA])


def test_labels_filter_before_the_cut_and_choose_what_to_delete(api, sdk):
    coffee = [{"text": f"I drink coffee blend {n}.", "labels": {"channel": "chat", "team": "a"}} for n in range(12)]
    others = [
        {"text": RENT, "labels": {"channel": "mail:in", "team": "a"}, "external_id": "rent"},
        {"text": LUMEN, "labels": {"channel": "mail:in", "team": "b"}},
    ]
    api.done(sdk.memories.add_many(coffee + others))
    mail = {"channel": "mail:in"}
    assert set(texts(sdk.search("coffee", limit=2, labels=mail))) == known(sdk, labels=mail).keys() == {RENT, LUMEN}
    assert texts(sdk.search("coffee", labels={"channel": ["mail:in", "fax"], "team": "b"})) == [LUMEN]
    assert sdk.search("coffee", labels={"channel": "fax"}) == []
    assert known(sdk, labels={"channel": ["mail:in", "fax"], "team": "b"}).keys() == {LUMEN}
    assert sdk.ask("Who signs the Lumen renewal?", labels={"team": "a"}).answer is None
    assert len(set(texts(sdk.memories.iter(page_size=5)))) == 14
    newest = sdk.sources.list(limit=2)
    assert ([source.labels["team"] for source in newest.sources], newest.total, newest.next) == (["b", "a"], 14, 2)
    assert (sdk.sources.delete_labelled({"channel": "chat"}), sdk.sources.delete_labelled(mail, keep={"rent"})) == (
        12,
        1,
    )
    assert list(known(sdk)) == [RENT]


def test_bad_input_is_refused_and_nothing_is_stored(api, sdk):
    for body, cause in [
        ({}, "either"),
        ({"text": TEA, "messages": [user(TEA)]}, "either"),
        ({"text": " \n"}, "text"),
        ({"text": "hi \ud83d"}, "text"),
        ({"text": TEA, "title": "\0"}, "title"),
        ({"text": TEA, "said_at": "yesterday"}, "said_at"),
        ({"text": TEA, "said_at": "0001-01-01T00:00+05:00"}, "said_at"),
        ({"text": TEA, "external_id": "file:/a"}, "external_id"),
        ({"text": TEA, "session": "s"}, "session"),
        ({"text": TEA, "expires": 1}, "expires"),
        ({"messages": []}, "messages"),
        ({"messages": [user("a\0")]}, "messages.0.content"),
        ({"messages": [user(5)]}, "messages.0.content"),
        ({"messages": [{"content": TEA}]}, "messages.0.role"),
    ]:
        reply = api.post("/v1/memories", content=json.dumps(body), headers={"Content-Type": "application/json"})
        assert refusal(reply) == (422, "invalid_request") and cause in reply.json()["error"]["message"], body
    for reply in [
        api.post("/v1/search", json={"q": "a\0"}),
        api.post("/v1/search", json={"q": " "}),
        api.post("/v1/context", json={"question": "a", "kind": "other"}),
        api.post("/v1/ask", json={"question": "a", "labels": {"a": []}}),
        api.get("/v1/memories", params={"label": "no-colon"}),
        api.get("/v1/memories", params={"label": "a:\0"}),
        api.get("/v1/memories/" + "9" * 30),
        api.get("/v1/sources", params={"external_id": "\0"}),
        api.delete("/v1/sources"),
        api.delete("/v1/sources", params={"label": "a:b", "older_than": "2024"}),
        api.delete("/v1/files", params={"path": ["/a", "/b"]}),
    ]:
        assert refusal(reply) == (422, "invalid_request"), reply.request.url
    assert sdk.sources.list().total == 0
    assert learned(sdk, sdk.files.put("/nul", "The separator is \0 here.")).facts == 1


def test_what_memfold_lacks_is_refused_in_words(api, sdk):
    absent = [sdk.profile, sdk.brief, sdk.graph, sdk.export, sdk.usage, sdk.keys.list, sdk.keys.create]
    absent += [sdk.sections.list, lambda: sdk.sections.delete(1), lambda: sdk.keys.revoke(1)]
    absent += [lambda: sdk.memories.add_file(b"x"), lambda: sdk.memories.add(url="http://127.0.0.1/")]
    briefing = [sdk.briefing, sdk.now, sdk.episodes, sdk.lessons, sdk.intentions, sdk.memory_health]
    briefing += [lambda: sdk.set_intention(1)]
    for calls, error, code in [
        (absent, BadRequestError, "not_supported"),
        (briefing, NotFoundError, "not_switched_on"),
    ]:
        for call in calls:
            with pytest.raises(error, match="not supported") as refused:
                call()
            assert refused.value.code == code and refused.value.request_id
    assert isinstance(api.get("/v1/search").json()["error"], str)  # the other API's route, in its own envelope


def test_the_async_client(api):
    async def use():
        http = httpx.AsyncClient(timeout=PATIENCE, trust_env=False)
        async with AsyncGeniffy(api.key, base_url=api.url, http_client=http, space=7) as sdk:
            file, said = await asyncio.gather(sdk.files.put("/a", RENT), sdk.session("s").save([user(TEA)]))
            await asyncio.gather(sdk.sources.wait(file.source.id), sdk.sources.wait(said.id))
            assert {memory.text async for memory in sdk.memories.iter()} == {RENT, TEA}
            assert (await sdk.files.move("/a", "/b"), (await sdk.files.get("/b")).text) == (1, RENT)
            assert (await sdk.ask("How much is the rent?")).answer == RENT
            assert ((await sdk.me())["space"], (await sdk.forget_space(7))["sources_removed"]) == ("7", 2)

    asyncio.run(use())


def test_a_language_model_writes_answers_and_reads_only_what_is_new(deploy):
    with FakeLLM() as llm:
        deployment = deploy(llm_url=llm.url, llm_model="fake")
        deployment.start_worker()
        deployment.start_api()
        api = deployment.workspace()
        sdk = sdk_for(api)
        llm.script(facts(fact("The user works at Acme.")))
        learned(sdk, sdk.files.put("/a", "- I work at Acme.\n- This line teaches nothing.\n"))
        api.done(api.post("/v1/files/move", json={"from": "/a", "to": "/b"}))
        assert len(llm.requests) == 1
        llm.script(facts(fact("The user works at Globex.", supersedes=["Acme"])))
        learned(sdk, sdk.files.put("/b", "- I work at Acme.\n- This line teaches nothing.\n- I joined Globex.\n"))
        assert [passage["text"] for passage in llm.requests[1].data["passages"]] == ["I joined Globex."]
        [(text, number)] = known(sdk).items()
        detail = sdk.memories.get(number)
        assert (detail.memory.quote, texts(detail.history)) == ("I joined Globex.", ["The user works at Acme."])

        answer = sdk.ask("Where do I work?")
        [statement] = llm.requests[-1].data["statements"]
        assert statement.startswith(text) and (answer.answer, texts(answer.memories)) == (statement, [text])
        llm.script(*[cut_off()] * 3)
        assert refusal(api.post("/v1/ask", json={"question": "Where do I work?"})) == (502, "memory_unavailable")
