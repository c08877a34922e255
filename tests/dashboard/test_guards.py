"""What holds for every route of the dashboard, whichever are added."""

import re
from pathlib import Path
from uuid import uuid4

import pytest

from api.dashboard import assets
from tests.dashboard.support import FORMS, GUARDED, words
from tests.harness import OWNER


def filled(path, workspace):
    return re.sub(r"\{\w+\}", str(uuid4()), path.replace("{workspace}", str(workspace)))


def explained(reply):
    """The status of a refusal that is a page with the request's id."""
    assert reply.headers["content-type"].startswith("text/html")
    assert f"Request id {reply.headers['x-request-id']} Copy" in words(reply)
    return reply.status_code


def test_every_route_needs_a_session_and_refuses_a_key(server, api, pages):
    stranger = server.stranger()
    assert len(GUARDED) > 20
    for method, pattern in GUARDED:
        path = filled(pattern, api.workspace)
        reply = stranger.request(method, path, data={"csrf_token": pages.token} if method == "POST" else None)
        if method == "GET":
            assert (reply.status_code, reply.headers["location"].partition("?")[0]) == (303, "/sign-in"), path
        else:
            assert explained(reply) == 401, path
        assert explained(api.request(method, path)) == 403, path
        assert explained(pages.person.request(method, path, headers=api.headers)) == 403, path


def test_every_form_needs_this_sessions_token_from_this_site(server, api, pages):
    another = server.person().headers["x-csrf-token"]
    for pattern in FORMS:
        path = filled(pattern, api.workspace)
        for token, site in (("", "same-origin"), (another, "same-origin"), (pages.token, "same-site")):
            form = {"csrf_token": token, "hold_unverified": "on"}
            reply = pages.person.post(path, data=form, headers={"Sec-Fetch-Site": site})
            assert explained(reply) == 403 and "out of date" in words(reply), path
    assert not api.v2("workspace/policy")["hold_unverified"]


def test_every_form_in_a_template_carries_the_token():
    templates = (Path(assets.__file__).parent / "templates").iterdir()
    forms = [form for path in templates for form in re.findall(r'(?s)<form[^>]*"post".*?</form>', path.read_text())]
    assert len(forms) >= len(FORMS)
    assert [form for form in forms if "ui.token()" not in form] == []


@pytest.mark.parametrize("door", ["/setup", "/sign-in", "/sign-up"])
def test_the_forms_before_a_session_need_their_token_too(server, owner, door):
    stranger = server.stranger()
    assert explained(stranger.post(door, data={**OWNER, "csrf_token": ""})) == 403
    stranger.get("/sign-in")
    assert explained(stranger.post(door, data={**OWNER, "csrf_token": "guess"})) == 403
    assert "memfold_session" not in stranger.cookies


def test_signing_in_explains_a_refusal_and_leads_only_to_the_dashboard(server, owner):
    stranger = server.stranger()
    assert [stranger.get(door).headers["location"] for door in ("/setup", "/sign-up")] == ["/", "/sign-in"]
    form = {**OWNER, "csrf_token": re.search(r'name="csrf_token" value="([^"]+)"', stranger.get("/sign-in").text)[1]}
    assert explained(stranger.post("/sign-up", data=form | {"email": "eve@example.com"})) == 403
    wrong = stranger.post("/sign-in", data=form | {"email": "eve@example.com"})
    assert explained(wrong) == 401 and 'value="eve@example.com"' in wrong.text and OWNER["password"] not in wrong.text
    assert stranger.post("/sign-in?next=//example.com/w/", data=form).headers["location"] == "/"

    stranger.send_csrf_token()
    cookie = f"memfold_session={stranger.cookies['memfold_session']}"
    stranger.post("/sign-out", data={"csrf_token": stranger.headers["x-csrf-token"]})
    assert stranger.get("/", headers={"Cookie": cookie}).headers["location"] == "/sign-in"


def test_a_page_shows_only_its_own_workspace_of_its_own_account(server, api, pages):
    file = server.workspace().put_file("elsewhere.md", "tea\n")["file_id"]
    for view in ("", "/history", "/diff", "/blame", "/edit"):
        pages.get(f"files/{file}{view}", 404)
    pages.post(f"items/{file}/restore", 404, version=1, seen=1)
    server.sql("INSERT INTO accounts (id) VALUES (%s)", (account := uuid4(),))
    server.sql("INSERT INTO workspaces (id, account, name) VALUES (%s, %s, 'theirs')", (theirs := uuid4(), account))
    for method, pattern in GUARDED:
        if "{workspace}" in pattern:
            form = {"csrf_token": pages.token} if method == "POST" else None
            reply = pages.person.request(method, filled(pattern, theirs), data=form)
            assert explained(reply) == 404 and "no workspace" in words(reply), pattern


def test_bad_input_is_explained(api, pages):
    file = api.put_file("a.md", "tea\n")["file_id"]
    for path, status, cause in (
        ("nowhere", 404, "no page at this address"),
        ("files/not-an-id", 404, "no such item"),
        (f"memories/{file}", 404, "no such item"),
        (f"files/{file}?version=7", 404, "Version 7 does not exist"),
        (f"files/{file}?page=2", 404, "no page 2"),
        (f"files/{file}/diff?from=x", 400, "From:"),
        (f"files/{file}/history?after=x", 400, "Cursor:"),
        ("subject?subject=nobody", 400, "Subject:"),
        ("subjects?find=%00", 400, "U+0000"),
        ("search?q=" + "a" * 4001, 400, "4000"),
    ):
        reply = pages.get(path, status)
        assert explained(reply) and cause in words(reply), path
    assert "larger than" in words(pages.post("workspaces", 413, name="a" * 70_000))
    assert "Ticked:" in words(pages.post("review", 400, ticked="a:b:c"))
    assert explained(pages.person.post(pages.address("policy"), json={})) == 400


def test_pages_are_private_and_fetch_only_from_this_server(server, api, pages):
    for reply in (pages.get("subjects"), pages.get("nowhere", 404), server.stranger().get("/sign-in")):
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert reply.headers["cache-control"] == "no-store"
        for address in re.findall(r'<(?:link|script|img)[^>]* (?:href|src)="([^"]+)"', reply.text):
            assert address.startswith("/static/") and "immutable" in pages.get(address).headers["cache-control"]
    pages.get("/static/..%2Fassets.py", 404)


def test_the_openapi_document_leaves_the_dashboard_out(api):
    paths = set(api.get("/openapi.json").json()["paths"])
    assert paths and not paths & {"/setup", "/sign-in", "/static/{name}", *(path for _, path in GUARDED)}
