"""The master key, workspaces, and making and revoking keys."""

import time
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.accounts.support import CSRF
from tests.harness import eventually
from tests.memories.support import code, refusal
from tests.timeline.support import pages

IN_AN_HOUR = int(time.time() + 3600) * 1000


@pytest.fixture
def mint(hosted, master):
    def mint(**fields):
        made = master.v2("keys/create", **{"workspace_id": master.workspace} | fields)
        client = hosted.client(made["key"])
        client.key_id, client.shown = made["key_id"], made
        return client

    return mint


def test_an_account_has_one_master_key_until_it_is_revoked(hosted, owner):
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(lambda _: owner.post("/api/v2/account/master-key"), range(4)))
    [first] = [reply.json()["data"] for reply in replies if reply.is_success]
    assert first["key"].startswith("mk_live_")
    assert code(owner, "account/master-key") == (409, "already_exists")

    owner.v2("keys/revoke", key_id=first["key_id"])
    assert code(hosted.client(first["key"]), "workspaces/list") == (401, "unauthenticated")
    assert owner.v2("account/master-key")["key"] != first["key"]


def test_no_key_stands_in_for_the_cookie(hosted, master):
    assert code(master, "account/master-key") == (403, "forbidden")
    assert master.get(CSRF).status_code == 403
    assert code(hosted.stranger(), "account/master-key") == (401, "unauthenticated")


def test_workspaces(master, mint):
    made = [master.v2("workspaces/create", name=name)["workspace_id"] for name in ("staging", "東京")]
    assert [one["workspace_id"] for one in pages(master, "workspaces/list", limit=2)] == [master.workspace, *made]
    assert code(master, "workspaces/create", name="staging") == (409, "already_exists")
    assert code(master, "workspaces/create", name=" ") == (400, "validation_error")
    admin = mint(verbs=["admin"])
    assert code(admin, "workspaces/create", name="mine") == code(admin, "workspaces/list") == (403, "forbidden")

    for workspace in made:
        mint(workspace_id=workspace).put_file("a.md", "123")
    assert mint().read_file("a.md").status_code == 404
    assert master.v2("workspace/usage")["stored_bytes"] == 6


def test_one_account_cannot_reach_another(hosted, owner, master):
    theirs = hosted.workspace()
    assert code(master, "keys/create", workspace_id=str(theirs.workspace)) == (404, "not_found")
    assert code(master, "keys/list", workspace_id=str(theirs.workspace)) == (404, "not_found")
    assert code(master, "keys/revoke", key_id=theirs.key_id) == (404, "not_found")
    owner.headers["X-Workspace-Id"] = str(theirs.workspace)
    assert code(owner, "workspace/export") == (404, "not_found")


def test_each_kind_of_key_is_listed_as_it_was_made_without_its_secret(master, mint):
    kinds = [
        {"user_id": None, "agent_id": None},
        *({field: "x", "reads": reads} for field in ("user_id", "agent_id") for reads in ("own", "workspace")),
        {"name": "ci", "verbs": ["read"], "partition": "eu", "multi_tenant": True, "expires_at": IN_AN_HOUR},
    ]
    made = [mint(**kind).shown for kind in kinds]
    assert [{field: key[field] for field in kind} for key, kind in zip(made, kinds, strict=True)] == kinds
    assert (made[0]["verbs"], mint(user_id="x").shown["reads"]) == (["read", "write", "delete"], "own")
    its_own, *listed, _ = pages(master, "keys/list", limit=3)
    assert its_own["workspace_id"] is None
    assert listed == [{field: key[field] for field in key.keys() - {"key"}} for key in made]


def test_a_bad_key_request_names_its_field(master):
    for fields in (
        {"workspace_id": None},
        {"user_id": "a", "agent_id": "b"},
        {"user_id": ""},
        {"verbs": []},
        {"verbs": ["fly"]},
        {"reads": "all"},
        {"expires_at": IN_AN_HOUR // 1000},
        {"expires_at": IN_AN_HOUR - 86_400_000},
    ):
        status, error = refusal(master, "keys/create", **{"workspace_id": master.workspace} | fields)
        assert (status, next(iter(fields)) in error["message"]) == (400, True), error


def test_an_admin_key_makes_sees_and_revokes_none_wider_than_itself(master, mint):
    limits = {"user_id": "ann", "partition": "eu", "multi_tenant": True, "expires_at": IN_AN_HOUR}
    admin, wide = mint(verbs=["read", "admin"], **limits), mint()
    same = limits | {"verbs": ["read"]}
    for wider in (
        {"verbs": ["read", "write"]},
        {"user_id": None},
        {"user_id": "bob"},
        {"user_id": None, "agent_id": "ann"},
        {"reads": "workspace"},
        {"partition": None},
        {"partition": "us"},
        {"multi_tenant": False},
        {"expires_at": None},
        {"expires_at": IN_AN_HOUR + 1},
    ):
        assert code(admin, "keys/create", **same | wider) == (403, "forbidden"), wider
    other = master.v2("workspaces/create", name="other")["workspace_id"]
    assert code(admin, "keys/create", **same, workspace_id=other) == (404, "not_found")

    narrow = admin.v2("keys/create", **same)["key_id"]
    assert [key["key_id"] for key in admin.v2("keys/list")["items"]] == [admin.key_id, narrow]
    assert refusal(admin, "keys/revoke", key_id=wide.key_id) == refusal(admin, "keys/revoke", key_id="mk_unknown")
    assert admin.v2("keys/revoke", key_id=narrow)["state"] == "revoked"
    assert code(wide, "keys/create") == code(wide, "keys/list") == (403, "forbidden")


def test_revoked_and_expired_keys_stop_working(hosted, master, mint):
    revoked, expired = mint(), mint()
    for key in (revoked, expired):
        key.v2("workspace/policy")  # so that the process remembers it
    first = master.v2("keys/revoke", key_id=revoked.key_id)
    hosted.sql("UPDATE api_keys SET expires_at = now() WHERE id = %s", (expired.key_id,))
    eventually(lambda: {key.get("/v1/memory/files").status_code for key in (revoked, expired)} == {401})
    assert "expired" in refusal(expired, "workspace/policy")[1]["message"]
    assert master.v2("keys/revoke", key_id=revoked.key_id) == first


def test_a_key_that_was_just_used_is_refused_as_soon_as_its_revocation_answers(master, mint):
    key = mint()
    key.get("/v1/memory/files").raise_for_status()
    master.v2("keys/revoke", key_id=key.key_id)
    assert key.get("/v1/memory/files").status_code == 401


def test_a_key_is_taken_only_from_the_header(hosted, mint):
    key, stranger = mint().key, hosted.stranger()
    assert stranger.get("/api/v2/tasks", headers={"Authorization": f"bearer {key}"}).status_code == 200
    for header in (key, f"Basic {key}", f"Bearer {key[:-1]}", f"Bearer mk_live_{uuid4().hex}", "Bearer é".encode()):
        assert stranger.get("/api/v2/tasks", headers={"Authorization": header}).status_code == 401
    assert stranger.get("/api/v2/tasks", params={"api_key": key}).status_code == 401
