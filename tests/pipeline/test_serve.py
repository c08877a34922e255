"""`memfold serve` and the commands around it, on a data folder's own servers."""

import json
import re
import signal
import stat
import subprocess
import sys

import psutil
import pytest

from tests.harness import MEMFOLD, ROOT, Api, Process, environment, eventually, run_to_end


class Folder:
    def __init__(self, tmp_path):
        self.path, self._logs, self.started = tmp_path / "my dätä", tmp_path, []

    def serve(self, *arguments, command=MEMFOLD, env=None):
        arguments = ["serve", "--data-dir", self.path, "--port", "0", *arguments]
        log = self._logs / f"serve-{len(self.started)}.log"
        self.started.append(Process([*command, *arguments], env or environment(), log))
        return self.started[-1]

    def cli(self, *arguments, **settings):
        return run_to_end([*MEMFOLD, *arguments, "--data-dir", self.path], environment(**settings))

    def client(self, serving):
        return Api(serving.url, (self.path / "admin.key").read_text().strip())


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path)
    yield made
    for process in made.started:
        process.stop()


def family(serving):
    return psutil.Process(serving.popen.pid).children(recursive=True)


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_from_first_start_through_kill_9_to_a_clean_stop(folder):
    assert "Run `memfold serve` first" in folder.cli("status").stderr
    serving = folder.serve("--workers", "1")
    curl = serving.expect(r"curl .*\n")[0]
    assert serving.url.startswith("http://127.0.0.1:")
    eventually(lambda: json.loads(folder.cli("status", "--json").stdout)["workers"], "the worker to start")
    assert "{" not in serving.output and len(serving.output.splitlines()) < 12
    assert stat.S_IMODE((folder.path / "admin.key").stat().st_mode) == 0o600
    listed = subprocess.run(curl, shell=True, capture_output=True, check=True)
    assert json.loads(listed.stdout) == {"files": [], "next_cursor": None}
    with folder.client(serving) as api:
        assert [api.get(path).status_code for path in ("/healthz", "/readyz", "/openapi.json", "/docs")] == [200] * 4
        assert "https://" not in api.get("/docs").text
        api.done(api.put_file("a.md", "Otters hold hands.\n"))
        assert '"/v1/memory/files"' in serving.output and not re.search("/healthz|/readyz", serving.output)
        assert api.key not in serving.output and "Otters" not in serving.output

    second = folder.serve()
    assert second.popen.wait() == 1 and "already running" in second.output
    status = json.loads(folder.cli("status", "--json").stdout)
    assert (status["url"], status["streams"], status["workers"]) == (serving.url, 1, 1)

    everything = family(serving)
    serving.kill()
    for process in everything:
        if running(process):
            process.kill()
    serving = folder.serve("--workers", "0")
    with folder.client(serving) as api:
        assert api.search("animals")[0]["passage"] == "Otters hold hands."
        waiting = api.put_file("b.md", "Later.\n")["task_id"]
        assert api.get(f"/api/v2/tasks/{waiting}?wait=0.2").json()["data"]["status"] == "queued"

    everything = family(serving)
    assert {"postgres", "redis-server"} <= {process.name() for process in everything}
    assert serving.stop(signal.SIGINT) == 0
    eventually(lambda: not any(map(running, everything)), "every process to stop")

    assert json.loads(folder.cli("status", "--json").stdout)["url"] is None
    assert [folder.cli(*command).returncode for command in (["replay"], ["verify"], ["keys", "list"])] == [0, 0, 0]


def test_keys_carry_their_limits_until_they_are_revoked(server):
    made = server.cli("keys", "create", "--verbs", "read,write", "--user", "ann", "--partition", "eu", "--json")
    key = json.loads(made.stdout)
    ann = server.client(key["key"])
    assert ann.put_file("mine.md", "x", entity="ann")["partition"] == "eu"
    assert ann.patch_file("theirs.md", entity="bob", op="append", content="x").status_code == 403
    assert ann.delete("/v1/memory/files/mine.md?entity_id=ann").status_code == 403
    listed = server.cli("keys", "list").stdout
    assert key["key_id"] in listed and key["key"] not in listed
    assert server.tables_holding(key["key"]) == []

    server.cli("keys", "revoke", key["key_id"])
    eventually(lambda: ann.get("/v1/memory/files").status_code == 401, "the key to stop working")
    assert "--verbs: choose from" in server.cli("keys", "create", "--verbs", "fly", check=False).stderr


def test_a_wheel_serves_from_outside_the_checkout(folder, tmp_path):
    site = tmp_path / "site"
    install = ["install", "-q", "--no-deps", "--no-build-isolation", "--no-compile", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    env = {**environment(), "PYTHONPATH": str(site)}
    where = subprocess.check_output([sys.executable, "-P", "-c", "import api; print(api.__file__)"], env=env, text=True)
    assert where.startswith(str(site))
    with folder.client(folder.serve(command=[site / "bin" / "memfold"], env=env)) as api:
        api.done(api.put_file("a.md", "Otters hold hands.\n"))
        assert api.search("animals")[0]["title"] == "a.md"
        assert "/static/frame.css" in api.get("/setup").text and api.get("/static/frame.css").is_success
