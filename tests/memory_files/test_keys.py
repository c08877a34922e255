"""A key's limits hold on every route."""

import pytest
from aether import Memory, PartitionRequiredError

from tests.memory_files.support import FILES, MARKDOWN, refusal, sdk

VERBS = ("read", "write", "delete")


def calls(api, entity="acme", **scope):
    """One request to each route on a file, with the verb it needs."""
    url, params = f"{FILES}/memory.md", {"entity_id": entity, **scope}
    for suffix in ("", "/versions", "/diff"):
        yield "read", api.get(url + suffix, params=params)
    yield "write", api.put(url, params=params, content="tea again", headers={**MARKDOWN, "If-Match": "*"})
    yield "write", api.patch(url, params=params, json={"op": "append", "content": "tea"})
    yield "delete", api.delete(url, params=params)
    yield "delete", api.delete(url, params={**params, "hard": "true"})


def scans(api, **scope):
    return [
        api.get(FILES, params=scope),
        api.post(f"{FILES}/grep", params=scope, json={"pattern": "tea"}),
        api.get("/v1/search", params={"q": "tea", **scope}),
    ]


def visible(api, **scope):
    """Whose files it sees, on which list, grep and search must agree."""
    listed, grepped, found = (
        sorted((item["entity_id"], item["partition"] or "") for item in reply.json()[field])
        for reply, field in zip(scans(api, **scope), ("files", "matches", "results"), strict=True)
    )
    assert listed == grepped == found
    return listed


def statuses(api, entity="acme", **scope):
    return [reply.status_code for _, reply in calls(api, entity, **scope)]


@pytest.fixture
def stocked(api):
    api.put_file("memory.md", "tea")
    api.put_file("memory.md", "tea", "bob")
    api.put_file("memory.md", "tea", partition="eu")
    api.settle()
    return api


@pytest.mark.parametrize("verb", VERBS)
def test_each_route_needs_its_verb(server, stocked, verb):
    key = server.key(stocked.workspace, verbs=[verb])
    for needed, reply in [*(("read", reply) for reply in scans(key)), *calls(key)]:
        assert reply.is_success if needed == verb else refusal(reply) == (403, "forbidden")


def test_a_key_bound_to_a_subject(server, stocked):
    bob = server.key(stocked.workspace, subject="user:bob")
    assert visible(bob) == [("bob", "")]
    assert bob.search("tea", entity_id="acme") == []
    assert statuses(bob) == statuses(bob, "nobody") == [404] * 3 + [403] * 4

    reader = server.key(stocked.workspace, subject="user:bob", reads_workspace=True)
    assert visible(reader) == visible(stocked) == [("acme", ""), ("acme", "eu"), ("bob", "")]
    assert statuses(reader) == [200] * 3 + [403] * 4
    assert statuses(bob, "bob") == [200] * 7


def test_a_key_limited_to_a_partition(server, stocked):
    eu = server.key(stocked.workspace, partition="eu")
    stocked.done(stocked.put_file("memory.md", "tea", partition="us"))
    assert (visible(eu), visible(eu, partition="us")) == ([("acme", "eu")], [])
    assert statuses(eu, partition="us") == [404] * 3 + [403] * 4
    assert statuses(eu) == [200] * 7
    assert visible(stocked) == [("acme", ""), ("acme", "us"), ("bob", "")]


def test_a_multi_tenant_key_must_name_a_partition(server, stocked):
    key = server.key(stocked.workspace, multi_tenant=True)
    assert {refusal(reply) for reply in [*scans(key), *(reply for _, reply in calls(key))]} == {
        (400, "partition_required")
    }
    with sdk(key) as client:
        with pytest.raises(PartitionRequiredError):
            Memory("acme", client=client).files.read("memory.md")
        assert Memory("acme", client=client.partition("eu")).files.read("memory.md").partition == "eu"
    assert visible(key, partition="eu") == [("acme", "eu")]


def test_another_workspace_sees_nothing(server, stocked):
    other = server.workspace()
    assert visible(other) == []
    assert statuses(other)[:4] == [404, 404, 404, 412]


def test_deleting_a_name_reaches_the_file_that_reading_it_finds(server, api):
    url = f"{FILES}/memory.md?entity_id=scout"
    api.put_file("memory.md", "the user's", "scout")
    server.key(api.workspace, subject="agent:scout").put_file("memory.md", "the agent's", "scout")
    for content in ("the user's", "the agent's"):
        assert api.get(url).json()["content"] == content
        assert api.delete(url).is_success
    assert api.get(url).status_code == 404
