"""PyPI's unmodified client against a real server."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from tests.harness import eventually
from tests.mem0.support import ANN, ended, listed, put, refused, texts
from tests.memories import support as native
from tests.memories.support import MARKER, SECRET, say

TRAIN, PEANUTS, CELLO = "I take the night train to Berlin.", "I am allergic to peanuts.", "I play the cello."


def test_ping_names_the_workspace_and_refuses_a_wrong_key(package, api, mem0):
    assert (mem0.project_id, mem0.user_email) == (str(api.workspace), None)
    with pytest.raises(ValueError, match="key"):
        package.MemoryClient(api_key="m0-wrong", host=api.url + "/mem0")


def test_what_is_added_is_what_search_recall_and_the_dashboard_show(api, person, mem0):
    chat = [say("Be brief.", "system"), say(PEANUTS), say("I will leave nuts out of the recipes.", "assistant")]
    ids = {"user_id": "ann", "agent_id": "chef", "app_id": "kitchen", "run_id": "monday"}
    metadata = {"tags": ["food", "health"], "origin": {"page": 3}, "none": None}
    added = mem0.add([*chat, say(CELLO)], **ids, metadata=metadata, timestamp=1_700_000_000)
    assert added["status"] == "PENDING"
    event = ended(mem0, added)
    assert (event["status"], event["event_type"], event["payload"]) == ("SUCCEEDED", "ADD", {})
    assert texts(event) == [PEANUTS, CELLO]

    hit = mem0.search("which foods must they avoid?", filters=ids)["results"][0]
    assert hit == mem0.get(hit["id"]) | {"score": hit["score"]} and 0 < hit["score"] <= 1
    assert hit.items() >= {**ids, "memory": MARKER + PEANUTS, "metadata": metadata}.items()
    assert hit["created_at"] == hit["updated_at"] == "2023-11-14T22:13:20Z"

    recalled = api.v2("memory/recall", memory_type="user", user_id="ann", query="allergies", session_id="monday")
    assert f"2023-11-14: {MARKER}{PEANUTS}" in recalled["context"]
    assert PEANUTS in person.get(f"/w/{api.workspace}/memories/{hit['id']}").text
    native.add(api, TRAIN, session_id="tuesday")
    assert listed(mem0, {**ANN, "run_id": "tuesday"}) == [TRAIN]


def test_without_inference_each_message_is_one_memory_as_it_is(mem0):
    long = "\n\n".join(f"Paragraph {number} is about the garden and its {number} beds." for number in range(60))
    reply = mem0.add([say("ok"), say(long), say("Booked the 9:40.", "assistant")], infer=False, **ANN)
    assert (reply["status"], texts(reply)) == ("SUCCEEDED", ["ok", long, "Booked the 9:40."])
    assert reply["results"][0]["data"] == {"memory": MARKER + "ok"}
    assert [result["event"] for result in mem0.add("ok", infer=False, **ANN)["results"]] == ["NOOP"]
    with refused(400, "8,000"):
        mem0.add("x" * 8001, infer=False, **ANN)


def test_an_agent_alone_is_the_subject_and_learns_from_both_sides(api, mem0):
    ended(
        mem0, mem0.add([say("Always answer in French."), say("The wiki is at wiki.test.", "assistant")], agent_id="b")
    )
    records = native.listed(api, memory_type="agent", agent_id="b")["items"]
    said = {record["content"].removeprefix(MARKER): record["speaker"] for record in records}
    assert said == {"Always answer in French.": "user", "The wiki is at wiki.test.": None}
    assert {(one["user_id"], one["agent_id"]) for one in mem0.get_all(filters={"agent_id": "b"})["results"]} == {
        (None, "b")
    }


def test_paging_and_fields(mem0):
    for day in range(5):
        put(mem0, f"Day {day} was sunny.", timestamp=1_700_000_000 + 86400 * day)
    pages = [mem0.get_all(filters=ANN, page=page, page_size=2) for page in (1, 2, 3, 4)]
    assert [[text[4] for text in texts(page)] for page in pages] == [["4", "3"], ["2", "1"], ["0"], []]
    assert [(page["count"], bool(page["previous"]), bool(page["next"])) for page in pages[:3]] == [
        (5, False, True),
        (5, True, True),
        (5, True, False),
    ]
    assert mem0.client.post(pages[0]["next"], json={"filters": ANN}).json() == pages[1]
    assert mem0.get_all(filters=ANN, fields=["memory"])["results"][0].keys() == {"id", "memory"}


def test_search_honours_its_limits(mem0):
    for text in (TRAIN, PEANUTS, CELLO):
        put(mem0, text)
    every = mem0.search("which instrument do I play?", filters=ANN, rerank=True, latest_only=True)["results"]
    assert every[0]["memory"] == MARKER + CELLO and every[0]["score"] > every[-1]["score"]
    assert texts(mem0.search("which instrument do I play?", filters=ANN, threshold=every[0]["score"])) == [CELLO]
    whole_chat = "Do peanuts grow underground? " * 200 + "Which train goes to Berlin at night? " * 30
    assert texts(mem0.search(whole_chat, filters=ANN, top_k=1)) == [TRAIN]


def test_update_history_and_delete(api, mem0):
    memory = put(mem0, TRAIN, metadata={"class": "second", "seat": 4}, run_id="one")
    before = mem0.get(memory)
    updated = mem0.update(memory, text="I fly to Berlin.", metadata={"class": "first"})
    assert updated["metadata"] == {"class": "first", "seat": 4} == native.record(api, memory)["metadata"]
    assert (updated["run_id"], updated["created_at"]) == ("one", before["created_at"])
    assert listed(mem0, {**ANN, "metadata": {"class": "first"}}) == ["I fly to Berlin."]
    assert listed(mem0, {**ANN, "metadata": {"class": "second"}}) == []
    assert len(native.listed(api, metadata={"class": "first"})["items"]) == 1

    mem0.delete(memory)
    with refused(404, "no such memory"):
        mem0.get(memory)
    old, new = MARKER + TRAIN, MARKER + "I fly to Berlin."
    assert [(one["event"], one["old_memory"], one["new_memory"], one["input"]) for one in mem0.history(memory)] == [
        ("ADD", None, old, []),
        ("UPDATE", old, new, []),
        ("DELETE", new, None, []),
    ]
    api.v2("history/restore", id=memory, version=2)
    assert listed(mem0) == ["I fly to Berlin."]


def test_delete_linked_takes_what_a_memory_superseded(api, mem0):
    first = put(mem0, "I live in Oslo.")
    [second] = native.add(api, "I live in Rome.", supersedes=[first])
    [third] = native.add(api, "I live in Lima.", supersedes=[second])
    assert mem0.get(first)["replaced_by"] == second
    assert mem0.delete(third, delete_linked=True)["cascade_count"] == 2
    with refused(404, "no such memory"):
        mem0.get(first)


def test_a_batch_is_all_or_nothing(mem0):
    one, two = put(mem0, TRAIN), put(mem0, CELLO)
    changes = [{"memory_id": one, "text": "Same words."}, {"memory_id": two, "text": "Same words."}]
    with refused(404, "no such memory"):
        mem0.batch_update([*changes, {"memory_id": str(uuid4()), "text": "Nothing."}])
    with refused(400, "credential"):
        mem0.batch_update([changes[0], {"memory_id": two, "metadata": {"note": SECRET}}])
    with refused(404, "no such memory"):
        mem0.batch_delete([{"memory_id": one}, {"memory_id": "unknown"}])
    assert listed(mem0) == [CELLO, TRAIN]
    mem0.batch_update(changes)
    assert listed(mem0) == ["Same words."] * 2
    mem0.batch_delete([{"memory_id": one}, {"memory_id": two}])
    assert listed(mem0) == []


def test_an_expiration_date_is_the_last_day_and_can_be_changed(api, mem0):
    today, later = (f"{datetime.now(UTC) + timedelta(days):%Y-%m-%d}" for days in (1, 9))
    memory = put(mem0, TRAIN, expiration_date=today)
    assert mem0.get(memory)["expiration_date"] == today
    assert native.record(api, memory)["expires_at"] == 1000 * (
        datetime.fromisoformat(f"{today}T00:00Z").timestamp() + 86400
    )
    assert mem0.update(memory, expiration_date=later)["expiration_date"] == later
    assert mem0.update(memory, expiration_date=None)["expiration_date"] is None
    with refused(400, "expiration_date: it has passed"):
        put(mem0, CELLO, expiration_date="2020-01-01")

    def lasts(*dates):
        text = f"I like the number {uuid4().int % 10**9}."
        return [mem0.get(put(mem0, text, expiration_date=date))["expiration_date"] for date in dates][-1]

    assert [lasts(today, later), lasts(later, today), lasts(today, None), lasts(None, today)] == [
        later,
        later,
        None,
        None,
    ]


def test_an_expired_memory_goes_with_its_reply(api, mem0):
    soon = datetime.now(UTC) + timedelta(seconds=1)
    chat = [say(TRAIN), say("The sleeper leaves at ten.", "assistant")]
    ended(mem0, mem0.add(chat, expiration_date=soon.isoformat(), **ANN))
    eventually(lambda: datetime.now(UTC) > soon)
    assert listed(mem0) == [] == native.listed(api, include_assistant=True)["items"]


def test_the_async_client(package, api):
    async def program():
        async with package.AsyncMemoryClient(api_key=api.key, host=api.url + "/mem0") as client:
            await client.add(CELLO, infer=False, **ANN)
            return texts(await client.search("music", filters=ANN)), texts(await client.get_all(filters=ANN))

    assert asyncio.run(program()) == ([CELLO], [CELLO])


def test_the_rest_is_refused_in_words(mem0):
    memory = put(mem0, TRAIN)
    for call in (
        lambda: mem0.add(CELLO, excludes="music", **ANN),
        lambda: mem0.add(CELLO, custom_instructions="Only food.", **ANN),
        lambda: mem0.add(CELLO, immutable=True, **ANN),
        lambda: mem0.add(CELLO, run_id="one"),
        lambda: mem0.search("train", filters=ANN, show_expired=True),
        lambda: mem0.search("train", filters=ANN, filter_memories=True),
        lambda: mem0.get_all(filters=ANN, top_k=0),
        lambda: mem0.update(memory, timestamp=1_700_000_000),
        lambda: mem0.feedback(memory, "POSITIVE"),
        lambda: mem0.get_summary(ANN),
        lambda: mem0.create_memory_export("{}"),
        lambda: mem0.get_webhooks("one"),
        lambda: mem0.get_profile_settings(),
        lambda: mem0.project.get(),
    ):
        with refused(400, "not supported"):
            call()
    mem0.add(CELLO, enable_graph=False, output_format="v1.1", infer=False, **ANN)
    assert listed(mem0) == [CELLO, TRAIN]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"metadata": {"a": ["\0"]}}, "metadata: .*U\\+0000"),
        ({"metadata": {"a": 2**70}}, "metadata: .*2\\^53"),
        ({"metadata": {"a": "x" * 5000}}, "metadata: .*4,096"),
        ({"metadata": {"mem0.app_id": "other"}}, "set from agent_id and app_id"),
        ({"timestamp": 1_700_000_000_000}, "timestamp: .*Unix seconds"),
        ({"user_id": "*"}, "user_id must have one value"),
        ({"filters": {"user_id": "bob"}}, "user_id must have one value"),
    ],
)
def test_bad_input_names_its_field(api, fields, words):
    reply = api.post("/mem0/v3/memories/add/", json={"messages": [say(TRAIN)], **ANN, **fields})
    assert reply.status_code == 400 and re.search(words, reply.json()["detail"])
