"""The page's side panel: facts, their history, and what moves them in and out."""

import json
import threading
from pathlib import Path

import pytest
from endpoint import adds, call, manager
from exports import chatgpt_chat, saved, zipped
from playwright.sync_api import expect

from ltm.memory_store import limits

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture
def memory(server, ines):
    with server.memory(ines.name) as opened:
        yield opened


def row(page, text):
    return page.locator(".fact:visible").filter(has_text=text)


def start_editing(page, fact, text):
    page.button("Edit", row(page, fact)).click()
    page.get_by_label("Fact", exact=True).fill(text)


def test_facts_are_searched_pinned_edited_forgotten_and_erased_by_keyboard(page, memory, ines):
    memory.add([MARKUP, "User keeps bees"])
    page.enter()
    press = page.keyboard.press
    expect(page.facts).to_have_text(["User keeps bees", MARKUP])
    page.get_by_label("Search facts").fill("beekeeping")
    expect(page.facts).to_have_text(["User keeps bees"])
    press("Tab"), press("Enter")
    expect(page.get_by_role("button", name="Pin", pressed=True)).to_be_focused()
    press("Tab"), press("Enter"), press("End")
    page.keyboard.type(" and hens\n")
    expect(page.facts).to_have_text(["User keeps bees and hens"])
    expect(page.button("Edit")).to_be_focused()
    press("Tab"), press("Tab"), press("Enter")
    expect(page.facts).to_have_count(0)
    page.button("Undo", page.toast).press("Enter")
    page.button("Erase").press("Enter")
    expect(page.dialog).to_contain_text("give it away (1)")
    press("Tab"), press("Enter")
    expect(page.toast).to_have_text("Erased.")
    expect(page.get_by_role("region", name="Memory")).to_be_focused()
    assert ines.texts() == [MARKUP] and "bees" not in ines.get("/export").text and page.title() == "ltm"


def test_the_list_follows_while_an_edit_is_open_and_a_conflict_shows_both(page, memory, ines):
    memory.add(["User lives in Ghent", "User rows"])
    page.enter()
    start_editing(page, "Ghent", "User lives in Bruges")
    memory.replace("Ghent", "User lives in Porto"), memory.add("User keeps bees"), memory.forget("User rows")
    expect(page.facts).to_have_text(["User keeps bees"])
    expect(page.get_by_label("Fact", exact=True)).to_be_focused()
    with page.expect_response(lambda response: response.status == 409):
        page.keyboard.press("Enter")
    expect(page.locator(".fact .notice .text")).to_have_text(["User lives in Porto", "User lives in Bruges"])
    page.keyboard.press("Enter")
    assert ines.texts() == ["User lives in Porto", "User keeps bees"]
    page.button("Save mine").click()
    expect(page.facts).to_have_text(["User keeps bees", "User lives in Bruges"])
    start_editing(page, "Bruges", "User lives in Lille")
    memory.replace("Bruges", "User lives in Faro")
    page.button("Save").click()
    page.button("Keep that one").click()
    expect(page.facts).to_have_text(["User keeps bees", "User lives in Faro"])


def test_an_edit_outlives_its_fact(page, memory):
    memory.add(["User rows", "User sings"], tags=["sport"])
    page.enter()
    start_editing(page, "rows", "User rows daily")
    memory.forget("rows"), memory.forget("sings")
    expect(page.facts).to_have_count(0)
    page.keyboard.press("Enter")
    page.button("Save as a new fact").click()
    expect(page.facts).to_have_text(["User rows daily"])
    assert memory.facts()[0].tags == ("sport",)


