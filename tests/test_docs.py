"""The docs name only what exists, and the README's first screen works."""

import re
import shlex
import subprocess

import pytest

from memfold.settings import Settings
from tests.harness import MEMFOLD, PATIENCE, ROOT, environment
from tests.recipes import recipes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, *ROOT.glob("bench/*/README.md")], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text("README.md")] == []


def test_every_setting_is_documented():
    documented = set(re.findall(r"MEMFOLD_(\w+)", text("docs/settings.md")))
    assert {name.upper() for name in Settings.model_fields} - documented == set()


def test_every_test_that_holds_a_guarantee_exists():
    written = {name for file in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", text(file))}
    assert set(re.findall(r"`(test_\w+)`", text("docs/guarantees.md"))) - written == set()


def test_the_quick_start(deploy, tmp_path):
    deployment = deploy()
    deployment.start_worker()
    deployment.start_api()
    _, memories, files = re.findall(r"```sh\n(.*?)```", text("README.md"), re.DOTALL)
    exports, _, memories = memories.partition("\n")
    assert exports.startswith("export MEMFOLD_DATA_DIR=")
    result = subprocess.run(
        ["bash", "-ec", (memories + files).replace("./run", shlex.join(MEMFOLD))],
        env=environment(**deployment.settings, url=deployment.url),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
    )
    assert result.returncode == 0, result.stderr
    [shown] = re.findall(r"```text\n(.*?)```", text("README.md"), re.DOTALL)
    assert undated(shown) in undated(result.stdout)
    assert result.stdout.rstrip().endswith("Rex hides under the bed when it thunders.")


def undated(lines):
    return re.sub(r"\d{4}-\d\d-\d\d", "DAY", lines)


def test_the_chat_guide(api):
    for recipe in recipes("docs/recall.md"):
        assert recipe.output
        recipe.run(api)
