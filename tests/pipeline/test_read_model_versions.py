"""A release whose read models differ, started on the data of the one before."""

import re
from dataclasses import replace

import pytest
from blake3 import blake3

from projections import progress, registry
from tests import hooked
from tests.harness import environment, eventually, run_to_end
from tests.operations.store_sample import STORED
from tests.pipeline.next_release import COMMAND

PETS = "Our puppy chews slippers."
# Each read model's version, and a digest of its tables at that version.
TABLES = {
    "current": (2, "35e4563aff34"),
    "history": (1, "20962a701deb"),
    "search": (2, "076dce813e7a"),
}


def digest(read_model):
    """Comments, spacing and the order of statements do not count."""
    text = re.sub(r"--.*", "", progress.PROGRESS_TABLE + read_model.tables)
    statements = sorted(filter(None, (" ".join(statement.split()) for statement in text.split(";"))))
    return blake3(";".join(statements).encode()).hexdigest(length=6)


@pytest.mark.parametrize("name", registry.NAMES)
def test_tables_do_not_change_without_their_version(name):
    model = registry.read_models()[name]
    assert model.name == name
    assert (model.version, digest(model)) == TABLES[name], "Raise the version, add a bridge, then record both here."


def test_a_version_needs_its_bridge():
    history = registry.read_models()["history"]
    with pytest.raises(ValueError, match="needs one bridge for each older version"):
        replace(history, version=history.version + 1)


@pytest.fixture
def older(deploy):
    """Data that this release wrote and indexed, with no process left running."""
    deployment = deploy()
    processes = [deployment.start_worker(), deployment.start_api()]
    api = deployment.client()
    api.put_file("pets.md", f"{PETS}\n")
    api.put_file("car.md", "The sedan needs new tyres.\n")
    api.settle()
    for process in processes:
        process.stop()
    return deployment


def next_cli(deployment, *arguments):
    result = run_to_end([*COMMAND, *arguments], environment(**deployment.settings))
    assert result.returncode == 0, result.stdout + result.stderr
    return " ".join(result.stdout.split())


def outdated(deployment):
    return [name for (name,) in deployment.sql("SELECT schema FROM read_models WHERE version < bridged_to ORDER BY 1")]


def reach_the_gate(deployment):
    (reached := deployment.folder / "rebuild-reached").unlink(missing_ok=True)
    eventually(reached.exists, "the rebuild of search")


def test_a_new_version_rebuilds_itself_while_the_old_one_answers(older):
    apis = [older.spawn([*COMMAND, "api", "--port", "0"]) for _ in range(2)]  # at once: each bridge must run once
    api, other = (older.client(url=process.url) for process in apis)
    shouted, releases = "SELECT shouted FROM current.files ORDER BY 1", "SELECT facets->>'release' FROM search.entries"

    def answers(*names):
        for client in (api, other):
            listed = client.get("/v1/memory/files", params={"entity_id": "acme"}).json()["files"]
            assert len(listed) == len(names)
            assert {hit["title"] for hit in client.search("dog")} == set(names)
            assert client.search("dog")[0]["passage"] == PETS

    older.spawn([*COMMAND, "worker", "--queue", "index"])
    api.done(api.put_file("music.md", "The violin needs new strings.\n"))
    answers("car.md", "music.md", "pets.md")
    assert older.sql(shouted) == [("",), ("",), ("MUSIC.MD",)]
    assert "The rebuild waits for a worker" in next_cli(older, "status")
    assert "All 3 streams are sound" in next_cli(older, "verify")

    killed = older.spawn([*COMMAND, "worker", "--queue", "replay"])
    reach_the_gate(older)
    assert outdated(older) == ["search"]
    assert older.sql(shouted) == [("CAR.MD",), ("MUSIC.MD",), ("PETS.MD",)]
    assert re.search(r"`search` answers until .* is under way: 0 of 3 streams", next_cli(older, "status"))
    killed.kill()
    older.spawn([*COMMAND, "worker", "--queue", "replay"])
    reach_the_gate(older)
    api.done(api.put_file("tea.md", "Green tea steeps for two minutes.\n"))
    answers("car.md", "music.md", "pets.md", "tea.md")

    # Replays that people ask for do not wait for it.
    api.done(api.v2("admin/replay", projections=["history"]))
    reach_the_gate(older)
    assert "Rebuilt history" in next_cli(older, "replay", "--projection", "history")
    assert older.sql(releases).count((None,)) == 2

    (older.folder / "rebuild-open").touch()
    eventually(lambda: not outdated(older), "the rebuild")
    assert older.sql(releases) == [("next",)] * 4
    answers("car.md", "music.md", "pets.md", "tea.md")
    assert hooked.embedded(older.folder) == ["The violin needs new strings.", "Green tea steeps for two minutes."]
    assert "rebuild" not in next_cli(older, "status")
    next_cli(older, "verify")

    refused = older.cli("status", check=False)
    assert refused.returncode == 1 and "newer memfold (its read model `current`" in " ".join(refused.stderr.split())


def test_a_rebuild_that_cannot_be_done_says_why_and_is_tried_again(older, tmp_path):
    [(model,)] = older.sql("SELECT model FROM read_models WHERE schema = 'search'")
    older.sql("UPDATE read_models SET model = %s WHERE schema = 'search'", (str(tmp_path),))
    older.sql("UPDATE stream_keys SET wrapped = 'x' WHERE stream = (SELECT stream FROM streams WHERE name = 'car.md')")
    (older.folder / "rebuild-open").touch()
    older.spawn([*COMMAND, "worker", "--queue", "replay"])
    eventually(lambda: older.sql("SELECT count(rebuild_error) FROM read_models") == [(2,)], "both failures")
    status = next_cli(older, "status")
    assert re.search(r"`current` .* has stopped.* is damaged.* `search` .* has stopped.* would lose vectors", status)

    older.sql("DELETE FROM streams WHERE name = 'car.md'")
    older.sql("UPDATE read_models SET model = %s WHERE schema = 'search'", (model,))
    older.sql("UPDATE read_models SET rebuild_after = now()")
    eventually(lambda: not outdated(older), "the second try")
    assert older.sql("SELECT count(embedding) FROM search.passages") == [(1,)]
    assert hooked.embedded(older.folder) == []


def test_a_released_backup_is_restored_at_the_new_versions(deploy):
    target = deploy(retain_versions=3)
    next_cli(target, "restore-backup", str(STORED / "0.1.0.backup"), "--no-wait")
    target.spawn([*COMMAND, "worker", "--queue", "index", "--queue", "learn"])
    eventually(lambda: not target.sql("SELECT FROM pending WHERE lane <> 'project'"), "workers")
    assert outdated(target) == []
    assert target.sql("SELECT bool_and(shouted = upper(name)) FROM current.files") == [(True,)]
    assert target.sql("SELECT DISTINCT facets->>'release' FROM search.entries") == [("next",)]
    next_cli(target, "verify")
