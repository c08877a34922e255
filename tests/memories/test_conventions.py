from itertools import product

from jsonschema import Draft202012Validator

from tests.harness import eventually
from tests.memories.support import say


def test_a_failure_has_its_request_id_in_body_header_and_log(api, server):
    reply = api.post("/api/v2/memory/get", json={"id": "a1b2c3"})
    request_id = reply.headers["x-request-id"]
    error = {"code": "not_found", "message": "There is no such memory.", "type": "invalid_request_error"}
    assert (reply.status_code, reply.json()) == (404, {"request_id": request_id, "error": error})
    eventually(lambda: any(request_id in process.output for process in server.processes))


def test_the_openapi_document_states_the_subject_rules_that_the_server_enforces(api):
    spec = api.get("/openapi.json").json()
    routes = [
        ("memory/add", {"mode": "chat", "messages": [say("ok")]}),
        ("memory/list", {"memory_type": "user"}),
        ("memory/search", {"memory_type": "agent", "query": "tea"}),
        ("search", {"query": "tea"}),
    ]
    users, agents = ([{}, {field: None}, {field: "x"}] for field in ("user_id", "agent_id"))
    accepted = 0
    for (route, rest), user, agent in product(routes, users, agents):
        schema = spec["paths"][f"/api/v2/{route}"]["post"]["requestBody"]["content"]["application/json"]["schema"]
        body = rest | user | agent
        valid = Draft202012Validator(schema | {"components": spec["components"]}).is_valid(body)
        assert api.post(f"/api/v2/{route}", json=body).status_code == (200 if valid else 400), (route, body)
        accepted += valid
    assert accepted == 4 + 6 + 6 + 8
