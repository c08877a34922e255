"""Schemathesis on every documented operation. `FUZZ_EXAMPLES=500 pytest tests/access/test_schemas.py` digs deeper."""

import os
from functools import cache

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from api.app import create_app
from api.downloads import JSON_LINES
from tests.access.callers import ANN
from tests.access.world import World, sign_up
from tests.harness import PATIENCE, Deployment
from tests.receiver import ALLOWED, new_address

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 6))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
DOCUMENT = create_app(None).openapi()
# Told of credentials, Schemathesis would spend its examples on leaving them out.
SECURITY = {
    f"{method.upper()} {path}": operation.pop("security")
    for path, operations in DOCUMENT["paths"].items()
    for method, operation in operations.items()
}
del DOCUMENT["security"]
SCHEMA = schemathesis.openapi.from_dict(DOCUMENT)
schemathesis.serializer.alias(JSON_LINES, "text/plain")

# Random text names nothing, so a field with one of these names is mostly given that of a planted item.
REAL = {
    "id": ("memory", "id"),
    "memory_id": ("fact", "id"),
    "procedure_id": ("team procedure", "id"),
    "doc_id": ("document", "id"),
    "job_id": ("document", "task"),
    "task_id": ("document", "task"),
    "source_id": ("note", "id"),
    "key_id": ("key", "id"),
    "workspace_id": ("key", "workspace_id"),
    "name": ("memory file", "file_name"),
    "path": ("path file", "path"),
    "from": ("path file", "path"),
}
FITTING = {"entity_id": "ann", "user_id": "ann", "space": "ann", "version": 1, "expected_version": 1, "to": "/moved"}
SELDOM_VALID = ("cursor", "url", "said_at", "partition", "If-Match", "If-None-Match", "x-geniffy-space")
# Of each of these groups, a request may have only one.
RIVALS = (
    ("id", "name", "path", "prefix"),
    ("id", "user_id", "agent_id"),
    ("messages", "text"),
    ("external_id", "text", "session"),
)


@pytest.fixture(scope="module")
def world(servers, tmp_path_factory, request):
    deployment = Deployment(servers, tmp_path_factory.mktemp("schemas"), open_signup=True, **ALLOWED)
    request.addfinalizer(deployment.close)  # even if the planting fails
    deployment.start_worker()
    deployment.start_api()
    return World(deployment, deployment.sql, sign_up(deployment))


def make_real(fields, planted):
    for name, value in list(fields.items()):
        if name in REAL:
            kind, attribute = REAL[name]
            fields[name] = getattr(planted(kind), attribute)
        elif name in SELDOM_VALID or value is None:
            del fields[name]
        elif name in FITTING and type(value) is type(FITTING[name]):
            fields[name] = FITTING[name]
    for group in RIVALS:
        for name in [name for name in group if name in fields][1:]:
            del fields[name]


@pytest.mark.parametrize("label", SECURITY)
def test_no_request_gets_a_server_error_or_a_reply_outside_the_schema(world, label):
    operation, planted = SCHEMA.find_operation_by_label(label), cache(lambda kind: world.plant(kind, ANN))
    takes_key = {"key": []} in SECURITY[label] and "/workspaces/" not in label
    client = world.clients["workspace" if takes_key else "person"]
    if "/account/" in label:
        client = sign_up(world.deployment)
    session = requests.Session()
    session.trust_env = False
    valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    @seed(1)
    @settings(
        max_examples=EXAMPLES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(valid | invalid, st.sampled_from([True, True, False]))
    def fuzz(case, real):
        for fields in (case.path_parameters, case.query, case.headers, case.body):
            if isinstance(fields, dict) or fields is case.headers:
                if real:
                    make_real(fields, planted)
                if str(fields.get("wait")).replace(".", "").isdecimal() and float(fields["wait"]) <= 30:
                    fields["wait"] = 0
        if (
            label.endswith("/webhooks/create")
            and isinstance(case.body, dict)
            and (real or isinstance(case.body.get("url"), str))
        ):
            case.body["url"] = new_address()  # never one at random, which the server would look up and call
        sent = {name: client.headers.get(name) for name in ("authorization", "x-csrf-token", "x-workspace-id")}
        if real and label.startswith("PUT /v1/memory/files"):
            sent["If-Match"] = "*"
        case.cookies = dict(client.cookies)
        headers = {name: value for name, value in sent.items() if value}
        reply = case.call(client.url, session=session, headers=headers, timeout=PATIENCE)
        # The HTTP server itself refuses a longer address, in plain text.
        case.validate_response(reply, checks=CHECKS if len(reply.request.url) < 2**16 else [not_a_server_error])

    with session:
        fuzz()
    # Whatever was accepted must also get through the workers.
    if takes_key:
        client.settle()
        assert not client.get("/api/v2/tasks", params={"status": "failed"}).json()["data"]["items"]
