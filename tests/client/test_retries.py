"""A real server behind a network that loses and refuses requests."""

import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

import memfold_client
from api.app import create_app
from events.domain.files import memory_files, path_files
from events.errors import InvalidName
from memfold_client import (
    InvalidNameError,
    InvalidRequestError,
    MemfoldError,
    Memory,
    RateLimitError,
    ServerError,
    TransportError,
    UnreachableError,
)

LOST = "the server acts, and its reply is lost"


class Network(httpx.HTTPTransport):
    def __init__(self):
        super().__init__()
        self.faults, self.requests, self.pauses = [], [], []
        self.after_loss = lambda: None

    def handle_request(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            return fault
        if isinstance(fault, Exception):
            raise fault
        response = super().handle_request(request)
        if fault == LOST:
            response.close()
            self.after_loss()
            raise httpx.ReadError("connection reset")
        return response


@pytest.fixture
def network(monkeypatch):
    network = Network()
    monkeypatch.setattr("memfold_client._drivers.time", SimpleNamespace(sleep=network.pauses.append))
    return network


@pytest.fixture
def memory(api, network):
    with httpx.Client(transport=network, trust_env=False) as http:
        yield Memory("alice", url=api.url, api_key=api.key, http_client=http)


def limited(seconds):
    body = {"error": {"code": "rate_limited", "message": "Slow down."}}
    return httpx.Response(429, headers={"Retry-After": seconds}, json=body)


def test_a_write_keeps_its_key_across_retries_and_lands_once(memory, network):
    network.faults = [LOST, httpx.Response(502), LOST]
    assert memory.files.append("a.md", "line").version == 1
    memory.files.append("a.md", "line")
    *retried, fresh = [request.headers["idempotency-key"] for request in network.requests]
    assert len(retried) == 4 and len(set(retried)) == 1 and fresh not in retried
    assert memory.files.read("a.md").content == "line\nline\n"

    network.faults = [LOST]
    assert memory.add("I live in Oslo.").idempotent_replay


def test_a_retried_write_or_erasure_does_not_undo_what_another_wrote_meanwhile(memory, network, api):
    def meanwhile(text):
        return lambda: api.put("/v1/files", json={"space": "alice", "path": "/a", "text": text})

    memory.paths.write("/a", "A")
    network.faults, network.after_loss = [LOST], meanwhile("B")
    assert memory.paths.write("/a", "A").unchanged and memory.paths.read("/a").text == "B"
    network.faults, network.after_loss = [LOST], meanwhile("C")
    assert memory.workspace.erase_subject().erased["path_file"] == 1 and memory.paths.read("/a").text == "C"


def test_an_edit_whose_reply_is_lost_is_made_once(memory, network):
    for files, name in ((memory.files, "n.md"), (memory.paths, "/n")):
        for version in (1, 2):
            network.faults = [None, LOST]
            assert files.edit(name, lambda text: text + "x", create=True).version == version


def test_an_unprotected_write_is_sent_again_only_if_it_had_no_effect(memory, network):
    network.faults = [LOST]
    with pytest.raises(TransportError):
        memory.procedures.create("lost", "Step.", visibility="team")
    network.faults = [httpx.Response(503, text="<h1>Unavailable</h1>")]
    with pytest.raises(ServerError):
        memory.procedures.create("refused", "Step.", visibility="team")
    network.faults = [httpx.ConnectError("refused"), limited("0")]
    memory.procedures.create("third time", "Step.", visibility="team")
    assert [procedure.name for procedure in memory.procedures.list()] == ["third time", "lost"]


def test_no_route_that_writes_is_sent_again_without_a_key(memory, network):
    routes = [route for route in iter_route_contexts(create_app(None).routes) if route.path.startswith("/api/v2/")]
    writes = [
        route.path for route in routes if "task_id" in str(TypeAdapter(route.response_model or None).json_schema())
    ]
    retried = set()
    for path in writes:
        network.faults, network.requests = [httpx.Response(502), httpx.Response(400)], []
        with pytest.raises(MemfoldError):
            memory._driver.run(memory._session.v2(path.removeprefix("/api/v2/"), {}))
        retried |= {path} if len(network.requests) > 1 else set()
    assert "/api/v2/memory/pin" in writes
    assert retried == {"/api/v2/feed", "/api/v2/history/list"}  # which only name the tasks of others


def test_retry_after_is_obeyed_and_a_long_one_is_left_to_the_caller(memory, network):
    network.faults = [limited("7")]
    assert list(memory.files.list()) == []
    network.faults = [limited("3600")]
    with pytest.raises(RateLimitError) as error:
        list(memory.files.list())
    [pause] = network.pauses
    assert 7 <= pause < 8 and error.value.retry_after == 3600
    network.faults = [limited(formatdate(time.time() + 40, usegmt=True))]
    assert list(memory.files.list()) == [] and 20 < network.pauses[-1] < 41


def test_a_port_that_nobody_listens_on_is_named(network):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with Memory("a", url=url, api_key="key") as memory, pytest.raises(UnreachableError, match=url):
            memory.files.read("a.md")
    assert len(network.pauses) == 3


def test_bad_input_is_refused_before_anything_is_sent(memory, network):
    for name in ("", "a/b.md", "../a", "grep", "a b.md", "a.md\n", "é.md", "x" * 129):
        with pytest.raises(InvalidNameError):
            memory.files.append(name, "text")
    for path in ("a", "/", "/a/", "/a/../b", "/a\\b"):
        with pytest.raises(InvalidNameError):
            memory.paths.write(path, "text")
    for cause, call in {
        "expected_version": lambda: memory.files.write("a.md", "text"),
        "not both": lambda: memory.files.write("a.md", "text", create=True, expected_version=1),
        "surrogate": lambda: memory.files.append("a.md", "hi \ud83d"),
        "idempotency_key": lambda: memory.files.append("a.md", "text", idempotency_key="clé"),
        "name one": lambda: memory.of().files.read("a.md"),
        "blank": lambda: memory.of(""),
    }.items():
        with pytest.raises(InvalidRequestError, match=cause):
            call()
    assert network.requests == []


def accepts(check, text):
    try:
        check(text)
    except (InvalidName, InvalidNameError):
        return False
    return True


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"/a.-_ \\\né\x85", "grep", "x" * 127]), max_size=5).map("".join))
def test_the_checks_agree_with_the_server(text):
    assert accepts(memfold_client.check_name, text) == accepts(memory_files.check_name, text)
    assert accepts(memfold_client.check_path, f"/{text}") == accepts(path_files.check_path, f"/{text}")
