"""What comes before `/mcp`'s route: the address with a slash, and the check of a browser's `Origin`."""

from collections.abc import Collection

from fastapi import Request
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from events.errors import Forbidden

PATH = "/mcp"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class McpGate:
    def __init__(self, app: ASGIApp, origins: Collection[str]) -> None:
        self._app = app
        self._origins = origins
        self._for_pages = CORSMiddleware(app, allow_origins=list(origins), allow_methods=["*"], allow_headers=["*"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] not in (PATH, f"{PATH}/"):
            await self._app(scope, receive, send)
            return
        scope["path"] = PATH
        request = Request(scope)
        origin = request.headers.get("origin")
        if origin is None or _is_own(origin, request):
            await self._app(scope, receive, send)
        elif origin in self._origins:
            await self._for_pages(scope, receive, send)
        else:
            raise Forbidden("Origin: pages from there may not call /mcp. MEMFOLD_MCP_ORIGINS lists those that may.")


def _is_own(origin: str, request: Request) -> bool:
    """Only on loopback: a page that points its own name at this server sends that name as the host too."""
    return origin == f"{request.url.scheme}://{request.url.netloc}" and request.url.hostname in LOOPBACK
