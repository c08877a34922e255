import itertools
import os
import signal
import socket
import sys

import psutil
import pytest

from memfold import supervisor
from memfold.supervisor import supervise
from tests.embedded.support import is_alive, python, wait_for

SUPERVISOR = """
import os, sys
from memfold import supervisor
supervisor.DRAIN_SECONDS = float(sys.argv[2])
supervisor.supervise({"child": [sys.executable, "-c", sys.argv[1]]}, env=os.environ, on_tick=lambda: None)
print("returned")
"""
CHILD = """
import os, signal, subprocess, sys, time
from memfold.supervisor import exit_with_supervisor
exit_with_supervisor()
def drain(*_):
    time.sleep(0.2)
    print("drained", flush=True)
    sys.exit()
signal.signal(signal.SIGTERM, {on_term})
grandchild = subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL)
print(os.getpid(), grandchild.pid, flush=True)
time.sleep(60)
"""


def start(on_term="drain", drain_seconds=60):
    return python("-c", SUPERVISOR, CHILD.format(on_term=on_term), str(drain_seconds))


def family(parent):
    """The next child to come up, and its own child."""
    child, grandchild = map(int, parent.stdout.readline().split())
    return [psutil.Process(child), psutil.Process(grandchild)]


def wait_until_dead(processes):
    wait_for(lambda: not any(map(is_alive, processes)), seconds=20)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_group_lets_the_children_drain(number):
    with start() as parent:
        processes = family(parent)
        os.killpg(parent.pid, number)
        assert parent.stdout.read() == "drained\nreturned\n"
    wait_until_dead(processes)


@pytest.mark.parametrize(("drain_seconds", "signals"), [(0.2, [signal.SIGTERM]), (60, [signal.SIGTERM, signal.SIGINT])])
def test_a_child_that_will_not_stop_is_killed_in_time_or_on_a_second_signal(drain_seconds, signals):
    with start("signal.SIG_IGN", drain_seconds) as parent:
        processes = family(parent)
        for number in signals:
            parent.send_signal(number)
        wait_until_dead(processes)
        assert parent.stdout.read() == "returned\n"


def test_a_killed_child_is_replaced_and_none_outlives_a_killed_supervisor():
    with start("signal.SIG_IGN") as parent:
        first = family(parent)
        first[0].kill()
        second = family(parent)
        wait_until_dead(first)
        assert all(map(is_alive, second))
        parent.kill()
        wait_until_dead(second)


def test_restarts_back_off_and_children_get_the_descriptors_and_environment(monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "FIRST_BACKOFF_SECONDS", 0.05)
    monkeypatch.setattr(supervisor, "LONGEST_BACKOFF_SECONDS", 0.2)
    ticks = itertools.count()

    def stop_after_four_exits():
        assert next(ticks) < 600
        if len(caplog.records) == 4:
            raise EOFError

    ours, theirs = socket.socketpair()
    with ours, theirs:
        command = [sys.executable, "-S", "-c", f"import os; os.write({theirs.fileno()}, os.environb[b'SAY'])"]
        with pytest.raises(EOFError):
            supervise({"c": command}, env={"SAY": "x"}, on_tick=stop_after_four_exits, pass_fds=[theirs.fileno()])
        assert ours.recv(16, socket.MSG_DONTWAIT) == b"xxxx"
    assert [record.args[-1] for record in caplog.records] == [0.05, 0.1, 0.2, 0.2]


def test_unsupervised_it_starts_no_watcher_and_imports_nothing_heavy():
    code = """
import sys, threading
before = set(sys.modules)
from memfold.supervisor import exit_with_supervisor
exit_with_supervisor()
imported = {name.split(".")[0] for name in set(sys.modules) - before}
print(threading.active_count(), imported - sys.stdlib_module_names)
"""
    assert python("-c", code).communicate()[0] == "1 {'memfold'}\n"
