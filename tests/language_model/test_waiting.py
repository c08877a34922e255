"""What waits for the model: in which order, at what cost, and what happens when it is out."""

import threading

from tests.dashboard.support import Pages, words
from tests.fake_llm import cut_off, error, fact, facts, plausible, rate_limited, time_out
from tests.harness import eventually
from tests.memories.support import add, listed, searched, texts
from tests.recall.support import is_anywhere, recall, reply, send


def state(api, write):
    return api.get(f"/api/v2/tasks/{write['task_id']}").json()["data"]


def waiting(api, write):
    return eventually(lambda: (task := state(api, write))["error"] and task["status"] == "queued" and task)


def held(gate, answer=plausible):
    return lambda request: gate.wait(30) and answer(request)


def test_an_outage_hides_nothing_says_why_and_ends_at_a_retry(api, person, server, llm):
    llm.default = error(429, '{"error": {"code": "insufficient_quota"}}', {"Retry-After": "3600"})
    first = send(api, "I keep bees.")
    assert "out of quota" in waiting(api, first)["error"] and state(api, first)["attempts"] == 1
    others = [send(api, f"I have {n} hives.", user_id=f"user-{n}") for n in range(6)]
    conversation = api.post("/v1/memories", json={"messages": [{"role": "user", "content": "I sell honey."}]})
    assert all("out of quota" in waiting(api, write)["error"] for write in others)
    eventually(lambda: "I sell honey." in api.post("/v1/context", json={"question": "honey"}).json()["context"])
    assert len(llm.requests) == 1
    assert texts(recall(api, "bees")) == texts(searched(api, "bees", user_id="ann")) == ["I keep bees."]
    assert server.sql("SELECT paused_until < now() + interval '61s' FROM model_outage") == [(True,)]

    assert 'memfold_language_model_out{cause="quota"} 1.0' in server.client("metrics").get("/metrics").text
    assert "out of quota" in server.cli("status").stdout
    pages = Pages(person, api.workspace)
    assert "out of quota or credit (HTTP 429). New facts wait" in words(pages.get("tasks"))

    llm.default = plausible
    pages.post(f"tasks/{first['task_id']}/retry")
    assert server.sql("SELECT FROM model_outage WHERE paused_until > now()") == []
    assert all(api.done(write)["error"] is None for write in (first, *others, conversation))
    assert texts(searched(api, "bees", user_id="ann")) == ["The user said: I keep bees."]
    assert [one["text"] for one in api.get("/v1/memories").json()["memories"]] == ["The user said: I sell honey."]
    assert api.v2("workspace/usage")["language_model"] == {"calls": 8, "input_tokens": 800, "output_tokens": 80}
    metrics = server.client("metrics").get("/metrics").text
    assert 'out{cause="quota"} 0.0' in metrics and 'memfold_language_model_tokens_total{direction="input"}' in metrics


def test_each_window_is_paid_for_once_under_a_rate_limit(api, llm):
    answered = []

    def every_other(request):
        if len(llm.requests) % 2:
            return rate_limited(0.05)
        answered.extend(request.learned)
        return facts()(request)

    llm.default = every_other
    long = " ".join(f"Sentence {n} tells of something else again." for n in range(200))
    said = [f"Message {n}." for n in range(45)]
    add(api, *said, long, "The end.")
    assert " ".join(answered) == " ".join([*said, long, "The end."]) and len(llm.requests) >= 6


def test_subjects_go_side_by_side_and_one_subjects_turns_in_order(api, llm):
    llm.script(held(gate := threading.Event(), facts(fact("The user lives in Oslo."))))
    writes = [send(api, "I live in Oslo.")]
    eventually(lambda: llm.requests)
    writes += [send(api, f"Turn {n}.", session_id=f"s{n}") for n in range(3)]
    api.done(send(api, "I am Bob.", user_id="bob"))
    gate.set()
    for write in writes:
        api.done(write)
    anns = [request for request in llm.requests if request.learned != ["I am Bob."]]
    assert list(dict.fromkeys(one.learned[0] for one in anns)) == ["I live in Oslo.", "Turn 0.", "Turn 1.", "Turn 2."]
    assert len(anns[-1].data["known"]) == 3


def test_a_text_that_never_gets_an_answer_fails_alone(api, llm):
    llm.default = lambda request: time_out() if "Poison." in request.learned else plausible(request)
    poisoned, later = send(api, "Poison."), send(api, "I keep bees.")
    task = api.task(poisoned)
    assert task["status"] == "failed" and "did not answer within 1.5 s" in task["error"]
    api.done(later)
    assert sum("Poison." in request.learned for request in llm.requests) == 3
    assert "Poison." in texts(searched(api, "poison"))


def test_a_server_that_fails_every_call_is_waited_for(api, server, llm):
    llm.default = error(500)
    write = send(api, "I keep bees.")
    eventually(lambda: server.sql("UPDATE model_outage SET paused_until = now()") or len(llm.requests) > 7)
    assert state(api, write)["status"] != "failed" and sum(bool(one.learned) for one in llm.requests) == 2
    llm.default = plausible
    api.done(api.v2("tasks/retry", task_id=write["task_id"]))


def test_a_failed_window_leaves_the_rest_learned_and_a_retry_pays_for_it_alone(api, llm):
    llm.default = lambda request: cut_off() if "Message 0." in request.learned else plausible(request)
    task = api.task(send(api, *(f"Message {n}." for n in range(12))))
    assert (task["status"], len(task["memory_ids"])) == ("failed", 11) and "cut off" in task["error"]
    llm.reset()
    assert len(api.done(api.v2("tasks/retry", task_id=task["task_id"]))["memory_ids"]) == 12
    assert [request.learned for request in llm.requests] == [["Message 0."]]


def test_what_is_erased_or_deleted_during_a_call_does_not_come_back(api, person, server, llm):
    [known] = add(api, "My locker is zebra-771.")
    llm.script(held(gate := threading.Event(), facts(fact("The user's locker, zebra-771, is blue."))))
    write = send(api, "It is blue.", reply("Noted: blue."), "I own a quokka.")
    eventually(lambda: len(llm.requests) == 2)
    [quokka] = [hit["record"]["id"] for hit in recall(api, "quokka")["hits"] if "quokka" in hit["record"]["content"]]
    api.v2("memory/delete", id=known, hard=True)
    api.v2("memory/delete", id=quokka)
    gate.set()
    api.done(write)
    assert texts(listed(api)) == ["The user said: It is blue."]
    assert not is_anywhere(server, person, "zebra-771")
