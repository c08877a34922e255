import httpx
from geniffy import Geniffy

from tests.harness import PATIENCE

SECRET = "The deploy key is AKIA" + "Q3EGT5RM7XW2ZK4B."  # the screen withholds it


def sdk_for(api):
    """The vendor's client, unmodified, on the same server and key."""
    return Geniffy(api.key, base_url=api.url, http_client=httpx.Client(timeout=PATIENCE, trust_env=False))


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def learned(sdk, written):
    """Wait for a source, or a written file's."""
    source = sdk.sources.wait(getattr(written, "source", written).id)
    assert source.status == "learned", source
    return source


def texts(memories):
    return [memory.text for memory in memories]


def known(sdk, **filters):
    """Each memory's id, by its text."""
    return {memory.text: memory.id for memory in sdk.memories.iter(**filters)}
