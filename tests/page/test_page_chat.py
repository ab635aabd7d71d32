"""The page's chat: replies, what is shown under them, and conversations."""

import json
import threading

import pytest
from endpoint import Failure, Reply, adds, is_chat, manager, rewrite
from playwright.sync_api import expect
from serving import eventually
from stored import spoken

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def last_chat(server):
    return json.dumps(next(filter(is_chat, reversed(server.endpoint.requests)))["messages"])


def test_under_a_reply_is_what_was_recalled_and_what_was_saved(page, server, ines):
    ines.post("/facts", json={"facts": ["User has a garden"]})
    ines.post("/messages", json={"messages": [{"speaker": "user", "text": "My bees swarmed on the plum tree in May"}]})
    server.endpoint.script = adds("User keeps bees", chat="Lovely.")
    page.enter()
    assert ines.token not in page.url
    page.keyboard.type("I keep bees\n")
    expect(page.locator(".reply")).to_have_text("Lovely.")
    expect(page.locator(".chip")).to_have_text("Saved User keeps bees")
    expect(page.facts).to_have_text(["User keeps bees", "User has a garden"])
    page.get_by_text("Recalled 1 fact and 1 earlier message").click()
    expect(page.locator(".recalled .text")).to_have_text(
        ["User has a garden", "My bees swarmed on the plum tree in May"]
    )
    expect(page.locator("#spoken")).to_contain_text("Lovely.")


def test_a_reply_is_markdown_that_loads_nothing_and_whose_code_can_be_copied(page, server):
    code = 'if a < b:\n    print("<b>")'
    server.endpoint.script = manager(
        "NOTHING",
        f"# Plan\n\n3. **Row** `now`\n4. Rest\n\n```python\n{code}\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
        f"{MARKUP}\n\n![cat](https://pictures.invalid/cat.png?secret) ![](/page/icon.svg) [run](javascript:alert(1)) "
        "[your bank](https://elsewhere.invalid/x) [data](data:text/html,x)",
    )
    page.enter()
    page.say(f"**mine** {MARKUP}")
    reply = page.locator(".reply")
    expect(reply).to_contain_text("your bank (elsewhere.invalid)")
    expect(page.locator(".said")).to_have_text(f"**mine** {MARKUP}")
    expect(reply.get_by_role("heading")).to_have_text("Plan")
    expect(reply.locator("ol[start='3'] strong")).to_have_text("Row")
    expect(reply.get_by_role("cell")).to_have_text(["1", "2"])
    expect(reply).to_contain_text(MARKUP)
    links = [link.get_attribute("href") for link in reply.get_by_role("link").all()]
    assert links == ["https://pictures.invalid/cat.png?secret", "https://elsewhere.invalid/x"]
    assert page.locator("main img, main iframe").count() == 0 and page.title() == "ltm"
    page.button("Copy code").click()
    expect(page.toast).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == code


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_stopped_reply_says_what_became_of_the_message_and_can_be_retried(page, server, ines, has_begun):
    go_on = threading.Event()
    slow = Reply("Bees are fine company, I hear.", halfway=go_on) if has_begun else lambda _: go_on.wait(60) and "Late."
    server.endpoint.script = adds("User keeps bees", chat=slow)
    page.enter()
    page.say("I keep bees")
    expect(page.locator(".reply")).to_contain_text("Bees" * has_begun)
    page.keyboard.press("Escape")
    expect(page.locator(".status")).to_have_text(
        "Stopped. Your message stays in this conversation, and is still learned from."
    )
    expect(page.locator(".chip")).to_have_text("Saved User keeps bees")
    go_on.set()
    assert [text[-3:] for _, text in spoken(server.memory(ines.name))[1:]] == ["[…]"] * has_begun
    server.endpoint.script = adds("User keeps wasps", chat="Second try.")
    page.button("Retry").click()
    expect(page.locator(".reply")).to_have_text("Second try.")
    expect(page.button("Send")).to_be_visible()
    assert spoken(server.memory(ines.name)) == [("user", "I keep bees"), ("assistant", "Second try.")]
    assert len(ines.jobs()) == 1