def test_a_pin_survives_an_edit_into_another_facts_text(page, memory):
    memory.add(["User rows", "User keeps bees"]), memory.pin("User rows")
    page.enter()
    start_editing(page, "rows", "User keeps bees")
    page.keyboard.press("Enter")
    expect(page.toast).to_contain_text("the two are now one")
    expect(page.facts).to_have_text(["User keeps bees"])
    expect(page.button("Pin")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize("pause", [0, 300])
def test_a_double_click_acts_once_also_if_the_page_has_moved_on_in_between(page, memory, ines, pause):
    def twice(button):
        changes = len(memory.history())
        button.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count), page.mouse.up(click_count=count)
            page.wait_for_timeout(pause if count == 1 else 500)
        return len(memory.history()) - changes

    for text in ("User rows", "User sings", "User skis"):
        memory.add(text)
    page.enter()
    assert twice(page.button("Forget").first) == 1
    assert twice(page.button("Undo", page.toast)) == 1 and len(ines.texts()) == 3
    assert twice(page.locator("#undo")) == twice(page.locator("#redo")) == 1
    page.button("Timeline").click()
    assert twice(page.button("Undo", page.locator(".change").last)) == 1
    assert ines.texts() == ["User sings", "User skis"]


def test_a_key_that_is_pressed_twice_forgets_one_fact(page, memory, ines):
    memory.add(["User rows", "User sings"])
    page.enter()
    page.button("Forget").first.press("Enter")
    expect(page.facts).to_have_count(1)
    page.keyboard.press("Enter")
    page.wait_for_timeout(300)
    assert ines.texts() == ["User rows"]


