"""Real memfold processes on a private Postgres and Redis, and ways to talk to them."""

import asyncio
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import httpx
import psycopg
from psycopg.conninfo import make_conninfo

from tests.forked import PYTHON, Forked

ROOT = Path(__file__).parent.parent
MEMFOLD = [*PYTHON, "-m", "memfold"]
PATIENCE = 90  # seconds; only a failing test waits this long
OWNER = {"email": "owner@example.com", "password": "correct horse battery"}  # of the default account


def environment(**settings):
    """This checkout's code, and no MEMFOLD_* setting but those given."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("MEMFOLD_") or name == "MEMFOLD_CACHE_DIR"
    }
    own = {f"MEMFOLD_{name.upper()}": str(value) for name, value in settings.items()}
    return {**kept, **own, "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'client'}"}


def eventually(condition, what="the condition"):
    """For what has no task to wait on, such as pruning or a process starting."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def run_to_end(command, env, input=None):
    """Like `subprocess.run`, with the output captured as text."""
    with TemporaryDirectory() as folder:
        files = {name: Path(folder, name) for name in ("stdin", "stdout", "stderr")}
        for name, file in files.items():
            file.write_text(input if input and name == "stdin" else "")
        process = Forked(command, env=env, **files)
        try:
            status = process.wait(3 * PATIENCE)
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, status, files["stdout"].read_text(), files["stderr"].read_text())


class Process:
    def __init__(self, command, env, log, *, forked=False):
        self.log = log
        with log.open("wb") as output:
            if forked:
                self.popen = Forked(command, env=env, stdin=os.devnull, stdout=log, stderr=log)
            else:
                self.popen = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    @property
    def output(self):
        return self.log.read_text()

    def expect(self, pattern):
        def printed():
            assert self.popen.poll() is None, self.output
            return re.search(pattern, self.output)

        return eventually(printed, pattern)

    @property
    def url(self):
        return self.expect(r"(?:Listening|serving) at (http://\S+)")[1]

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self.popen.wait(PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)


