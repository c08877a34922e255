import os
import subprocess
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from events.domain.files.memory_files import check_name
from memfold.folder_import import loader
from memfold.folder_import.targets import MemoryFiles, file_name
from memfold_client import Memory
from tests.harness import MEMFOLD, environment

TREE = {
    "memory.md": "# Acme\n\n## Terms\nInvoices are due after 45 days.\n",
    "windows.md": "\ufeff# Café\r\nOne.\r\n",
    "a/README.md": "first",
    "b/README.md": "second",
    "a/Q1 résumé.md": "third",
    "a/Q1-resume.md": "fourth",
    "笔记/成语.md": "fifth",
    "笔记/游戏.md": "sixth",
}


def write_tree(folder, tree):
    for relative, content in tree.items():
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (folder / relative).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_a_nested_folder_is_loaded_whole_and_searchable(memfold, api, tmp_path):
    write_tree(tmp_path, TREE)
    first = memfold("import", tmp_path, "--entity", "acme").stdout
    assert api.search("when must they pay?")[0]["memory_file"]["name"] == "memory.md"
    assert {path: api.read_file(file_name(path)).json()["content"] for path in TREE} == TREE
    assert "8 created, 0 updated, 0 unchanged, 0 skipped." in first
    assert f"renamed a/Q1 résumé.md -> {file_name('a/Q1 résumé.md')}\n" in first and first.count("renamed") == 6
    assert memfold("import", tmp_path, "--entity", "acme").stdout == "0 created, 0 updated, 8 unchanged, 0 skipped.\n"


def test_paths_keeps_the_tree(memfold, memory, tmp_path):
    write_tree(tmp_path, TREE | {"empty.md": "", "back\\slash.md": "text"})
    result = memfold("import", tmp_path, "--entity", "acme", "--paths", check=False)
    assert result.stdout == "9 created, 0 updated, 0 unchanged, 1 skipped.\n" and result.returncode == 1
    assert "it holds a backslash" in result.stderr
    assert {file.path[1:]: memory.paths.read(file.path).text for file in memory.paths.list()} == TREE | {"empty.md": ""}


def test_names_depend_on_neither_the_locale_nor_how_accents_are_stored(api, memory, tmp_path):
    write_tree(tmp_path, {unicodedata.normalize("NFD", "résumé.md"): "text"})
    env = environment(url=api.url, api_key=api.key) | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*MEMFOLD, "import", tmp_path, "--entity", "acme", "--no-wait"]
    assert b"renamed r\\xe9sum\\xe9.md" in subprocess.check_output(command, env=env)  # a fork keeps its locale
    assert [file.name for file in memory.files.list()] == [file_name("r\xe9sum\xe9.md")]


@pytest.mark.parametrize("as_paths", [False, True])
def test_running_again_keeps_what_was_written_on_the_server(memfold, memory, tmp_path, as_paths):
    def run(*options):
        return memfold(
            "import", tmp_path, "--entity", "acme", "--no-wait", *["--paths"] * as_paths, *options, check=False
        )

    def stored():
        return memory.paths.read("/a.md").text if as_paths else memory.files.read("a.md").content

    write_tree(tmp_path, {"a.md": "one\n", "b.md": "one\n", "c.md": "one\n"})
    run()
    files, name = (memory.paths, "/a.md") if as_paths else (memory.files, "a.md")
    files.edit(name, lambda text: text + "an agent's line\n")
    write_tree(tmp_path, {"b.md": "two\n"})
    again = run()
    assert (again.returncode, again.stdout) == (0, "0 created, 1 updated, 1 unchanged, 1 skipped.\n")
    assert "a.md was edited on the server" in again.stderr

    write_tree(tmp_path, {"a.md": "two\n"})
    assert run().returncode == 1  # changed on both sides
    assert stored() == "one\nan agent's line\n"
    assert run("--overwrite").returncode == 0
    assert stored() == "two\n"


def test_each_skipped_file_is_named_with_its_cause(memfold, api, tmp_path):
    causes = {
        "latin.md": ("# A\ncafé".encode("latin-1"), "it is not UTF-8 (byte 0xe9 on line 2)"),
        "wide.md": ("# A".encode("utf-16"), "it is not UTF-8"),
        "mac.md": ("# A\rOne.\r# B\r", "its lines end with CR alone"),
        "big.md": ("x" * 524_289, "it is larger than 524,288 bytes"),
        "headings.md": ("#\n" * 200_000, "The file would have more than"),
        "empty.md": ("", "it is empty"),
        "logo.png": (b"\x89PNG", "it is not markdown"),
        ".draft.md": ("text", "it is hidden"),
    }
    write_tree(tmp_path, {name: content for name, (content, _) in causes.items()})
    write_tree(tmp_path, {"good.md": "text", "\x1b[2J.txt": "", os.fsdecode(b"caf\xe9.md"): "text"})
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.md")
    result = memfold("import", tmp_path, "--entity", "acme", "--no-wait", check=False)
    for name, (_, cause) in causes.items():
        assert f"skipped {name}: {cause}" in result.stderr
    assert "\x1b" not in result.stderr
    assert result.returncode == 1 and result.stdout.endswith("2 created, 0 updated, 0 unchanged, 11 skipped.\n")


def test_it_does_not_hang_without_a_worker(workerless, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(loader, "PATIENCE_SECONDS", 0.05)
    write_tree(tmp_path, TREE)
    api = workerless.workspace()
    with Memory("acme", url=api.url, api_key=api.key) as memory:
        assert loader.import_folder(tmp_path, MemoryFiles(memory), overwrite=False, wait=True)
    assert "No worker seems to be running" in capsys.readouterr().err


PARTS = st.text("aA0._- é成…\n", min_size=1, max_size=60)
PATHS = st.lists(PARTS.filter(lambda part: part[0] != "."), min_size=1, max_size=5).map(lambda p: "/".join(p) + ".md")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sets(PATHS, max_size=5))
def test_every_path_gets_a_valid_name_of_its_own(paths):
    names = {file_name(path) for path in paths}
    assert len(names) == len(paths)
    for name in names:
        check_name(name)


def test_names_stay_the_same_from_release_to_release():
    assert file_name("memory.md") == "memory.md"
    assert file_name("notes/2026/Q1 résumé.md") == "notes.2026.Q1-resume-7c35ec5aee.md"
    assert file_name("笔记/成语.md") == "file-7529bc432c.md"
    assert len(file_name("folder/" * 40 + "a.md")) <= 128
