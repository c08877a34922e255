"""What a release stored still opens, and what was written against it still runs. To add one, see releases.py.

The tests share a data folder and run in this order: first with no worker, and last those that change the sample.
"""

import json
import re

import pytest

from memfold.settings import Settings
from tests.harness import OWNER, ROOT
from tests.memories.support import MARKER
from tests.release import programs, reads, sample
from tests.release.comparing import assert_same

KINDS = {"memory_file", "document", "path_file", "note", "conversation", "fact", "batch", "memory", "procedure"}


def test_the_sample_has_every_kind_and_the_release_showed_it(release):
    assert set(json.loads(release.export.read_text().splitlines()[-1])["items"]) >= KINDS
    statuses = {name: {answer["status"] for answer in read.values()} for name, read in release.read.items()}
    assert statuses == {
        "items": {200, 404, 410},
        "installation": {200},
        "person": {200},
        "limited": {200},
        "master": {200, 403},
        "revoked": {401},
    }


def test_a_released_data_folder_reads_the_same_before_any_worker_runs(release, upgraded):
    assert_same(release.read, reads.everything(release, upgraded.client))
    reads.assert_finds(upgraded.client(release.keys["admin"]), release.found)
    upgraded.client(None).v2("account/sign-in", **OWNER)


def test_every_released_route_and_setting_exists(release, upgraded):
    routes = upgraded.client(None).get("/openapi.json").json()["paths"]
    assert [path for path, methods in release.routes.items() if methods.keys() - routes.get(path, {})] == []
    fields, _, _ = (release.source / "memfold/settings.py").read_text().partition("def ")
    settings = re.findall(r"^    (\w+): ", fields, re.MULTILINE)
    assert settings and set(settings) <= set(Settings.model_fields)


def test_work_that_the_release_left_is_finished(release, working):
    api = working.client(release.keys["scratch"])
    [memory] = api.done(release.unfinished)["memory_ids"]
    assert "row on Fridays" in api.v2("memory/get", id=memory)["record"]["content"]


def test_it_reads_the_same_once_a_worker_has_caught_up(release, working):
    assert_same(release.read, reads.everything(release, working.client))
    reads.assert_finds(working.client(release.keys["admin"]), release.found)


def test_released_memories_gain_the_present_ranking(release, working):
    allergy, older, _, newer = sample.RANKED
    api = working.client(release.keys["scratch"])
    recalled = api.v2("memory/recall", memory_type="user", user_id="ranked", query="Which database do we use?")
    hits = [(hit["record"]["content"].removeprefix(MARKER), bool(hit["followed_by"])) for hit in recalled["hits"]]
    assert hits == [(newer, False), (older, True), (allergy, False)]
    assert f"{allergy} [always applies]" in recalled["context"]


@pytest.fixture(params=["released", "today's"])
def source(request, release):
    return release.source if request.param == "released" else ROOT


def test_a_program_is_told_the_same_by_either_client(release, working, source):
    assert_same(release.told, programs.client_program(source, working.url, release.keys))


def test_released_command_lines_print_the_same(release, working, source, tmp_path):
    assert_same(release.printed, programs.printed(source, working.url, release))

    (tmp_path / "pets.md").write_text("Rex hides from thunder.\n")
    whose = f"--entity {tmp_path.name}"
    lines = [
        f"import {tmp_path} {whose} --overwrite",
        f"search afraid of storms {whose} -n 1 --kind memory_file",
        f"export {tmp_path / 'out.jsonl'} {whose}",
        f"restore {whose} --at 1h --yes",
        f"show {whose}",
    ]
    _, found, _, _, left = programs.succeed(source, lines, url=working.url, api_key=release.keys["scratch"])
    assert "Rex hides" in found and "Rex hides" in (tmp_path / "out.jsonl").read_text() and "pets.md" not in left


def test_a_released_export_is_imported(release, working):
    api = working.client(release.keys["empty"])
    working.succeed(f"import {release.export} --workspace empty")
    read = json.dumps(reads.answers(api, reads.of_items(release.made)))
    read = json.loads(read.replace(release.workspaces["empty"], release.workspaces["default"]))
    assert_same(release.read["items"], read)
    reads.assert_finds(api, release.found)


def test_a_released_backup_is_restored(release, deploy):
    target = deploy(**sample.SETTINGS)
    target.cli("restore-backup", release.backup, "--no-wait")
    target.start_api()
    assert_same(release.read, reads.everything(release, lambda key: target.client(key) if key else target.stranger()))
    assert target.tables_holding(sample.ERASED) == []


def test_it_verifies_and_reads_the_same_after_a_replay(release, working):
    managed = working.succeed(*programs.ON_THE_DATABASE, "status --json", "verify", "replay")
    assert_same(release.managed, managed[: len(release.managed)])
    api = working.client(release.keys["admin"])
    assert_same(release.read["items"], reads.answers(api, reads.of_items(release.made)))
    reads.assert_finds(api, release.found)


def test_released_items_go_on_changing(release, working):
    api, made = working.client(release.keys["admin"]), release.made
    again = api.patch_file("terms.md", headers={"Idempotency-Key": "once"}, op="append", content="Ship by sea.")
    assert (again.headers["idempotent-replayed"], again.json()["version"]) == ("true", 2)
    assert sample.say(api, "I play the cello.", idempotency_key="once")["task_id"] == made.task

    assert api.patch_file("pruned.md", op="append", content="- 6").json()["version"] == 7
    assert api.v2("history/restore", id=made.files["deleted"])["changed"]
    api.done(api.v2("memory/update", id=made.memories["edited"], content="I paint ships.", expected_version=2))
    updated = api.v2("procedures/update", procedure_id=made.procedures["versioned"], content="Freeze at four.")
    assert updated["procedure"]["version"] == 3
    assert sample.remember(api, "I drink my tea black.") == made.memories["approved"]

    rewrite = {"space": "ann", "path": "/hobbies/bees.md", "text": "- Ann keeps two bee hives.\n- Ann sells honey.\n"}
    api.done(sample.send(api, "PUT", "/v1/files", json=rewrite))
    facts = sample.send(api, "GET", "/v1/memories?space=ann")["memories"]
    assert [fact["id"] for fact in facts if "hives" in fact["text"]] == [made.facts["hives"]]

    assert set(api.v2("subjects/erase", user_id="ann")["erased"]) >= KINDS - {"memory_file", "document", "procedure"}
    assert api.v2("history/items", user_id="ann", include_deleted=True)["items"] == []
    working.succeed("verify")
