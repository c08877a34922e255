"""This API also answers without `/v1`: the SDKs ask for `/status` that way, and the vendor's examples for the rest."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

OURS = re.compile(r"/(documents|partitions|memory/files)(/|\Z)|/(search|status|audit/access)\Z")


class Unprefixed:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and OURS.match(scope["path"]):
            scope = {**scope, "path": "/v1" + scope["path"]}
        await self._app(scope, receive, send)