def test_a_failed_reply_names_its_cause_and_a_message_that_was_not_sent_comes_back(page, server):
    server.endpoint.script = manager("NOTHING", Failure(401, {"error": {"message": "Bad upstream key"}}))
    page.enter()
    page.say("I row")
    expect(page.locator(".status")).to_have_text("The model's endpoint answered 401. Bad upstream key")
    server.endpoint.script = manager("NOTHING")
    page.button("Retry").click()
    expect(page.locator(".reply")).to_have_text("Hello.")
    expect(page.locator(".status")).to_be_hidden()
    page.route("**/v1/**", lambda route: route.abort())
    page.say("I swim")
    expect(page.get_by_role("alert").filter(has_text="Cannot reach the server")).to_have_count(2)
    expect(page.draft).to_have_value("I swim")
    page.unroute("**/v1/**")
    expect(page.get_by_text("Cannot reach the server")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.locator(".said")).to_have_text(["I row", "I swim"])


@pytest.mark.parametrize("by", ["trying again", "saying it again"])
def test_not_saved_goes_once_it_is_saved(page, server, ines, by):
    server.endpoint.script = manager(Failure(400, {"error": {"message": "No credit"}}))
    page.enter()
    page.say("I keep bees")
    expect(page.get_by_role("log")).to_contain_text("Not saved: I keep bees")
    server.endpoint.script = adds("User keeps bees")
    page.button("Try again").click() if by == "trying again" else page.say("I keep bees")
    expect(page.locator(".chip")).to_have_text("Saved User keeps bees")
    expect(page.locator("main")).not_to_contain_text("Not saved")


@pytest.mark.parametrize(("answer", "left"), [("Yes", "User has no allergy"), ("No", "User is allergic to nuts")])
def test_what_was_refused_or_waits_is_shown_and_is_answered_once(page, server, ines, answer, left):
    ines.post("/facts", json={"facts": ["User is allergic to nuts"]})
    server.endpoint.script = manager(
        rewrite("User rows 5 km", ("User is allergic to nuts", "all clear", "User has no allergy"))
    )
    page.enter()
    page.say("I got the all clear")
    expect(page.locator(".chip")).to_contain_text("5 is not in what you said")
    expect(page.locator(".turn .notice :is(del, ins)")).to_have_text(
        ["User is allergic to nuts", "User has no allergy"]
    )
    page.reload()
    expect(page.locator(".turn .notice")).to_be_visible()
    page.button("New chat").click()
    page.button(answer, page.locator("#elsewhere")).click()
    expect(page.locator(".notice")).to_have_count(0)
    page.locator(".conversation .open").click()
    expect(page.get_by_role("log")).to_contain_text("Updated" if answer == "Yes" else "You said no")
    assert page.locator(".notice").count() == 0 and ines.texts() == [left]


def test_incognito_is_plain_to_see_survives_a_reload_and_leaves_nothing(page, server, ines):
    ines.post("/facts", json={"facts": ["User keeps bees"]})
    server.endpoint.script = adds("User has gout")
    page.enter()
    page.get_by_role("switch", name="Incognito").check()
    page.reload()
    expect(page.get_by_text("nothing said here is saved")).to_be_visible()
    page.say("I have gout")
    expect(page.locator(".chip")).to_have_text("Incognito: not saved.")
    page.say("And now?")
    expect(page.locator(".reply")).to_have_text(["Hello.", "Hello."])
    page.draft.fill("gout again")
    assert "gout" in last_chat(server) and "bees" in last_chat(server)
    assert "gout" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    page.get_by_role("switch", name="Incognito").uncheck()
    expect(page.draft).to_have_value("")
    expect(page.get_by_text("nothing said here is saved")).to_be_hidden()
    server.endpoint.script = manager("NOTHING")
    page.say("Good morning")
    expect(page.get_by_role("log")).to_contain_text("Nothing new to remember.")
    assert "gout" not in last_chat(server) + ines.get("/export").text and len(ines.jobs()) == 1


