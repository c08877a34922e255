"""Races that the fault run can hit only by luck, staged."""

import psycopg
import pytest

from tests.memory_files.support import refusal


@pytest.fixture
def client(workerless):
    with workerless.workspace() as client:
        yield client


def test_a_list_shows_no_old_version_at_a_new_path(client, workerless):
    def listed():
        files = client.get("/v1/files", params={"prefix": "/"}).json()["files"]
        return [(file["path"], file["version"], file["size"]) for file in files]

    client.put("/v1/files", json={"path": "/old/a.md", "text": "one"})
    assert listed() == [("/old/a.md", 1, 3)]
    client.put("/v1/files", json={"path": "/old/a.md", "text": "zwölf"})
    client.post("/v1/files/move", json={"from": "/old", "to": "/new"})
    # As if both had committed just after the list looked for work to catch up on.
    workerless.sql("DELETE FROM pending WHERE workspace = %s", (client.workspace,))

    assert listed() == [("/new/a.md", 2, 5)]


def test_a_stored_document_is_not_called_busy(client, workerless):
    with psycopg.connect(workerless.database_url) as stalled_swap:
        stalled_swap.execute("SELECT pg_advisory_xact_lock(hashtextextended('read search', 0))")
        reply = client.post("/v1/documents", params={"wait": 0}, content="tea")

    assert reply.status_code == 201, reply.text
    assert client.get(f"/v1/documents/{reply.json()['doc_id']}/download").text == "tea"


def test_no_request_is_called_busy_once_it_has_written(client, workerless):
    left, _ = (client.post("/v1/documents?wait=0&partition=eu", content="tea").json()["doc_id"] for _ in range(2))
    client.post(f"/v1/documents/{left}/move?wait=0", json={"expect_partition": "eu", "to_partition": "us"})
    with psycopg.connect(workerless.database_url) as holder:
        holder.execute("SELECT FROM streams WHERE stream = %s FOR UPDATE", (left,))
        reply = client.delete("/v1/partitions/eu")  # which erases the other, and then comes to this one's past

    assert refusal(reply) == (503, "unavailable")
    assert client.get("/v1/documents").json()["total"] == 1


def test_an_erasure_in_steps_does_not_promise_that_nothing_went(client, workerless):
    client.post("/v1/documents", params={"wait": 0, "partition": "eu"}, content="tea")
    with psycopg.connect(workerless.database_url) as holder:
        holder.execute("SELECT FROM streams WHERE workspace = %s FOR UPDATE", (client.workspace,))
        reply = client.delete("/v1/partitions/eu")

    assert refusal(reply) == (503, "unavailable")
    assert client.delete("/v1/partitions/eu").is_success
    assert client.get("/v1/documents").json()["total"] == 0
