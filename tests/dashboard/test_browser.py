"""The dashboard in real Chromium."""

import re
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from api.v2.procedure_shapes import ID_PREFIX
from tests.dashboard.support import STEPS, pending_procedure
from tests.harness import OWNER, PATIENCE
from tests.memories.support import MARKER, SECRET, add, for_review, listed

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    # Not for the whole session: Playwright keeps an event loop running, under which `asyncio.run` fails.
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE * 1000)
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def tab(browser):
    """A tab that must end with no error from a script, and no complaint from the content security policy."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab, faults = context.new_page(), []
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield tab
        assert faults == []


@pytest.fixture
def visit(tab, server, pages):
    """Opens one of the workspace's pages, signed in."""
    cookies = [{"name": name, "value": value, "url": server.url} for name, value in pages.person.cookies.items()]
    tab.context.add_cookies(cookies)
    return lambda path: tab.goto(server.url + pages.address(path))


def press(within, name, role="button"):
    """Click, and wait for the page that follows."""
    with getattr(within, "page", within).expect_navigation():
        within.get_by_role(role, name=name, exact=True).click()


def type_keys(tab, *keys):
    with tab.expect_navigation():
        for key in keys:
            tab.keyboard.press(key)


def test_from_set_up_to_a_working_key_and_back_in(tab, deploy):
    fresh = deploy()
    token = fresh.start_api().expect("setup_[0-9a-f]{32}")[0]
    tab.goto(fresh.url)
    expect(tab.get_by_role("heading")).to_have_text("Set up memfold")
    for given in ("setup_wrong", f" {token} "):
        tab.get_by_label("Set-up token").fill(given)
        tab.get_by_label("Email").fill(OWNER["email"])
        tab.get_by_label("Password").fill(OWNER["password"])
        press(tab, "Create the account")
        if given == "setup_wrong":
            expect(tab.get_by_role("alert")).to_contain_text("token")
    expect(tab.get_by_role("heading", name="Nothing is remembered yet")).to_be_visible()

    press(tab, "Make a key", "link")
    tab.get_by_label("Name", exact=True).fill("support")
    press(tab, "Make the key")
    tab.get_by_role("button", name="Copy the key").click()
    expect(tab.get_by_role("button", name="Copy the key")).to_have_text("Copied")
    fresh.client(tab.evaluate("navigator.clipboard.readText()")).put_file("a.md", "tea\n")
    tab.reload()
    expect(tab.get_by_role("button", name="Revoke support")).to_have_count(1)
    expect(tab.locator("#secret")).to_have_count(0)

    keys = tab.url
    tab.locator(".menu summary").click()
    press(tab, "Sign out")
    tab.goto(keys)
    tab.get_by_label("Email").fill(OWNER["email"])
    tab.get_by_label("Password").fill(OWNER["password"])
    press(tab, "Sign in")
    expect(tab).to_have_url(keys)


