"""A real browser: Chromium or, with TEST_BROWSER=firefox, Firefox.

Debian's Firefox lacks a command that the pinned Playwright sends. Playwright 1.58 drives it.
"""

import os
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import PATIENCE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

needs_browser = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    # Not for the whole session: Playwright keeps an event loop running, under which `asyncio.run` fails.
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE * 1000)
        if os.environ.get("TEST_BROWSER") == "firefox":
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=shutil.which("firefox"))
        else:
            yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def tab(browser):
    """A tab that must end with no error from a script, and no complaint from the content security policy."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda fault: faults.append(fault))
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


def click_twice(tab, button, between=lambda: None):
    """As on a slow network: the server gets the first click, but the page has had no reply by the second."""
    body = button.evaluate("button => String(new URLSearchParams(new FormData(button.form, button)))")
    cookies = {one["name"]: one["value"] for one in tab.context.cookies()}
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    held = []

    def hold(route):
        held.append(route.request.url)
        route.fulfill(status=204)  # which leaves the page as it is

    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    action = button.evaluate("button => button.hasAttribute('formaction') ? button.formAction : button.form.action")
    tab.route(lambda url: url == action.partition("#")[0], hold)
    with tab.expect_response(lambda response: response.status == 204):
        tab.mouse.click(*middle)
    tab.unroute_all(behavior="wait")
    # From outside the browser, which must not see the reply's cookies.
    with httpx.Client(cookies=cookies, trust_env=False, verify=False, timeout=PATIENCE) as network:
        network.post(*held, content=body, headers=headers)
    between()
    with tab.expect_event("load"):
        tab.mouse.click(*middle)
