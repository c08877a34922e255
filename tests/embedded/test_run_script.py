"""`./run` in a scratch folder, with a stand-in for Python that records what pip is asked."""

import os
import shutil
import subprocess

import pytest

from tests.embedded.support import ROOT

PYTHON = """#!/bin/sh
case $* in
--version) echo "Python 3.9.2" ;;
*version_info*) [ "$FAULT" != old ] ;;
*ensurepip*) [ "$FAULT" != venv ] ;;
"-m venv "*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && cp "$0" "$3/bin/memfold" ;;
"-m pip install "*) echo "$*" >> pip.log; [ "$FAULT" != pip ] ;;
-c* | "-m pip --version") ;;
*) printf '%s\\n' "$(pwd -P)" "${0##*/}" "$@" ;;
esac
"""
INSTALL = "-m pip install -c constraints.txt -e ."


class Checkout:
    def __init__(self, outside):
        self.outside = outside
        self.path = outside / "my checkout"
        self.path.mkdir()
        for name in ["run", "pyproject.toml", "constraints.txt"]:
            shutil.copy(ROOT / name, self.path)
        (self.path / "pip.log").touch()
        (outside / "python").write_text(PYTHON)
        (outside / "python").chmod(0o755)

    def run(self, *arguments, fault=""):
        env = {**os.environ, "PYTHON": str(self.outside / "python"), "FAULT": fault}
        command = [self.path / "run", *arguments]
        return subprocess.run(command, cwd=self.outside, env=env, capture_output=True, text=True)

    def installs(self):
        return (self.path / "pip.log").read_text().splitlines()


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], ["serve"]),
        (["--port", "9000"], ["serve", "--port", "9000"]),
        (["--help"], ["--help"]),
        (["import", "my notes", "--entity", "*"], ["import", "my notes", "--entity", "*"]),
    ],
)
def test_arguments_reach_memfold_in_the_callers_folder(checkout, arguments, expected):
    assert checkout.run(*arguments).stdout.splitlines() == [str(checkout.outside), "memfold", *expected]


def test_test_installs_the_dev_extra_and_runs_pytest(checkout):
    pytest_with_settings = ["python", "-m", "pytest", "-c", str(checkout.path / "pyproject.toml")]
    everything = checkout.run("test", "-x").stdout.splitlines()
    assert everything[1:] == [*pytest_with_settings, str(checkout.path / "tests"), "-x"]
    one = checkout.run("test", "my checkout/run::test_a").stdout.splitlines()
    assert one[1:] == [*pytest_with_settings, "my checkout/run::test_a"]
    checkout.run()
    assert checkout.installs() == [f"{INSTALL}[dev]"]


def test_it_installs_again_only_after_a_change_or_a_failure(checkout):
    failed = checkout.run(fault="pip")
    assert (failed.returncode, failed.stdout) == (1, "")
    checkout.run()
    checkout.run()
    assert checkout.installs() == [INSTALL] * 2
    for name in ["pyproject.toml", "constraints.txt"]:
        (checkout.path / name).write_text("# changed")
        checkout.run()
        checkout.run()
    assert checkout.installs() == [INSTALL] * 4


@pytest.mark.parametrize(
    ("fault", "message"), [("old", "Python 3.11 or newer (found: Python 3.9.2)"), ("venv", "python3-venv")]
)
def test_an_unfit_python_is_explained(checkout, fault, message):
    result = checkout.run(fault=fault)
    assert result.returncode == 1
    assert message in result.stderr
    assert not (checkout.path / ".venv").exists()
