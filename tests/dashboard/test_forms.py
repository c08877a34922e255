"""Every form, in a browser: it takes effect once, on what was seen, keeps what was typed, and says what happened."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from argon2 import PasswordHasher
from playwright.sync_api import expect

from tests.access.world import PASSWORD
from tests.dashboard.browser import click_twice, needs_browser, press
from tests.dashboard.support import FORMS, pending_procedure
from tests.dashboard.test_pages import put_path
from tests.harness import eventually
from tests.memories.support import add, verdict
from tests.receiver import new_address

pytestmark = needs_browser

QUICK_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)
ADDRESS = new_address()
LONG_AGO = "2020-01-01T00:00"
FAR_OFF = {"Expires": "2099-01-01T00:00"}
OPEN_TASKS = "SELECT FROM tasks WHERE workspace = %(w)s AND status IN ('queued', 'processing')"
EFFECTS = """SELECT (SELECT count(*) FROM events WHERE workspace = %(w)s AND principal LIKE 'person:%%'),
    (SELECT (count(*), count(revoked_at))::text FROM api_keys WHERE account = %(a)s),
    (SELECT count(*) FROM tombstones WHERE workspace = %(w)s),
    (SELECT count(*) FROM tasks WHERE workspace = %(w)s AND status = 'failed'),
    ARRAY(SELECT (id, policy)::text FROM workspaces WHERE account = %(a)s ORDER BY id),
    ARRAY(SELECT (id, role)::text FROM invitations WHERE account = %(a)s ORDER BY id),
    ARRAY(SELECT (id, paused)::text FROM webhooks WHERE workspace = %(w)s ORDER BY id),
    ARRAY(SELECT password_hash FROM people WHERE account = %(a)s ORDER BY id)"""


class Scene:
    """An account of its own. Each item is made when it is first asked for."""

    def __init__(self, server):
        self.server, self.email = server, f"{uuid4()}@example.com"
        server.sql("INSERT INTO accounts (id) VALUES (%s)", (account := uuid4(),))
        server.sql("INSERT INTO workspaces (id, account, name) VALUES (%s, %s, 'w')", (workspace := uuid4(), account))
        server.sql(
            "INSERT INTO people (id, account, email, password_hash, role) VALUES (%s, %s, %s, %s, 'owner')",
            (uuid4(), account, self.email, QUICK_HASH),
        )
        self.ids, self.api, self.person = {"w": workspace, "a": account}, server.key(workspace), server.stranger()
        self.person.v2("account/sign-in", email=self.email, password=PASSWORD)
        self.person.send_csrf_token()

    @property
    def effects(self):
        # What a worker learns from a write is logged under the same person. The key may be revoked by now.
        eventually(lambda: not self.server.sql(OPEN_TASKS, self.ids), "the tasks to end")
        return self.server.sql(EFFECTS, self.ids)

    @cached_property
    def file(self):
        put_path(self.api, "/a.md", "Net 30\n")
        return put_path(self.api, "/a.md", "Net 45\n")

    @cached_property
    def memory(self):
        return add(self.api, "I own a kayak.")[0]

    @cached_property
    def procedure(self):
        made = pending_procedure(self.api, self.person, "Ship.")
        verdict(self.person, "approve", made, 2)
        return made.removeprefix("pr_")

    @cached_property
    def invitation(self):
        return self.person.v2("people/invite", email="ben@example.com", role="viewer")["id"]

    @cached_property
    def failed(self):
        task = self.api.done(self.api.put_file("a.md", "tea"))["task_id"]
        return self.server.sql("UPDATE tasks SET status = 'failed', error = 'no' WHERE id = %s RETURNING 1", (task,))

    @cached_property
    def writes(self):
        """The query for all that its key has written, which is one file."""
        self.api.done(self.api.put_file("a.md", "tea", "ann"))
        key = self.person.v2("keys/list")["items"][0]["key_id"]
        return urlencode({"writer": f"key:{key}", "subject": "user:ann", "since": LONG_AGO})

    @cached_property
    def webhook(self):
        return self.person.v2("webhooks/create", url=ADDRESS)["webhook_id"]

    def tell_webhook(self, action):
        return self.person.v2(f"webhooks/{action}", webhook_id=self.webhook)

    def rewrite_file(self):
        put_path(self.api, "/a.md", "Net 60\n")

    def reword_memory(self):
        self.api.v2("memory/update", id=self.memory, content="I own a yacht.", expected_version=1)

    def promote(self):
        self.person.v2("people/change", id=self.invitation, role="reviewer")

    def write_more(self):
        self.api.put_file("b.md", "tea", "ann")


@dataclass(frozen=True)
class Case:
    route: str
    page: Callable
    button: str
    says: str
    typed: dict = field(default_factory=dict)  # by label
    opens: str | None = None  # what is folded away until it is clicked
    overtake: Callable | None = None  # changes what the page showed
    keeps_text: bool = True  # through a session's end. A password is never written into a page


def memory_page(scene):
    return f"memories/{scene.memory}"


def file_page(view):
    return lambda scene: f"files/{scene.file}{view}"


def people_page(scene):
    return scene.invitation and "people"


CASES = [
    Case(
        "review",
        memory_page,
        "Approve",
        "Approved. Keys are served it",
        overtake=lambda s: verdict(s.person, "reject", s.memory),
    ),
    Case("memories/{memory}/pin", memory_page, "Pin to the profile", "It is pinned", overtake=Scene.reword_memory),
    Case("memories/{memory}/delete", memory_page, "Delete", "Deleted.", overtake=Scene.reword_memory),
    Case(
        "memories/{memory}/correct",
        memory_page,
        "Save the correction",
        "Saved as version 2.",
        {"Its text": "I own a raft."},
        "Correct",
        Scene.reword_memory,
    ),
    Case("items/{item}/restore", file_page("?version=1"), "Restore v1", "Restored.", overtake=Scene.rewrite_file),
    Case(
        "files/{file}/edit",
        file_page("/edit"),
        "Save",
        "Saved as version 3.",
        {"The file's text": "Net 90"},
        None,
        Scene.rewrite_file,
    ),
    Case(
        "files/{file}/move",
        file_page("/manage"),
        "Move the file",
        "Moved",
        {"New path": "/b.md"},
        None,
        Scene.rewrite_file,
    ),
    Case(
        "files/{file}/expire",
        file_page("/manage"),
        "Set the expiry",
        "It expires at",
        FAR_OFF,
        None,
        Scene.rewrite_file,
    ),
    Case(
        "memories/{memory}/expire",
        memory_page,
        "Set the expiry",
        "It expires at",
        FAR_OFF,
        None,
        Scene.reword_memory,
    ),
    Case("files/{file}/delete", file_page("/manage"), "Delete", "Deleted.", overtake=Scene.rewrite_file),
    Case(
        "new-file",
        lambda s: "new-file",
        "Make the file",
        "The file is made",
        {"Name or path": "/a.md", "Text": "Mine"},
        None,
        Scene.rewrite_file,
    ),
    Case(
        "procedures/{procedure}/reinstate",
        lambda s: f"procedures/{s.procedure}?version=1",
        "Approve and serve version 1 again",
        "Keys are served version 3",
        overtake=lambda s: s.api.v2("procedures/update", procedure_id=f"pr_{s.procedure}", content="Wait."),
    ),
    Case("undo", lambda s: f"undo?{s.writes}", "Undo 1 item", "The key is revoked. 1 item was changed."),
    Case(
        "rollback",
        lambda s: f"rollback?{s.writes}",
        "Roll back 1 item",
        "1 item was rolled back.",
        overtake=Scene.write_more,
    ),
    Case("tasks/{task}/retry", lambda s: s.failed and "tasks", "Retry", "The task is queued again."),
    Case("tasks/retry", lambda s: s.failed and "tasks", "Retry all that failed", "1 task is queued again."),
    Case("keys", lambda s: "keys", "Make the key", "mk_live_", {"Name": "support"}),
    Case(
        "keys",
        lambda s: "keys",
        "Make the master key",
        "mk_live_",
        overtake=lambda s: s.person.v2("account/master-key"),
    ),
    Case("keys/{key}/revoke", lambda s: "keys", "Revoke test", "The key is revoked."),
    Case("people", lambda s: "people", "Make the link", "/join?token=", {"Email": "cy@example.com"}),
    Case(
        "people/{person}",
        people_page,
        "Save, and sign them out",
        "Changed.",
        {"Role": "owner"},
        "Change",
        Scene.promote,
    ),
    Case("people/{person}/remove", people_page, "Remove ben@example.com", "is withdrawn", overtake=Scene.promote),
    Case(
        "webhooks", lambda s: "webhooks", "Add the webhook", "whsec_", {"Address": ADDRESS}, None, lambda s: s.webhook
    ),
    Case(
        "webhooks/{webhook}/pause",
        lambda s: s.webhook and "webhooks",
        f"Pause {ADDRESS}",
        "is paused",
        overtake=lambda s: s.tell_webhook("pause"),
    ),
    Case(
        "webhooks/{webhook}/resume",
        lambda s: s.tell_webhook("pause") and f"webhooks/{s.webhook}",
        f"Resume {ADDRESS}",
        "is resumed",
        overtake=lambda s: s.tell_webhook("resume"),
    ),
    Case("webhooks/{webhook}/delete", lambda s: f"webhooks/{s.webhook}", f"Delete {ADDRESS}", "is deleted"),
    Case(
        "password",
        lambda s: "password",
        "Change the password",
        "is changed",
        {"Current password": PASSWORD, "New password": "another one"},
        keeps_text=False,
    ),
    Case(
        "policy",
        lambda s: "policy",
        "Save the policy",
        "The policy is saved.",
        {"Retrievals": "77"},
        overtake=lambda s: s.person.v2("workspace/policy", hold_unverified=True),
    ),
    Case(
        "workspaces",
        lambda s: "policy",
        "Make the workspace",
        "is ready",
        {"Workspace name": "staging"},
        overtake=lambda s: s.person.v2("workspaces/create", name="staging"),
    ),
    Case(
        "erase",
        lambda s: s.writes and "data?subject=user:ann",
        "Erase for good",
        "The subject is erased.",
        {"To confirm": "ann"},
    ),
]
# An export changes nothing, and relearning needs a language model. The others have tests of their own.
ELSEWHERE = {"export", "relearn", "upload", "/sign-out"}


def cases(wanted=lambda case: True):
    chosen = [case for case in CASES if wanted(case)]
    return pytest.mark.parametrize(
        "case", chosen, ids=[f"{case.route} {case.button}".removesuffix(f" {ADDRESS}") for case in chosen]
    )


@pytest.fixture
def scene(server):
    return Scene(server)


def fill_in(tab, scene, case):
    """Open the page and fill the form in. Returns its button."""
    cookies = scene.person.cookies.items()
    tab.context.add_cookies([{"name": name, "value": value, "url": scene.server.url} for name, value in cookies])
    tab.on("dialog", lambda question: question.accept())
    tab.goto(f"{scene.server.url}/w/{scene.api.workspace}/{case.page(scene)}")
    around = tab.locator("li", has_text="ben@example.com") if "{person}" in case.route else tab
    if case.opens:
        around.get_by_text(case.opens, exact=True).click()
    button = around.get_by_role("button", name=case.button, exact=True)
    for label, text in case.typed.items():
        control = field_of(button.locator("xpath=ancestor::form"), label)
        control.select_option(text) if label == "Role" else control.fill(text)
    return button


def field_of(within, label):
    return within.get_by_label(re.compile(rf"^\s*{re.escape(label)}")).locator("visible=true").first


def test_every_form_has_a_case():
    assert {path.removeprefix("/w/{workspace}/") for path in FORMS} == {case.route for case in CASES} | ELSEWHERE


@cases()
def test_two_clicks_have_one_effect_and_a_true_message(browser, scene, case):
    with browser.new_context(java_script_enabled=CASES.index(case) % 2 == 0) as context:
        tab = context.new_page()
        button = fill_in(tab, scene, case)
        before, between = scene.effects, []
        click_twice(tab, button, lambda: between.extend(scene.effects))
        expect(tab.get_by_role("status")).to_contain_text(case.says)
        assert before != between == scene.effects


@cases(lambda case: case.overtake)
def test_a_form_is_refused_once_its_page_is_out_of_date(tab, scene, case):
    button = fill_in(tab, scene, case)
    case.overtake(scene)
    before = scene.effects
    with tab.expect_navigation() as answer:
        button.click()
    assert answer.value.status == 409 and scene.effects == before
    tab.reload()
    expect(tab.get_by_role("alert")).to_be_visible()
    for label, text in case.typed.items():
        expect(field_of(tab, label)).to_have_value(re.compile(re.escape(text)))
    assert scene.effects == before


@cases(lambda case: case.typed and case.keeps_text)
def test_what_was_typed_outlasts_the_session(tab, scene, case):
    button = fill_in(tab, scene, case)
    scene.person.v2("account/sign-out")
    with tab.expect_navigation():
        button.click()
    shown = tab.locator("[readonly]").evaluate_all("fields => fields.map(field => field.value)")
    assert set(case.typed.values()) <= set(shown)
    for password in ("a wrong one", PASSWORD):
        tab.locator("[name=sign_in_email]").fill(scene.email)
        tab.get_by_label("Password").fill(password)
        press(tab, "Sign in and send it")
    expect(tab.get_by_role("status")).to_contain_text(case.says)


def test_an_undo_is_refused_once_its_writer_has_written_more(tab, scene):
    button = fill_in(tab, scene, next(case for case in CASES if case.route == "undo"))
    scene.write_more()
    with tab.expect_navigation():
        button.click()
    expect(tab.get_by_role("alert")).to_contain_text("The key is revoked. More was written")
    press(tab, "Undo 2 items")
    expect(tab.get_by_role("status")).to_have_text("2 items were changed.")


def test_two_requests_at_once_make_one_key(scene):
    form = {"csrf_token": scene.person.headers["x-csrf-token"], "form_id": "one", "name": "twin", "verbs": "read"}
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: scene.person.post(f"/w/{scene.api.workspace}/keys", data=form), range(4)))
    [secret] = {re.search(r"mk_live_\w+", reply.text)[0] for reply in replies}
    assert [key["name"] for key in scene.person.v2("keys/list")["items"]].count("twin") == 1
    assert scene.server.tables_holding(secret) == []
