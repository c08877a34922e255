"""The same requests go the short way and FastAPI's, each into a workspace of its own, and are answered alike."""

import re
from unittest.mock import ANY

import pytest
from fastapi.routing import iter_route_contexts

from api import express
from api.app import create_app
from tests.forked import PYTHON
from tests.harness import eventually
from tests.timeline.support import remember, set_policy

FILE = "/v1/memory/files/a.md?entity_id=acme"
JSON, MARKDOWN = {"Content-Type": "application/json"}, {"Content-Type": "text/markdown"}
APPEND = {"op": "append_section", "section": "Log", "content": "- Zoë"}
SEARCH = {"memory_type": "user", "query": "train", "method": "lexical"}
ODD_URLS = [
    (400, "/v1/memory/files/a.md"),
    (400, "/v1/memory/files/a.md?entity_id="),
    (400, "/v1/memory/files/a.md?entity_id=%00"),
    (400, "/v1/memory/files/a%0Ab/c?entity_id=acme"),
    (400, f"{FILE}&entity_id=other"),
    (400, f"{FILE}&partition="),
    (400, f"{FILE}&name=b.md"),
    (400, f"{FILE}&edit=1"),
    (400, f"{FILE}&acting_principal=%00"),
]
ODD_BODIES = [
    (400, {"headers": JSON}),
    (400, {"headers": JSON, "content": "{"}),
    (400, {"json": {}}),
    (413, {"headers": JSON, "content": " " * (4 * 2**20 + 1)}),
]
# Refused alike, and for the same fields, but FastAPI has other words for them or names them in another order.
REWORDED = [{"headers": JSON, "content": body} for body in ("null", "[]", "7")]

# By endpoint: a request that succeeds, and the changes to it that give each status, in order.
CASES = {
    "write_file": (
        {"method": "PUT", "url": FILE, "content": "# A\n", "headers": MARKDOWN | {"If-Match": "*"}},
        [
            (201, {"url": "/v1/memory/files/b.md?entity_id=acme", "headers": MARKDOWN | {"If-None-Match": "*"}}),
            *[(200, {"content": "new", "headers": MARKDOWN | {"If-Match": "*", "Idempotency-Key": "k"}})] * 2,
            (200, {"url": "/memory/files/a.md?entity_id=acme&author=ann&acting_principal=bob"}),
            (412, {"content": "late", "headers": MARKDOWN | {"If-Match": '"1"'}}),
            (428, {"headers": MARKDOWN}),
            (415, {"headers": JSON}),
            (413, {"content": "x" * 2**20}),
            (400, {"content": b"\xff"}),
            *((status, {"url": url}) for status, url in ODD_URLS),
        ],
    ),
    "edit_file": (
        {"method": "PATCH", "url": FILE, "json": APPEND},
        [
            (201, {"url": f"{FILE}&partition=eu&author=ann"}),
            *[(200, {"headers": {"Idempotency-Key": "k"}})] * 2,
            (412, {"headers": {"If-Match": '"1"'}}),
            (404, {"json": APPEND | {"section": "None", "create_if_missing": False}}),
            (415, {"headers": MARKDOWN}),
            (400, {"json": APPEND | {"level": "2", "more": 1}}),
            *((status, {"url": url}) for status, url in ODD_URLS),
            *((status, {"json": None, **body}) for status, body in ODD_BODIES),
            *((400, {"json": None, "reworded": True, **body}) for body in REWORDED),
            (400, {"url": f"{FILE}&author=", "json": APPEND | {"level": 9}, "reworded": True}),
        ],
    ),
    "read_file": (
        {"method": "GET", "url": FILE},
        [
            (200, {"url": f"{FILE}&version=1&section=Log&offset=1&max_bytes=4"}),
            (200, {"url": f"{FILE}&outline=yes"}),
            (200, {"url": f"{FILE}&max_bytes=4", "headers": {"Accept": "text/markdown"}}),
            (200, {"url": "/v1/memory/files/a.md/versions?entity_id=acme"}),  # an earlier route's, which it matches too
            (304, {"headers": {"If-None-Match": '"1"'}}),
            (404, {"url": f"{FILE}&version=9"}),
            (404, {"url": "/v1/memory/files/none.md?entity_id=acme"}),
            (400, {"url": f"{FILE}&version=0&outline=perhaps&max_bytes=0"}),
            (400, {"url": f"{FILE}&offset="}),
            (405, {"method": "POST"}),
            *((status, {"url": url}) for status, url in ODD_URLS),
        ],
    ),
    "search_memories": (
        {"method": "POST", "url": "/api/v2/memory/search", "json": SEARCH},
        [
            (200, {"json": SEARCH | {"user_id": "bob", "top_k": 1}}),
            (400, {"json": SEARCH | {"top_k": "1", "more": 1}}),
            (400, {"json": SEARCH | {"agent_id": "bob"}}),
            (400, {"headers": MARKDOWN}),
            (400, {"url": "/api/v2/memory/search?body=1"}),
            *((status, {"json": None, **body}) for status, body in ODD_BODIES),
            *((400, {"json": None, "reworded": True, **body}) for body in REWORDED),
        ],
    ),
    "recall_memories": (
        {"method": "POST", "url": "/api/v2/memory/recall", "json": SEARCH},
        [
            (200, {"json": SEARCH | {"user_id": "bob", "max_chars": 50}}),
            (400, {"json": SEARCH | {"max_chars": "1", "more": 1}}),
            (400, {"headers": MARKDOWN}),
            *((status, {"json": None, **body}) for status, body in ODD_BODIES),
        ],
    ),
}
RETRIEVALS = ("search_memories", "recall_memories")
PAST_THE_ALLOWANCE = {"write_file": 402, "edit_file": 402, "read_file": 200} | dict.fromkeys(RETRIEVALS, 429)
# Ids, times and waits, which differ between any two requests.
VARYING = re.compile(
    r"\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b|mk_\w+|\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{13}\b|retry.after\W+\d+"
)


