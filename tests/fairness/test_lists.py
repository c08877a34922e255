"""Lists answer, and are right, while nothing can be projected."""

from contextlib import contextmanager
from uuid import UUID

import psycopg
import pytest

SUBJECT = {"user_id": "ann"}
LISTS = [
    ("GET", "/v1/memory/files", None),
    ("GET", "/v1/memory/files/a.md/versions?entity_id=acme", None),
    ("POST", "/v1/memory/files/grep", {"pattern": "é"}),
    ("GET", "/v1/documents", None),
    ("GET", "/v1/files?prefix=/", None),
    ("GET", "/v1/sources", None),
    ("GET", "/v1/memories", None),
    ("POST", "/api/v2/memory/list", {**SUBJECT, "memory_type": "user"}),
    ("POST", "/api/v2/procedures/list", {}),
]


@contextmanager
def full_disk(deployment):
    """Triggers raise the error that Postgres gives when it cannot extend a table."""
    tables = ("current.progress", "history.progress", "feed", "pending", "tombstones")
    deployment.sql(
        "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
        + "".join(f"CREATE TRIGGER no_space BEFORE INSERT ON {table} EXECUTE FUNCTION no_space();" for table in tables)
    )
    try:
        yield
    finally:
        deployment.sql("DROP FUNCTION no_space CASCADE")


@contextmanager
def long_erasure(deployment):
    """It holds what an erasure does, for longer than any would."""
    with psycopg.connect(deployment.database_url) as holder:
        holder.execute("SELECT FROM stream_keys FOR UPDATE")
        yield


def answers(api):
    found = [api.request(method, url, json=body).raise_for_status().json() for method, url, body in LISTS]
    usage = api.v2("workspace/usage")["stored_bytes"]
    return [usage, *(body.get("data", body) for body in found)]


@pytest.mark.parametrize("obstacle", [full_disk, long_erasure])
def test_every_list_is_right_when_it_cannot_write(stepped, obstacle):
    api, log = stepped.workspace(), stepped.worker.log
    api.put_file("a.md", "old é\n")
    api.put_file("gone.md", "é\n")
    before = answers(api)

    api.put_file("a.md", "new é\n", version=1)
    api.put_file("b.md", "another é\n")
    api.delete("/v1/memory/files/gone.md?entity_id=acme").raise_for_status()
    api.put("/v1/files", json={"path": "/a.md", "text": "- I keep bees.\n"}).raise_for_status()
    api.v2("memory/add", **SUBJECT, mode="chat", messages=[{"role": "user", "content": "I use vim."}])
    api.v2("procedures/create", name="Deploy", content="Run the tests first.", visibility="team")
    sources = "SELECT stream FROM streams WHERE workspace = %s AND kind IN ('path_file', 'batch')"
    streams: list[UUID] = [stream for (stream,) in stepped.sql(sources, (api.workspace,))]
    for head in stepped.worker.run(log.heads(api.workspace, streams)).values():
        stepped.worker.run(stepped.worker.learner.learn(head))

    with obstacle(stepped):
        meanwhile = answers(api)
        assert stepped.sql("SELECT FROM current.memories WHERE workspace = %s", (api.workspace,)) == []
    assert meanwhile == answers(api)
    assert all(one != other for one, other in zip(before, meanwhile, strict=True))


def test_on_a_full_disk_the_feed_answers_and_a_hard_delete_says_why_it_cannot(stepped):
    api = stepped.workspace()
    api.put_file("a.md", "x\n")
    with full_disk(stepped):
        early = api.v2("feed")
        refused = api.delete("/v1/memory/files/a.md?entity_id=acme&hard=true")
        assert refused.status_code == 503 and "out of disk space" in refused.text
        assert api.get("/readyz").json()["status"] == "read_only"
    assert (early["items"], len(api.v2("feed", cursor=early["next_cursor"])["items"])) == ([], 1)
    assert api.read_file("a.md").is_success
