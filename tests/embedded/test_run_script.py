"""`./run` in a scratch folder, with a stand-in for Python that records what pip is asked."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from events.errors import Unavailable
from projections.search import embedding
from tests.embedded.support import ROOT

PYTHON = """#!/bin/sh
case $* in
--version) echo "Python 3.9.2" ;;
*version_info*) [ "$FAULT" != old ] ;;
*ensurepip*) [ "$FAULT" != venv ] ;;
"-m venv "*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && cp "$0" "$3/bin/memfold" ;;
*tomllib*) exec "$REAL_PYTHON" "$@" ;;
"-m pip install "*" -r "*)
    xargs < .venv/requirements.txt >> pip.log
    ! grep -q ^sentence .venv/requirements.txt || mkdir -p .venv/lib/python/site-packages/sentence_transformers
    [ "$FAULT" != pip ] ;;
"-m pip install "*" -c constraints.txt "*"--no-deps -e .") echo itself >> pip.log ;;
-c* | "-m pip --version") ;;
*) printf '%s\\n' "$(pwd -P)" "${0##*/}" "$@" ;;
esac
"""
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LEVELS = {
    " ".join(name for name in PROJECT["dependencies"] if "sentence-transformers" not in name): "light",
    " ".join(PROJECT["dependencies"]): "full",
    " ".join(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]): "dev",
    "itself": "itself",
}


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
        """Those since it was last asked."""
        lines = (self.path / "pip.log").read_text().splitlines()
        (self.path / "pip.log").write_text("")
        return [LEVELS[line] for line in lines]

    def change(self, name):
        with (self.path / name).open("a") as file:
            file.write("# changed\n")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("REAL_PYTHON", sys.executable)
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
    assert checkout.installs() == ["dev", "itself"]


def test_it_installs_again_only_after_a_change_or_a_failure(checkout):
    failed = checkout.run(fault="pip")
    assert (failed.returncode, failed.stdout) == (1, "")
    checkout.run()
    checkout.run()
    assert checkout.installs() == ["light", "light", "itself"]
    for name in ["pyproject.toml", "constraints.txt"]:
        checkout.change(name)
        checkout.run()
        checkout.run()
        assert checkout.installs() == ["light", "itself"]


def test_sentence_transformers_is_added_when_asked_for_and_then_kept_up_to_date(checkout):
    checkout.run()
    assert checkout.run("--install-all", fault="pip").returncode == 1
    checkout.run()
    assert checkout.installs() == ["light", "itself", "full"]
    checkout.run("--install-all")
    checkout.run("--install-all")
    assert checkout.installs() == ["full"]
    checkout.change("constraints.txt")
    checkout.run()
    checkout.run("test")
    assert checkout.installs() == ["full", "itself", "dev"]


@pytest.mark.parametrize(
    ("model", "driver", "variables", "expected"),
    [
        (embedding.DEFAULT_MODEL, "echo No devices were found; exit 6", {}, []),
        (embedding.DEFAULT_MODEL, "echo GPU 0: Any", {}, ["full"]),
        (embedding.DEFAULT_MODEL, "echo GPU 0: Any", {"CUDA_VISIBLE_DEVICES": ""}, []),
        (embedding.DEFAULT_MODEL, "echo GPU 0: Any", {"FAULT": "pip"}, ["full", "full"]),
        ("another/model", "exit 6", {}, ["full"]),
    ],
)
def test_memfold_asks_for_it_for_another_model_or_a_gpu(checkout, monkeypatch, model, driver, variables, expected):
    checkout.run()
    checkout.installs()
    (checkout.outside / "nvidia-smi").write_text(f"#!/bin/sh\n{driver}\n")
    (checkout.outside / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr(sys, "prefix", str(checkout.path / ".venv"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name, value in {"PATH": f"{checkout.outside}:{os.environ['PATH']}", **variables}.items():
        monkeypatch.setenv(name, value)
    for _ in range(2):
        embedding.install_for(model)
    assert checkout.installs() == expected


def test_a_model_whose_library_cannot_be_installed_says_so(checkout, monkeypatch):
    checkout.run()
    monkeypatch.setattr(sys, "prefix", str(checkout.path / ".venv"))
    monkeypatch.setenv("FAULT", "pip")
    with pytest.raises(Unavailable, match=r"could not be installed\. .*run --install-all"):
        embedding.load_embedder("uninstallable/model")


@pytest.mark.parametrize(
    ("fault", "message"), [("old", "Python 3.11 or newer (found: Python 3.9.2)"), ("venv", "python3-venv")]
)
def test_an_unfit_python_is_explained(checkout, fault, message):
    result = checkout.run(fault=fault)
    assert result.returncode == 1
    assert message in result.stderr
    assert not (checkout.path / ".venv").exists()
