"""Short ways to store and read memories."""

MARKER = "[unverified] "
SECRET = "my password is hunter2-zebra"


def say(content, role="user", **fields):
    return {"role": role, "content": content, **fields}


def add(api, *messages, **fields):
    """Store messages, by default as the user ann, and return the ids of the memories that they taught."""
    subject = {} if "agent_id" in fields else {"user_id": "ann"}
    turns = [say(message) if isinstance(message, str) else message for message in messages]
    return api.done(api.v2("memory/add", **{"mode": "chat", **subject, **fields}, messages=turns))["memory_ids"]


def listed(api, **fields):
    return api.v2("memory/list", **{"memory_type": "user", **fields})


def searched(api, query, **fields):
    return api.v2("memory/search", **{"memory_type": "user", **fields}, query=query)


def record(api, memory):
    return api.v2("memory/get", id=memory)["record"]


def texts(data):
    """The contents of a listing or a search, without the marker."""
    records = data["items"] if "items" in data else [hit["record"] for hit in data["hits"]]
    return [found["content"].removeprefix(MARKER) for found in records]


def refusal(api, route, **body):
    """The status and the error of a request that must fail."""
    reply = api.post(f"/api/v2/{route}", json=body)
    assert reply.status_code != 200, reply.text
    return reply.status_code, reply.json()["error"]


def code(api, route, **body):
    status, error = refusal(api, route, **body)
    return status, error["code"]


def for_review(person, **fields):
    return person.v2("review/list", **fields)["items"]


def verdict(person, verb, item, version=1):
    """Approve or reject, and wait until search has followed."""
    data = person.v2(f"review/{verb}", id=item, version=version)
    person.done(data)
    return data["item"]
