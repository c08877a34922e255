"""A model hub that never answers."""

import socket

from tests.harness import PATIENCE


def test_with_the_hub_silent_searches_answer_and_say_that_they_are_lexical(deploy, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        for name, value in {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}",
            "HF_HUB_CACHE": tmp_path,
            "HF_HUB_OFFLINE": 0,
            "HF_HUB_ETAG_TIMEOUT": 10 * PATIENCE,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, str(value))
        deployment = deploy(forked=False)  # a forked process may have read those settings already
        deployment.start_api()
        api = deployment.client()
        hub.settimeout(PATIENCE)
        with hub.accept()[0]:
            assert api.v2("search", query="tea")["method"] == "lexical"
            for route in ("memory/search", "memory/recall"):
                assert api.v2(route, query="tea", memory_type="user", user_id="ann")["method"] == "lexical"
            api.v2("memory/add", mode="chat", user_id="ann", messages=[{"role": "user", "content": "I like tea."}])
            assert api.search("tea") == []
