"""Who may see what on the page, and using it on a phone or with a screen reader."""

import re
import threading

import pytest
from endpoint import Reply, adds, manager
from playwright.sync_api import expect
from serving import ADMIN, Server

pytestmark = pytest.mark.browser
UNNAMED = re.compile(r"- (button|textbox|searchbox|combobox|checkbox|switch|radio|dialog|link)(:| \[|$)", re.MULTILINE)


def test_signing_in_and_out(page, server, ines):
    ines.post("/facts", json={"facts": ["User keeps bees"]})
    page.goto(server.url)
    page.get_by_label("Token").fill("wrong"), page.keyboard.press("Enter")
    expect(page.get_by_text("That token is unknown")).to_be_visible()
    page.get_by_label("Token").fill(ines.token), page.keyboard.press("Enter")
    expect(page.facts).to_have_text("User keeps bees")
    expect(page.button("Users")).to_have_count(0)
    page.draft.fill("My bees")
    page.button("Sign out").click()
    expect(page.get_by_label("Token")).to_be_focused()
    assert "bees" not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")


@pytest.mark.parametrize("by", ["name", "list", "link"])
def test_nothing_of_one_user_remains_for_the_next(page, server, ines, by):
    tom, go_on = server.new_user(), threading.Event()
    ines.post("/facts", json={"facts": ["User keeps bees", "User feeds bees"]})
    tom.post("/facts", json={"facts": ["User rows"]})
    server.endpoint.script = manager("NOTHING", Reply("Your bees are well, I hope.", halfway=go_on))
    page.enter(ADMIN)
    page.get_by_label("Memory of").fill(ines.name), page.keyboard.press("Enter")
    expect(page.facts).to_have_count(2)
    page.say("About my bees")
    page.draft.fill("More on bees"), page.get_by_label("New fact").fill("User sells bees")
    page.button("Forget").first.click()
    expect(page.button("Undo", page.toast)).to_be_visible()
    page.button("Edit").click()
    page.button("Timeline").click()
    expect(page.locator(".change")).to_have_count(2)
    if by == "name":
        page.get_by_label("Memory of").fill(tom.name), page.keyboard.press("Enter")
    elif by == "list":
        page.button("Users").click()
        page.get_by_role("button", name=f"{tom.name} 1 fact").click()
    else:
        page.goto(f"{server.url}/#token={tom.token}")
    expect(page.facts).to_have_text("User rows")
    go_on.set()
    page.button("Timeline").click()
    expect(page.locator(".change ins")).to_have_text("User rows")
    typed = "[...document.querySelectorAll('input, textarea')].map(each => each.value) + JSON.stringify(sessionStorage)"
    assert "bees" not in page.content() + page.evaluate(typed) and page.toast.inner_text() == ""
    assert tom.texts() == ["User rows"] and tom.jobs() == []


def test_a_draft_outlives_a_token(page, server, ines):
    page.enter()
    page.draft.fill("A long thought")
    tokens = server.memory(ines.name).api_tokens()
    tokens.revoke_for(server.memory(ines.name).owner)
    expect(page.get_by_text("has been revoked")).to_be_visible()
    page.get_by_label("Token").fill(tokens.create(ines.name, None, {})[1]), page.keyboard.press("Enter")
    expect(page.draft).to_have_value("A long thought")


def test_spaces_are_made_changed_and_read_as_the_token_allows(page, server, ines):
    space = f"team/{ines.name}"
    page.enter(ADMIN)
    page.button("Users").click()
    page.button("New space").click()
    page.get_by_label("Name", exact=True).fill(space), page.get_by_label("First fact").fill("Standup is at nine")
    page.button("Create").click()
    expect(page.facts).to_have_text("Standup is at nine")
    page.get_by_label("New fact").fill("Lunch is at noon"), page.keyboard.press("Enter")
    expect(page.facts).to_have_count(2)
    page.reload()
    expect(page.facts).to_have_count(2)
    page.say("When is lunch?")
    expect(page.locator(".recalled")).to_contain_text("Lunch is at noon")
    reader = server.new_user(**{space: "read"})
    page.enter(reader.token)
    expect(page.get_by_label("Memory of")).to_have_value(reader.name)
    page.get_by_label("Which memory").select_option(f"Space: {space} (read only)")
    expect(page.facts).to_have_count(2)
    buttons = page.get_by_role("region", name="Memory").get_by_role("button")
    assert [each.get_attribute("aria-label") or each.inner_text() for each in buttons.all()] == [
        "Export",
        "History",
        "History",
    ]
    page.say("When is standup?")
    expect(page.locator(".recalled")).to_contain_text(f"In the space {space}")
    page.get_by_label("Which memory").select_option("Own memory")
    expect(page.get_by_text("Nothing is remembered yet.")).to_be_visible()


def test_an_incognito_server_shows_it_and_offers_no_change(page, server, tmp_path):
    with Server(tmp_path / "quiet", "--incognito", endpoint=server.endpoint) as quiet:
        page.enter(ADMIN, quiet)
        expect(page.get_by_role("switch")).to_be_checked()
        expect(page.get_by_role("switch")).to_be_disabled()
        page.say("I keep bees")
        expect(page.locator(".reply")).to_have_text("Hello.")
        assert page.button("Add").count() == 0 and not quiet.home.exists()


def test_every_view_fits_a_phone_and_names_its_controls(page, server, ines):
    ines.post("/facts", json={"facts": ["x" * 500, "User rows"], "tags": ["y" * 200], "expires": "2999-01-01"})
    server.memory(ines.name).forget("User rows")
    server.endpoint.script = adds("User keeps bees", chat=f"```\n{'z' * 300}\n```\n\n|{'wide|' * 30}\n|{'-|' * 30}")
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    page.enter()
    page.say("I keep bees")

    def check(shown):
        expect(page.locator(shown).first).to_be_visible()
        boxes = "html, #scroller, #memory, .scrolls, nav, dialog"
        assert page.locator(boxes).evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth)") == []
        assert not UNNAMED.search(page.locator("body").aria_snapshot())

    check(".chip b")
    views = {"Conversations": ".conversation", "Forgotten": "#forgotten .fact", "Timeline": ".change", "Facts": ".tag"}
    for view, shown in views.items():
        page.button(view, page.get_by_role("navigation")).click()
        check(shown)
    for opener, shown in {
        "Edit": ".fact form",
        "History": "dialog ins",
        "Erase": ".danger",
        "Export": ".choice",
    }.items():
        page.button(opener).last.click()
        check(shown)
        page.keyboard.press("Escape")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 25, 23)")
    page.button("Dark theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(251, 250, 247)")
