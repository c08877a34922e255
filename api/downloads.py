"""A file that is sent while it is being made."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Self

from starlette.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

JSON_LINES = "application/x-ndjson"
STALLED_SECONDS = 120


class ExportDownload(StreamingResponse):
    """It lets go of what the export holds as soon as the reader leaves or stalls."""

    def __init__(self, first: bytes, rest: AsyncGenerator[bytes, None]) -> None:
        name = f"memfold-{datetime.now(UTC):%Y%m%d-%H%M%S}.jsonl"
        headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
        super().__init__(rest, headers=headers, media_type=JSON_LINES)
        self._first, self._rest = first, rest

    @classmethod
    async def of(cls, pieces: AsyncGenerator[bytes, None]) -> Self:
        """Wait for the first piece, so that a refusal is an ordinary error reply."""
        return cls(await anext(pieces), pieces)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sent(piece: bytes, more: bool = True) -> None:
            message: Message = {"type": "http.response.body", "body": piece, "more_body": more}
            await asyncio.wait_for(send(message), STALLED_SECONDS)

        # Watched from the side: cancelling the export in mid-query would cost its connection.
        gone = asyncio.create_task(self.listen_for_disconnect(receive))
        try:
            with suppress(TimeoutError):  # the reply stays unfinished, which tells the client
                async with aclosing(self._rest):
                    await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
                    await sent(self._first)
                    async for piece in self._rest:
                        if gone.done():
                            return
                        await sent(piece)
                await sent(b"", more=False)
        finally:
            gone.cancel()
