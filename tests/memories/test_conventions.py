from itertools import product

from jsonschema import Draft202012Validator

from tests.harness import eventually
from tests.memories.support import add, record, say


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


def test_a_query_parameter_is_refused_where_it_would_go_unread(api):
    [memory] = add(api, "I live in Oslo.")
    reply = api.post("/api/v2/memory/delete?hard=true", json={"id": memory})
    assert (reply.status_code, reply.json()["error"]["message"][:5]) == (400, "hard:")
    assert record(api, memory)["status"] == "active"
    assert api.post("/api/v2/workspace/export?user_id=bob").status_code == 400
    assert api.get("/api/v2/tasks?state=failed").status_code == 400


def test_a_body_with_no_required_field_may_be_left_out(person):
    for route in ("procedures/list", "review/list", "feed", "keys/list"):
        assert "items" in person.post(f"/api/v2/{route}").json()["data"]


def test_a_wrong_method_is_told_every_right_one(api):
    assert api.get("/api/v2/memory/list").headers["allow"] == "POST"
    assert api.post("/v1/files").headers["allow"] == "DELETE, GET, PUT"
