"""A key's verbs, subject and partition hold on every route."""

import pytest

from tests.path_files.support import known, learned, refusal, sdk_for

TEA = "I prefer green tea."


def calls(source, memory):
    """Every route, by the verb it needs."""
    return {
        "read": [
            ("GET", "files?path=/a", None),
            ("GET", "files?prefix=/", None),
            ("GET", "memories", None),
            ("GET", f"memories/{memory}", None),
            ("GET", "sources", None),
            ("GET", f"sources/{source}", None),
            ("POST", "search", {"q": "tea"}),
            ("POST", "context", {"question": "tea"}),
            ("POST", "ask", {"question": "What do I prefer?"}),
            ("GET", "me", None),
        ],
        "write": [
            ("PUT", "files", {"path": "/a", "text": "x"}),
            ("POST", "files/move", {"from": "/a", "to": "/b"}),
            ("POST", "memories", {"text": "x"}),
            ("POST", "memories/batch", {"items": [{"text": "x"}]}),
            ("PATCH", f"memories/{memory}", {"text": "x"}),
        ],
        "delete": [
            ("DELETE", "files?path=/a&hard=true", None),
            ("DELETE", "files?prefix=/", None),
            ("DELETE", f"memories/{memory}", None),
            ("DELETE", f"sources/{source}", None),
            ("DELETE", "sources?external_id=file:/a", None),
            ("DELETE", "sources?label=k:v", None),
            ("DELETE", "spaces/ann", None),
        ],
    }


@pytest.fixture
def attempt(sdk):
    """Tries routes on Ann's space, and checks afterwards that it is as it was."""
    ann = sdk.space("ann")
    source = learned(ann, ann.files.put("/a", TEA, labels={"k": "v"}))
    before = known(ann)

    def send(client, *verbs, space="ann"):
        return [
            client.request(method, f"/v1/{route}", json=body, headers={"X-Geniffy-Space": space})
            for verb in verbs
            for method, route, body in calls(source.id, before[TEA])[verb]
        ]

    yield send
    assert (known(ann), ann.files.get("/a").text, ann.sources.list().total) == (before, TEA, 1)


def test_each_route_needs_its_verb(server, api, attempt):
    for verb in ("read", "write", "delete"):
        client = server.key(api.workspace, verbs={"read", "write", "delete"} - {verb})
        assert {refusal(reply) for reply in attempt(client, verb)} == {(403, "forbidden")}
        assert client.get("/v1/spaces").status_code == (403 if verb == "read" else 200)


def test_master_and_unknown_keys_are_refused(server, api, attempt):
    master = server.key(api.workspace)
    server.sql("UPDATE api_keys SET workspace = NULL WHERE id = %s", (master.key_id,))
    for key, refused in [(master.key, (403, "forbidden")), ("nonsense", (401, "bad_key"))]:
        client = server.client(key)
        replies = [*attempt(client, "read", "write", "delete"), client.get("/v1/spaces")]
        assert {refusal(reply) for reply in replies} == {refused}


def test_a_bound_key_reaches_one_space(server, api, attempt):
    bob = server.key(api.workspace, subject="user:bob")
    assert {refusal(reply) for reply in attempt(bob, "read", "write", "delete")} == {(403, "forbidden")}
    assert TEA not in "".join(reply.text for reply in attempt(bob, "read", "write", "delete", space="bob"))
    batch = sdk_for(bob).memories.add_many([{"text": "x", "space": "ann"}, {"text": "y"}])
    assert (batch["results"][0]["error"]["code"], batch["added"]) == ("forbidden", 1)
    assert ([space["space"] for space in sdk_for(bob).spaces()], sdk_for(bob).me()["space"]) == (["bob"], "bob")

    watcher = server.key(api.workspace, subject="agent:watcher", reads_workspace=True)
    assert {reply.status_code for reply in attempt(watcher, "read")} == {200}
    assert {refusal(reply) for reply in attempt(watcher, "write", "delete")} == {(403, "forbidden")}


def test_other_partitions_and_workspaces_see_and_change_nothing(server, api, attempt):
    for other in (server.key(api.workspace, partition="eu"), server.workspace()):
        assert other.get("/v1/spaces").json() == {"spaces": [], "total": 0}
        assert TEA not in "".join(reply.text for reply in attempt(other, "read", "write", "delete"))