def test_too_long_a_paste_is_kept_whole_with_its_limit_and_an_error_goes_once_mended(page, memory, ines):
    memory.add("User rows")
    page.enter()
    page.button("Edit").click()
    fields = {"Message": limits.MESSAGE_CHARS, "New fact": limits.FACT_CHARS, "Fact": limits.FACT_CHARS}
    for label, limit in (fields | {"Search facts": 1_000, "Search conversations": 1_000}).items():
        field = page.get_by_label(label, exact=True)
        page.evaluate("text => navigator.clipboard.writeText(text)", "x " * (limit // 2) + "y")
        field.fill(""), field.press("Control+V"), field.press("Enter")
        expect(page.get_by_text(f"That is {limit + 1:,} characters; the limit is {limit:,}.")).to_be_visible()
        assert len(field.input_value()) == limit + 1
        field.fill("")
        expect(page.get_by_text("the limit is")).to_have_count(0)
    assert ines.texts() == ["User rows"] and ines.jobs() == []
    page.get_by_label("New fact").fill("User sings")
    page.locator("#new-tags").fill("x" * 300), page.keyboard.press("Enter")
    expect(page.get_by_text("A tag has 300 characters; the limit is 200.")).to_be_visible()
    page.locator("#new-tags").fill("music"), page.keyboard.press("Enter")
    expect(page.toast).to_have_text("Saved.")
    expect(page.get_by_text("the limit is")).to_have_count(0)


def test_tags_and_expiry_are_set_shown_and_filtered_by(page, memory):
    memory.add("User is on a trial", tags=["a, b"], expires="2020-01-31", metadata={"ticket": 7})
    page.enter()
    page.get_by_label("New fact").fill("User rows")
    page.get_by_label("Tags").fill("sport, water")
    page.get_by_label("Holds until").fill("2999-05-01")
    page.button("Add").click()
    expect(page.locator(".labels")).to_have_text(["sportwaterUntil May 1, 2999", "a, bExpired after Jan 31, 2020"])
    page.button("water").click()
    expect(page.facts).to_have_text(["User rows"])
    page.get_by_label("Show", exact=True).select_option("Expired")
    expect(page.facts).to_have_text(["User is on a trial"])
    page.button("Edit").click()
    page.locator(".fact").get_by_label("Holds until").fill("")
    page.locator(".fact").get_by_label("Tags").press("End"), page.keyboard.type(", c\n")
    expect(page.locator(".fact")).to_have_count(0)
    renewed = memory.find("trial")
    assert (renewed.tags, renewed.expires, renewed.metadata) == (("a, b", "c"), None, {"ticket": 7})


def test_a_facts_history_has_its_words_and_a_forgotten_one_is_restored_or_erased(page, server, memory, ines):
    server.endpoint.script = adds("User keeps bees")
    ines.post("/learn", json={"text": "I keep bees, you know"})
    memory.replace("bees", "User keeps ten hives"), memory.add("User has gout"), memory.forget("gout")
    page.enter()
    page.button("History").click()
    expect(page.dialog.locator("q")).to_have_text("I keep bees, you know")
    expect(page.dialog.locator("ins")).to_have_text(["User keeps ten hives", "User keeps bees"])
    page.keyboard.press("Escape")
    page.button("Forget").click()
    page.button("Forgotten").click()
    expect(page.locator("#forgotten .text")).to_have_text(["User keeps ten hives", "User has gout"])
    page.button("Restore", row(page, "hives")).click()
    page.button("Erase", row(page, "gout")).click()
    page.button("Erase", page.dialog).click()
    expect(page.get_by_text("No forgotten fact here.")).to_be_visible()
    assert ines.texts() == ["User keeps ten hives"] and "gout" not in ines.get("/export").text


def test_the_timeline_undoes_and_redoes_any_change(page, memory, ines):
    memory.add("User rows"), memory.add("User sings")
    page.enter()
    page.button("Timeline").click()
    first = page.locator(".change").last
    for label, left in [("Undo", ["User sings"]), ("Redo", ["User rows", "User sings"])] * 2:
        page.button(label, first).click()
        expect(page.button(label, first)).to_have_count(0)
        assert ines.texts() == left
    page.locator("#redo").click()
    expect(page.toast).to_have_text("There is nothing to redo.")


def test_an_unsure_message_can_be_included_in_an_erasure_and_off_the_record_is_told(page, memory):
    memory.add("User had surgery in March")
    memory.memorize("The tax deadline is in March", "File early.")
    memory.path.with_name("MemFile.txt.save").write_text("User had surgery in March")
    page.enter()
    page.say("Off the record, I smoke")
    expect(page.locator(".chip")).to_contain_text("off the record")
    expect(page.locator(".recalled")).to_contain_text("surgery")
    page.button("Erase").click()
    expect(page.dialog).to_contain_text("MemFile.txt.save")
    page.dialog.get_by_label("The tax deadline is in March").check()
    expect(page.dialog).to_contain_text("File early.")
    page.button("Erase", page.dialog).click()
    expect(page.dialog).to_have_count(0)
    assert memory.conversations() == [] and "surgery" not in page.content()


def test_reflection_shows_its_diff_and_makes_only_what_is_ticked(page, server, memory, ines):
    memory.add(["User has a dog", "User keeps bees and rows"], at="2024-01-01")
    memory.add("User has a dog named Rex")
    removed = [
        {"fact": "User has a dog", "reason": "duplicate", "replaced_by": "User has a dog named Rex"},
        {"fact": "User keeps bees and rows", "reason": "split", "replaced_by": "User keeps bees|User rows|"},
    ]
    go_on = threading.Event()
    server.endpoint.script = manager(lambda _: go_on.wait(60) and call("rewrite_memory", memory="", removed=removed))
    page.enter()
    page.button("Reflect").click()
    page.button("Cancel").click()
    go_on.set()
    page.button("Reflect").click()
    expect(page.dialog.locator("ins")).to_have_text(["User keeps bees", "User rows"])
    assert len(memory.history()) == 2
    page.dialog.get_by_label("Said twice").uncheck()
    page.button("Apply").click()
    expect(page.facts).to_have_count(4)
    assert set(ines.texts()) == {"User has a dog", "User has a dog named Rex", "User keeps bees", "User rows"}


def drop(page, name, data):
    transfer = page.evaluate_handle(
        "([name, bytes]) => { const transfer = new DataTransfer();"
        "transfer.items.add(new File([new Uint8Array(bytes)], name)); return transfer }",
        [name, list(data)],
    )
    page.dispatch_event("body", "dragover", {"dataTransfer": transfer})
    expect(page.get_by_text("Drop files to import them")).to_be_visible()
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})


