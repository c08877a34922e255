"""What the model's facts become."""

from memfold_client import Memory
from tests.dashboard.support import Pages, words
from tests.fake_llm import fact, facts, forget
from tests.memories.support import MARKER, add, for_review, listed, record, say, searched, texts, verdict
from tests.recall.support import ANN, at, is_anywhere, recall, reply, served, turn

LEEDS, PORTO = "The user lives in Leeds.", "The user lives in Porto."
MAY, JUNE = at("2023-05-08T09:00+00:00"), at("2023-06-20T09:00+00:00")


def profile(api):
    return [item["record"]["content"].removeprefix(MARKER) for item in api.v2("memory/profile", **ANN)["items"]]


def test_facts_of_one_batch_supersede_each_other_and_are_dated(api, llm):
    moved = fact(PORTO, sources=["Porto"], supersedes=["f2"], topic="home city", **{"from": "2023-06"})
    llm.script(facts(moved, fact(LEEDS, sources=["Leeds"], **{"from": "2019"})))
    [porto] = add(api, say("In Leeds since 2019.", timestamp=MAY), say("Now it's Porto.", timestamp=JUNE))
    [leeds] = api.v2("memory/history", id=porto)["supersedes"]
    dates = [[record(api, one)[name] for name in ("topic", "valid_from", "valid_until")] for one in (leeds, porto)]
    assert dates == [[None, "2019", "2023-06"], ["home city", "2023-06", None]]
    assert "Leeds" not in recall(api, "Where do I live?")["context"]


def test_an_old_conversation_that_is_stored_late_becomes_the_past(api, llm):
    llm.script(facts(fact(PORTO)), facts(fact(LEEDS, supersedes=["Porto"])))
    add(api, say("I live in Porto.", timestamp=JUNE))
    assert add(api, say("I live in Leeds.", timestamp=MAY)) == [] and texts(listed(api)) == [PORTO]
    assert "Leeds" in recall(api, "Where did I live in May 2023?")["context"]


def test_a_fact_is_found_by_how_it_may_be_asked_for_which_is_never_shown(api, llm):
    llm.script(facts(fact("The user is at Globex.", topic="employer", questions=["Who pays my salary?"]), fact(PORTO)))
    add(api, "Globex, in Porto.")
    found = searched(api, "salary", method="lexical")
    assert texts(found) == ["The user is at Globex."] and "salary" not in str(found)


def test_a_standing_constraint_is_in_the_profile_until_it_lapses(api, llm):
    rule, lapsed = "The user wants prices in zloty.", "The user must not drive."
    llm.script(facts(fact(rule, standing=True), fact(lapsed, standing=True, until="2023-05")))
    add(api, "Zloty please, and no driving until the end of May.")
    assert profile(api) == [rule]


def test_the_words_stand_behind_their_facts_and_share_their_fate(api, person, server, llm):
    said = "We got a beagle, from a farm near Zwettl."
    llm.script(facts(fact("The user has a beagle.")))
    [beagle] = add(api, said, reply("A beagle will need long walks."))
    assert texts(listed(api)) == texts(searched(api, "Zwettl")) == ["The user has a beagle."]
    assert said in texts(recall(api, "Zwettl farm"))
    verdict(person, "reject", beagle)
    assert served(api) == [] and recall(api, "Zwettl farm")["hits"] == []
    verdict(person, "approve", beagle)
    assert len(served(api)) == 3
    api.v2("memory/delete", id=beagle, hard=True)
    assert not is_anywhere(server, person, "Zwettl") and not is_anywhere(server, person, "beagle")


def test_a_short_answer_is_read_with_the_question_of_the_call_before(api, llm):
    llm.script(facts(), facts(fact("The user smokes.", sources=["Yes", "smoke"])))
    turn(api, "I need insurance.", reply("Do you smoke?", id="q"))
    [smokes] = add(api, say("Yes", id="a"), session_id="s")
    passages = [(one["text"], one["learn"]) for one in llm.requests[1].data["passages"]]
    assert passages == [("I need insurance.", False), ("Do you smoke?", False), ("Yes", True)]
    assert record(api, smokes)["source_message_ids"] == ["a", "q"]


def test_what_the_assistant_did_is_recalled_as_its_own_and_overrules_nothing(api, person, llm):
    booked = "The assistant booked a table at Taberna for 8 pm."
    llm.script(facts(fact(LEEDS)), facts(fact(booked, sources=["Taberna"], supersedes=["Leeds"], standing=True)))
    add(api, "I live in Leeds.")
    assert add(api, "Book dinner.", reply("Done: Taberna at eight.")) == []
    [hit] = [
        hit["record"] for hit in recall(api, "Which table did you book?")["hits"] if booked in hit["record"]["content"]
    ]
    assert hit["role"] == "assistant" and texts(listed(api)) == [LEEDS] and booked not in profile(api)

    person.v2("workspace/policy", remember_assistant=False)
    add(api, "Book lunch.", reply("Done: Cantina at one."))
    assert llm.requests[-1].learned == ["Book lunch."]


def test_a_request_to_forget_waits_for_a_person(api, person, llm):
    llm.script(facts(fact(LEEDS)), forget("Leeds"), forget("Leeds"))
    [leeds] = add(api, "I live in Leeds.")
    for answer, left in (("reject", [LEEDS]), ("approve", [])):
        assert add(api, "Please forget where I live.") == [] and texts(listed(api)) == [LEEDS]
        [request] = [item for item in for_review(person, states=["flagged"]) if item["asks_to_forget"]]
        assert [one["id"] for one in request["replaces"]] == [leeds] and "forgotten" in request["reason"]
        assert f"Approving it deletes {LEEDS}" in words(Pages(person, api.workspace).get("review"))
        verdict(person, answer, request["id"])
        assert texts(listed(api)) == left
    assert recall(api, "Leeds")["hits"] == []


def test_a_workspaces_instructions_reach_the_model(api, person, llm):
    pages = Pages(person, api.workspace)
    form = {"write_allowance": "", "retrieval_allowance": "", "allowance_period": "day"}
    assert "Keep <order> numbers." in words(
        pages.post("policy", **form, extraction_instructions="Keep <order> numbers.\r\n")
    )
    with Memory(url=api.url, api_key=api.key) as memory:
        assert memory.workspace.policy().extraction_instructions == "Keep <order> numbers.\n"
    add(api, "Order 7 is late.")
    assert "Keep <order> numbers." in llm.requests[0].body["messages"][0]["content"]
    for bad in ("x" * 2001, "a\0b"):
        assert person.post("/api/v2/workspace/policy", json={"extraction_instructions": bad}).status_code in (400, 422)
