import re
import shlex
import sys
from pathlib import Path

import pytest

NOTES = "# Acme\n\n## Terms\n- Net 30\n\n## People\n- Zoë\n"
# It plays a person at an editor, during whose editing an agent replaces a line.
EDITOR = """
import pathlib, sys
from memfold_client import Memory
name, theirs, draft = sys.argv[1:]
Memory("acme").files.edit(name, lambda text: text.replace(theirs, "- By the agent"))
draft = pathlib.Path(draft)
draft.write_bytes(draft.read_bytes().replace(b"Net 30", b"Net 45"))
"""


@pytest.fixture
def run(server, api):
    return lambda *arguments, **more: server.cli(*arguments, "--entity", "acme", url=api.url, api_key=api.key, **more)


@pytest.mark.parametrize("name", ["notes.md", "/team/my notes.md"])
def test_append_outline_show_and_grep(run, name):
    assert run("append", name, input=NOTES).stdout == f"{name} is at version 1.\n"
    run("append", name, "Paid in euros", "--section", "## Terms")
    assert run("outline", name).stdout == "# Acme  lines 1-8\n## Terms  lines 3-6\n## People  lines 7-8\n"
    assert run("show", name, "--section", "Terms").stdout == "## Terms\n- Net 30\nPaid in euros\n\n"
    assert run("grep", "euros").stdout == f"acme {name}:5:Paid in euros\n"


def test_edit_merges_and_a_conflict_keeps_both_texts(run, memory, monkeypatch, tmp_path):
    def edit(name, theirs):
        memory.files.write(name, NOTES, create=True)
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", EDITOR, name, theirs]))
        return run("edit", name, check=False)

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert "merged with what others wrote" in edit("/a b.md", "- Zoë").stdout
    assert memory.files.read("/a b.md").content == NOTES.replace("30", "45").replace("Zoë", "By the agent")

    refused = edit("notes.md", "- Net 30")
    assert (refused.returncode, memory.files.read("notes.md").version) == (1, 2)
    kept = Path(re.search(r"kept in (\S+)\.\n", refused.stderr)[1])
    assert "Net 45" in kept.read_text() and "By the agent" in kept.read_text()
    kept.unlink()


def test_an_imported_file_is_found_and_shown_under_its_own_name(run, memory, tmp_path):
    (tmp_path / "Рецепт борща.md").write_text("Beetroot, cabbage and dill.\n")
    (tmp_path / "other.md").write_text("Tyres and oil.\n")
    assert "2 created" in run("import", tmp_path).stdout
    assert run("search", "--keywords", "рецепт борща").stdout.startswith("1. Рецепт борща.md (file-6f6ce2d0d0.md)")
    assert memory.search("Рецепт борща").hits[0].title == "Рецепт борща.md"
    assert "2 unchanged" in run("import", tmp_path).stdout


def test_importing_again_gives_an_earlier_import_its_title(run, memory, tmp_path):
    (tmp_path / "Рецепт борща.md").write_text("Beetroot.\n")
    memory.files.write("file-6f6ce2d0d0.md", "Beetroot.\n", create=True, author="memfold import")
    assert "1 updated" in run("import", tmp_path).stdout
    assert [(file.title, file.version) for file in memory.files.list(paths=True)] == [("Рецепт борща.md", 1)]
    assert memory.files.read("file-6f6ce2d0d0.md").content == "Beetroot.\n"
