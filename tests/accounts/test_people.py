"""Inviting, changing and removing people."""

from tests.access.world import PASSWORD, join
from tests.accounts.support import CSRF, sign_in
from tests.memories.support import code


def workspaces(client):
    return [one["workspace_id"] for one in client.v2("workspaces/list")["items"]]


def test_an_invitation_works_once_and_for_its_address(hosted, owner):
    first = owner.v2("people/invite", email=" Ben@Example.com ", role="owner")
    second = owner.v2("people/invite", email="ben@example.com", role="viewer")
    ben, accept = hosted.stranger(), {"password": PASSWORD}
    assert code(ben, "account/join", invitation_token=first["invitation_token"], **accept) == (404, "not_found")
    assert hosted.tables_holding(second["invitation_token"]) == []
    joined = ben.v2("account/join", invitation_token=second["invitation_token"], **accept)
    assert (joined["email"], joined["role"]) == ("ben@example.com", "viewer")
    assert code(ben, "account/join", invitation_token=second["invitation_token"], **accept) == (404, "not_found")
    assert code(owner, "people/invite", email="ben@example.com", role="viewer") == (409, "already_exists")

    late = owner.v2("people/invite", email="cy@example.com", role="viewer")
    hosted.sql("UPDATE invitations SET expires_at = now() WHERE id = %s", (late["id"],))
    assert code(ben, "account/join", invitation_token=late["invitation_token"], **accept) == (404, "not_found")
    assert {one["email"] for one in owner.v2("people/list")["items"]} == {owner.email, "ben@example.com"}


def id_of(owner, person):
    return next(one["id"] for one in owner.v2("people/list")["items"] if one["email"] == person.email)


def test_a_change_or_a_removal_ends_sessions_and_invitations(hosted, owner):
    second = join(hosted, owner, "owner")
    invited = second.v2("people/invite", email="dee@example.com", role="owner")
    assert not owner.v2("people/change", id=id_of(owner, second), role="owner")["changed"]
    assert second.get(CSRF).is_success
    assert owner.v2("people/change", id=id_of(owner, second), role="reviewer")["changed"]
    assert second.get(CSRF).status_code == 401
    assert code(second, "account/join", invitation_token=invited["invitation_token"], password=PASSWORD)[0] == 404
    assert sign_in(second, second.email, PASSWORD).json()["data"]["role"] == "reviewer"

    assert code(owner, "people/remove", id=id_of(owner, owner))[0] == 409
    assert code(owner, "people/change", id=id_of(owner, owner), role="viewer")[0] == 409
    owner.v2("people/remove", id=id_of(owner, second))
    assert second.get(CSRF).status_code == sign_in(second, second.email, PASSWORD).status_code == 401


def test_an_owner_of_some_workspaces_reaches_no_further(hosted, owner):
    [default], staging = workspaces(owner), owner.v2("workspaces/create", name="staging")["workspace_id"]
    local = join(hosted, owner, "owner", staging)
    assert workspaces(local) == [staging]
    assert local.v2("keys/create")["workspace_id"] == staging
    assert code(local, "keys/create", workspace_id=default)[0] == 404
    assert code(local, "workspaces/create", name="more")[0] == code(local, "account/master-key")[0] == 403
    for wider in ({}, {"workspace_ids": [default]}):
        assert code(local, "people/invite", email="eve@example.com", role="viewer", **wider)[0] == 403
    assert [one["email"] for one in local.v2("people/list")["items"]] == [local.email]
    assert code(local, "people/remove", id=id_of(owner, owner))[0] == 404


def test_only_an_owner_erases_and_an_edit_names_its_person(hosted, owner):
    key, reviewer = hosted.client(owner.v2("keys/create")["key"]), join(hosted, owner, "reviewer")
    key.put_file("a.md", "tea", "ann")
    assert code(reviewer, "files/delete", entity_id="ann", name="a.md", hard=True)[0] == 403
    assert code(reviewer, "memory/delete", id=reviewer.id, hard=True)[0] == 403
    reviewer.v2("files/delete", entity_id="ann", name="a.md")
    assert key.v2("history/list", user_id="ann")["items"][0]["principal"] == f"person:{reviewer.email}"


def test_a_person_changes_their_own_password(hosted, owner):
    viewer, elsewhere = join(hosted, owner, "viewer"), hosted.stranger()
    sign_in(elsewhere, viewer.email, PASSWORD)
    assert code(viewer, "account/password", current_password="not this", new_password="a new password")[0] == 403
    viewer.v2("account/password", current_password=PASSWORD, new_password="a new password")
    assert (viewer.get(CSRF).status_code, elsewhere.get(CSRF).status_code) == (200, 401)
    assert [sign_in(elsewhere, viewer.email, one).status_code for one in (PASSWORD, "a new password")] == [401, 200]


def test_the_command(server):
    server.person()
    link = server.cli(
        "people", "invite", "fay@example.com", "--role", "viewer", "--workspace", "default"
    ).stdout.strip()
    assert "invited as a viewer" in server.stranger().get(link).text
    server.cli("people", "change", "fay@example.com", "--role", "reviewer")
    [row] = [line.split() for line in server.cli("people", "list").stdout.splitlines() if "fay@" in line]
    assert row == ["fay@example.com", "reviewer", "all", "invited"]
    server.cli("people", "remove", "fay@example.com")
    assert server.stranger().get(link).status_code == 404
