"""Short ways to store and read through mem0's client."""

import subprocess
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

import pytest

from tests.harness import PATIENCE, environment
from tests.mem0 import clients
from tests.memories.support import MARKER

ANN = {"user_id": "ann"}


def put(mem0, text, **fields):
    """Store one text as it is, by default as the user ann, and return the memory's id."""
    subject = {} if "agent_id" in fields else ANN
    [result] = mem0.add(text, infer=False, **subject | fields)["results"]
    return result["id"]


def ended(mem0, reply):
    """The event of a reply, once it has ended."""
    return mem0.client.get(f"/v1/event/{reply['event_id']}/", params={"wait": 30}).raise_for_status().json()


def texts(reply):
    return [memory["memory"].removeprefix(MARKER) for memory in reply["results"]]


def listed(mem0, filters=ANN, **options):
    return sorted(texts(mem0.get_all(filters=filters, **options)))


@contextmanager
def refused(status, words):
    with pytest.raises(Exception, match=words) as caught:
        yield
    assert caught.value.debug_info["status_code"] == status


def run_typescript(code, api, folder, *arguments, **variables):
    """What it prints, run beside npm's packages."""
    packages = clients.npm_folder()
    with NamedTemporaryFile("w", suffix=".ts", dir=packages) as file:
        file.write(code)
        file.flush()
        result = subprocess.run(
            ["node", "--import", "tsx", file.name, *arguments],
            cwd=packages,
            env=environment(url=api.url, api_key=api.key) | clients.offline(folder) | variables,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
    assert result.returncode == 0 and not result.stderr, result.stderr
    return result.stdout