def test_verdicts_change_what_a_key_reads(tab, visit, api, person):
    person.v2("workspace/policy", hold_unverified=True)
    add(api, SECRET, "I like green tea.", "I live in Lisbon.", "I own a kayak.")

    def served():
        return sorted(item["content"] for item in listed(api)["items"])

    assert served() == []
    visit("review")
    secret = tab.get_by_role("article").filter(has_text="hunter2")
    expect(secret).to_contain_text("looks like a credential")
    press(secret, "Reject")

    expect(tab.get_by_role("button", name="Approve selected")).to_be_disabled()
    tab.get_by_label("Select all").check()
    tab.get_by_label("Select I own a kayak.").uncheck()
    expect(tab.get_by_text("2 selected")).to_be_visible()
    tab.keyboard.press("Enter")  # in a tick box, it must give no verdict
    press(tab, "Approve selected")
    assert served() == ["I like green tea.", "I live in Lisbon."]

    type_keys(tab, "j", "a")
    expect(tab.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    assert served() == ["I like green tea.", "I live in Lisbon.", "I own a kayak."]

    press(tab, "Approved", "link")
    tab.get_by_label("Select all").check()
    press(tab, "Reject selected")
    assert served() == []
    assert len(for_review(person, states=["rejected"])) == 4


def test_a_pending_procedure_is_a_diff_against_the_approved_one(tab, visit, api, person):
    procedure = pending_procedure(api, person, "Something else entirely.")
    api.v2("procedures/update", procedure_id=procedure, content=STEPS.replace("only when green", "even when red"))

    def served():
        return api.v2("procedures/get", procedure_id=procedure)["procedure"]["content"]

    visit("review")
    expect(tab.locator(".removed .text")).to_have_text(["Ship only when green."])
    expect(tab.locator(".added .text")).to_have_text(["Ship even when red."])
    expect(tab.locator(".added mark")).to_have_text(["even", "red."])
    assert served() == STEPS
    press(tab, "Procedure", "link")
    expect(tab.get_by_role("heading", name="Changes from the approved version 1")).to_be_visible()
    press(tab, "Approve")
    assert "even when red" in served() and MARKER not in served()


def test_diff_blame_and_restore(tab, visit, api):
    first = "# Acme\n\n## Terms\n\nNet 30\n"
    api.put_file("memory.md", first)
    api.put_file("memory.md", first.replace("30", "45"), version=1, author="sales")
    visit("subjects")
    type_keys(tab, "j", "Enter")
    press(tab, "memory.md", "link")
    tab.get_by_role("navigation", name="Outline").get_by_text("Terms").click()
    expect(tab.locator(":target")).to_have_text("Terms")

    type_keys(tab, "b")
    expect(tab.locator(".blame").filter(has_text="Net 45").locator("p")).to_contain_text("v2 test as sales")
    type_keys(tab, "d")
    expect(tab.locator(".removed .text")).to_have_text(["Net 30"])
    expect(tab.locator(".added .text")).to_have_text(["Net 45"])
    press(tab, "Restore v1")
    expect(tab.get_by_role("article")).to_contain_text("Net 30")
    now = api.read_file("memory.md").json()
    assert (now["content"], now["version"]) == (first, 3)
    type_keys(tab, "h")
    expect(tab.locator(".timeline header").first).to_contain_text(
        re.compile(r"Restored version 1\s+v3\s+person:owner@")
    )


def test_a_conflict_keeps_the_persons_text(tab, visit, api):
    file = api.put_file("memory.md", "\r\n# Acme\r\nNet 30\r\n")["file_id"]
    mine = "\n# Acme\nNet 30\nMine: </textarea> &amp; 漢字\n"
    visit(f"files/{file}/edit")
    editor = tab.get_by_label("The file's text")
    expect(editor).to_have_value("\n# Acme\nNet 30\n")
    editor.fill(mine)
    assert api.patch_file("memory.md", op="append", content="Theirs").is_success
    type_keys(tab, "Control+Enter")

    expect(tab.get_by_role("alert")).to_contain_text("changed while you were editing")
    expect(editor).to_have_value(mine)
    expect(tab.locator(".added .text")).to_have_text(["Theirs"])
    assert "Mine" not in api.read_file("memory.md").text
    press(tab, "Save over version 2")
    assert api.read_file("memory.md").json()["content"] == mine.replace("\n", "\r\n")


def test_going_back_from_a_conflict_cannot_overwrite_the_other_change(tab, visit, api):
    tab.on("dialog", lambda leave: leave.accept())
    visit(f"files/{api.put_file('memory.md', 'Net 30')['file_id']}/edit")
    tab.get_by_label("The file's text").fill("Mine")
    api.put_file("memory.md", "Theirs", version=1)
    press(tab, "Save")
    tab.go_back()
    press(tab, "Save")
    assert api.read_file("memory.md").json()["content"] == "Theirs"


def test_stored_text_stays_text_and_fits_a_phone(tab, visit, server, api, person):
    bait = f"{server.url}/bait"
    markup = f"\"'></title><script>ran=1</script><img src={bait} onerror=ran=1>"
    text = (
        f"# {markup}\n\n{markup}\n\n![pixel]({bait}) [click](javascript:ran=1) <javascript:ran=1> {'W' * 200}\n\n"
        f'```"{markup}\n{markup}\n```\n\n| a | b |\n|:-:|--:|\n| 1 | 2 |\n'
    )
    subject = markup + "W" * 80
    key = server.client(api.v2("keys/create", name=markup)["key"])
    file = key.put_file("a.md", "plain\n", subject)["file_id"]
    key.done(key.put_file("a.md", text, subject, version=1, author=markup))
    [memory, *_] = add(key, f"I wrote {markup}", user_id=subject, session_id=markup)
    procedure = pending_procedure(key, person, text, name=markup, description=markup).removeprefix(ID_PREFIX)

    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    tab.set_viewport_size({"width": 360, "height": 740})
    files = [f"files/{file}{view}" for view in ("/history", "/diff", "/blame", "/edit", "")]
    for path in (
        "subjects",
        *(f"{page}?{urlencode({'subject': f'user:{subject}'})}" for page in ("subject", "data")),
        "review",
        "search?q=script",
        "keys",
        f"memories/{memory}",
        f"procedures/{procedure}",
        *files,
    ):
        assert visit(path).ok
        expect(tab.get_by_role("main")).to_contain_text("<script>ran=1</script>")
        assert tab.locator("main :is(script, img, [onerror], [href^=javascript])").count() == 0, path
        assert tab.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 360], path
    expect(tab.get_by_role("article")).to_contain_text(f"Image not loaded: pixel {bait}")
    assert all(re.match(rf"{server.url}/(w|static)/", url) for url in asked), asked


