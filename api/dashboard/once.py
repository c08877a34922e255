"""A form takes effect once. Sent again as it was, it gets the reply that it got the first time."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from http import HTTPStatus

import orjson
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from api.context import services_of
from api.dashboard.forms import ID_FIELD, Form
from events.errors import Conflict, Unavailable
from events.identity.sent_forms import SentForm

PATIENCE_SECONDS = 60
POLL_SECONDS = 0.05
REPEATED_FOR = timedelta(minutes=2)  # long enough for a second click. A reply may hold a secret


async def once(request: Request, form: Form, act: Callable[[], Awaitable[Response]]) -> Response:
    if not form.get(ID_FIELD):
        return await act()
    sent = SentForm(services_of(request).log.db, f"{request.url.path}?{request.url.query} ".encode() + form.everything)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not await sent.claim():
        if first := await sent.reply():
            return _repeated(*first)
        if time.monotonic() > deadline:
            raise Conflict("This form was sent before, and memfold cannot tell yet what came of it. Reload to see.")
        await asyncio.sleep(POLL_SECONDS)
    reply = None
    try:
        reply = await act()
        return reply
    finally:
        with suppress(Unavailable):  # the claim then stays, and a repeat is told that the outcome is unknown
            if reply is None or reply.status_code >= HTTPStatus.BAD_REQUEST or isinstance(reply, StreamingResponse):
                await sent.release()  # a refusal and a download change nothing
            else:
                await sent.keep(orjson.dumps([reply.status_code, reply.headers.items(), bytes(reply.body).decode()]))


def _repeated(kept: bytes, age: timedelta) -> Response:
    if age > REPEATED_FOR:
        raise Conflict("This form has been sent already, and took effect then. Nothing more was done.")
    status, headers, body = orjson.loads(kept)
    reply = Response(body, status)
    reply.raw_headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
    return reply
