"""MCP over standard input and output, relayed to a server's `/mcp`, where the tools are."""

from collections.abc import Callable
from typing import Any

from mcp import MCPError, types
from mcp.server.stdio import stdio_server

from api.mcp.advice import advise
from api.mcp.protocol import new_server, result
from events import errors
from memfold_client import AsyncMemory, MemfoldError, UnreachableError
from memfold_client._drivers import Steps, operation

ACCEPT = {"Accept": "application/json, text/event-stream"}


class _Connection(AsyncMemory):
    @operation
    def exchange(self, method: str, params: dict[str, Any]) -> Steps[Any]:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        choice = {"user": self._scope.user, "partition": self._scope.partition}
        return self._session.request("POST", "/mcp", query=choice, body=message, headers=ACCEPT, repeatable=False)


class Relay:
    def __init__(self, locate: Callable[[], tuple[str, str]], user: str | None, partition: str | None) -> None:
        """`locate` gives the server's URL and a key. It is asked for each call, since a restart may change them."""
        self._locate, self._user, self._partition = locate, user, partition

    async def serve(self) -> None:
        await self._ask("ping", {})  # a wrong address, key or user ends the command now, with its cause
        server = new_server(self._list_tools, self._call_tool)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list_tools(self) -> types.ListToolsResult:
        try:
            return types.ListToolsResult.model_validate(await self._ask("tools/list", {}))
        except MemfoldError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        try:
            answer = await self._ask("tools/call", {"name": name, "arguments": arguments})
        except MemfoldError as error:
            return result(advise(error), failed=True)
        return types.CallToolResult.model_validate(answer)

    async def _ask(self, method: str, params: dict[str, Any]) -> Any:
        try:
            url, key = self._locate()
        except errors.MemfoldError as error:
            raise UnreachableError(error.message) from None
        async with _Connection(self._user, partition=self._partition, url=url, api_key=key, max_retries=0) as server:
            reply = await server.exchange(method, params)
        if "error" in reply:
            raise MCPError(reply["error"]["code"], reply["error"]["message"])
        return reply["result"]
