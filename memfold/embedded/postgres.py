"""The embedded Postgres: how its cluster is made and how it is configured."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from psycopg import pq

from events.errors import Invalid, Unavailable
from memfold.datadir import DataDir, sync_folder
from memfold.embedded.daemon import Daemon
from memfold.locks import locked
from workers.machine import Machine

NEW_FOLDER_MAJOR = 18
_ROLE = _DATABASE = "memfold"
_PORT = 5432  # only a part of the socket's name

# These go on the command line, so that a new release's settings reach old folders.
_SETTINGS = {
    # The only way in is a socket in the cluster's own private folder, which is the authentication.
    "listen_addresses": "",
    "port": _PORT,
    "unix_socket_directories": ".",
    "unix_socket_permissions": "0700",
    "fsync": "on",
    "synchronous_commit": "on",
    "full_page_writes": "on",
    "max_connections": 200,
    "shared_buffers": "128MB",
    # Taken only as needed. A vector index that outgrows it is built many times more slowly.
    "maintenance_work_mem": f"{Machine.here().memory // 8 // 2**20}MB",
    "autovacuum_work_mem": "64MB",
    "io_method": "sync",  # spares three idle processes
    "max_parallel_maintenance_workers": 0,  # a parallel index build overflows a container's /dev/shm
    "jit": "off",
    "default_toast_compression": "lz4",
    # Even an error's first line can quote a value, so only the server's own notices and deaths are logged.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_statement": "none",
    "log_checkpoints": "off",
}
if sys.platform == "darwin":
    _SETTINGS["wal_sync_method"] = "fsync_writethrough"  # plain fsync stops at the drive's cache there


def major_version(data_dir: DataDir) -> int:
    """The major version of Postgres that the folder's cluster needs, or that a new one gets."""
    cluster = data_dir.path / Postgres.name
    if not cluster.exists():
        return NEW_FOLDER_MAJOR
    try:
        return int((cluster / "PG_VERSION").read_text(encoding="ascii"))
    except (OSError, ValueError) as error:
        raise Invalid(
            f"{cluster} is not a Postgres cluster: it has no readable PG_VERSION. "
            "Restore it from a backup, or choose another --data-dir."
        ) from error


class Postgres(Daemon):
    name = "postgres"
    program = "postgres"
    stop_signal = signal.SIGINT  # a clean stop that does not wait for idle clients

    @property
    def url(self) -> str:
        return f"postgresql://{_ROLE}@/{_DATABASE}?host={self.socket_dir}&port={_PORT}"

    def arguments(self, tag: str) -> list[str]:
        settings = {"cluster_name": tag, **_SETTINGS}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return ["-D", str(self.account.name_of(self.folder)), *options]

    def answers(self) -> bool:
        return pq.PGconn.ping(f"{self.url}&connect_timeout=2".encode()) == pq.Ping.OK

    def clear_leftovers(self) -> None:
        # Postgres would refuse to start if the pid in these has since gone to another process.
        for name in ("postmaster.pid", f".s.PGSQL.{_PORT}.lock"):
            (self.folder / name).unlink(missing_ok=True)

    def create(self) -> None:
        """Build the cluster aside and move it into place, so that there is never half of one."""
        draft = self.data_dir.run / "new-cluster"
        builder = self.account.with_a_name()

        def run(program: str, options: Sequence[str | Path], statement: str = "") -> None:
            process = builder.spawn(
                [self.bin_dir / program, *options],
                draft,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[lock],  # should we be killed, the next start waits for this to end
            )
            _, complaint = process.communicate(statement.encode())
            if process.returncode != 0:
                raise Unavailable(f"Could not create a database in {self.folder}: {complaint.decode(errors='replace')}")

        with locked(self.data_dir.run / "new-cluster.lock") as lock:
            shutil.rmtree(draft, ignore_errors=True)
            builder.adopt(draft)
            where: list[str | Path] = ["-D", builder.name_of(draft)]
            access = [f"--username={_ROLE}", "--auth-local=trust", "--auth-host=reject"]
            # The built-in locale knows Unicode's cases and does not change with the system's C library.
            text = ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
            run("initdb", [*where, *access, *text])
            single_user = ["--single", *where, "--exit_on_error=on", "postgres"]
            run("postgres", single_user, f"CREATE DATABASE {_DATABASE}\n")
            self.account.adopt(draft)
            draft.rename(self.folder)
            sync_folder(self.data_dir.path)
