"""A real, very weak model under llama.cpp. Whatever it says, tasks end and nothing is lost."""

import json

from tests import llama
from tests.memories.support import listed
from tests.recall.support import recall, send

CONTEXT_TOKENS = 2048


def ended(api, task_id):
    """On a busy machine the model can take longer than other tests ever wait."""
    for _ in range(20):
        task = api.get(f"/api/v2/tasks/{task_id}", params={"wait": 30}).json()["data"]
        if task["finished_at"]:
            return task
    raise AssertionError(f"the task never ended: {task}")


def test_extraction_and_ask(deploy, tmp_path):
    with llama.serving(tmp_path / "llama.log", CONTEXT_TOKENS) as url:
        sizes = {"llm_context_tokens": CONTEXT_TOKENS, "llm_reply_tokens": 128, "llm_timeout_seconds": 240}
        server = deploy(llm_url=url, llm_model="smollm2", llm_extra_body=json.dumps({"temperature": 0}), **sizes)
        server.start_worker()
        server.start_api()
        api = server.workspace()
        write = api.post("/v1/memories", json={"messages": [{"role": "user", "content": "I live in Porto."}]})
        tasks = [ended(api, write.headers["x-task-id"]), ended(api, send(api, "My dog is called Rex.")["task_id"])]
        answer = api.post("/v1/ask", json={"question": "Where do I live?"})

        # The server took every request. Only the model's own words may have been of no use.
        assert all(task["status"] == "succeeded" or "language model's reply" in task["error"] for task in tasks), tasks
        assert answer.status_code == 200 or "language model's reply" in answer.text, answer.text
        assert "Rex" in recall(api, "What is my dog called, Rex?")["context"]
        used = api.v2("workspace/usage")["language_model"]
        assert used["calls"] >= 2 and used["input_tokens"] > 1000 and used["output_tokens"] > 0
        print(tasks, answer.text, used, listed(api), api.get("/v1/memories").text)
    assert "truncated = 1" not in (tmp_path / "llama.log").read_text()
