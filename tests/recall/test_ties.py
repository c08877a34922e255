"""A reply, and whatever else holds a memory's words, is hidden and erased with it."""

import pytest

from tests.memories.support import SECRET, code, for_review, listed, record, verdict
from tests.recall.support import is_anywhere, recall, reply, send, served, turn
from tests.transfer.support import export, load

FACT = "My locker code is 48151 at the Zanzibar gym."
ECHO = "Got it, Zanzibar is noted down."
LATER = "As you said, your locker code is 48151."
ASKED, UNRELATED = "Remind me of things.", "Stretch before you lift."


def chat(api):
    [fact] = turn(api, FACT)
    turn(api, reply(ECHO))
    turn(api, ASKED, reply(LATER), reply(UNRELATED), session_id="later")
    return fact


def test_replies_go_and_return_with_the_memory(server, api, person):
    fact = chat(api)
    everything = served(api)
    assert len(everything) == 5

    api.v2("memory/delete", id=fact)
    assert served(api) == [ASKED, UNRELATED]
    assert "48151" not in recall(api, "locker code")["context"]
    assert b"Zanzibar is noted" not in export(api) and b"As you said" not in export(api)
    assert (for_review(person), listed(api)["withheld_count"]) == ([], 0)
    api.v2("history/restore", id=fact)
    assert served(api) == everything

    verdict(person, "reject", fact)
    turn(api, "And again?", reply("Sure: locker code 48151, Zanzibar gym."), session_id="third")
    assert served(api) == ["And again?", ASKED, UNRELATED]
    copy = server.workspace()
    load(server.person(copy.workspace), export(person))
    assert served(copy) == served(api)
    verdict(person, "approve", fact)
    assert len(served(api)) == 7


def test_replies_go_and_return_with_an_undo_of_the_memory(server, api):
    made = api.v2("keys/create", name="first")
    turn(server.client(made["key"]), FACT)
    turn(api, ASKED, reply(LATER), reply(UNRELATED), session_id="later")
    everything = served(api)
    undone = api.v2("history/undo", key_id=made["key_id"], since=1_600_000_000_000)
    assert served(api) == [ASKED, UNRELATED]
    api.v2("history/undo", task_id=undone["task_id"])
    assert served(api) == everything


def test_the_reply_to_a_withheld_message_waits_with_it(api, person):
    [*ids] = turn(api, SECRET, reply("I have saved that for you."))
    assert (ids, served(api)) == ([], [])
    [flagged] = for_review(person)
    [hidden] = for_review(person, states=["unverified"], include_assistant=True)
    assert (hidden["availability"], bool(hidden["reason"])) == ("withheld", True)
    assert code(api, "memory/get", id=hidden["id"]) == (404, "not_found")
    verdict(person, "approve", flagged["id"])
    assert "I have saved that for you." in served(api)


def test_a_reply_is_outdated_once_its_message_is_corrected(api):
    fact, _ = turn(api, "I drive a Saab.", reply("A Saab is a sturdy car to drive."))
    api.done(api.v2("memory/update", id=fact, content="I drive a Volvo.", expected_version=1))
    assert "Saab" not in recall(api, "What car do I drive?")["context"]


@pytest.mark.parametrize("remembered", [True, False])
def test_erasing_a_memory_erases_the_reply(server, api, person, remembered):
    person.v2("workspace/policy", remember_assistant=remembered)
    [fact] = turn(api, "My ferret is called Quixlebub.")
    turn(api, reply("What a name, Vrondelmark!"))
    turn(api, ASKED, reply(UNRELATED))
    assert is_anywhere(server, person, "Vrondelmark")
    api.v2("memory/delete", id=fact, hard=True)
    assert not is_anywhere(server, person, "Quixlebub") and not is_anywhere(server, person, "Vrondelmark")
    assert served(api) == [ASKED, *[UNRELATED] * remembered]


def test_erasing_a_memory_erases_later_replies_that_restate_it(server, api, person):
    [fact] = turn(api, "My cat Wumbledore sleeps in the sink.")
    turn(api, ASKED, reply("Your cat Wumbledore sleeps in the sink."), reply(UNRELATED), session_id="later")
    api.v2("memory/delete", id=fact, hard=True)
    assert not is_anywhere(server, person, "Wumbledore")
    assert served(api) == [ASKED, UNRELATED]


def test_a_reply_whose_message_was_erased_is_never_learned(api):
    [fact] = turn(api, FACT)
    api.v2("memory/delete", id=fact, hard=True)
    assert turn(api, reply(ECHO)) == []
    turn(api, ASKED, reply(UNRELATED))
    assert served(api) == [ASKED, UNRELATED]


def test_replies_that_still_wait_for_a_worker_are_erased_too(deploy):
    server = deploy()
    worker = server.start_worker()
    server.start_api()
    api = server.workspace()
    [fact] = turn(api, FACT)
    worker.stop()
    send(api, reply(ECHO))
    send(api, ASKED, reply(LATER), reply(UNRELATED), session_id="later")
    api.v2("memory/delete", id=fact, hard=True)
    server.start_worker()
    api.settle()
    assert served(api) == [ASKED, UNRELATED]
    person = server.person(api.workspace)
    assert not is_anywhere(server, person, "Zanzibar") and not is_anywhere(server, person, "code is 48151")
    server.cli("verify")


def test_a_borrowed_question_goes_with_the_reply_that_asked_it(server, api, person):
    _, question = turn(api, "Find me a snack.", reply("Are you allergic to Glorbnuts?"))
    [answer] = turn(api, "Yes")
    verdict(person, "reject", question)
    assert served(api) == ["Find me a snack."]
    assert [item["id"] for item in for_review(person, states=["flagged"])] == [answer]
    person.done(person.v2("memory/delete", id=question, hard=True))
    assert not is_anywhere(server, person, "Glorbnuts")
    assert record(person, answer)["content"] == "Yes"
