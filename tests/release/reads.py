"""The reads and searches that show the sample. A request is a URL to GET, or a URL and the body to POST."""

import json

from tests.release.comparing import assert_same
from tests.release.sample import ERASED, HIDDEN

ANN = {"memory_type": "user", "user_id": "ann"}
SUBJECTS = [*({"user_id": user} for user in ("acme", "ann", "bob", "undone")), {"agent_id": "bot"}]
LATER = 4102444800000  # the year 2100


def v2(route, **body):
    return f"/api/v2/{route}", body


def of_items(made):
    """What an export carries too."""
    yield from (f"/v1/{path}" for path in ("memory/files", "documents", "documents?tags=food", "partitions", "spaces"))
    for name in made.files:
        yield from (f"/v1/memory/files/{name}.md{view}?entity_id=acme" for view in ("", "/versions", "/diff"))
    for more in ("version=1", "outline=true", "section=zoë", "partition=eu"):
        yield f"/v1/memory/files/terms.md?entity_id=acme&{more}"
    yield from (f"/v1/memory/files/pruned.md?entity_id=acme&version={version}" for version in (3, 4))
    yield "/v1/memory/files/grep", {"pattern": "e", "context": 1}
    for document in made.documents.values():
        yield from (f"/v1/documents/{document}{view}" for view in ("", "/text", "/download"))

    yield from (f"/v1/files?space=ann&{which}" for which in ("prefix=/", "path=/hobbies/bees.md", "path=/deleted.md"))
    yield from (f"/v1/{path}?space=ann" for path in ("sources", "memories"))
    yield from (f"/v1/sources/{source}?space=ann" for source in made.sources.values())
    yield from (f"/v1/memories/{fact}?space=ann" for fact in made.facts.values())

    yield from (v2("memory/list", memory_type=kind) for kind in ("user", "agent"))
    yield v2("memory/list", **ANN, session_id="s1")
    for memory in made.memories.values():
        yield from (v2(f"memory/{view}", id=memory) for view in ("get", "history"))
    yield v2("procedures/list")
    for procedure in made.procedures.values():
        yield from (v2(f"procedures/{view}", procedure_id=procedure) for view in ("get", "history"))

    for subject in SUBJECTS:
        yield v2("history/list", **subject, all_partitions=True, limit=200)
        yield v2("history/items", **subject, all_partitions=True, include_deleted=True, at=LATER)
    for file in [*made.files.values(), made.sources["file"]]:
        yield from (v2("history/blame", id=file), v2("history/diff", id=file), v2("history/read", id=file, version=1))


def of_the_installation(made):
    """What only the data folder and a backup carry."""
    yield from (f"/api/v2/tasks/{made.task}", "/v1/me", v2("workspace/policy"), v2("keys/list"))
    yield from (v2("feed", limit=1000), v2("feed", cursor=made.cursor, limit=1000))
    yield v2("history/rollback", user_id="ann", at=10**12, dry_run=True)


def of_a_person(made):
    yield v2("review/list", states=["flagged", "rejected", "pending", "unverified", "approved"], limit=200)
    yield from (v2("memory/history", id=made.memories[name]) for name in ("flagged", "rejected"))
    yield v2("history/read", id=made.sources["note"])
    yield v2("workspaces/list")


# Each shows the key's limits or, for the master key, leaves out the workspace that the tests write in.
OF_OTHER_KEYS = ["/v1/memory/files", "/v1/memories", v2("memory/list", memory_type="agent"), v2("memory/list", **ANN)]


def answer(api, request):
    reply = api.get(request) if isinstance(request, str) else api.post(request[0], json=request[1])
    is_json = reply.headers["content-type"].startswith("application/json")
    body = reply.json() if is_json else reply.text
    if not reply.is_success:  # a program goes by the code, so the wording is free
        problem, field = (body["error"], "message") if isinstance(body["error"], dict) else (body, "error")
        problem[field] = type(problem[field]).__name__
    return {"status": reply.status_code, "etag": reply.headers.get("etag"), "body": body}


def answers(api, requests):
    return {str(request): answer(api, request) for request in requests}


def searches(query, limit):
    """By name: the request, and the field of its reply that holds the hits."""
    return {
        "documents": (f"/v1/search?q={query}&k={limit}", "results"),
        "facts": (("/v1/search", {"space": "ann", "q": query, "limit": limit}), "memories"),
        "context": (("/v1/context", {"space": "ann", "question": query, "limit": limit}), "memories"),
        "memories": (v2("memory/search", memory_type="user", query=query, top_k=limit), "hits"),
        "keywords": (v2("memory/search", **ANN, query=query, top_k=limit, method="lexical"), "hits"),
        "recall": (v2("memory/recall", **ANN, query=query, top_k=limit), "hits"),
        "procedures": (v2("procedures/search", query=query, top_k=limit), "hits"),
        "everything": (v2("search", query=query, top_k=limit), "hits"),
    }


# The search, the query, and words of the item that must be among the first two hits.
QUESTIONS = [
    ("documents", "when must they pay their bills", "45 days"),
    ("documents", "what is for lunch", "soup"),
    ("facts", "what must she not eat", "peanuts"),
    ("context", "where does she live", "Oslo"),
    ("memories", "who is the employer", "Globex"),
    ("keywords", "boats", "paint boats"),
    ("recall", "how do they travel", "night train"),
    ("procedures", "how do we ship", "how we ship"),
    ("everything", "beekeeping", "bee hives"),
]


def found(api):
    """For each question, the reply and the right hit in it. Ranks, scores and wording are free to change."""
    results = {}
    for search, query, words in QUESTIONS:
        request, field = searches(query, 2)[search]
        body = answer(api, request)["body"]
        data = body.get("data", body)
        right = [hit for hit in data[field] if words in json.dumps(hit)]
        assert right and words in data.get("context", words), (search, query, body)
        results[query] = {"reply": body, "hit": right[0]}
    return results


def assert_finds(api, released):
    assert_same(released, found(api), values=False)
    for word in (HIDDEN, ERASED):
        for request, field in searches(word, 50).values():
            body = answer(api, request)["body"]
            data = body.get("data", body)
            assert word not in json.dumps([data[field], data.get("context")]), (request, body)


def everything(release, client):
    """`client` makes a client from a key."""
    made, keys, person = release.made, release.keys, client(None)
    person.cookies.update(release.cookies)
    person.send_csrf_token()
    person.headers["X-Workspace-Id"] = release.workspaces["default"]
    return {
        "items": answers(client(keys["admin"]), of_items(made)),
        "installation": answers(client(keys["admin"]), of_the_installation(made)),
        "person": answers(person, of_a_person(made)),
        **{name: answers(client(keys[name]), OF_OTHER_KEYS) for name in ("limited", "master", "revoked")},
    }
