import re
import shutil
import unicodedata
from contextlib import closing

import pytest

from memfold_client import ConflictError, InvalidRequestError, Memory
from memfold_client.sync import rounds
from memfold_client.sync.folder import Folder, Unfit
from memfold_client.sync.record import Record
from tests.harness import ROOT, eventually
from tests.sync.support import Side, stored

TEXT = "one\ntwo\nthree\n"


@pytest.fixture
def shared(one, two):
    """Both folders and the server have a.md and keep.md."""
    one.write("a.md", TEXT)
    one.write("keep.md", "keep\n")
    one.sync()
    two.sync()


def test_names_and_bytes_travel_as_they_are(memory, one, two):
    texts = {"Рецепты/Борщ с мясом.md": "\ufeffсвёкла\r\nмясо", "日記 100%?#.txt": "a\0b\n", "empty.md": "", "-x": "\r"}
    for path, text in texts.items():
        one.write(path, text)
    one.write(unicodedata.normalize("NFD", "Café/é.md"), "x")
    assert one.sync().counts == {"uploaded": 5}
    two.sync()
    assert two.texts == stored(memory) == texts | {"Café/é.md": "x"}

    two.write("Café/new.md", "y")
    two.sync()
    assert one.sync().counts == {"downloaded": 1}
    assert len([folder for folder in one.root.iterdir() if folder.name.startswith("Caf")]) == 1
    assert not one.sync().counts


def test_what_is_hidden_or_ignored_goes_neither_way(memory, one):
    for path in (".claude/notes.md", ".git/config", "drafts/a.md", "b.log", "b.md~", "b.md"):
        one.write(path, "mine")
    one.write(".memfoldignore", "\ufeffdrafts/\r\n")
    for path in ("/.git/hooks/pre-commit", "/.memfold-sync/record.sqlite", "/drafts/theirs.md"):
        memory.paths.write(path, "theirs")
    before = one.texts
    assert one.sync(ignore=["*.log"]).counts == {"uploaded": 1}
    assert one.sync([".claude/", ".memfold-*"], ["*.log"]).counts == {"uploaded": 1}
    assert not one.sync(ignore=["b.*"]).counts  # leaving a file out deletes nothing
    assert {path for path, text in stored(memory).items() if text == "mine"} == {"b.md", ".claude/notes.md"}
    assert one.texts == before


def test_the_manuals_patterns_leave_only_a_projects_instructions(memory, one):
    one.write(".memfoldignore", re.search(r"```gitignore\n(.*?)```", (ROOT / "docs/sync.md").read_text(), re.S)[1])
    for path in ("CLAUDE.md", ".claude/agents/a.md", "README.md", "src/CLAUDE.md"):
        one.write(path, "text")
    one.sync([".claude"])
    assert set(stored(memory)) == {"CLAUDE.md", ".claude/agents/a.md"}


def test_a_file_that_cannot_be_sent_is_named_and_is_no_deletion(memory, one, shared, capsys):
    one.write("photo.png", b"\x89PNG\r\n")
    assert one.sync().is_clean
    one.write("a.md", "café".encode("utf-16"))
    one.write("back\\slash\x1b.md", "x")
    assert not one.sync().is_clean
    said = capsys.readouterr().err
    assert "skipped: a.md: it is not UTF-8" in said and "back\\slash\\x1b.md: it holds a backslash" in said
    assert stored(memory)["a.md"] == TEXT


def test_edits_on_both_sides_merge(memory, one, two, shared):
    one.write("a.md", "ONE\ntwo\nthree\nfrom one\n")
    two.write("a.md", "one\nTWO\nthree\nfrom two\n")
    (two.root / "a.md").chmod(0o750)
    one.sync()
    assert two.sync().counts == {"merged": 1}
    one.sync()
    assert one.texts == two.texts == stored(memory)
    assert one.texts["a.md"] == "ONE\nTWO\nthree\nfrom one\nfrom two\n"
    assert (two.root / "a.md").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("path", ["a.md", "new on both sides.md", "я" * 124 + ".md"])
def test_a_conflict_keeps_both_texts_and_says_so(memory, one, two, shared, capsys, path):
    one.write(path, "first\n")
    two.write(path, "second\n")
    one.sync()
    assert not two.sync().is_clean
    [copy] = [name for name in two.texts if ".conflict-" in name]
    assert f"conflict: {path} now has the server's text. Yours is kept as {copy}" in capsys.readouterr().err
    assert one.sync().is_clean
    assert one.texts == two.texts == stored(memory)
    assert (one.texts[path], one.texts[copy]) == ("first\n", "second\n")


