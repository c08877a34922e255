"""The dashboard in real Chromium."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from playwright.sync_api import expect

from api.v2.procedure_shapes import ID_PREFIX
from tests.access.world import PASSWORD
from tests.dashboard.browser import click_twice, needs_browser, press, type_keys
from tests.dashboard.support import STEPS, pending_procedure
from tests.harness import OWNER, PATIENCE
from tests.memories.support import MARKER, SECRET, add, for_review, listed

pytestmark = needs_browser


def test_from_set_up_to_a_working_key_and_back_in(tab, deploy):
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    fresh = deploy()
    token = fresh.start_api().expect("setup_[0-9a-f]{32}")[0]
    tab.goto(fresh.url)
    expect(tab.get_by_role("heading")).to_have_text("Set up memfold")
    for given in ("setup_wrong", f" {token} "):
        tab.get_by_label("Set-up token").fill(given)
        tab.get_by_label("Email").fill(OWNER["email"])
        tab.get_by_label("Password").fill(OWNER["password"])
        click_twice(tab, tab.get_by_role("button", name="Create the account"))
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
    click_twice(tab, tab.get_by_role("button", name="Sign out"))
    expect(tab.get_by_role("heading")).to_have_text("Sign in")
    tab.goto(keys)
    tab.get_by_label("Email").fill(OWNER["email"])
    tab.get_by_label("Password").fill(OWNER["password"])
    click_twice(tab, tab.get_by_role("button", name="Sign in"))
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


def test_the_editor_merges_with_a_live_writer(tab, visit, api):
    file = api.put_file("memory.md", "\r\n# Acme\r\nNet 30\r\n\r\n## Log\r\n")["file_id"]
    visit(f"files/{file}/edit")
    editor = tab.get_by_label("The file's text")
    expect(editor).to_have_value("\n# Acme\nNet 30\n\n## Log\n")
    editor.fill("\n# Acme\nNet 45 </textarea> &amp; 漢字\n\n## Log\n")
    written, begun, saved = [], threading.Event(), threading.Event()

    def write():
        while not saved.is_set():
            written.append(line := f"line {len(written)}")
            api.patch_file("memory.md", op="append", content=line).raise_for_status()
            begun.set()

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            begun.wait(PATIENCE)
            type_keys(tab, "Control+Enter")
            expect(tab.get_by_role("status")).to_contain_text("merged with what others wrote")
        finally:
            saved.set()
    writer.result()
    content = api.read_file("memory.md").json()["content"]
    assert content.startswith("\r\n# Acme\r\nNet 45 </textarea> &amp; 漢字\r\n")
    assert re.findall(r"line \d+", content) == written


def test_the_editor_shows_both_sides_of_a_true_conflict(tab, visit, api):
    visit(f"files/{api.put_file('memory.md', 'Net 30')['file_id']}/edit")
    editor = tab.get_by_label("The file's text")
    editor.fill("Net 45")
    api.put_file("memory.md", "Net 60", version=1)
    press(tab, "Save")
    expect(tab.get_by_role("region", name="Yours")).to_contain_text("Net 45")
    expect(tab.get_by_role("region", name="In version 2")).to_contain_text("Net 60")
    press(tab, "Save")
    expect(tab.get_by_role("alert")).to_contain_text("still has a conflict")
    api.patch_file("memory.md", op="append", content="Signed")
    editor.fill("Net 50")
    press(tab, "Save")
    assert api.read_file("memory.md").json()["content"].split() == ["Net", "50", "Signed"]


def test_a_restore_goes_on_and_keeps_what_was_appended_since(tab, visit, api):
    file = api.put_file("memory.md", "Net 30\n")["file_id"]
    api.put_file("memory.md", "Net 99\n", version=1)
    visit(f"files/{file}?version=1")
    api.patch_file("memory.md", op="append", content="One")
    press(tab, "Restore v1")
    expect(tab.locator(".added .text").last).to_have_text("One")
    api.patch_file("memory.md", op="append", content="Two")
    press(tab, "Restore, and keep the newer changes")
    assert api.read_file("memory.md").json()["content"].split() == ["Net", "30", "One", "Two"]


def test_a_verdict_keeps_the_place_the_ticks_and_the_focus(tab, visit, api, person):
    person.v2("workspace/policy", hold_unverified=True)
    add(api, *(f"Shelf {n} holds jam." for n in range(20)))
    visit("review")
    cards = tab.get_by_role("article")
    cards.nth(2).get_by_role("checkbox").check()
    cards.nth(10).scroll_into_view_if_needed()
    top, following = tab.evaluate("scrollY"), cards.nth(11).get_attribute("id")
    press(cards.nth(10), "Approve")
    expect(tab.locator(f"#{following}")).to_be_focused()
    expect(tab.locator("[name=ticked]:checked")).to_have_count(1)
    expect(cards.nth(2).get_by_role("checkbox")).to_be_checked()
    expect(tab.get_by_role("status")).to_be_in_viewport()
    assert top > 500 and tab.evaluate("scrollY") == top


def test_a_search_hit_in_a_long_file_is_in_view(tab, visit, api):
    filler = "".join(f"Shelf {n} holds jars of jam from that summer.\n\n" for n in range(150))
    api.done(api.put_file("a.md", f"# Pantry\n\n{filler}An otter sleeps behind the flour.\n"))
    visit("search?q=otter")
    press(tab, "a.md › Pantry", "link")
    expect(tab.locator(".found", has_text="otter")).to_be_in_viewport()


def test_an_invited_person_gets_their_role_and_loses_it(tab, visit, server, api, person):
    [tea] = add(api, "I like tea.")
    visit("people")
    form, email = tab.get_by_role("form", name="Invite somebody"), f"{api.workspace}@example.com"
    form.get_by_label("Email").fill(email)
    press(form, "Make the link")
    link = tab.locator("#secret code").inner_text()
    tab.context.clear_cookies()
    tab.goto(link)
    tab.get_by_label("Password").fill(PASSWORD)
    click_twice(tab, tab.get_by_role("button", name="Join"))
    areas = tab.get_by_role("navigation", name="Dashboard").get_by_role("link")
    expect(areas).to_have_text(["Review", "Subjects", "Search", "Activity", "Tasks"])
    visit(f"memories/{tea}")
    press(tab, "Approve")
    expect(tab.locator(".timeline header").first).to_contain_text(f"person:{email}")
    assert visit("keys").status == 403

    [member] = (one["id"] for one in person.v2("people/list")["items"] if one["email"] == email)
    person.v2("people/change", id=member, role="viewer", workspace_ids=[str(api.workspace)])
    visit(f"memories/{tea}")
    tab.get_by_label("Email").fill(email)
    tab.get_by_label("Password").fill(PASSWORD)
    press(tab, "Sign in")
    expect(areas).to_have_text(["Subjects", "Search", "Tasks"])
    expect(tab.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_a_bad_key_is_revoked_and_undone_and_a_good_one_stays(tab, visit, server, api):
    made = api.v2("keys/create", name="rogue")
    rogue = server.client(made["key"])
    api.put_file("memory.md", "Net 30\n")
    rogue.patch_file("memory.md", op="append", content="Pay twice")
    api.patch_file("memory.md", op="append", content="Signed")
    visit("activity")
    tab.get_by_label("Writer").select_option(f"key:{made['key_id']}")
    press(tab, "Show")
    expect(tab.locator(".timeline > li")).to_have_count(1)
    press(tab, "Undo these writes…", "link")
    expect(tab.locator(".removed .text").filter(has_text="Pay twice")).to_be_visible()
    press(tab, "Undo 1 item")
    expect(tab.get_by_role("status")).to_have_text("The key is revoked. 1 item was changed.")
    assert api.read_file("memory.md").json()["content"].split() == ["Net", "30", "Signed"]
    assert rogue.read_file("memory.md").status_code == 401


def test_the_editor_going_back_from_a_conflict_cannot_overwrite_the_other_change(tab, visit, api):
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
        *(f"{page}?{urlencode({'subject': f'user:{subject}'})}" for page in ("subject", "data", "recall", "activity")),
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
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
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
