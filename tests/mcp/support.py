"""The SDK's own client, on either transport."""

from contextlib import asynccontextmanager
from urllib.parse import urlencode

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.harness import MEMFOLD, PATIENCE, environment


class Agent:
    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def __call__(self, tool, /, **arguments):
        return await self._text(tool, arguments, failed=False)

    async def refusal(self, tool, /, **arguments):
        return await self._text(tool, arguments, failed=True)

    async def _text(self, tool, arguments, failed):
        result = await self.client.call_tool(tool, arguments)
        [content] = result.content
        assert result.is_error == failed, content.text
        assert len(content.text) < 6500
        return content.text


@asynccontextmanager
async def over_http(api, mode="auto", hooks=None, **choice):
    headers = {"Authorization": f"Bearer {api.key}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False, verify=False, event_hooks=hooks) as http,
        Client(streamable_http_client(f"{api.url}/mcp?{urlencode(choice)}", http_client=http), mode=mode) as client,
    ):
        yield Agent(client)


@asynccontextmanager
async def over_stdio(*arguments, mode="auto", **settings):
    command = StdioServerParameters(
        command=MEMFOLD[0], args=[*MEMFOLD[1:], "mcp", *map(str, arguments)], env=environment(**settings)
    )
    async with Client(command, mode=mode) as client:
        yield Agent(client)
