"""Ways in which erased words came back or stayed readable, each with the smallest history that shows it."""

import random
import threading
from uuid import UUID

import pytest

from events.domain.files.model import Deleted, Moved
from events.domain.files.rules import Put
from events.domain.model import MEMFOLD, Place
from memfold.settings import Settings
from memfold.wiring import run_with_core
from tests.canaries import canaries_in, new_canary, sentence, stored
from tests.erasure.world import ok
from tests.fake_llm import plausible
from tests.harness import PATIENCE, eventually
from tests.timeline.support import mark, remember


@pytest.fixture
def api(running):
    running.worker.resume()
    return running.deployment.workspace()


@pytest.fixture
def text(request):
    return sentence(new_canary(random.Random(request.node.name)), 1)


def add(api, *turns, **more):
    """A turn is the user's text, or a whole message."""
    messages = [{"role": "user", "content": turn} if isinstance(turn, str) else turn for turn in turns]
    return api.v2("memory/add", mode="chat", user_id="ann", messages=messages, **more)


def reply(text):
    return {"role": "assistant", "content": text}


def listed(running, api):
    running.worker.resume()
    api.settle()
    found = api.v2("memory/list", memory_type="user", user_id="ann", include_assistant=True)["items"]
    return sorted(memory["content"].removeprefix("[unverified] ") for memory in found)


def places_of(running, text):
    [canary] = canaries_in(text)
    return stored(running.deployment).get(canary)


def test_a_queued_repeat_is_erased_with_the_memory_and_other_words_are_still_learned(running, api, text):
    memory, other = remember(api, text), "I row on the lake every morning. " * 15
    running.worker.pause()
    add(api, text.upper(), reply("That is a fine name for one."), "I live in Oslo.")
    add(api, f"{text}\n\n{other}")
    api.v2("memory/delete", id=memory, hard=True)
    assert places_of(running, text) is None
    assert listed(running, api) == ["I live in Oslo.", other.strip()]
    assert remember(api, text), "it can be said anew"


def test_a_repeat_that_waits_for_the_language_model_is_erased_too(running_with_model, llm, text):
    running, answer = running_with_model, threading.Event()
    running.worker.resume()
    api = running.deployment.workspace()
    memory, asked = remember(api, text), len(llm.requests)
    llm.script(lambda request: answer.wait(PATIENCE) and plausible(request))
    add(api, text, reply("That is a fine name for one."))
    eventually(lambda: len(llm.requests) > asked, "the model to be asked")
    api.v2("memory/delete", id=memory, hard=True)
    answer.set()
    assert (listed(running, api), places_of(running, text)) == ([], None)


@pytest.mark.parametrize("question_goes_first", [False, True])
def test_the_same_words_from_another_speaker_or_to_another_question_are_no_repeat(running, api, question_goes_first):
    ana = {"role": "user", "name": "Ana", "content": "I am allergic to nuts."}
    memories = api.done(add(api, ana, reply("Do you own a canoe?"), "Yes"))["memory_ids"]
    running.worker.pause()
    add(api, ana | {"name": "Ben"})
    for question in ("Do you own a canoe?", "Do you own a tent?"):
        add(api, reply(question), session_id=question)
        add(api, "Yes", session_id=question)
    for memory in memories if question_goes_first else memories[::-1]:  # the question is the reply to Ana
        api.v2("memory/delete", id=memory, hard=True)
    canoe = ["Do you own a canoe?", "Do you own a canoe? — Yes"] if question_goes_first else []
    assert listed(running, api) == [*canoe, "Do you own a tent?", "Do you own a tent? — Yes", "I am allergic to nuts."]


@pytest.mark.parametrize("ending", ["deleted", "superseded", "rolled back"])
def test_a_copy_that_ended_earlier_is_erased_too(running, api, text, ending):
    start = mark()
    [first] = api.done(add(api, text, reply(f"Good: {text}"), session_id="s"))["memory_ids"]
    if ending == "deleted":
        api.v2("memory/delete", id=first)
    elif ending == "superseded":
        api.done(add(api, "I sold the boat.", supersedes=[first]))
    else:
        api.v2("history/rollback", user_id="ann", at=start)
    second = remember(api, text)
    assert second != first
    api.v2("memory/delete", id=second, hard=True)
    assert places_of(running, text) is None