def test_conversations_are_resumed_searched_and_deleted(page, server, ines):
    memory = server.memory(ines.name)
    memory.memorize("Which oars suit a skiff?", "Spruce **ones**.", "boats/1")
    memory.record([{"speaker": "user", "text": f"Line {number} on tulips"} for number in range(130)], "long")
    page.enter()
    titles = page.locator(".conversation .title")
    expect(titles).to_have_text(["Line 0 on tulips", "Which oars suit a skiff?"])
    titles.first.click()
    expect(page.locator(".said")).to_have_count(100)
    page.button("Show earlier messages").click()
    expect(page.locator(".said")).to_have_count(130)
    page.get_by_label("Search conversations").fill("spruce")
    expect(titles).to_have_text(["Which oars suit a skiff?"])
    titles.click()
    expect(page.locator(".reply strong")).to_have_text("ones")
    page.say("How long?")
    expect(page.locator(".reply").last).to_have_text("Hello.")
    assert [each["role"] for each in json.loads(last_chat(server))] == ["user", "assistant", "user"]
    eventually(lambda: len(memory.messages("boats/1")) == 4)
    page.draft.fill("And how wide")
    page.reload()
    expect(page.locator(".said")).to_have_text(["Which oars suit a skiff?", "How long?"])
    expect(page.draft).to_have_value("And how wide")
    page.get_by_role("button", name="Delete “Which oars").click()
    page.button("Delete", page.dialog).click()
    expect(page.locator(".said")).to_have_count(0)
    assert [each.session for each in memory.conversations()] == ["long"]


@pytest.mark.parametrize("how", ["forget", "erase"])
def test_the_model_is_not_sent_what_was_removed_elsewhere(page, server, ines, how):
    server.endpoint.script = adds("User has gout")
    page.enter()
    page.say("I have gout")
    expect(page.locator(".chip")).to_have_text("Saved User has gout")
    server.endpoint.script = manager("NOTHING")
    page.say("Name a river")
    expect(page.get_by_role("log")).to_contain_text("Nothing new to remember.")
    getattr(server.memory(ines.name), how)("User has gout")
    page.say("Another one")
    expect(page.locator(".turn").filter(has_text="Another one")).to_contain_text("Hello.")
    assert "Name a river" in last_chat(server) and "gout" not in last_chat(server)


def test_dont_save_that_takes_the_exchange_back(page, server, ines):
    page.enter()
    page.say("What are the early signs of gout?")
    expect(page.get_by_role("log")).to_contain_text("Nothing new to remember.")
    page.say("Don't save that")
    expect(page.locator(".chip")).to_contain_text("removed from the kept conversation")
    expect(page.locator(".said")).to_have_text(["Don't save that"])
    page.say("Name a river")
    expect(page.locator(".reply")).to_have_text(["Hello.", "Hello."])
    assert "gout" not in last_chat(server) + ines.get("/export").text


def test_the_open_conversation_follows_what_happens_elsewhere(page, server, ines):
    memory = server.memory(ines.name)
    memory.add("User keeps snakes")
    page.enter()
    page.say("Name a river")
    expect(page.get_by_role("log")).to_contain_text("Nothing new to remember.")
    [session] = [each.session for each in memory.conversations()]
    *_, answer = memory.memorize("And a lake?", "Garda.", session)
    expect(page.locator(".reply")).to_have_text(["Hello.", "Garda."])
    expect(page.locator(".recalled")).to_contain_text("snakes")
    memory.erase("snakes")
    expect(page.locator("main")).not_to_contain_text("snakes")
    memory.forget_message(session, answer)
    expect(page.locator(".reply")).to_have_text(["Hello.", ""])
    memory.erase_all()
    expect(page.locator(".turn")).to_have_count(0)


def test_an_erasure_leaves_an_incognito_chat_and_a_reply_that_is_under_way(page, server, ines):
    go_on = threading.Event()
    ines.post("/facts", json={"facts": ["User keeps snakes"]})
    server.endpoint.script = manager("NOTHING", Reply("The Douro, and then the Tagus.", halfway=go_on))
    page.enter()
    page.get_by_role("switch").check()
    page.say("Name a river")
    page.button("Erase").click()
    page.button("Erase", page.dialog).click()
    expect(page.get_by_role("log")).to_contain_text("the model is no longer shown this")
    go_on.set()
    expect(page.locator(".reply")).to_have_text("The Douro, and then the Tagus.")


def test_a_conversation_that_could_not_be_loaded_comes_when_the_server_is_back(page, server, ines):
    server.memory(ines.name).memorize("Which oars?", "Spruce.")
    page.enter()
    expect(page.locator(".conversation")).to_have_count(1)
    page.route("**/v1/**", lambda route: route.abort())
    page.locator(".conversation .open").click()
    expect(page.locator("#trouble")).to_contain_text("Cannot reach the server")
    page.unroute("**/v1/**")
    expect(page.locator(".reply")).to_have_text("Spruce.")
