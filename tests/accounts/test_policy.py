import json

import pytest


def test_a_person_sets_one_field_and_a_key_reads_it(server, api):
    before = api.v2("workspace/policy")
    assert before["hold_unverified"] is False
    after = server.person(api.workspace).v2("workspace/policy", hold_unverified=True)
    assert after == api.v2("workspace/policy") == {**before, "hold_unverified": True}
    assert server.workspace().v2("workspace/policy") == before


def test_no_key_lifts_the_hold(server, api):
    server.person(api.workspace).v2("workspace/policy", hold_unverified=True)
    reply = api.post("/api/v2/workspace/policy", json={"hold_unverified": False})
    assert (reply.status_code, reply.json()["error"]["code"]) == (403, "forbidden")
    assert api.v2("workspace/policy")["hold_unverified"] is True


@pytest.mark.parametrize("change", [{"hold_unverifed": True}, {"hold_unverified": "yes"}, {"hold_unverified": None}])
def test_a_bad_change_names_its_field(server, api, change):
    reply = server.person(api.workspace).post("/api/v2/workspace/policy", json=change)
    assert reply.status_code == 400
    assert reply.json()["error"]["message"].startswith(next(iter(change)))


def test_the_command_shows_and_sets_a_policy(server, api):
    shown = server.cli("policy", "hold_unverified=true", "--workspace", api.workspace, "--json").stdout
    assert json.loads(shown) == api.v2("workspace/policy")
    assert json.loads(shown)["hold_unverified"] is True
    refused = server.cli("policy", "hold=true", "--workspace", api.workspace, check=False)
    assert refused.returncode == 1
    assert "hold: a policy has only hold_unverified" in refused.stderr
