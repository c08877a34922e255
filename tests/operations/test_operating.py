"""Metrics, logs and draining."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import psycopg

from tests.harness import PATIENCE, eventually
from tests.operations.support import metrics

FILE = "/v1/memory/files/{name}"


def test_metrics_count_latency_conflicts_and_failed_tasks(server, api):
    assert server.stranger().get("/metrics").status_code == 401
    assert server.key(api.workspace).get("/metrics").status_code == 403
    write = api.put_file("zebra.md", "one\n")
    api.done(write)
    before = metrics(api)
    assert api.patch_file("zebra.md", op="append", content="x", headers={"If-Match": '"7"'}).status_code == 412
    api.get("/zebra")
    failing = "UPDATE tasks SET status = %s WHERE id = %s"
    server.sql(failing, ("failed", write["task_id"]))
    after = metrics(api)
    server.sql(failing, ("succeeded", write["task_id"]))

    def grown(*sample):
        return after[sample] - before.get(sample, 0)

    assert grown("memfold_request_seconds_count", "PATCH", FILE, "412") == 1
    assert grown("memfold_request_seconds_sum", "PATCH", FILE, "412") > 0
    assert grown("memfold_conflicts_total", "VersionConflict") == grown("memfold_failed_tasks") == 1
    assert after["memfold_postgres_up",] == after["memfold_redis_up",] == 1 <= after["memfold_workers",]
    assert "zebra" not in str(after)


def test_logs_are_json_with_request_ids_and_hold_no_key_or_content(server, api):
    api.done(api.put_file("okapi-552.md", "okapi-552\n", entity="okapi-552"))
    api.search("okapi-552")
    api.post("/v1/memory/files/grep", json={"entity_id": "okapi-552", "pattern": "(okapi-552", "regex": True})
    api.post("/api/v2/search", json={"okapi-552": 1})
    server.client("okapi-552").get("/okapi-552")
    # Postgres's message for a broken constraint quotes the row.
    server.sql(f"ALTER TABLE streams ADD CONSTRAINT staged CHECK (workspace <> '{api.workspace}') NOT VALID")
    try:
        failed = api.patch_file("okapi-552-new.md", op="append", content="okapi-552")
    finally:
        server.sql("ALTER TABLE streams DROP CONSTRAINT staged")
    assert failed.status_code == 500 and "okapi" not in failed.text

    request_id = failed.headers["x-request-id"]
    worker, serving = server.processes[:2]
    eventually(lambda: serving.output.count(request_id) == 2, "the log")
    cause, request = (json.loads(line) for line in serving.output.splitlines() if request_id in line)
    assert (cause["level"], cause["error"]) == ("error", "CheckViolation") and cause["trace"]
    assert request.items() >= {"method": "PATCH", "route": FILE, "status": 500, "key_id": api.key_id}.items()
    assert all(json.loads(line)["timestamp"] for line in worker.output.splitlines())
    for secret in ("okapi-552", api.key):
        assert secret not in serving.output + worker.output


def test_on_sigterm_requests_under_way_finish_and_long_polls_answer(deploy):
    deployment = deploy()
    serving, api = deployment.start_api(), deployment.client()
    task = api.put_file("a.md", "one\n")["task_id"]
    cursor = api.v2("feed", start="now")["next_cursor"]

    address = api.base_url.host, api.base_url.port

    def sent(method, url, body=None):
        connection = HTTPConnection(*address, timeout=PATIENCE)
        connection.request(method, url, body, {**api.headers, "Content-Type": "application/json"})
        return closing(connection)

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(address)

    with (
        sent("GET", f"/api/v2/tasks/{task}?wait=30") as task_poll,
        sent("POST", "/api/v2/feed", json.dumps({"cursor": cursor, "wait": 30})) as feed_poll,
        ThreadPoolExecutor() as pool,
        psycopg.connect(deployment.database_url) as holder,
    ):
        holder.execute("SELECT FROM streams FOR UPDATE")
        write = pool.submit(api.patch_file, "a.md", op="append", content="two")
        waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        eventually(lambda: deployment.sql(waiting), "the write to begin")

        serving.popen.send_signal(signal.SIGTERM)
        assert json.load(task_poll.getresponse())["data"]["status"] == "queued"
        assert json.load(feed_poll.getresponse())["data"]["items"] == []
        eventually(refuses_connections, "the port to close")
        assert not write.done()
        holder.commit()
        assert write.result().json()["version"] == 2
    assert serving.popen.wait(PATIENCE) == 0
