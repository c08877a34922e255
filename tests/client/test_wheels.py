"""The server's wheel and the client's, installed and removed in one environment."""

import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.harness import PATIENCE, ROOT
from tests.release.releases import RELEASES, check_out


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def build(source, folder, hook="build_wheel"):
    script = f"import sys, hatchling.build; print(hatchling.build.{hook}(sys.argv[1]))"
    return folder / run(sys.executable, "-P", "-c", script, folder, cwd=source)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    return {"memfold": build(ROOT, folder), "memfold-client": build(ROOT / "client", folder)}


class Environment:
    """An empty one. What runs in it borrows its libraries from the tests' own, so no package index is needed."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin/python"
        [self.site] = folder.glob("lib/*/site-packages")

    def pip(self, *arguments):
        run(sys.executable, "-m", "pip", "--python", self.python, *arguments, env={})

    def install(self, wheel):
        self.pip("install", "--no-index", "--no-deps", "--no-compile", "--force-reinstall", wheel)

    def run(self, *command):
        return run(*command, env={"PYTHONPATH": sysconfig.get_path("purelib")}, cwd=self.folder)

    def client(self):
        """The folder that a program's `import memfold_client` comes from."""
        script = "import memfold_client.files; from memfold_client import Memory; print(memfold_client.__file__)"
        return Path(self.run(self.python, "-c", script)).parents[1]

    def check_server(self):
        assert self.run(self.folder / "bin/memfold", "--version") == f"memfold {version('memfold')}"


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


def test_the_wheels_share_no_file(wheels):
    server, client = (set(ZipFile(wheel).namelist()) for wheel in wheels.values())
    assert not server & client
    assert {f"memfold/bundled/{name}" for name in client if name.startswith("memfold_client/")} <= server


def test_either_can_be_installed_last_and_either_removed(wheels, environment):
    bundled = environment.site / "memfold/bundled"
    environment.install(wheels["memfold"])
    assert environment.client() == bundled
    environment.install(wheels["memfold-client"])
    assert environment.client() == environment.site

    environment.pip("uninstall", "--yes", "memfold")
    assert environment.client() == environment.site
    environment.install(wheels["memfold"])
    assert environment.client() == environment.site

    (environment.site / "memfold_client/__init__.py").write_text("raise ImportError('of another release')")
    environment.check_server()  # the command runs on its own copy

    environment.pip("uninstall", "--yes", "memfold-client")
    assert environment.client() == bundled
    environment.check_server()


def test_an_editable_install_runs_the_checkout(environment, tmp_path):
    environment.install(build(ROOT, tmp_path, "build_editable"))
    assert environment.client() == ROOT / "client"
    environment.check_server()


@pytest.mark.parametrize("release", RELEASES)
def test_upgrading_the_server_keeps_the_client_importable(release, wheels, environment, tmp_path):
    environment.install(build(check_out(release, tmp_path / "source"), tmp_path))
    environment.install(wheels["memfold"])
    assert environment.client() == environment.site / "memfold/bundled"
    environment.check_server()
