"""`/mcp`: streamable HTTP with no sessions, so that any API process can answer any request."""

import asyncio
from functools import cache
from importlib import import_module
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from api.bodies import json_reply, parse_json, read_body
from api.context import Call
from api.errors import InvalidJson
from api.fields import Identifier
from api.routing import KeyRoute

PARSE_ERROR = -32700  # of JSON-RPC

router = APIRouter(route_class=KeyRoute, include_in_schema=False)


class Choice(BaseModel):
    """What the person who set up the connection chose for the model."""

    model_config = ConfigDict(extra="forbid")  # a misspelt `user` would open every user's memory

    user: Identifier | None = None
    partition: Identifier | None = None


@cache
def _loading() -> asyncio.Future[object]:
    """The SDK is slow to import and large, so it waits for its first request, and holds up no other."""
    return asyncio.ensure_future(asyncio.to_thread(import_module, "api.mcp.server"))


@router.post("/mcp")
async def serve_mcp(request: Request, call: Call, choice: Annotated[Choice, Query()]) -> Response:
    body = await read_body(request, KeyRoute.max_json_bytes)
    try:
        parse_json(body)  # for its limits
    except InvalidJson as error:
        return json_reply({"jsonrpc": "2.0", "id": None, "error": {"code": PARSE_ERROR, "message": error.message}}, 400)
    await asyncio.shield(_loading())
    from api.mcp.server import Exchange

    return Exchange(body, call.caller, choice.user, choice.partition)
