"""The life of one server that several commands share and any of them may start, revive or stop.

Three locks in the folder's `run/` decide everything, and no pid file is believed:

- `NAME.control` is held by whoever is starting or stopping the server;
- `NAME.users` is share-locked by every command that is using it;
- `NAME.alive` is inherited by the server, so it is free only once its last process has gone.
"""

import fcntl
import logging
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from events.errors import Unavailable
from memfold.datadir import DataDir
from memfold.embedded.account import Account
from memfold.locks import lock_file, try_lock

START_SECONDS = 600.0  # recovery after a crash can be long
STOP_SECONDS = 30.0
REVIVE_SECONDS = 3.0  # the longest that a revival holds up its caller, and the pause after a failed one

log = logging.getLogger(__name__)


class Daemon(ABC):
    name: str
    program: str
    stop_signal: signal.Signals

    def __init__(self, data_dir: DataDir, bin_dir: Path, account: Account, reach: Path) -> None:
        """`reach` is a path to the data folder that is fit for a socket's address."""
        self.data_dir = data_dir
        self.bin_dir = bin_dir
        self.account = account
        self.folder = data_dir.path / self.name
        self.socket_dir = reach / self.name
        self._log_file = data_dir.logs / f"{self.name}.log"
        self._leader: psutil.Process | None = None
        self._spawned: subprocess.Popen[bytes] | None = None
        self._revive_at = 0.0

    @abstractmethod
    def arguments(self, tag: str) -> list[str]:
        """The server's options. They must make `tag` show in the command line of each of its processes."""

    @abstractmethod
    def answers(self) -> bool:
        """Whether the server takes connections."""

    def create(self) -> None:
        """Make the server's folder."""
        self.account.adopt(self.folder)

    @abstractmethod
    def clear_leftovers(self) -> None:
        """Remove what a killed server left. None of its processes is running."""

    @contextmanager
    def joined(self) -> Iterator[None]:
        with lock_file(self._lock("control")) as control, lock_file(self._lock("users")) as users:
            try:
                fcntl.flock(control, fcntl.LOCK_EX)
                fcntl.flock(users, fcntl.LOCK_SH)
                self._start_or_join()
                fcntl.flock(control, fcntl.LOCK_UN)
                yield
            finally:
                fcntl.flock(control, fcntl.LOCK_EX)
                fcntl.flock(users, fcntl.LOCK_UN)
                if try_lock(users):
                    self._stop()

    def revive(self) -> None:
        if self._running() or time.monotonic() < self._revive_at:
            return
        try:
            with lock_file(self._lock("control")) as control:
                if try_lock(control) and not self._find_leader():
                    log.warning("The embedded %s has died; restarting it", self.name)
                    self._launch(patience=REVIVE_SECONDS)
                    self._wait_until_ready(REVIVE_SECONDS)
        except (Unavailable, OSError) as error:
            log.error("Could not restart the embedded %s: %s", self.name, error)
            self._revive_at = time.monotonic() + REVIVE_SECONDS

    def _start_or_join(self) -> None:
        if not self.folder.exists():
            self.create()
        if self._find_leader():
            # One that a killed command had begun to stop will exit instead of answering.
            with suppress(Unavailable):
                if self._wait_until_ready(START_SECONDS):
                    return
        self._launch(patience=STOP_SECONDS)
        if not self._wait_until_ready(START_SECONDS):
            raise self._failure(f"did not answer within {START_SECONDS:g} s")

    def _launch(self, patience: float) -> None:
        with lock_file(self._lock("alive")) as alive:
            if not self._kill_all(alive, patience):
                raise Unavailable(
                    f"An embedded {self.name} that this process cannot stop is still using {self.folder}. "
                    "If memfold runs on this folder in another container, stop it there."
                )
            self.account.adopt(self.folder)
            self.clear_leftovers()
            self.data_dir.logs.mkdir(mode=0o700, exist_ok=True)
            with self._log_file.open("ab") as output:
                self._spawned = self.account.spawn(
                    [self.bin_dir / self.program, *self.arguments(self._tag())],
                    self.folder,
                    stdout=output,
                    stderr=output,
                    pass_fds=[alive],
                )
        self._leader = psutil.Process(self._spawned.pid)

    def _wait_until_ready(self, seconds: float) -> bool:
        def ready() -> bool:
            if not self._running():
                raise self._failure("stopped as it was starting")
            return self.answers()

        return _wait_for(ready, seconds)

    def _stop(self) -> None:
        with suppress(FileNotFoundError):  # the folder may have been deleted under a running server
            leader = self._leader if self._running() else self._find_leader()
            if leader:
                with suppress(psutil.NoSuchProcess):
                    # Postgres can hang if asked to stop while it recovers, and has nothing to save then.
                    leader.send_signal(self.stop_signal if self.answers() else signal.SIGKILL)
                _wait_for(lambda: not self._running(), STOP_SECONDS)
            with lock_file(self._lock("alive")) as alive:
                self._kill_all(alive, REVIVE_SECONDS)

    def _kill_all(self, alive: int, patience: float) -> bool:
        """End what is left of the server, such as the backends of a killed Postgres, and take its lock."""

        def gone() -> bool:
            if try_lock(alive):
                return True
            for process in self._processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            return False

        return _wait_for(gone, patience)

    def _running(self) -> bool:
        if self._spawned:
            self._spawned.poll()  # reaps it
        try:
            leader = self._leader
            return leader is not None and leader.is_running() and leader.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def _find_leader(self) -> psutil.Process | None:
        """Remember and return the server's main process."""
        self._leader = None
        processes = self._processes()
        pids = {process.pid for process in processes}
        for process in processes:
            with suppress(psutil.Error, IndexError):
                # A backend is a child of the main process; if orphaned, it is told by its rewritten title.
                if process.ppid() not in pids and Path(process.cmdline()[0]).name == self.program:
                    self._leader = process
        return self._leader

    def _processes(self) -> list[psutil.Process]:
        """The processes that are provably this folder's: our program, its owner's, and bearing its tag."""
        tag, owner = self._tag(), self.folder.stat().st_uid
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if (
                    process.name() == self.program
                    and process.uids().real == owner
                    and tag in " ".join(process.cmdline())
                ):
                    found.append(process)
        return found

    def _tag(self) -> str:
        """Names the folder by inode: a copy has another tag, and a moved folder keeps its own."""
        status = self.folder.stat()
        return f"memfold-{status.st_dev:x}-{status.st_ino:016x}"

    def _lock(self, purpose: str) -> Path:
        return self.data_dir.run / f"{self.name}.{purpose}"

    def _failure(self, what: str) -> Unavailable:
        ending = self._log_file.read_text(encoding="utf-8", errors="replace").splitlines()[-5:]
        return Unavailable("\n".join([f"The embedded {self.name} {what}. {self._log_file} ends:", *ending]))


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
