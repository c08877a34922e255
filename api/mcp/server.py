"""One MCP request: which tools its key is offered, and whose memory they reach."""

from functools import cache
from typing import Any

import httpx
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from mcp import MCPError, types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from starlette.types import Message, Receive, Scope, Send

from api.errors import invalid_request
from api.mcp import files, memories, procedures, remembering
from api.mcp.advice import advise
from api.mcp.protocol import new_server, result
from api.mcp.tool import Tool
from api.routing import KeyRoute, bearer_secret
from events.domain.access import Caller, Verb
from events.domain.model import subject_id, subject_type
from memfold_client import AsyncMemory, InvalidRequestError, MemfoldError

TOOLS = {tool.tool_name: tool for tool in (*memories.TOOLS, *remembering.TOOLS, *files.TOOLS, *procedures.TOOLS)}
USER = {"type": "string", "description": "The exact id of the user whose memory this is."}


class Exchange(Response):
    """The SDK takes the request's body and writes the reply. Its tools call this same application, in process."""

    def __init__(self, body: bytes, caller: Caller, user: str | None, partition: str | None) -> None:
        super().__init__()
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._caller, self._user, self._partition = caller, user, partition
        self._model_chooses = user is None and caller.sole_readable_subject is None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        inward = httpx.AsyncClient(transport=httpx.ASGITransport(request.app), trust_env=False)
        self._memory = AsyncMemory(
            partition=self._partition,
            url="http://localhost",
            api_key=bearer_secret(request),
            max_retries=0,  # the model is told when to try again
            http_client=inward,
        )
        transport = StreamableHTTPSessionManager(
            new_server(self._list_tools, self._call_tool),
            json_response=True,
            stateless=True,
            max_request_body_size=KeyRoute.max_json_bytes,
        )

        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        async with inward, transport.run():
            await transport.handle_request(scope, receive_again, send)

    async def _list_tools(self) -> types.ListToolsResult:
        offered = [tool for tool in TOOLS.values() if tool.verb in self._caller.verbs]
        required = self._caller.subject is None
        return types.ListToolsResult(tools=[_described(tool, self._takes_user(tool), required) for tool in offered])

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        if (tool := TOOLS.get(name)) is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. Call one of: {', '.join(TOOLS)}.")
        given = {key: value for key, value in arguments.items() if value is not None}
        user = given.pop("user", None) if self._takes_user(tool) else self._user
        try:
            call = tool.model_validate(given)
            call._author = self._caller.key_name or "mcp"
            return result(await call.run(self._memory_of(user) if tool.personal else self._memory))
        except ValidationError as error:
            # As the APIs word it, where a field's place starts with the part of the request.
            problems = RequestValidationError([one | {"loc": ("body", *one["loc"])} for one in error.errors()])
            names = ", ".join([*tool.model_fields, *["user"] * self._takes_user(tool)])
            return result(f"{invalid_request(problems).message} Call again; the arguments are: {names}.", failed=True)
        except MemfoldError as error:
            return result(advise(error, tool.if_missing), failed=True)

    def _takes_user(self, tool: type[Tool]) -> bool:
        return tool.personal and self._model_chooses

    def _memory_of(self, user: object) -> AsyncMemory:
        own = self._caller.subject
        if own and user in (None, subject_id(own)):
            name = subject_id(own)
            return self._memory.of(agent=name) if subject_type(own) == "agent" else self._memory.of(name)
        if not isinstance(user, str):
            raise InvalidRequestError("user: give the id of the user whose memory this is, as a string.")
        return self._memory.of(user)


@cache
def _described(tool: type[Tool], takes_user: bool, user_required: bool) -> types.Tool:
    """The schema has no titles, which would only spend the model's context."""
    schema = tool.model_json_schema()
    properties = {
        name: {k: v for k, v in field.items() if k != "title"} for name, field in schema["properties"].items()
    }
    return types.Tool(
        name=tool.tool_name,
        description=" ".join(schema["description"].split()),
        input_schema={
            "type": "object",
            "properties": properties | ({"user": USER} if takes_user else {}),
            "required": schema.get("required", []) + ["user"] * (takes_user and user_required),
            "additionalProperties": False,
        },
        annotations=types.ToolAnnotations(
            read_only_hint=tool.verb is Verb.READ, destructive_hint=tool.overwrites, open_world_hint=False
        ),
    )
