"""`memfold status --check-model`, and the settings."""

import json

import pytest
import yaml

from events.errors import Invalid
from memfold.settings import load_settings
from tests.fake_llm import FakeLLM, error, fact, facts
from tests.harness import MEMFOLD, ROOT, environment, run_to_end


def test_the_check_says_what_works_and_what_is_wrong(tmp_path):
    def check():
        settings = {"llm_url": llm.url, "llm_model": "small", "llm_api_key": "sk-zebra", "data_dir": tmp_path}
        result = run_to_end(
            [*MEMFOLD, "status", "--check-model"], environment(**settings, llm_extra_body='{"seed": 1}')
        )
        return result.returncode, result.stdout

    with FakeLLM() as llm:
        llm.script(facts(fact("The user lives in Porto.", supersedes=["Leeds"])))
        status, said = check()
        assert status == 0 and "small works." in said and "learned: The user lives in Porto." in said
        assert [request.body["seed"] for request in llm.requests] == [1]

        llm.script(error(401, json.dumps({"error": "sk-zebra was revoked"})))
        status, said = check()
        assert status == 1 and "Check MEMFOLD_LLM_API_KEY" in said and "[hidden] was revoked" in said

        llm.script(facts())
        status, said = check()
        assert status == 1 and "found no fact" in said


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EXTRA_BODY", "temperature=0"),
        ("EXTRA_BODY", "[]"),
        ("EXTRA_BODY", '{"stream": true}'),
        ("REPLY_TOKENS", "8000"),
    ],
)
def test_a_bad_setting_is_refused_by_name(monkeypatch, name, value):
    monkeypatch.setenv(f"MEMFOLD_LLM_{name}", value)
    with pytest.raises(Invalid, match=f"MEMFOLD_LLM_{name}"):
        load_settings(None)


def test_compose_hands_its_env_file_to_the_api_and_the_workers():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    assert services["api"]["env_file"] == services["worker"]["env_file"] == [{"path": ".env", "required": False}]
