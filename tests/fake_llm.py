"""An OpenAI-compatible chat completions server on loopback, with scripted replies.

    with FakeLLM() as llm:
        llm.script(rate_limited(), cut_off(), facts(fact("The user works at Globex.", supersedes=["Acme"])))
        ...  # point the product at llm.url, then look at llm.requests

Once the script is used up it gives one fact for each passage to learn from, except for replies to a user, and answers
a question with the first statement.
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


@dataclass
class Request:
    path: str
    headers: dict  # names in lower case
    body: dict

    @property
    def data(self):
        """What the model was given: `passages` and `known`, or `question` and `statements`."""
        return json.loads(self.body["messages"][-1]["content"])

    @property
    def learned(self):
        return [passage["text"] for passage in self.data.get("passages", ()) if passage["learn"]]


@dataclass
class Response:
    body: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    hangs: bool = False


def content(text, finish_reason="stop"):
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return Response(json.dumps({"object": "chat.completion", "choices": [choice], "usage": USAGE}))


def fact(text, *, category="fact", sources=None, repeats=None, supersedes=(), **more):
    """`sources` (default: the first passage to learn from), `repeats` and `supersedes` name things by a
    part of their text. What matches nothing in the request is sent as it is, like an id a model made up."""

    def build(data):
        def name(words, among):
            return next((item["id"] for item in data[among] if words in item["text"]), words)

        first = [passage["id"] for passage in data["passages"] if passage["learn"]][:1]
        return {
            "text": text,
            "category": category,
            "sources": [name(words, "passages") for words in sources] if sources else first,
            "repeats": repeats and name(repeats, "known"),
            "supersedes": [name(words, "known") for words in supersedes],
            **more,
        }

    return build


def facts(*built):
    return lambda request: content(json.dumps({"facts": [build(request.data) for build in built]}))


def forget(words, *built):
    """The last passage asks to forget the known fact that has these words."""

    def reply(request):
        data = request.data
        meant = [known["id"] for known in data["known"] if words in known["text"]]
        asked = [passage["id"] for passage in data["passages"] if passage["role"] == "user"][-1]
        found = [build(data) for build in built]
        return content(json.dumps({"facts": found, "forget": [{"source": asked, "facts": meant}]}))

    return reply


def answer(text):
    return content(json.dumps({"answer": text}))


def error(status, body="{}", headers=None):
    return Response(body, status, headers or {})


def rate_limited(retry_after=1):
    return error(429, headers={"Retry-After": str(retry_after)})


def time_out():
    """Holds the request open until the server stops."""
    return Response(hangs=True)


def cut_off(finish_reason="length"):
    return content('{"facts": [{"text": "The user wor', finish_reason)


def plausible(request):
    data = request.data
    if "question" in data:
        return answer(data["statements"][0])
    has_user = any(passage.get("role") == "user" for passage in data["passages"])
    found = [
        {
            "text": f"{p.get('speaker') or 'The user'} said: {p['text']}",
            "category": "fact",
            "sources": [p["id"]],
        }
        for p in data["passages"]
        if p["learn"] and (p.get("role") != "assistant" or not has_user)
    ]
    return content(json.dumps({"facts": found}))


class FakeLLM:
    """A reply is a Response, or a function from the Request to one. Set `default` for a lasting fault."""

    def __init__(self, route="/v1/chat/completions"):
        self.route = route
        self._script = deque()
        self.reset()
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def script(self, *replies):
        self._script.extend(replies)

    def reset(self):
        self.requests, self.default = [], plausible
        self._script.clear()

    def __enter__(self):
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                headers = {name.lower(): value for name, value in self.headers.items()}
                response = fake._respond(Request(self.path, headers, body))
                if response.hangs:
                    fake._stopping.wait()
                    return
                payload = response.body.encode()
                self.send_response(response.status)
                standard = {"Content-Type": "application/json", "Content-Length": str(len(payload))}
                for name, value in (standard | response.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                with suppress(ConnectionError):  # the caller gave up
                    self.wfile.write(payload)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, request):
        with self._lock:
            self.requests.append(request)
            if request.path != self.route:
                return error(404)
            reply = self._script.popleft() if self._script else self.default
        return reply(request) if callable(reply) else reply
