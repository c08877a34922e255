"""A webhook's endpoint on loopback, with scripted answers."""

import json
import threading
from collections import deque
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from uuid import uuid4

from standardwebhooks import Webhook

from tests.harness import eventually

ALLOWED = {"webhook_allowed_networks": "127.0.0.1"}  # the setting that lets a server reach it
HANG = "hang"


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes
    answer: object

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def data(self):
        return json.loads(self.body)["data"]


class Receiver:
    """It gives the answers in `script` first, and then `answer`. One is a status, a status with headers, or HANG."""

    def __init__(self, tls=None):
        self.script, self.answer, self.received = deque(), 204, []
        self._closing = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                answer = receiver.script.popleft() if receiver.script else receiver.answer
                receiver.received.append(Received(self.path, dict(self.headers), body, answer))
                if answer == HANG:
                    receiver._closing.wait()
                    return
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                with suppress(OSError):
                    self.send_response(status)
                    for name, value in {"Content-Length": "0", **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/hook"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def messages(self, secret, type=None):
        """Those that it accepted, each checked by the Standard Webhooks library."""
        accepted = [Webhook(secret).verify(one.body, one.headers) for one in self.received if one.answer == 204]
        return [message for message in accepted if type in (None, message["type"])]

    def changes(self, secret):
        return [change for message in self.messages(secret, "items.changed") for change in message["data"]["changes"]]

    def await_task(self, secret, write):
        """Wait until it has been told of a write."""
        eventually(lambda: write["task_id"] in {change["task_id"] for change in self.changes(secret)}, "a delivery")


@cache
def _shared():
    return Receiver()


def new_address():
    """For tests that need a webhook, and do not look at what it is sent."""
    return f"{_shared().url}/{uuid4().hex[:8]}"
