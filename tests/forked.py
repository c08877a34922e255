"""Python processes forked from one that has imported memfold already, which spares each of them seconds.

They are processes like any other, with their own environment and signals. The benchmarks, the fault run and
tests/pipeline/test_serve.py start their servers from nothing, as users do.
"""

import multiprocessing
import os
import runpy
import signal
import sys

PYTHON = [sys.executable, "-P"]

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.preloaded"])


class Forked:
    """As much of `subprocess.Popen` as the harness needs, for a command that begins with PYTHON."""

    def __init__(self, command, *, env, stdin, stdout, stderr):
        assert command[: len(PYTHON)] == PYTHON
        arguments = list(map(str, command[len(PYTHON) :]))
        self._process = _context.Process(target=_run, args=(arguments, env, [stdin, stdout, stderr]), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.returncode is not None, "the process did not end"
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, env, paths):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it as ignored
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in enumerate(paths):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), descriptor)
    with open(0, closefd=False) as sys.stdin:  # multiprocessing has closed it
        sys.stdout.reconfigure(line_buffering=True)
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            runpy.run_module(arguments[1], run_name="__main__")
        else:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
