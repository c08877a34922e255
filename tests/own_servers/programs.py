"""Servers as other people run them. As a program, this installs the one with an old pgvector."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from socket import create_server
from tempfile import TemporaryDirectory

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memfold.embedded import binaries
from memfold.embedded.account import Account, server_account
from memfold.locks import locked
from tests.harness import ROOT, eventually

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


def old_postgres_programs():
    binaries.ensure_binaries(18)  # which makes the cache
    prefix = binaries.cache_dir() / "tests-pgvector-0.7"
    with locked(binaries.cache_dir() / "install.lock"), TemporaryDirectory() as downloads:
        if not (prefix / ".installed").exists():
            channel = os.environ.get("MEMFOLD_CONDA_CHANNEL") or "conda-forge"
            installer = [sys.executable, "-P", ROOT / "memfold/embedded/installer.py", channel, prefix, downloads]
            subprocess.run([*installer, "pgvector 0.7.*", "postgresql 16.*"], check=True, umask=0o022)
            (prefix / ".installed").touch()
    return prefix / "bin"


@contextmanager
def _folder(account):
    """With a path short enough for a socket."""
    with TemporaryDirectory(prefix="memfold-", dir="/tmp") as folder:
        account.adopt(Path(folder))
        yield Path(folder)


@contextmanager
def _running(account, command, folder, answers, stop=signal.SIGTERM):
    process = account.spawn(command, folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        eventually(lambda: process.poll() is not None or answers(), f"{command[0]} to start")
        assert process.poll() is None, f"{command[0]} ended with status {process.returncode}"
        yield
    finally:
        process.send_signal(stop)
        process.wait()


def _connects(url):
    with suppress(psycopg.OperationalError), psycopg.connect(url):
        return True
    return False


@contextmanager
def old_postgres():
    """The URL of a Postgres 16 with pgvector 0.7."""
    programs, account = old_postgres_programs(), server_account().with_a_name()
    with _folder(account) as folder:
        initdb = [programs / "initdb", "-D", folder, "--username=memfold", "--encoding=UTF8", "--no-sync"]
        made = account.spawn(initdb, folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        assert made.wait() == 0
        url = make_conninfo(host=str(folder), user="memfold", dbname="postgres")
        command = [programs / "postgres", "-D", folder, "-k", folder, "--listen_addresses=", "--fsync=off"]
        with _running(account, command, folder, lambda: _connects(url), signal.SIGINT):
            yield url


@contextmanager
def pgbouncer(database_url, mode):
    """The URL of a PgBouncer in front of that database. It takes its server connections in turn, to mix them well."""
    target, account = conninfo_to_dict(database_url), server_account()
    with _folder(account) as folder:
        # Its user may not pass through the folders above Postgres's socket, so it starts beside it.
        beside = Path(target["host"])
        (folder / "users").write_text(f'"{target["user"]}" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={account.name_of(beside)}\n"
            f"[pgbouncer]\npool_mode = {mode}\nserver_round_robin = 1\nunix_socket_dir = {folder}\nlisten_port = 5432\n"
            f"auth_type = trust\nauth_file = {folder}/users\n"
        )
        url = make_conninfo(database_url, host=str(folder))
        with _running(account, [PGBOUNCER, folder / "pgbouncer.ini"], beside, lambda: _connects(url), signal.SIGKILL):
            yield url


@contextmanager
def redis_cluster(bin_dir):
    """The URL of one node."""
    account = Account(os.geteuid(), os.getegid())
    with _folder(account) as folder:
        socket = folder / "redis.sock"
        # A node needs a TCP port for its peers.
        with create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = ["--port", "0", "--unixsocket", socket, "--bind", "127.0.0.1", "--cluster-port", str(port)]
        command = [bin_dir / "redis-server", *options, "--cluster-enabled", "yes", "--save", ""]
        with _running(account, command, folder, socket.exists):
            yield f"unix://{socket}"


if __name__ == "__main__":
    old_postgres_programs()