class Api(httpx.Client):
    """An HTTP client with one key."""

    def __init__(self, url, key):
        self.url, self.key = url, key
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)

    def v2(self, route, **body):
        """The `data` of a POST under /api/v2 that must succeed."""
        reply = self.post(f"/api/v2/{route}", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()["data"]

    def send_csrf_token(self):
        csrf = self.get("/api/v2/account/csrf-token").json()["data"]
        self.headers[csrf["header_name"]] = csrf["csrf_token"]

    def task(self, write):
        """Wait for a write's task to end. Takes the reply, its body or the task's id."""
        task_id = (
            write.headers["x-task-id"]
            if isinstance(write, httpx.Response)
            else write["task_id"]
            if isinstance(write, dict)
            else write
        )
        for _ in range(PATIENCE // 30):
            reply = self.get(f"/api/v2/tasks/{task_id}", params={"wait": 30})
            assert reply.status_code == 200, reply.text
            if (task := reply.json()["data"])["status"] in ("succeeded", "failed"):
                return task
        raise AssertionError(f"the task never ended: {task}")

    def done(self, write):
        task = self.task(write)
        assert task["status"] == "succeeded", task
        return task

    def settle(self):
        """Wait for every open task of the workspace, for SDKs that do not hand them out."""
        for status in ("queued", "processing", "queued"):
            while items := self.get("/api/v2/tasks", params={"status": status}).json()["data"]["items"]:
                for task in items:
                    self.task(task)

    def put_file(self, name, content, entity="acme", *, version=None, **params):
        """Create a memory file or, given its version, replace it."""
        condition = {"If-Match": f'"{version}"'} if version else {"If-None-Match": "*"}
        reply = self.put(
            f"/v1/memory/files/{name}",
            params={"entity_id": entity, **params},
            content=content,
            headers={"Content-Type": "text/markdown", **condition},
        )
        assert reply.is_success, reply.text
        return reply.json()

    def patch_file(self, name, entity="acme", headers=None, **edit):
        return self.patch(f"/v1/memory/files/{name}", params={"entity_id": entity}, json=edit, headers=headers)

    def read_file(self, name, entity="acme", **params):
        return self.get(f"/v1/memory/files/{name}", params={"entity_id": entity, **params})

    def search(self, query, **params):
        reply = self.get("/v1/search", params={"q": query, **params})
        assert reply.status_code == 200, reply.text
        return reply.json()["results"]


class Deployment:
    """A database of its own on shared servers, with whatever API and worker processes a test starts."""

    def __init__(self, servers, folder, *, forked=True, **settings):
        self.folder = folder
        self._forked = forked
        self._admin_url = servers.database_url
        self._database = f"test_{uuid4().hex}"
        with psycopg.connect(self._admin_url, autocommit=True) as conn:
            conn.execute(f"CREATE DATABASE {self._database}")
        self.database_url = make_conninfo(servers.database_url, dbname=self._database)
        self.redis_url = servers.redis_url
        self.settings = {
            "data_dir": folder,
            "database_url": self.database_url,
            "redis_url": self.redis_url,
            **settings,
        }
        self.processes = []
        self.url = None
        self._clients = []
        self._idle = []

    def spawn(self, command, **settings):
        process = Process(
            command,
            environment(**self.settings | settings),
            self.folder / f"process-{len(self.processes)}.log",
            forked=self._forked,
        )
        self.processes.append(process)
        return process

    def start_api(self, **settings):
        """Start an API process. Later clients talk to it, unless they are given another URL."""
        process = self.spawn([*MEMFOLD, "api", "--port", "0"], **settings)
        self.url = process.url
        with Api(self.url, None) as client:
            try:
                assert client.get("/readyz").is_success
            except httpx.TransportError:
                raise AssertionError(process.output) from None
        return process

    def start_worker(self, *arguments, **settings):
        return self.spawn([*MEMFOLD, "worker", *arguments], **settings)

    def cli(self, *arguments, check=True, input=None, **settings):
        result = run_to_end([*MEMFOLD, *arguments], environment(**self.settings | settings), input)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def sql(self, query, parameters=None):
        conn = self._connection()
        try:
            cursor = conn.execute(query, parameters)
            return None if cursor.description is None else cursor.fetchall()
        finally:
            self._idle.append(conn)

    def _connection(self):
        """Polling on a new connection each time would cost more than what is waited for."""
        with suppress(IndexError, psycopg.OperationalError):  # none is idle, or Postgres was killed meanwhile
            return self._idle.pop().execute("").connection
        return psycopg.connect(self.database_url, autocommit=True, prepare_threshold=None)

    def client(self, key=None, url=None):
        """A client with `key`, or with the admin key of the default workspace."""
        self._clients.append(Api(url or self.url, key or (self.folder / "admin.key").read_text().strip()))
        return self._clients[-1]

    def workspace(self):
        """A client with every verb in a new, empty workspace of the default account."""
        query = "INSERT INTO workspaces (id, account, name) SELECT %s, id, %s FROM accounts WHERE is_default"
        self.sql(query, (workspace := uuid4(), workspace.hex))
        return self.key(workspace, verbs=["read", "write", "delete", "admin"])

    def key(self, workspace, verbs=("read", "write", "delete"), **limits):
        """A client with a new key. `limits` are those of `events.identity.keys.Limits`."""
        from events.domain.access import Verb
        from events.identity import keys

        async def create():
            async with await psycopg.AsyncConnection.connect(self.database_url) as conn:
                [(account,)] = self.sql("SELECT account FROM workspaces WHERE id = %s", (workspace,))
                return await keys.create(
                    conn, account, workspace, "test", keys.Limits(frozenset(map(Verb, verbs)), **limits)
                )

        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            key, secret = thread.submit(asyncio.run, create()).result()
        client = self.client(secret)
        client.workspace, client.key_id = workspace, key.id
        return client

    def stranger(self, url=None):
        """A client with no credential."""
        self._clients.append(Api(url or self.url, None))
        return self._clients[-1]

    def person(self, workspace=None):
        """A client signed in to the default account, in one workspace or, with none named, in all."""
        client = self.stranger()
        if client.get("/setup").is_success:
            printed = "".join(process.output for process in self.processes)
            client.v2("account/sign-up", **OWNER, setup_token=re.search("setup_[0-9a-f]{32}", printed)[0])
        else:
            client.v2("account/sign-in", **OWNER)
        client.send_csrf_token()
        if workspace:
            client.workspace, client.headers["X-Workspace-Id"] = workspace, str(workspace)
        return client

    def tables_holding(self, text):
        """Every table, of any schema, in which the text appears as text or as bytes."""
        tables = self.sql(
            """SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
            WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"""
        )
        query = " UNION ALL ".join(
            f"(SELECT '{table}' FROM {table} t"
            " WHERE strpos(lower(t::text), %(text)s) > 0 OR strpos(t::text, %(hex)s) > 0 LIMIT 1)"
            for (table,) in tables
        )
        return [table for (table,) in self.sql(query, {"text": text.lower(), "hex": text.encode().hex()})]

    def disconnect(self):
        while self._idle:
            self._idle.pop().close()

    def close(self):
        self.disconnect()
        for client in self._clients:
            client.close()
        for process in self.processes:
            process.kill()
        with psycopg.connect(self._admin_url, autocommit=True) as conn:
            conn.execute(f"DROP DATABASE {self._database} WITH (FORCE)")