def test_the_policy_stops_markup_that_got_into_a_page(tab, visit, server):
    with tab.context.new_page() as other:  # `tab` would count the refusals as faults
        visit("subjects")
        other.goto(tab.url)
        stopped = other.evaluate(
            """(image) => new Promise((resolve) => {
                const seen = new Set();
                document.addEventListener("securitypolicyviolation", (event) => {
                    if (seen.add(event.effectiveDirective).size === 2) resolve([...seen].sort());
                });
                document.body.insertAdjacentHTML("beforeend", `<img src="${image}" onerror="window.ran = 1">`);
                setTimeout(resolve, 30000);
            })""",
            server.url.replace("127.0.0.1", "localhost") + "/static/icon.svg",  # another origin
        )
        assert (stopped, other.evaluate("window.ran")) == (["img-src", "script-src-attr"], None)


def test_an_export_downloads(tab, visit, api):
    api.put_file("a.md", "Otters hold hands.")
    visit("data")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download").click()
    assert "Otters hold hands." in download.value.path().read_text()


def test_the_keyboard_the_dark_scheme_and_copying_a_request_id(tab, visit):
    visit("subjects")
    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.emulate_media(color_scheme="dark")
    expect(tab.locator("body")).not_to_have_css("background-color", light)
    tab.keyboard.press("Tab")
    expect(tab.get_by_role("link", name="Skip to the content")).to_be_focused()
    tab.keyboard.press("?")
    expect(tab.get_by_role("dialog")).to_be_visible()
    type_keys(tab, "Escape", "g", "t")
    expect(tab).to_have_title("Tasks · memfold")
    type_keys(tab, "/")
    expect(tab.get_by_role("searchbox")).to_be_focused()
    tab.keyboard.type("gr")
    expect(tab.get_by_role("searchbox")).to_have_value("gr")

    refused = visit("files/nothing")
    tab.get_by_role("button", name="Copy the request id").click()
    expect(tab.get_by_text("Copied")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()") == refused.headers["x-request-id"]