@pytest.fixture(scope="module")
def urls(server):
    unmarked = server.spawn([*PYTHON, "-m", "tests.express.unmarked", "api", "--port", "0"])
    yield server.url, unmarked.url
    unmarked.kill()


def test_every_express_route_is_compared():
    routes = iter_route_contexts(create_app(None).routes)
    assert sorted(route.name for route in routes if route.endpoint in express.MARKED) == sorted(CASES)


def answer(client, status, *, reworded=False, **request):
    reply = client.request(**request)
    assert reply.status_code == status, (request["url"], reply.text)
    headers = sorted(
        (name, "" if name in ("date", "content-length") else value) for name, value in reply.headers.items()
    )
    body = reply.text
    if reworded:
        message = problem["message"] if isinstance(problem := reply.json()["error"], dict) else problem
        body = body.replace(message, str(sorted(re.findall(r"(\w+): ", message))))
    return VARYING.sub("…", f"{headers} {body}")


def transcript(server, url, endpoint):
    good, changes = CASES[endpoint]
    owner = server.workspace()
    owner.put_file("a.md", "## Log\n- first\n")
    remember(owner, "I always take the night train to Berlin.")

    def key(**limits):
        return server.client(server.key(owner.workspace, **limits).key, url)

    api = key()
    answers = [answer(api, status, **good | change) for status, change in [(200, {}), *changes]]
    answers += [
        answer(server.stranger(url), 401, **good),
        answer(server.client("mk_unknown", url), 401, **good),
        answer(key(verbs=["delete"]), 403, **good),
    ]
    set_policy(server, owner, write_allowance=0, retrieval_allowance=0)
    answers.append(answer(key(), PAST_THE_ALLOWANCE[endpoint], **good))

    # Each process writes its totals down once a second.
    repeats = len(changes) - len(set(map(repr, changes)))  # under an idempotency key, which makes them free
    succeeded = 1 + sum(status < 400 for status, _ in changes) - repeats
    writes = 2 + succeeded * (good["method"] in ("PUT", "PATCH"))
    counted = {"writes": writes, "retrievals": succeeded * (endpoint in RETRIEVALS)}
    uncounted = dict.fromkeys(("stored_bytes", "allowances", "language_model"), ANY)
    eventually(lambda: api.v2("workspace/usage") == counted | uncounted, counted)
    return answers


@pytest.mark.parametrize("endpoint", CASES)
def test_both_ways_answer_and_count_alike(server, urls, endpoint):
    short, long = (transcript(server, url, endpoint) for url in urls)
    assert short == long
