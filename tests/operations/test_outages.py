"""Postgres that dies, freezes or runs out of space, under processes that are never restarted."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from memfold.datadir import DataDir
from memfold.embedded import embedded_servers
from tests.harness import Deployment, eventually
from tests.operations.support import metrics
from tests.own_servers.programs import PGBOUNCER, pgbouncer

TOKEN = "for-prometheus"
SAID = {"mode": "chat", "user_id": "ann", "messages": [{"role": "user", "content": "I like green tea."}]}
WRITES = [
    ("PATCH", "/v1/memory/files/log.md?entity_id=acme", {"op": "append", "content": "refused"}),
    ("PUT", "/v1/files", {"path": "/a.md", "text": "refused"}),
    ("POST", "/api/v2/memory/add", SAID),
]
READS = [
    ("GET", "/v1/memory/files/log.md?entity_id=acme", None),
    ("GET", "/v1/search?q=tea", None),
    ("GET", "/readyz", None),
]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A deployment on a Postgres of its own."""
    folder = DataDir(tmp_path_factory.mktemp("outages"))

    def signal_postgres(number):
        leader = psutil.Process(int((folder.path / "postgres/postmaster.pid").read_text().split()[0]))
        leader.suspend()  # so that it starts no child meanwhile
        for process in [*leader.children(), leader]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    with embedded_servers(folder) as servers:
        deployment = Deployment(servers, tmp_path_factory.mktemp("deployment"), metrics_token=TOKEN)
        deployment.signal_postgres, deployment.revive = signal_postgres, servers.revive
        deployment.servers = servers
        deployment.start_worker()
        deployment.start_api()
        try:
            api = deployment.client()
            api.done(api.put_file("log.md", "first\n"))
            yield deployment
        finally:
            for process in deployment.processes:
                process.kill()
            deployment.disconnect()


def refusals(api, requests):
    with ThreadPoolExecutor(len(requests)) as pool:
        replies = list(pool.map(lambda sent: api.request(sent[0], sent[1], json=sent[2]), requests))
    assert [(reply.status_code, reply.headers["retry-after"]) for reply in replies] == [(503, "1")] * len(requests)
    return [reply.text for reply in replies]


def assert_resumes(deployment, word):
    api = deployment.client()
    eventually(lambda: api.get("/readyz").is_success, "service to resume")
    api.done(api.put_file(f"{word}.md", f"{word}\n"))
    assert api.search(word)[0]["title"] == f"{word}.md"
    assert api.read_file("log.md").json()["content"].startswith("first\n")
    assert [process.popen.poll() for process in deployment.processes] == [None, None]


def test_with_its_disk_full_writes_are_refused_and_reads_go_on(own):
    """A trigger raises the error that Postgres gives when it cannot extend a table."""
    api = own.client()
    own.sql(
        """CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_space BEFORE INSERT ON events EXECUTE FUNCTION no_space()"""
    )
    assert all("out of disk space" in text for text in refusals(api, WRITES))
    assert all(api.request(method, url).is_success for method, url, _ in READS)
    assert api.get("/readyz").json() == {"status": "read_only", "reason": "The database is out of disk space."}
    own.sql("DROP TRIGGER no_space ON events")
    assert own.sql("SELECT name, seq FROM streams") == [("log.md", 1)]
    assert_resumes(own, "walrus")
    assert api.get("/readyz").json() == {"status": "ok"}


def test_with_postgres_dead_callers_get_503_until_it_is_back(own):
    api = own.client()
    own.signal_postgres(signal.SIGKILL)
    refusals(api, WRITES + READS)
    assert api.get("/healthz").is_success
    assert metrics(own.client(TOKEN))["memfold_postgres_up",] == 0
    eventually(lambda: own.revive() or api.get("/readyz").is_success, "Postgres to restart")
    assert_resumes(own, "otter")
    assert own.sql("SELECT count(*) FROM tasks WHERE status = 'failed'") == [(0,)]


def test_with_postgres_frozen_callers_get_503_and_do_not_hang(own):
    own.signal_postgres(signal.SIGSTOP)
    try:
        refusals(own.client(), WRITES + READS)
    finally:
        own.signal_postgres(signal.SIGCONT)
    assert_resumes(own, "heron")


@pytest.mark.skipif(PGBOUNCER is None, reason="pgbouncer is not installed")
@pytest.mark.parametrize(("mode", "has_way_around"), [("transaction", False), ("session", True)])
def test_a_frozen_postgres_is_found_out_behind_a_pooler(own, tmp_path_factory, mode, has_way_around):
    behind = Deployment(own.servers, tmp_path_factory.mktemp("pooled"))
    with pgbouncer(behind.database_url, mode) as url:
        around = {"database_session_url": behind.database_url} if has_way_around else {}
        behind.settings |= {"database_url": url, **around}
        try:
            behind.start_api()
            api = behind.client()
            api.put_file("log.md", "first\n")
            own.signal_postgres(signal.SIGSTOP)
            try:
                refusals(api, WRITES + READS)
            finally:
                own.signal_postgres(signal.SIGCONT)
            eventually(lambda: api.read_file("log.md").is_success, "service to resume")
        finally:
            behind.close()
