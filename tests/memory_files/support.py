"""What the tests of this API share."""

from contextlib import contextmanager

import pytest
from aether import AetherApiError, AetherClient

FILES = "/v1/memory/files"
FILE = f"{FILES}/memory.md?entity_id=acme"
MARKDOWN = {"Content-Type": "text/markdown"}
CREATE = {**MARKDOWN, "If-None-Match": "*"}
TERM = "- 2026-09-01 — Net 30 payment terms (alice, ISS-12)"
EXAMPLE = f"# Acme memory\nIntro line.\n\n## Agreed terms\n{TERM}\n\n## Exceptions\n\n## Notes\n"


def sdk(api):
    return AetherClient(base_url=api.url, api_key=api.key, max_retries=0)


def refusal(reply):
    """The status and code of an error, once its envelope is checked."""
    body = reply.json()
    assert body["error"] and body["request_id"] == reply.headers["x-request-id"], body
    return reply.status_code, body["code"]


@contextmanager
def refused(status, code):
    with pytest.raises(AetherApiError) as caught:
        yield caught
    assert (caught.value.status_code, caught.value.error_code) == (status, code), caught.value.message


def log_size(deployment, api):
    return deployment.sql(
        """SELECT (SELECT count(*) FROM streams WHERE workspace = %(w)s),
            (SELECT count(*) FROM events WHERE workspace = %(w)s),
            (SELECT count(*) FROM tasks WHERE workspace = %(w)s)""",
        {"w": api.workspace},
    )