def test_an_erased_reply_does_not_tie_the_next_one_to_the_message_before_it(running, api, text):
    [memory] = api.done(add(api, text, reply("A fine name for a boat."), session_id="s"))["memory_ids"]
    found = api.v2("memory/list", memory_type="user", user_id="ann", include_assistant=True)["items"]
    api.v2("memory/delete", id=next(one["id"] for one in found if one["id"] != memory), hard=True)
    api.done(add(api, "I live in Oslo.", reply("The fjord is close by, then."), session_id="s"))
    api.v2("memory/delete", id=memory, hard=True)
    assert listed(running, api) == ["I live in Oslo.", "The fjord is close by, then."]


def test_erasing_an_ended_copy_spares_the_live_memory(running, api, text):
    api.v2("memory/delete", id=(first := remember(api, text)))
    remember(api, text)
    api.v2("memory/delete", id=first, hard=True)
    assert listed(running, api) == [text]


@pytest.mark.parametrize("others", [[], ["I live in Oslo."]])
def test_a_retry_does_not_store_an_erased_message_again(running, api, text, others):
    first = add(api, text, *others, idempotency_key="k")
    api.v2("memory/delete", id=api.done(first)["memory_ids"][0], hard=True)
    again = add(api, text, *others, idempotency_key="k")
    assert again == first | {"idempotent_replay": True, "status": again["status"]}
    assert (listed(running, api), places_of(running, text)) == (others, None)


@pytest.mark.parametrize("moved_by_release", [False, True])
def test_what_a_document_taught_stays_its_subjects_and_goes_with_her(running, api, text, moved_by_release):
    bob = running.deployment.key(api.workspace, subject="user:bob")
    doc = ok(api.post("/v1/documents?entity_id=ann&extract_facts=true&wait=0", content=text))["doc_id"]
    [fact] = ok(api.get("/v1/documents?kind=fact"))["documents"]
    if moved_by_release:  # version 0.1 moved the fact too, in the write that replaced the text
        move_with_its_document(running.deployment, api.workspace, doc, fact["doc_id"])
    else:
        ok(api.put(f"/v1/documents/{doc}?entity_id=bob&wait=0", content="Bob rows."))
        assert not canaries_in(bob.post("/api/v2/workspace/export").text)
        assert bob.post("/api/v2/history/read", json={"id": fact["doc_id"], "version": 1}).status_code == 404
    api.v2("subjects/erase", user_id="ann")
    assert places_of(running, text) is None
    assert bob.get(f"/v1/documents/{doc}/download").text == "Bob rows."


def move_with_its_document(deployment, workspace, doc, fact):
    async def work(tx):
        heads, place = await tx.lock_all([UUID(doc), UUID(fact)]), Place("", "user:bob")
        put = Put(place=place, max_bytes=100, content=b"Bob rows.")
        tx.add(heads[UUID(fact)], Moved(place=place), Deleted())
        tx.add(heads[UUID(doc)], Moved(place=place, revises=False), *put(heads[UUID(doc)].state))

    run_with_core(Settings(**deployment.settings), lambda core: core.log.transact(workspace, MEMFOLD, work))


def test_erasing_a_partition_takes_what_a_document_said_while_it_was_there(running, api, text):
    doc = ok(api.post("/v1/documents?partition=eu&extract_facts=true&wait=0", content=text))["doc_id"]
    ok(api.put(f"/v1/documents/{doc}?wait=0", content="Moved on."))
    ok(api.post(f"/v1/documents/{doc}/move?wait=0", json={"expect_partition": "eu", "to_partition": "us"}))
    ok(running.deployment.key(api.workspace, partition="us").delete("/v1/partitions/eu"))
    assert api.v2("history/read", id=doc, version=1)["content"] == text
    ok(api.delete("/v1/partitions/eu"))
    assert places_of(running, text) is None
    assert api.get(f"/v1/documents/{doc}/download").text == "Moved on."
