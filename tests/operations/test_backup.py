"""Backing up under load, restoring, and opening what earlier releases stored."""

import json
import stat
import zipfile
from types import SimpleNamespace

import pytest

from events.store.crypto import MasterKey
from memfold.backup import archive
from tests.harness import MEMFOLD, Deployment, eventually
from tests.operations import sample
from tests.operations.store_sample import STORED
from tests.operations.support import meanwhile

BUSY = ("a.md", "b.md")


def lines(count):
    return "".join(f"- line {number}\n" for number in range(count))


def follow(api, cursor):
    items, more = [], True
    while more:
        page = api.v2("feed", cursor=cursor, limit=1000)
        items, cursor, more = items + page["items"], page["next_cursor"], page["has_more"]
    return items, cursor


@pytest.fixture(scope="module")
def taken(servers, tmp_path_factory):
    """A backup of the sample, taken while another workspace was being written to, and what callers saw."""
    source = Deployment(servers, tmp_path_factory.mktemp("source"), **sample.SETTINGS)
    try:
        source.start_worker()
        source.start_api()
        requests, api, busy = sample.fill(source), source.client(), source.workspace()
        file = source.folder / "nightly backup"

        def append_to(name):
            return lambda n: busy.patch_file(name, op="append", content=f"- line {n}\n").raise_for_status()

        def versions():
            return [busy.read_file(name).json()["version"] for name in BUSY]

        with meanwhile(*map(append_to, BUSY)):
            before, (_, early) = versions(), follow(busy, None)
            printed = source.cli("backup", file).stdout
        later, late = follow(busy, early)
        yield SimpleNamespace(
            source=source,
            file=file,
            printed=printed,
            key=api.key,
            requests=requests,
            answers=sample.answers(api, requests),
            hits=api.search("when are invoices due"),
            busy=SimpleNamespace(key=busy.key, before=before, after=versions(), early=early, later=later, late=late),
        )
    finally:
        source.close()


def test_a_backup_taken_under_load_restores_into_a_new_folder(taken, deploy, tmp_path):
    target = deploy()
    target.settings = {"data_dir": tmp_path / "new földer", "retain_versions": 3}  # with servers of its own
    target.cli("restore-backup", taken.file, "--master-key-file", taken.source.folder / "master.key")
    serving = target.spawn([*MEMFOLD, "serve", "--port", "0", "--workers", "0"])
    try:
        api, busy, seen = target.client(taken.key, serving.url), target.client(taken.busy.key, serving.url), taken.busy
        assert sample.answers(api, taken.requests) == taken.answers
        assert api.search("when are invoices due") == taken.hits != []

        files = [busy.read_file(name).json() for name in BUSY]
        for file, before, after in zip(files, seen.before, seen.after, strict=True):
            assert before <= file["version"] < after
            assert file["content"] == lines(file["version"])

        # An old cursor goes on to just the changes that the backup has.
        def changes(items):
            return sorted((item["id"], item["seq"], item["task_id"]) for item in items)

        reached = {file["file_id"]: file["version"] for file in files}
        restored, _ = follow(busy, seen.early)
        assert changes(restored) == changes(item for item in seen.later if item["version"] <= reached[item["id"]])

        # A later one is told to resync, also once its position has been given anew.
        assert busy.post("/api/v2/feed", json={"cursor": seen.late}).json()["error"]["code"] == "resync_required"
        for _ in range(len(seen.later) - len(restored) + 1):
            busy.patch_file("new.md", op="append", content="more").raise_for_status()
        assert follow(busy, seen.early)[0][-1]["position"] > seen.later[-1]["position"]
        assert busy.post("/api/v2/feed", json={"cursor": seen.late}).json()["error"]["code"] == "resync_required"
        target.cli("verify")
    finally:
        serving.stop()


def test_a_backup_holds_no_text_and_no_key(taken):
    master_key = (taken.source.folder / "master.key").read_text().strip()
    assert MasterKey(master_key).name in taken.printed
    assert stat.S_IMODE(taken.file.stat().st_mode) == 0o600
    with zipfile.ZipFile(taken.file) as file:
        everything = b"".join(map(file.read, file.namelist()))
    assert b"terms.md" in everything
    for secret in (master_key, taken.key, "night train", "INV-2026", "erased.md"):
        assert secret.encode() not in everything and secret.encode().hex().encode() not in everything
    assert "exists" in taken.source.cli("backup", taken.file, check=False).stderr


def test_what_cannot_be_restored_is_refused_and_leaves_nothing(taken, deploy, tmp_path):
    target, right = deploy(), (taken.source.folder / "master.key").read_text().strip()
    cut, newer = tmp_path / "cut", tmp_path / "newer"
    cut.write_bytes(taken.file.read_bytes()[:-100])
    with archive.reading(taken.file) as (_, manifest), archive.writing(newer) as file:
        manifest.migrations.append("9999_future.sql")
        file.writestr(archive.MANIFEST, manifest.model_dump_json())

    def refusal(deployment, file, **settings):
        result = deployment.cli("restore-backup", file, check=False, **settings)
        assert result.returncode == 1
        return " ".join(result.stderr.split())

    assert "--master-key-file" in refusal(target, taken.file)
    assert "but MEMFOLD_MASTER_KEY holds" in refusal(target, taken.file, master_key=MasterKey.generate())
    assert "cut off" in refusal(target, cut, master_key=right)
    assert "newer memfold" in refusal(target, newer, master_key=right)
    assert target.sql("SELECT FROM pg_tables WHERE schemaname = 'public'") == list(target.folder.iterdir()) == []
    assert "not empty" in refusal(taken.source, taken.file)


def within(stored, now):
    """`now` without the fields that were added since."""
    if isinstance(stored, dict) and isinstance(now, dict):
        return {field: within(stored[field], now[field]) for field in stored if field in now}
    if isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        return list(map(within, stored, now))
    return now


@pytest.mark.parametrize("release", sorted(path.stem for path in STORED.glob("*.backup")) or ["none"])
def test_what_a_release_stored_still_opens(deploy, release):
    """With --no-wait and no worker, reads come from the log alone."""
    stored, target = json.loads((STORED / f"{release}.json").read_text()), deploy(retain_versions=3)
    target.cli("restore-backup", STORED / f"{release}.backup", "--no-wait")
    target.start_api()
    api = target.client(stored["key"])
    assert within(stored["answers"], sample.answers(api, stored["requests"])) == stored["answers"]
    assert api.patch_file("pruned.md", op="append", content="more").json()["version"] == 7

    target.start_worker("--queue", "index", "--queue", "learn")  # no pruning or purging, which go by the date
    streams = target.sql("SELECT count(*) FROM streams")
    eventually(lambda: not target.sql("SELECT FROM pending WHERE lane <> 'project'"), "workers")
    assert api.search("lunch")[0]["title"] == "menu.txt"
    assert target.sql("SELECT count(*) FROM streams") == streams  # nothing was learned a second time
    assert target.tables_holding(sample.ERASED) == []
    target.cli("verify")
