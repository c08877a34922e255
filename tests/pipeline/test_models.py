"""An index keeps to the model it was built with, and does without when it has none."""

import json

from huggingface_hub import snapshot_download

from projections.search.embedding import DEFAULT_MODEL
from tests.harness import eventually


def test_another_configured_model_changes_nothing_until_a_replay(deploy):
    deployment = deploy()
    deployment.cli("status")  # the first start
    deployment.settings["embedding_model"] = other = "intfloat/e5-small-v2"
    deployment.start_worker()
    deployment.start_api()
    api = deployment.client()
    api.put_file("cars.md", "The sedan needs new tyres.\n")
    api.done(api.put_file("pets.md", "Our puppy chews slippers.\n"))
    api.settle()

    assert api.search("dog")[0]["title"] == "pets.md"
    status = json.loads(deployment.cli("status", "--json").stdout)
    assert status["model"] == DEFAULT_MODEL
    assert any(f"memfold replay --model {other}" in warning for warning in status["warnings"])
    refused = deployment.cli("replay", "--model", deployment.folder / "nothing", check=False)
    assert refused.returncode == 1 and "could not be loaded" in refused.stderr
    assert deployment.sql("SELECT model FROM read_models WHERE model IS NOT NULL") == [(DEFAULT_MODEL,)]


def test_without_a_model_keywords_work_and_vectors_follow(deploy, tmp_path):
    model = tmp_path / "model"
    deployment = deploy(embedding_model=model)
    worker = deployment.start_worker()
    deployment.start_api()
    api = deployment.client()
    assert api.done(api.put_file("pets.md", "Our puppy chews slippers.\n"))["degraded"] is True
    assert [hit["title"] for hit in api.search("slipper")] == ["pets.md"]
    assert api.search("dog") == []
    eventually(lambda: deployment.sql("SELECT FROM read_models WHERE problem IS NOT NULL"))
    assert "could not be loaded" in deployment.cli("status").stdout

    worker.stop()
    model.symlink_to(snapshot_download(DEFAULT_MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
    deployment.start_worker()
    eventually(lambda: deployment.sql("SELECT FROM search.passages WHERE embedding IS NOT NULL"), "vectors")
    assert deployment.sql("SELECT count(*), count(shortfall) FROM search.progress") == [(1, 0)]
    assert deployment.sql("SELECT FROM read_models WHERE problem IS NOT NULL") == []
