"""Review, keys and allowances hold here as everywhere. tests/access tries every route with every caller."""

from tests.mem0.support import ANN, ended, listed, put, refused, texts
from tests.memories import support as native
from tests.memories.support import MARKER, SECRET, say
from tests.timeline.support import set_policy

CELLO = "I play the cello."


def test_a_withheld_memory_is_only_counted(api, person, mem0):
    event = ended(mem0, added := mem0.add([say(CELLO), say(SECRET)], run_id="one", **ANN))
    assert (texts(event), event["withheld_count"]) == ([CELLO], 1)
    assert api.task(added["event_id"])["withheld_count"] == 1
    assert mem0.add(SECRET, infer=False, user_id="bob", app_id="vault")["results"] == []
    assert {one["name"] for one in mem0.users()["results"]} == {"ann", "one"}
    assert mem0.get_all(filters={"user_id": "*", "keywords": "hunter2"})["count"] == 0
    assert texts(mem0.search("password", filters=ANN)) == [CELLO]

    [held] = native.for_review(person, **ANN)
    for call in (mem0.get, mem0.history, mem0.delete, lambda id_: mem0.update(id_, metadata={"a": 1})):
        with refused(404, "no such memory"):
            call(held["id"])
    native.verdict(person, "approve", held["id"])
    assert mem0.get(held["id"])["memory"] == SECRET
    assert mem0.update(held["id"], text=f"{SECRET}!") == {"id": held["id"], "memory": f"{MARKER}{SECRET}!"}


def test_a_key_that_is_bound_to_a_user_needs_no_ids_and_reaches_nobody_else(server, api, connect, mem0):
    put(mem0, "Bob plays the drums.", user_id="bob", agent_id="tutor")
    anns = connect(server.key(api.workspace, subject="user:ann"))
    anns.add(CELLO, infer=False, agent_id="tutor", **ANN)
    anns.add("I sing.", infer=False, run_id="one")
    assert listed(anns, None) == [CELLO, "I sing."] == listed(anns, {"user_id": "*"})
    with refused(403, "its own subject"):
        anns.delete_users(user_id="bob")
    anns.delete_users(agent_id="tutor")
    assert listed(mem0, {"user_id": "*"}) == ["Bob plays the drums.", "I sing."]


def test_allowances_count_adds_and_searches(server, api, connect):
    set_policy(server, api, write_allowance=1, retrieval_allowance=1)
    mem0 = connect(server.key(api.workspace))
    memory = put(mem0, CELLO)
    mem0.search("music", filters=ANN)
    for call in (
        lambda: put(mem0, "I sing."),
        lambda: mem0.update(memory, text="No."),
        lambda: mem0.search("a", filters=ANN),
    ):
        with refused(429, "allowance"):
            call()
    mem0.delete(memory)
