import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.harness import PATIENCE, ROOT, environment
from tests.recipes import recipes

RECIPES = recipes("docs/client.md")


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.title)
def test_recipe(recipe, api):
    assert recipe.output is not None
    recipe.run(api)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def needs(distribution, extra=""):
    requirements = map(Requirement, distribution.requires or [])
    return [need.name for need in requirements if not need.marker or need.marker.evaluate({"extra": extra})]


def link_requirements(distribution, site, extra=""):
    """Stands in for downloading what a distribution declares, so that the test needs no package index."""
    for needed in map(metadata.distribution, needs(distribution, extra)):
        for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(needed.locate_file(top))
        link_requirements(needed, site)


def test_it_installs_alone_into_an_empty_environment(api, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT / "client")
    venv.create(tmp_path / "venv", symlinks=True)
    python, [wheel] = tmp_path / "venv/bin/python", tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel, env={})
    [site] = tmp_path.glob("venv/lib/*/site-packages")
    [client] = metadata.distributions(path=[str(site)])
    assert needs(client) == ["httpx"]
    assert sorted(client.metadata.get_all("Provides-Extra")) == ["claude", "langgraph", "sync"]
    assert Path("memfold_client/py.typed") in map(Path, client.files)
    link_requirements(client, site)

    [example] = recipes("client/README.md")
    printed = run(python, "-I", "-c", example.code, env=environment(url=api.url, api_key=api.key))
    assert "Net 45" in printed

    (notes := tmp_path / "notes").mkdir()
    (notes / "trip.md").write_text("Leave on Friday.\n")
    sync, env = [tmp_path / "venv/bin/memfold-sync", notes, "--entity", "ann"], {"MEMFOLD_API_KEY": api.key}
    refused = subprocess.run([*sync, "--url", api.url], capture_output=True, text=True, env=env)
    assert (refused.returncode, "client[sync]" in refused.stderr) == (1, True)
    link_requirements(client, site, "sync")
    assert "uploaded: trip.md" in run(*sync, "--url", api.url, env=env)


TYPED = """
from collections.abc import AsyncIterator, Iterator
from typing import assert_type

from memfold_client import AsyncMemory, Memory
from memfold_client.file_results import File, FileInfo
from memfold_client.history_results import Blame, Change
from memfold_client.tasks import Task

def use(memory: Memory) -> None:
    assert_type(memory.files.read("a.md"), File)
    assert_type(memory.files.append("a.md", "text").wait(), Task)
    assert_type(memory.of("b").add("text").wait(), Task)
    assert_type(memory.files.list(), Iterator[FileInfo])
    assert_type(memory.history.blame("a.md"), Blame)
    assert_type(memory.history.restore("a.md").wait(), Task)
    memory.files.read("a.md", version="1")  # type: ignore[arg-type]

async def use_async(memory: AsyncMemory) -> None:
    assert_type(await memory.files.read("a.md"), File)
    assert_type(await (await memory.paths.write("/a", "text")).wait(), Task)
    assert_type(memory.files.list(), AsyncIterator[FileInfo])
    assert_type(memory.feed.changes(follow=True), AsyncIterator[Change])
"""


def test_a_type_checker_sees_sync_and_async_methods(tmp_path):
    (tmp_path / "program.py").write_text(TYPED)
    options = {"cwd": tmp_path, "env": {"MYPYPATH": str(ROOT / "client")}}
    assert "Success" in run(
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--no-site-packages",
        "--ignore-missing-imports",
        "--follow-imports=silent",
        "program.py",
        **options,
    )
