"""npm's client, and the docs' recipes as printed. A scripted model stands in for OpenAI's."""

import json
import re
from pathlib import Path

import pytest

from tests.fake_llm import FakeLLM, Response, content
from tests.harness import ROOT
from tests.mem0 import clients
from tests.mem0.support import run_typescript
from tests.memories import support as native
from tests.recipes import recipes

PAGE = "docs/frameworks.md"
TYPESCRIPT = re.findall(r"(?s)```ts\n(.*?)```", (ROOT / PAGE).read_text(encoding="utf-8"))
PEANUTS, QUESTION = "I am allergic to peanuts.", "Which foods must I avoid?"


def test_npms_client(api, tmp_path):
    program = Path(__file__).with_name("client_program.ts").read_text(encoding="utf-8")
    assert run_typescript(program, api, tmp_path) == "ok\n"


def test_the_guides_example(api, tmp_path):
    [recipe] = recipes("docs/mem0.md")
    assert recipe.output
    recipe.run(api, **clients.offline(tmp_path), PYTHONPATH=str(clients.python_folder()))


@pytest.mark.parametrize("code", TYPESCRIPT, ids=["mem0ai", "vercel"])
def test_a_typescript_agent_is_told_what_it_heard_in_an_earlier_run(api, tmp_path, code):
    with FakeLLM() as model:
        model.script(content("Noted."), content("Anything with nuts."))
        openai = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "scripted"}
        assert run_typescript(code, api, tmp_path, PEANUTS, **openai) == "Noted.\n"
        api.settle()
        assert run_typescript(code, api, tmp_path, QUESTION, **openai) == "Anything with nuts.\n"
    system, asked = model.requests[1].body["messages"]
    assert native.MARKER + PEANUTS in system["content"] and asked["content"] == QUESTION


def responds(item):
    """In the shape of OpenAI's Responses API."""
    fields = {"id": "resp_1", "object": "response", "created_at": 0, "model": "scripted", "status": "completed"}
    return Response(json.dumps(fields | {"output": [item]}))


def calls(tool, **arguments):
    return responds({"type": "function_call", "call_id": tool, "name": tool, "arguments": json.dumps(arguments)})


def test_an_openai_agent_remembers_and_searches(api, tmp_path):
    [recipe] = recipes(PAGE)
    said = {"type": "output_text", "text": "Anything with nuts.", "annotations": []}
    with FakeLLM("/v1/responses") as model:
        model.script(
            calls("remember", text=PEANUTS),
            calls("search_memory", query=QUESTION),
            responds({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [said]}),
        )
        openai = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "scripted"}
        printed = recipe.run(api, f"{PEANUTS} {QUESTION}", **clients.offline(tmp_path), **openai)
    assert printed == "Anything with nuts.\n"
    found = model.requests[-1].body["input"][-1]
    assert found["call_id"] == "search_memory" and PEANUTS in str(found["output"])
    assert native.texts(native.listed(api, user_id="ann")) == [PEANUTS]
