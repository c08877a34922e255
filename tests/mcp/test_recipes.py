import json
import re
import sys
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.harness import PATIENCE, ROOT, environment
from tests.mcp.support import Agent
from tests.recipes import recipes

pytestmark = pytest.mark.anyio

PAGE = "docs/mcp.md"
TEXT = (ROOT / PAGE).read_text(encoding="utf-8")


def test_python(api):
    [recipe] = recipes(PAGE)
    assert recipe.run(api) == recipe.output


async def test_client_settings_and_the_table_of_tools(api):
    filled = (
        TEXT.replace("/path/to/memfold/.venv/bin", str(Path(sys.executable).parent))
        .replace("http://127.0.0.1:8420", api.url)
        .replace("YOUR_KEY", api.key)
    )
    desktop, remote = (
        json.loads(block)["mcpServers"]["memfold"] for block in re.findall("(?s)```json(.*?)```", filled)
    )
    async with Client(StdioServerParameters(**desktop, env=environment(url=api.url, api_key=api.key))) as client:
        await Agent(client)("append_to_memory_file", name="notes.md", text="From the desktop")
    async with (
        httpx2.AsyncClient(headers=remote["headers"], timeout=PATIENCE, trust_env=False) as http,
        Client(streamable_http_client(remote["url"], http_client=http)) as client,
    ):
        assert "From the desktop" in await Agent(client)("read_memory_file", name="notes.md")
        tools = await Agent(client).tools()
    table = {name: re.findall(r"\w+", arguments) for name, arguments in re.findall(r"\| `(\w+)` \| (.*?) \|", TEXT)}
    assert table == {name: list(tool.input_schema["properties"]) for name, tool in tools.items()}