def test_a_rename_keeps_history_and_meets_an_edit(memory, one, two, shared):
    id = memory.paths.read("/a.md").file_id
    one.rename("a.md", "deep/b.md")
    one.write("deep/b.md", TEXT + "four\n")
    two.write("a.md", "zero\n" + TEXT)
    for side in (one, two, one):
        side.sync()
    assert memory.paths.read("/deep/b.md").file_id == id
    assert one.texts == two.texts == {"deep/b.md": f"zero\n{TEXT}four\n", "keep.md": "keep\n"}

    memory.paths.move("/deep/b.md", "/spare")
    memory.paths.move("/keep.md", "/deep/b.md")
    memory.paths.move("/spare", "/keep.md")
    assert one.sync().is_clean
    assert one.texts == stored(memory) == {"keep.md": f"zero\n{TEXT}four\n", "deep/b.md": "keep\n"}


def test_a_deletion_travels_softly(memory, one, two, shared):
    one.remove("a.md")
    one.sync()
    two.sync()
    assert two.texts == stored(memory) == {"keep.md": "keep\n"}
    memory.history.restore("/a.md")
    two.sync()
    assert two.texts["a.md"] == TEXT


@pytest.mark.parametrize("deletion_first", [True, False])
def test_an_edit_outweighs_a_deletion(memory, one, two, shared, deletion_first):
    id = memory.paths.read("/a.md").file_id
    one.remove("a.md")
    two.write("a.md", TEXT + "four\n")
    for side in (one, two, one) if deletion_first else (two, one):
        side.sync()
    assert one.texts["a.md"] == two.texts["a.md"] == TEXT + "four\n"
    assert memory.paths.read("/a.md").file_id == id


def test_a_save_by_rename_is_an_edit(memory, one, shared, monkeypatch):
    one.rename("a.md", "a.md~")
    monkeypatch.setattr(rounds.time, "sleep", lambda _: one.write("a.md", "all new\n"))  # the editor goes on
    assert one.sync().counts == {"uploaded": 1}
    assert [event.type for event in memory.history.list("/a.md")] == ["replaced", "created"]


def test_an_emptied_or_missing_folder_wipes_nothing_unasked(memory, one, two, shared):
    everything = stored(memory)
    for side in (one, two):
        for path in side.texts:
            side.remove(path)
        with pytest.raises(ConflictError, match="2 of this folder's 2 files are missing"):
            side.sync()
    one.sync(missing="fetch")
    assert one.texts == stored(memory) == everything
    shutil.rmtree(one.root)
    with pytest.raises(InvalidRequestError, match="no folder"):
        Folder(one.root).glance()
    one.root.mkdir()
    one.sync()
    assert one.texts == everything
    two.sync(missing="delete")
    assert stored(memory) == {}


def test_an_erased_file_is_not_sent_again_nor_kept_as_a_base(memory, one, capsys):
    one.write("a.md", "the zebra's secret\n")
    one.sync()
    one.write("a.md", "the zebra's secret\nand more\n")
    one.sync()
    memory.paths.delete("/a.md", hard=True)
    one.sync()
    assert "held back: a.md" in capsys.readouterr().err
    assert not [file for file in (one.root / ".memfold-sync").iterdir() if b"zebra" in file.read_bytes()]
    one.rename("a.md", "b.md")
    one.sync()
    memory.paths.write("/b.md", "another file\n")
    one.sync()
    assert stored(memory) == {"b.md": "another file\n"} and len(one.texts) == 2
    one.sync(upload_erased=True)
    assert stored(memory) == one.texts


def test_no_path_from_the_server_leaves_the_folder(memory, one, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "mine.md").write_text("mine")
    (one.root / "link").symlink_to(outside)
    (one.root / "file.md").symlink_to(outside / "mine.md")
    for path in ("/link/new.md", "/file.md", "/both", "/both/inside.md"):
        memory.paths.write(path, "theirs")
    assert not one.sync().is_clean
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"mine.md": "mine"}
    assert len(stored(memory)) == 4
    for path in ("/../x", "//etc/x", "/a/./b", "/a\\..\\..\\x", "/link/x"):
        with pytest.raises((InvalidRequestError, Unfit)):
            Folder(one.root).place(path)


def test_one_sync_at_a_time_and_one_subject(one, shared):
    own = one.root / ".memfold-sync"
    with closing(Record(own, "ann", create=True)), pytest.raises(ConflictError, match="Another sync"):
        one.sync()
    with pytest.raises(InvalidRequestError, match="in step with ann"):
        Record(own, "bob", create=True)


def test_it_merges_after_its_base_was_pruned(deploy, tmp_path):
    deployment = deploy(retain_versions=1, prune_grace_seconds=0)
    deployment.start_api()
    with Memory("ann", url=deployment.url, api_key=deployment.client().key) as memory:
        side = Side(memory, tmp_path / "laptop")
        side.write("a.md", TEXT)
        side.sync()
        for line in ("four\n", "five\n"):
            memory.paths.edit("/a.md", lambda text, line=line: text + line)
        deployment.start_worker("--queue", "maintain")
        eventually(lambda: deployment.sql("SELECT FROM streams WHERE base_version > 1"), "pruning")
        side.write("a.md", "ONE\ntwo\nthree\n")
        assert side.sync().is_clean
        assert side.texts == stored(memory) == {"a.md": "ONE\ntwo\nthree\nfour\nfive\n"}
