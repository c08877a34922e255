"""Keep a set of child processes running, and take them down with this one."""

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

TICK_SECONDS = 0.1
DRAIN_SECONDS = 20.0
FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 10.0
STEADY_SECONDS = 10.0  # a child that lived this long is not in a crash loop

# Names a pipe that only the supervisor can write to, so it reads as ended once the supervisor is gone.
_LIFELINE = "MEMFOLD_SUPERVISOR_FD"

log = logging.getLogger(__name__)


def supervise(
    children: Mapping[str, Sequence[str]],
    *,
    env: Mapping[str, str],
    on_tick: Callable[[], None],
    pass_fds: Sequence[int] = (),
) -> None:
    """Run each named command line, with `env` as its whole environment, until told to stop.

    SIGINT, SIGTERM or SIGHUP has the children drain, and a second signal cuts that short. They are also
    stopped if `on_tick` raises. Call this from the main thread.
    """
    lifeline, our_end = os.pipe()
    env = {**env, _LIFELINE: str(lifeline)}
    team = [_Child(name, command, env, (*pass_fds, lifeline)) for name, command in children.items()]
    with _stop_signals() as signals:
        try:
            while not signals:
                for child in team:
                    child.keep_running()
                on_tick()
                time.sleep(TICK_SECONDS)
        finally:
            _drain(team, impatient=lambda: len(signals) > 1)
            os.close(lifeline)
            os.close(our_end)


def is_supervised() -> bool:
    """Ask before `exit_with_supervisor`, which keeps the answer from this process's own children."""
    return _LIFELINE in os.environ


def exit_with_supervisor() -> None:
    """Have this process and its descendants die when the supervisor does. Unsupervised, do nothing."""
    lifeline = os.environ.pop(_LIFELINE, None)
    if lifeline is None:
        return

    def watch() -> None:
        os.read(int(lifeline), 1)
        # No draining: the next `serve` needs the port, and all that was acknowledged is committed.
        os.killpg(os.getpgrp(), signal.SIGKILL)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()


class _Child:
    def __init__(self, name: str, command: Sequence[str], env: Mapping[str, str], fds: Sequence[int]) -> None:
        self.name = name
        self._command = command
        self._env = env
        self._fds = fds
        self._process: subprocess.Popen[bytes] | None = None
        self._start_at = 0.0
        self._backoff = FIRST_BACKOFF_SECONDS

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def keep_running(self) -> None:
        now = time.monotonic()
        if self._process is None:
            if now >= self._start_at:
                self._start_at = now
                # In a session of its own, so that Ctrl-C reaches the supervisor alone.
                self._process = subprocess.Popen(
                    self._command,
                    env=self._env,
                    pass_fds=self._fds,
                    stdin=subprocess.DEVNULL,
                    start_new_session=True,
                )
        elif (status := self._process.poll()) is not None:
            self.kill()
            if now - self._start_at >= STEADY_SECONDS:
                self._backoff = FIRST_BACKOFF_SECONDS
            log.warning("%s exited with status %d; restarting it in %g s", self.name, status, self._backoff)
            self._start_at = now + self._backoff
            self._backoff = min(self._backoff * 2, LONGEST_BACKOFF_SECONDS)

    def terminate(self) -> None:
        if self._process is not None:
            self._process.terminate()

    def kill(self) -> None:
        """End the child and whatever it started."""
        if self._process is not None:
            with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of zombies
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None


def _drain(team: Sequence[_Child], impatient: Callable[[], bool]) -> None:
    for child in team:
        child.terminate()
    deadline = time.monotonic() + DRAIN_SECONDS
    while team:
        out_of_time = impatient() or time.monotonic() > deadline
        draining = [child for child in team if child.running and not out_of_time]
        for child in team:
            if child not in draining:
                if child.running:
                    log.warning("%s has not finished draining; killing it", child.name)
                child.kill()
        team = draining
        time.sleep(TICK_SECONDS / 5)


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Collect the signals that ask us to stop, instead of dying of them."""
    received: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, lambda got, _: received.append(got)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
