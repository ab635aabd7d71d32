"""The web page, in real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")  # it holds an event loop, which other tests cannot run beside
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "Chromium is not installed"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, server, ines):
    """`page.enter()` signs in. A script's error, or a request to another machine, fails the test."""
    opened, problems = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []
    opened.on("pageerror", lambda error: problems.append(error))
    opened.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
    opened.on("request", lambda request: "http://127.0.0.1:" in request.url or problems.append(request.url))

    def enter(token=ines.token, at=server):
        opened.goto(f"{at.url}/#token={token}")
        expect(opened.get_by_label("Message", exact=True)).to_be_focused()

    def say(text):
        expect(opened.get_by_role("button", name="Send")).to_be_visible()
        opened.get_by_label("Message", exact=True).fill(text)
        opened.keyboard.press("Enter")

    opened.enter, opened.say = enter, say
    opened.button = lambda name, within=opened: within.get_by_role("button", name=name, exact=True)
    opened.facts, opened.toast = opened.locator("#fact-list .fact > .text"), opened.locator("#toast")
    opened.dialog, opened.draft = opened.get_by_role("dialog"), opened.get_by_label("Message", exact=True)
    yield opened
    opened.close()
    assert problems == []
