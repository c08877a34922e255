import asyncio

import psycopg
import pytest

from events.domain.access import Verb
from events.identity import keys as identity
from events.identity import workspaces
from tests.memories.support import MARKER, SECRET, add, code, listed, record, searched, texts


def hits(key, query="otter", **fields):
    return key.v2("search", query=query, top_k=50, **fields)["hits"]


def kinds(key, **fields):
    return sorted(hit["kind"] for hit in hits(key, **fields))


@pytest.fixture(scope="module")
def zoo(server):
    """One item of each kind about otters, all ann's but the procedure."""
    api = server.workspace()
    ann = server.key(api.workspace, subject="user:ann")
    api.put_file("zoo.md", "# Zoo\n\n## Feeding\n\nThe otter eats at noon.\n", entity="ann")
    assert ann.put("/v1/files", json={"path": "/zoo/pool.md", "text": "# Pool\n\nThe otter swims."}).is_success
    add(api, "I adopted an otter.", SECRET)
    api.v2("procedures/create", name="weighing", content="Weigh the otter weekly.", visibility="team")
    api.settle()
    return api


def test_every_kind_comes_in_one_ranking(zoo):
    found = hits(zoo, method="lexical")
    assert [(hit["rank"], hit["score"]) for hit in found] == [(rank, 2 / (60 + rank)) for rank in range(1, 6)]
    by_kind = {hit["kind"]: hit for hit in found}
    expected = {
        "memory_file": {"name": "zoo.md", "path": None, "section": "Feeding", "verification": None},
        "path_file": {"name": None, "path": "/zoo/pool.md", "section": "Pool", "subject_id": "ann"},
        "fact": {"text": MARKER + "Pool: The otter swims.", "subject_type": "user"},
        "memory": {"text": MARKER + "I adopted an otter.", "id": listed(zoo)["items"][0]["id"]},
        "procedure": {"name": "weighing", "subject_id": None, "verification": "unverified"},
    }
    for kind, fields in expected.items():
        assert (fields | {"version": 1, "partition": None, "explain": None}).items() <= by_kind[kind].items()
    assert "The otter eats at noon." in by_kind["memory_file"]["text"] and MARKER not in by_kind["path_file"]["text"]
    assert by_kind["memory_file"]["id"] == zoo.search("otter")[0]["doc_id"]
    assert by_kind["procedure"]["text"].startswith(MARKER)
    assert zoo.v2("procedures/get", procedure_id=by_kind["procedure"]["id"])
    assert hits(zoo, "when is feeding time")[0]["kind"] == "memory_file"


def test_explain_gives_the_parts_that_order_the_hits(zoo):
    explained = [hit["explain"] for hit in hits(zoo, explain=True)]
    totals = [one["total"] for one in explained]
    assert len(totals) == 5 and totals == sorted(totals, reverse=True)
    assert [sum(one["parts"].values()) for one in explained] == pytest.approx(totals, abs=1e-4)


def test_kinds_subject_and_partition_narrow_the_hits_but_not_the_count(zoo):
    assert kinds(zoo, kinds=["memory", "path_file"]) == ["memory", "path_file"]
    assert len(kinds(zoo, user_id="ann")) == 5 and kinds(zoo, agent_id="ann") == ["procedure"]
    assert kinds(zoo, partition="eu") == []
    for narrowed in ({}, {"kinds": ["procedure"]}, {"partition": "eu"}, {"top_k": 1}):
        assert zoo.v2("search", query="otter", **narrowed)["withheld_count"] == 1
    assert code(zoo, "search", query="otter", kinds=["batch"]) == (400, "validation_error")


def test_a_keys_limits_hold(zoo, server):
    bob = server.key(zoo.workspace, subject="user:bob")
    assert kinds(bob) == kinds(bob, user_id="ann") == ["procedure"]
    assert bob.v2("search", query="password")["withheld_count"] == 0
    assert len(kinds(server.key(zoo.workspace, subject="user:bob", reads_workspace=True))) == 5
    assert kinds(server.key(zoo.workspace, partition="eu")) == kinds(server.workspace()) == []
    assert code(server.key(zoo.workspace, ["write"]), "search", query="otter") == (403, "forbidden")
    tenant = server.key(zoo.workspace, multi_tenant=True)
    assert code(tenant, "search", query="otter") == (400, "validation_error")
    assert kinds(tenant, kinds=["memory"]) == ["memory"]


def new_account(server):
    """The master key of an account of its own."""
    [(account,)] = server.sql("INSERT INTO accounts (id) VALUES (gen_random_uuid()) RETURNING id")

    async def create():
        async with await psycopg.AsyncConnection.connect(server.database_url) as conn:
            await workspaces.create(conn, account, workspaces.DEFAULT_NAME)  # as every account has
            return await identity.create(conn, account, None, "master", identity.Limits(frozenset(Verb)))

    return server.client(asyncio.run(create())[1])


def test_a_master_key_reads_all_its_workspaces_and_writes_none(server):
    master = new_account(server)
    keys = [server.key(master.v2("workspaces/create", name=name)["workspace_id"]) for name in ("one", "two")]
    ids = [add(key, text, SECRET)[0] for key, text in zip(keys, ["I keep bees.", "I sell honey."], strict=True)]
    private = server.key(keys[1].workspace, subject="agent:bot")
    private.done(made := private.v2("procedures/create", name="harvest", content="Spin the honey."))
    procedure = made["procedure"]["procedure_id"]

    assert (texts(listed(master)), listed(master)["withheld_count"]) == (["I sell honey.", "I keep bees."], 2)
    assert texts(searched(master, "bees")) == ["I keep bees.", "I sell honey."]
    assert texts(searched(master, "honey", top_k=1)) == ["I sell honey."]
    assert [record(master, memory)["workspace_id"] for memory in ids] == [str(key.workspace) for key in keys]
    assert kinds(master, query="honey") == ["memory", "memory", "procedure"]
    assert [item["procedure_id"] for item in master.v2("procedures/list")["items"]] == [procedure]
    assert len(master.v2("procedures/history", procedure_id=procedure)["items"]) == 1
    for route, body in (
        ("memory/add", {"mode": "chat", "user_id": "ann", "messages": [{"role": "user", "content": "Hello."}]}),
        ("memory/update", {"id": ids[0], "content": "No.", "expected_version": 1}),
        ("memory/delete", {"id": ids[0]}),
        ("procedures/create", {"name": "n", "content": "Steps.", "visibility": "team"}),
        ("procedures/update", {"procedure_id": procedure, "content": "No."}),
        ("procedures/retire", {"procedure_id": procedure}),
    ):
        assert code(master, route, **body) == (403, "forbidden")
