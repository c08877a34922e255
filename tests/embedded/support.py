import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

ROOT = Path(__file__).parents[2]
HOLDER = Path(__file__).with_name("holder.py")

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def ping(url):
    with redis.from_url(url) as client:
        return client.ping()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def server_processes(servers):
    """Postgres's main process, Redis, and Postgres's other processes, as the servers themselves tell."""
    with psycopg.connect(servers.database_url) as connection:
        postgres = psutil.Process(connection.info.backend_pid).parent()
    with redis.from_url(servers.redis_url) as client:
        return [postgres, psutil.Process(client.info()["process_id"]), *postgres.children()]


def kill(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: not any(map(is_alive, processes)))


def python(*arguments, executable=sys.executable, env=None, **options):
    """Start Python on this checkout, in a session of its own, with pipes for its input and output."""
    return subprocess.Popen(
        [executable, *arguments],
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )


class Holder:
    def __init__(self, folder, script=HOLDER, **options):
        self.process = python(script, folder, **options)

    def ready(self):
        self.database_url, self.redis_url = json.loads(self.process.stdout.readline())
        return self

    def leave(self):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0

    def kill(self):
        self.process.kill()
        self.process.communicate()
