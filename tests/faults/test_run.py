"""The fault run, as a process of its own: it kills the Postgres and Redis that it starts."""

import re
import subprocess
import sys

import pytest

from bench.faults.faults import Faults
from bench.faults.history import Rule
from bench.faults.sabotage import SABOTAGES
from tests.harness import ROOT, environment


def fault_run(*arguments):
    """Its exit status, its figures and all that it printed."""
    command = [sys.executable, "-m", "bench.faults", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)
    figures = re.findall(r"^\| (.+) \| ([\d,.]+) \|$", done.stdout, re.MULTILINE)
    return done.returncode, {name: float(value.replace(",", "")) for name, value in figures}, done.stdout + done.stderr


def test_nothing_acknowledged_is_lost_under_every_kind_of_fault():
    status, figures, output = fault_run()

    assert (status, figures.get("violations")) == (0, 0), output
    exercised = [
        *Faults(None, seed=0).kinds,
        "writes refused",
        "unknown, and there",
        "repeats given the first reply",
        "erasures checked by canary",
        "reads checked",
        "events pruned",
        "replays swapped in",
        "kills that stranded a task",
    ]
    assert [name for name in exercised if not figures[name]] == [], output


@pytest.mark.parametrize(
    ("sabotages", "rules"),
    [
        (
            SABOTAGES.keys() - {"orphaned-facts"},
            (Rule.LOST, Rule.REFUSED, Rule.DOUBLED, Rule.STALE, Rule.TASK, Rule.VERIFY),
        ),
        ({"orphaned-facts"}, (Rule.CANARY,)),  # alone, as the others can keep every erasure from happening
    ],
    ids=["writes", "erasures"],
)
def test_the_run_fails_when_memfold_is_broken_on_purpose(sabotages, rules):
    status, _, output = fault_run("--faults", "0", "--sabotage", *sorted(sabotages))

    assert status == 1, output
    for rule in rules:
        assert f"VIOLATED: {rule}" in output