def test_a_dropped_file_is_previewed_imported_and_undone(page, memory, ines):
    page.enter()
    drop(page, "export.zip", zipped({"conversations.json": [chatgpt_chat("Oars", "I row", "On Sundays")]}))
    expect(page.dialog).to_contain_text("Would add 1 conversation.")
    assert memory.conversations() == []
    page.button("Import", page.dialog).click()
    expect(page.locator(".conversation .title")).to_have_text("Oars")
    page.locator("#undo").click()
    expect(page.locator(".conversation")).to_have_count(0)
    drop(page, "notes.txt", "User likes crème brûlée\n".encode("cp1252"))
    expect(page.dialog.get_by_role("alert")).to_contain_text("Cannot import notes.txt: it is not valid UTF-8")
    expect(page.button("Import", page.dialog)).to_be_disabled()
    page.get_by_label("Encoding").fill("windows-1252")
    expect(page.dialog.get_by_role("listitem")).to_have_text("User likes crème brûlée")
    page.button("Import", page.dialog).click()
    expect(page.facts).to_have_text("User likes crème brûlée")


def test_an_export_comes_back_through_the_file_chooser(page, memory):
    memory.add("User likes crème brûlée", tags=["food"])
    page.enter()
    for label in ("JSON", "CSV"):
        page.button("Export").click()
        page.dialog.get_by_label(label).check()
        with page.expect_download() as download:
            page.button("Download").click()
        download.value.save_as(f"memory{Path(download.value.suggested_filename).suffix}")
    assert Path("memory.csv").read_bytes().startswith(b"\xef\xbb\xbf") and json.loads(Path("memory.json").read_text())
    page.button("Erase everything").click()
    page.button("Erase", page.dialog).click()
    expect(page.get_by_text("Nothing is remembered yet.")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        page.button("Import").click()
    chooser.value.set_files(["memory.csv", saved("more.md", "- User rows\n")])
    page.button("Import", page.dialog).click()
    expect(page.facts).to_have_count(2)
    assert memory.find("crème").tags == ("food",)


def test_ten_thousand_facts_are_paged_searched_and_not_read_again_while_nothing_changes(page, memory):
    memory.add([f"User owns stamp number {number}" for number in range(10_050)])
    page.enter()
    expect(page.get_by_text("10,050 facts")).to_be_visible()
    expect(page.facts).to_have_count(100)
    page.button("Show more").click()
    expect(page.facts).to_have_count(200)
    expect(page.locator("#fact-list li").nth(100)).to_be_focused()
    page.get_by_label("Show", exact=True).select_option("Oldest")
    expect(page.facts.first).to_have_text("User owns stamp number 0")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for _ in range(2):
        page.wait_for_event("response", lambda response: "/revision" in response.url)
    assert not [url for url in asked if "/facts" in url]
    page.get_by_label("Search facts").fill("mber 10049")
    expect(page.facts.first).to_have_text("User owns stamp number 10049")


def test_undo_after_a_pin_takes_back_the_pin(page, memory, ines):
    memory.add("User rows")
    page.enter()
    for button, said in (
        (page.button("Pin"), "Pinned"),
        (page.locator("#undo"), "Unpinned"),
        (page.locator("#redo"), "Pinned"),
    ):
        button.click()
        expect(page.toast).to_contain_text(said)
    assert [fact.text for fact in memory.standing()] == ines.texts() == ["User rows"]


def test_an_imported_secret_is_added_only_if_it_is_ticked(page, ines):
    page.enter()
    drop(page, "notes.md", b"- User rows\n- The wifi password is hunter2-Xk9\n- The bank PIN is 9921\n")
    expect(page.dialog).to_contain_text("It will ask you about these (2)")
    page.button("Import", page.dialog).click()
    page.get_by_label("The wifi password").check()
    page.button("Save the ticked").click()
    expect(page.facts).to_have_text(["The wifi password is hunter2-Xk9", "User rows"])
