from tests.memories.support import MARKER, say


def add(api, text, **fields):
    reply = api.post("/mem0/v3/memories/add/", json={"messages": [say(text)], "user_id": "ann", **fields})
    api.done(reply)
    event = api.get(f"/mem0/v1/event/{reply.json()['event_id']}/").json()
    return [api.get(f"/mem0/v1/memories/{result['id']}/").json() for result in event["results"]]


def test_a_fact_gets_the_ids_and_the_expiry_and_text_without_inference_is_not_distilled(api, llm):
    [kept] = add(api, "I play the cello.", infer=False)
    assert kept["memory"] == MARKER + "I play the cello." and not llm.requests
    assert api.v2("memory/relearn", user_id="ann", dry_run=True)["messages"] == 0

    [fact] = add(api, "I am staying in Rome.", app_id="travel", expiration_date="2999-01-01")
    assert fact["memory"] == MARKER + "The user said: I am staying in Rome."
    assert (fact["app_id"], fact["expiration_date"]) == ("travel", "2999-01-01")
