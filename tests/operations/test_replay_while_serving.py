"""Replays beside live traffic. tests/pipeline/test_replay.py checks what a replay builds."""

import json
from pathlib import Path

import numpy as np
import psycopg
import pytest
from huggingface_hub import snapshot_download
from safetensors.numpy import save_file

from projections.search.embedding import DEFAULT_MODEL
from tests import hooked
from tests.harness import MEMFOLD, Deployment, eventually
from tests.operations.support import meanwhile, task_now

PETS = "Our puppy chews slippers."


@pytest.fixture(scope="module")
def serving(servers, tmp_path_factory):
    """The worker takes no replays, so that each test chooses who does."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("replay"))
    deployment.start_worker("--queue", "project", "--queue", "index", "--queue", "learn")
    deployment.start_api()
    api = deployment.client()
    api.put_file("pets.md", f"{PETS}\n")
    for number in range(20):
        api.put_file(f"car-{number}.md", f"Sedan {number} needs new tyres.\n")
    api.settle()
    yield deployment
    deployment.close()


@pytest.fixture
def replayer(serving):
    """Starts workers that take replays, with the gate of tests/hooked.py closed."""
    for name in ("gate-reached", "gate-open", "embedded.jsonl"):
        (serving.folder / name).unlink(missing_ok=True)
    started = []
    yield lambda: started.append(serving.spawn([*hooked.COMMAND, "worker", "--queue", "replay"])) or started[-1]
    for process in started:
        process.kill()


def traffic(deployment, name):
    """A search that only vectors can answer, a write, and reads through each cheap read model."""
    searcher, writer = deployment.client(), deployment.client()

    def search(_):
        assert searcher.search("dog")[0]["passage"] == PETS

    def write(number):
        assert writer.patch_file(name, op="append", content=f"- line {number}").json()["version"] == number + 1
        listed = writer.get("/v1/memory/files", params={"entity_id": "acme", "prefix": name}).json()["files"]
        assert [file["version"] for file in listed] == [number + 1]
        assert writer.read_file(f"{name}/versions", limit=1).json()["versions"][0]["version"] == number + 1

    return meanwhile(search, write)


def built_at(deployment):
    return dict(deployment.sql("SELECT schema, built_at FROM read_models"))


def test_the_route_is_for_operators_and_takes_one_replay_at_a_time(serving, replayer):
    api = serving.client()
    [(workspace,)] = serving.sql("SELECT id FROM workspaces WHERE name = 'default'")
    for key in (serving.key(workspace), serving.key(workspace, verbs=["read", "admin"], partition="eu")):
        assert key.post("/api/v2/admin/replay", json={}).status_code == 403
    pointless = api.post("/api/v2/admin/replay", json={"projections": ["history"], "use_configured_model": True})
    assert "search projection only" in pointless.json()["error"]["message"]

    before, task = built_at(serving), api.v2("admin/replay", projections=["history"])
    assert (task["kind"], task["status"], task["progress"]) == ("replay", "queued", None)
    assert api.post("/api/v2/admin/replay", json={}).status_code == 409
    replayer()
    [(streams,)] = serving.sql("SELECT count(*) FROM streams")
    assert api.done(task)["progress"] == {"done": streams, "total": streams}
    assert [name for name, at in built_at(serving).items() if at != before[name]] == ["history"]


def test_no_request_fails_and_no_search_is_empty_during_replays(serving, replayer):
    api, before = serving.client(), built_at(serving)
    replayer()
    with traffic(serving, "busy.md"):
        for _ in range(3):
            api.done(api.v2("admin/replay"))
    assert all(at > before[name] for name, at in built_at(serving).items())
    assert not any("Sedan" in text for text in hooked.embedded(serving.folder))  # their vectors were reused
    api.settle()
    serving.cli("verify")


def test_a_killed_replay_is_resumed_and_what_was_erased_meanwhile_stays_erased(serving, replayer):
    # A replay goes through workspaces in order of id, so it gets to the first before it stops in the last.
    first, last = sorted((serving.workspace() for _ in range(2)), key=lambda client: client.workspace)
    first.done(first.put_file("built.md", "zebra-771\n"))
    first.done(kept := first.put_file("kept.md", "Otters hold hands.\n"))
    last.done(last.put_file("in-hand.md", f"okapi-552 {hooked.GATE}\n"))
    last.done(last.put_file("gate.md", f"heron {hooked.GATE}\n"))
    serving.sql("DELETE FROM search.progress WHERE workspace = %s", (last.workspace,))  # nothing to reuse

    api, killed = serving.client(), replayer()
    task = api.v2("admin/replay")
    eventually((serving.folder / "gate-reached").exists)
    eventually(lambda: "search_next.passages" in serving.tables_holding("zebra"), "the first workspace")
    eventually(lambda: task_now(api, task)["progress"]["done"], "progress")
    midway = task_now(api, task)
    assert midway["status"] == "processing" and midway["progress"]["done"] < midway["progress"]["total"]
    assert "Another replay is running" in serving.cli("replay", check=False).stderr
    first.done(first.delete("/v1/memory/files/built.md?entity_id=acme&hard=true"))
    assert serving.tables_holding("zebra") == []
    row = "SELECT xmin::text FROM {}.passages WHERE stream = %s"
    built = serving.sql(row.format("search_next"), (kept["file_id"],))

    killed.kill()
    assert api.search("dog")[0]["passage"] == PETS
    (serving.folder / "gate-reached").unlink()
    replayer()
    eventually((serving.folder / "gate-reached").exists)
    last.done(last.delete("/v1/memory/files/in-hand.md?entity_id=acme&hard=true"))  # the replay holds its text
    (serving.folder / "gate-open").touch()

    assert api.done(task)["attempts"] == 2
    assert any("okapi" in text for text in hooked.embedded(serving.folder))
    assert serving.tables_holding("zebra") == serving.tables_holding("okapi") == []
    assert serving.sql(row.format("search"), (kept["file_id"],)) == built != []  # the very row, not a new one
    assert [hit["title"] for hit in last.search("heron")] == ["gate.md"]


def test_a_step_that_times_out_on_a_lock_is_taken_again(serving):
    with psycopg.connect(serving.database_url) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(hashtextextended('write search_next', 0))")
        replay, tries = serving.spawn([*MEMFOLD, "replay", "--projection", "search"]), set()
        waiting = """SELECT xact_start FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'advisory'"""
        eventually(lambda: tries.update(serving.sql(waiting)) or len(tries) > 1, "a second try")
    assert replay.popen.wait() == 0, replay.output
    assert serving.client().search("dog")[0]["passage"] == PETS


def wider_model(folder):
    """The default model with a layer on top that says each of its 384 numbers twice."""
    original = snapshot_download(DEFAULT_MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    (folder / "2_Dense").mkdir(parents=True)
    for entry in Path(original).iterdir():
        if entry.name != "modules.json":
            (folder / entry.name).symlink_to(entry)
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense"}
    modules = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (path, kind) in enumerate(kinds.items())
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    layer = {"in_features": 384, "out_features": 768, "bias": False, "activation_function": "torch.nn.Identity"}
    (folder / "2_Dense/config.json").write_text(json.dumps(layer))
    save_file({"linear.weight": np.tile(np.eye(384, dtype=np.float32), (2, 1))}, folder / "2_Dense/model.safetensors")
    return folder


def test_moving_to_a_model_of_another_dimension(serving, tmp_path):
    api, model = serving.client(), wider_model(tmp_path / "wider model")
    dimensions = "SELECT DISTINCT vector_dims(embedding) FROM search.passages"
    assert serving.sql(dimensions) == [(384,)]
    with traffic(serving, "moving.md"):
        serving.cli("replay", "--model", model)
    api.done(api.put_file("later.md", "The violin needs new strings.\n"))
    assert api.search("musical instrument")[0]["title"] == "later.md"
    assert serving.sql(dimensions) == [(768,)]
    assert serving.sql("SELECT model FROM read_models WHERE model IS NOT NULL") == [(str(model),)]
