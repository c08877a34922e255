import re
import subprocess
import sys

import pytest

from tests.harness import environment
from tests.mcp.support import over_http, over_stdio
from tests.memories.support import listed, texts

pytestmark = pytest.mark.anyio

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


async def test_the_model_names_the_user_unless_the_connection_does(api):
    api.put_file("notes.md", "Bob's", "bob")
    async with over_http(api) as agent:
        assert "user" in (await agent.tools())["remember"].input_schema["required"]
        assert "Bob's" in await agent("read_memory_file", name="notes.md", user="bob")
        assert await agent("list_memory", user="ann") == "No files."
        for user in (None, 7, " "):
            assert (await agent.refusal("grep_memory_files", pattern="Bob", user=user)).startswith("user: ")
    async with over_http(api, user="ann") as agent:
        assert not any("user" in tool.input_schema["properties"] for tool in (await agent.tools()).values())
        assert (await agent.refusal("read_memory_file", name="notes.md", user="bob")).startswith("user: ")


@pytest.mark.parametrize("kind", ["user", "agent"])
async def test_a_bound_key_has_its_own_memory_and_no_other(api, server, kind):
    api.done(api.put_file("notes.md", "Bob likes zebras.", "bob"))
    bound = server.key(api.workspace, subject=f"{kind}:ann")
    async with over_http(bound) as agent:
        assert await agent("remember", text="The zebra enclosure opens at nine.") == "Remembered."
        await agent("append_to_memory_file", name="own.md", text="Zebras eat hay.")
        api.settle()
        found = await agent("search_memory", query="zebras")
        assert ("enclosure" in found, "hay" in found, "Bob" in found) == (True, True, False)
    assert texts(listed(api, memory_type=kind, **{f"{kind}_id": "ann"})) == ["The zebra enclosure opens at nine."]
    async with over_http(bound, user="bob") as agent:
        assert await agent("search_memory", query="zebras") == "Nothing found."
        assert "no such file" in await agent.refusal("read_memory_file", name="notes.md")
        assert "does not allow" in await agent.refusal("append_to_memory_file", name="notes.md", text="x")


async def test_a_bound_key_that_reads_the_workspace_may_name_another_user(api, server):
    api.put_file("notes.md", "Bob's", "bob")
    async with over_http(server.key(api.workspace, subject="agent:helper", reads_workspace=True)) as agent:
        assert "Bob's" in await agent("read_memory_file", name="notes.md", user="bob")
        assert await agent("list_memory") == "No files."
        assert "does not allow" in await agent.refusal("remember", text="Bob owns a boat.", user="bob")


async def test_a_key_is_offered_and_allowed_only_its_verbs(api, server):
    async with over_http(server.key(api.workspace, verbs=["read"]), user="ann") as agent:
        assert [tool.annotations.read_only_hint for tool in (await agent.tools()).values()] == [True] * 7
        assert "lacks the write verb" in await agent.refusal("remember", text="I own a boat.")
    async with over_http(server.key(api.workspace, verbs=["write"]), user="ann") as agent:
        await agent("remember", text="I own a canoe.")
        assert "lacks the read verb" in await agent.refusal("search_memory", query="canoe")
    api.settle()
    assert texts(listed(api)) == ["I own a canoe."]


async def test_partitions(api, server):
    api.put_file("eu.md", "Paris", "ann", partition="eu")
    api.put_file("us.md", "Boston", "ann", partition="us")
    limited, tenants = server.key(api.workspace, partition="eu"), server.key(api.workspace, multi_tenant=True)
    for key, choice in [(limited, {}), (tenants, {"partition": "eu"})]:
        async with over_http(key, user="ann", **choice) as agent:
            assert await agent("grep_memory_files", pattern="s") == "eu.md:1 in partition eu: Paris"
            assert "no such file" in await agent.refusal("read_memory_file", name="us.md")
    async with over_http(tenants, user="ann") as agent:
        assert "add a partition" in await agent.refusal("list_memory")


async def test_a_tool_call_spends_the_allowance_once(api, server):
    server.person(api.workspace).v2("workspace/policy", write_allowance=2, retrieval_allowance=1)
    async with over_http(server.key(api.workspace), user="ann") as agent:
        await agent("remember", text="I own a boat.")
        await agent("append_to_memory_file", name="notes.md", text="Kept")
        await agent("search_memory", query="boat")
        for tool, arguments in [
            ("remember", {"text": "I own a canoe."}),
            ("append_to_memory_file", {"name": "notes.md", "text": "Refused"}),
            ("grep_memory_files", {"pattern": "Kept"}),
        ]:
            assert re.search(r"used its allowance .* Wait \d+ s", await agent.refusal(tool, **arguments))
        assert "version 1," in await agent("read_memory_file", name="notes.md")


def test_what_http_refuses(api, server):
    assert api.post("/mcp", json=PING, headers=ACCEPT).json()["result"] == {}
    for client in (server.stranger(), server.client("mf_wrong"), server.person(api.workspace)):
        assert client.post("/mcp", json=PING, headers=ACCEPT).status_code == 401
    assert "usr" in api.post("/mcp?usr=ann", json=PING, headers=ACCEPT).json()["error"]["message"]
    assert api.get("/mcp", headers=ACCEPT).status_code == 405
    headers = ACCEPT | {"Content-Type": "application/json"}
    assert api.post("/mcp", content="{", headers=headers).status_code == 400
    assert api.post("/mcp", content=" " * (5 * 2**20), headers=headers).status_code == 413
    assert "nested at most" in api.post("/mcp", content="[" * 40 + "]" * 40, headers=headers).text
    broken = (
        r'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"remember","arguments":{"text":"\ud83d"}}}'
    )
    reply = api.post("/mcp?user=ann", content=broken, headers=headers)
    assert reply.status_code == 400 or "surrogate" in reply.text


async def test_any_process_answers_any_request(api, server):
    first = server.url
    second = server.start_api()
    server.url, ports = first, []

    async def alternate(request):
        ports.append(int((first, second.url)[len(ports) % 2].rpartition(":")[2]))
        request.url = request.url.copy_with(port=ports[-1])

    try:
        async with over_http(api, "legacy", {"request": [alternate]}, user="ann") as agent:
            for version in (1, 2, 3):
                assert (await agent("append_to_memory_file", name="a.md", text="x")).endswith(f"version {version}.")
    finally:
        second.kill()
    assert len(set(ports)) == 2


def test_the_sdk_is_not_imported_until_it_is_used():
    code = "import sys, api.app, api.mcp.route, memfold.cli.mcp; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], env=environment()).returncode == 0


async def test_stdio_finds_the_data_folders_server_and_key_for_each_call(api, server, tmp_path):
    key_file = tmp_path / "admin.key"
    key_file.write_text(server.key(api.workspace, verbs=["read"], subject="user:ann").key + "\n")
    async with over_stdio("--data-dir", tmp_path, "--url", api.url) as agent:
        assert "remember" not in await agent.tools()
        assert "lacks the write verb" in await agent.refusal("remember", text="I own a boat.")
        key_file.write_text("mf_wrong")
        assert "needs a valid key" in await agent.refusal("list_memory")
        key_file.write_text(server.key(api.workspace, subject="user:ann").key)
        assert await agent("remember", text="I own a boat.") == "Remembered."


def test_stdio_ends_with_the_cause_when_there_is_no_server(server, tmp_path):
    result = server.cli("mcp", "--data-dir", tmp_path, check=False, input="")
    assert (result.returncode, result.stdout) == (1, "")
    assert "Start one with `memfold serve`" in result.stderr
