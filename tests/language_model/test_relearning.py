"""Adding, changing and removing the model."""

import json

from tests.dashboard.support import Pages, words
from tests.fake_llm import FakeLLM, content, error, fact, facts
from tests.harness import eventually
from tests.memories.support import SECRET, add, code, listed, record, texts, verdict
from tests.recall.support import recall, reply, send, served


def reworded(prefix):
    def answer(request):
        learned = [one for one in request.data["passages"] if one["learn"] and one["role"] == "user"]
        return content(
            json.dumps({"facts": [{"text": prefix + one["text"], "sources": [one["id"]]} for one in learned]})
        )

    return answer


def test_a_model_that_is_added_later_rewords_only_what_nobody_has_ruled_on(deploy):
    with FakeLLM() as llm:
        server, model = deploy(), {"llm_url": llm.url, "llm_model": "small"}
        worker = server.start_worker()
        server.start_api(**model)
        api = server.workspace()
        person = server.person(api.workspace)
        said = {name: f"I am {name}." for name in ("plain", "approved", "pinned", "edited", "deleted", "erased", "old")}
        ids = dict(zip(said, add(api, *said.values(), SECRET), strict=True))
        add(api, "I am new.", reply("Welcome, newcomer."), supersedes=[ids["old"]])
        add(api, "I am Bob.", user_id="bob")
        verdict(person, "approve", ids["approved"])
        api.v2("memory/pin", id=ids["pinned"])
        api.v2("memory/update", id=ids["edited"], content="I was corrected.", expected_version=1)
        api.v2("memory/delete", id=ids["deleted"])
        api.v2("memory/delete", id=ids["erased"], hard=True)
        worker.kill()
        worker = server.start_worker(**model)

        def relearn(*options):
            return server.cli("relearn", "--entity", "ann", *options, url=api.url, api_key=api.key).stdout

        assert "Would send 5 messages" in (counted := relearn("--dry-run")) and "Skipped: 5" in counted
        assert llm.requests == []
        llm.default = reworded("Fact: ")
        relearn()
        shown = [one["text"] for request in llm.requests for one in request.data["passages"]]
        assert shown == ["I am plain.", "I am approved.", "I am pinned.", "I am new.", "Welcome, newcomer."]
        kept = ["I am approved.", "I am pinned.", "I was corrected."]
        again = [f"Fact: I am {name}." for name in ("approved", "new", "pinned", "plain")]
        assert sorted(texts(listed(api, user_id="ann"))) == [*again, *kept]
        assert (record(api, ids["approved"])["verification"], record(api, ids["pinned"])["pinned"]) == (
            "approved",
            True,
        )
        assert "I am plain." in served(api) and texts(listed(api, user_id="bob")) == ["I am Bob."]

        # Another model: a fact that it finds again keeps its id, the others go, and the words and replies stay.
        [plain] = [one["id"] for one in listed(api)["items"] if one["content"].endswith("Fact: I am plain.")]
        llm.default = lambda request: (
            facts(fact(again[3]))(request) if "I am plain." in request.learned else facts()(request)
        )
        pages = Pages(person, api.workspace)
        assert "It would read 6 messages" in words(pages.post("relearn"))
        pages.post("relearn", go="1")
        api.settle()
        assert sorted(texts(listed(api))) == [again[3], *kept] and record(api, plain)["status"] == "active"
        assert {"I am new.", "Welcome, newcomer."} <= set(served(api))
        api.done(api.v2("memory/delete", id=plain))
        assert "plain" not in recall(api, "I am plain.")["context"]

        # With the model taken away, what waited for it is learned in its own words.
        llm.default = error(429, headers={"Retry-After": "60"})
        write = send(api, "I keep bees.", user_id="cy")
        eventually(lambda: api.get(f"/api/v2/tasks/{write['task_id']}").json()["data"]["error"])
        worker.stop()
        server.start_worker()
        api.done(write)
        assert texts(listed(api, user_id="cy")) == ["I keep bees."]
        assert "sound" in server.cli("verify").stdout


def test_a_key_relearns_only_what_it_may_change(api, server, llm):
    add(api, "I am Ann.")
    add(api, "I am Bob.", user_id="bob")
    anns = server.key(api.workspace, ["write", "admin"], subject="user:ann")
    assert anns.v2("memory/relearn", dry_run=True)["messages"] == 1
    assert code(anns, "memory/relearn", user_id="bob") == (403, "forbidden")
    assert code(server.key(api.workspace), "memory/relearn") == (403, "forbidden")
    assert api.done(api.v2("memory/relearn", user_id="nobody"))


def test_relearning_needs_a_model(workerless):
    assert code(workerless.workspace(), "memory/relearn")[0] == 409
