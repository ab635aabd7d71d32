"""The web page, in real Chromium."""

import shutil

import pytest
from endpoint import Failure, adds, manager, rewrite
from exports import chatgpt_chat, saved
from playwright.sync_api import expect, sync_playwright
from serving import ADMIN

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "Chromium is not installed"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, server, ines):
    opened, problems = browser.new_page(), []
    opened.on("pageerror", lambda error: problems.append(error))
    opened.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
    opened.on("request", lambda request: server.url in request.url or problems.append(request.url))
    yield opened
    opened.close()
    assert problems == []


def test_a_change_appears_beside_the_chat_and_can_be_undone(page, server, ines):
    server.endpoint.script = adds("User keeps bees", chat=MARKUP)
    page.goto(f"{server.url}/#token={ines.token}")
    expect(page.get_by_label("Message")).to_be_focused()
    assert ines.token not in page.url
    page.keyboard.type("I keep bees\n")
    expect(page.locator(".reply")).to_have_text(MARKUP)
    expect(page.locator(".chip")).to_have_text("SavedUser keeps bees")
    expect(page.locator(".fact .text")).to_have_text("User keeps bees")
    page.get_by_role("button", name="Timeline").click()
    expect(page.locator(".change q")).to_have_text("I keep bees")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".change del")).to_have_text("User keeps bees")
    assert ines.texts() == []


def test_an_import_of_conversations_shows_in_the_timeline_and_can_be_undone(page, server, ines):
    with server.memory(ines.name) as memory:
        memory.import_file(saved("a.json", [chatgpt_chat("Oars", "I row", "On Sundays")]))
        page.goto(f"{server.url}/#token={ines.token}")
        page.get_by_role("button", name="Timeline").click()
        expect(page.locator(".change ins")).to_have_text("Messages: 2")
        page.get_by_role("button", name="Undo").click()
        expect(page.locator(".change del")).to_have_text("Messages: 2")
        assert memory.conversations() == []


def test_what_was_refused_or_waits_is_shown_with_its_reason(page, server, ines):
    ines.post("/facts", json={"facts": ["User is allergic to nuts"]})
    proposal = rewrite("User rows 5 km", ("User is allergic to nuts", "all clear", "User has no allergy"))
    server.endpoint.script = manager(proposal)
    page.goto(f"{server.url}/#token={ines.token}")
    expect(page.get_by_label("Message")).to_be_focused()
    page.keyboard.type("I got the all clear\n")
    expect(page.locator(".chip")).to_contain_text(
        ["5 is not in what you said", "nuts → User has no allergy. It is pin"]
    )
    assert ines.texts() == ["User is allergic to nuts"]
    page.get_by_role("button", name="Yes, make them").click()
    expect(page.locator(".fact .text")).to_have_text("User has no allergy")


def test_facts_are_searched_pinned_edited_forgotten_and_erased_by_keyboard(page, server, ines):
    ines.post("/facts", json={"facts": [MARKUP, "User keeps bees"]})
    page.goto(f"{server.url}/#token={ines.token}")
    facts, press = page.locator(".fact .text"), page.keyboard.press
    expect(facts).to_have_text(["User keeps bees", MARKUP])
    page.get_by_label("Search facts").fill("beekeeping")
    expect(facts).to_have_text(["User keeps bees"])
    press("Tab"), press("Enter")
    expect(page.get_by_role("button", name="Pin", pressed=True)).to_be_focused()
    press("Tab"), press("Enter"), press("End")
    page.keyboard.type(" and hens\n")
    expect(facts).to_have_text(["User keeps bees and hens"])
    press("Tab"), press("Enter")
    expect(facts).to_have_count(0)
    page.get_by_role("button", name="Undo").press("Enter")
    page.get_by_role("button", name="Erase", exact=True).press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Its earlier versions (1)")
    press("Tab"), press("Enter")
    expect(page.locator("#toast")).to_have_text("Erased.")
    assert ines.texts() == [MARKUP] and "bees" not in ines.get("/export").text and page.title() == "ltm"


def test_it_fits_a_phone_in_both_themes(page, server, ines):
    ines.post("/facts", json={"facts": ["x" * 500]})
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.url}/#token={ines.token}")
    for view, shown in (("Facts", ".fact"), ("Timeline", ".change"), ("Chat", "#composer")):
        page.get_by_role("navigation").get_by_role("button", name=view).click()
        expect(page.locator(shown)).to_be_visible()
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 320
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 25, 23)")
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(251, 250, 247)")


def test_signing_in_switching_users_and_a_failed_reply(page, server, ines):
    ines.post("/facts", json={"facts": ["User keeps bees"]})
    page.goto(server.url)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Token").fill(ADMIN)
    page.keyboard.press("Enter")
    page.get_by_label("Memory of").fill(ines.name)
    page.keyboard.press("Enter")
    expect(page.locator(".fact .text")).to_have_text("User keeps bees")
    server.endpoint.script = lambda _: Failure(401, {"error": {"message": "Bad upstream key"}})
    page.get_by_label("Message").fill("I row")
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Bad upstream key")
    expect(page.get_by_label("Message")).to_have_value("I row")


def test_an_unsure_message_can_be_included_in_an_erasure_and_off_the_record_is_told(page, server, ines):
    memory = server.memory(ines.name)
    memory.add("User had surgery in March")
    memory.memorize("The tax deadline is in March", "File early.")
    memory.path.with_name("MemFile.txt.save").write_text("User had surgery in March")
    page.goto(f"{server.url}/#token={ines.token}")
    page.get_by_label("Message").fill("Off the record, I smoke")
    page.keyboard.press("Enter")
    expect(page.locator(".chip")).to_contain_text("off the record")
    page.get_by_role("button", name="Erase", exact=True).click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("MemFile.txt.save")
    dialog.get_by_label("The tax deadline is in March").check()
    expect(dialog).to_contain_text("File early.")
    dialog.get_by_role("button", name="Erase").click()
    expect(page.locator("#toast")).to_have_text("Erased.")
    assert memory.conversations() == []
