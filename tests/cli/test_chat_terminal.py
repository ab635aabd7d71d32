"""The chat in a real terminal: its keys, its input history, and typing while it works."""

import re
import sys
import threading
from pathlib import Path

import pexpect
import pytest
from command import ltm
from endpoint import (
    adds,
    call,
    calling,
    chats,
    manager,
    rewrite,
)
from stored import all_bytes, texts

from ltm import Memory
from ltm.memory_store.language.secrets import mask_secrets


class Terminal:
    def __init__(self, *flags):
        self.child = pexpect.spawn(
            sys.executable, ["-m", "ltm", "chat", *flags], encoding="utf-8", timeout=30, dimensions=(40, 200)
        )
        self.child.expect("you>")

    def type(self, keys, expect):
        self.child.send(keys)
        self.child.expect(expect)

    def leave(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert self.child.exitstatus == 0


@pytest.fixture
def terminal(monkeypatch, endpoint):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    return Terminal


def test_in_a_terminal_ctrl_c_cancels_a_paste_is_one_message_and_history_lasts(endpoint, terminal):
    asked, release = threading.Event(), threading.Event()

    def chat(request):
        if request["messages"][-1]["content"] == "slow":
            asked.set()
            release.wait(30)
        return "A **bold** <answer>"

    endpoint.script = manager("NOTHING", chat)
    first = terminal()
    first.child.send("slow\r")
    assert asked.wait(30)
    first.type("\x03", r"Cancelled[\s\S]*you>")
    first.type("\x1b[200~one\rtwo\x1b[201~\r", r"\x1b\[1mbold\x1b\[0m <answer>[\s\S]*you>")
    first.leave()
    release.set()
    second = terminal()
    second.type("\x1b[A", "two")
    second.type("\r", r"answer[\s\S]*you>")
    second.leave()
    assert [request["messages"][-1]["content"] for request in chats(endpoint)] == ["slow", "one\ntwo", "one\ntwo"]
    assert [message.text for message in Memory().messages(Memory().conversations()[0].session)][:2] == [
        "slow",
        "one\ntwo",
    ]


def test_in_a_terminal_secrets_and_erased_facts_leave_no_trace(endpoint, terminal, home):
    endpoint.script = manager(lambda r: rewrite("User's cat is called Zyxwaldo") if "Zyxwaldo" in str(r) else "NOTHING")
    chat = terminal()
    chat.type("My password is Tr0ub4dor&3\r", "secret was left out")
    chat.type("My cat is called Zyxwaldo\r", "saved: ")
    assert b"Zyxwaldo" in (home / "input-history.jsonl").read_bytes()
    chat.type("/erase zyxwaldo\r", "y/N")
    chat.type("y\r", r"Erased[\s\S]*you>")
    chat.leave()
    assert b"zyxwaldo" not in all_bytes(home).lower() and b"Tr0ub4dor" not in all_bytes(home)


def test_incognito_reads_and_writes_nothing(endpoint, terminal, home, memory):
    memory.add("User rows")
    memory.path.write_text("User rows|User swims|")
    before = all_bytes(home)
    endpoint.script = adds("User keeps bees", calling(call("write_to_memory_intent", memories=["bees"])))
    chat = terminal("--incognito")
    chat.type("I keep bees\r", r"Done[\s\S]*you>")
    chat.type("/forget rows\r", r"Incognito[\s\S]*you>")
    chat.leave()
    ltm("add", "User sings", "--incognito", status=1)
    assert "User swims" in endpoint.sent() and all_bytes(home) == before


def test_a_paste_and_ctrl_d_during_a_reply_wait_for_the_next_prompt(endpoint, terminal):
    release = threading.Event()
    endpoint.script = manager("NOTHING", lambda _: release.wait(30) and "Done.")
    chat = terminal()
    chat.type("Hi\r", r"\x1b\[\?2004l[\s\S]*\x1b\[\?2004h")
    chat.child.send("\x1b[200~one\rtwo\x1b[201~\r\x04")
    release.set()
    chat.child.expect(pexpect.EOF)
    assert [request["messages"][-1]["content"] for request in chats(endpoint)] == ["Hi", "one\ntwo"]


def test_replies_go_on_while_learning_is_stuck_and_messages_are_still_learned_in_order(endpoint, terminal, memory):
    release, read = threading.Event(), []

    def learn(request):
        release.wait(30)
        read.append(pet := max(("bees", "hens", "goats"), key=str(request["messages"][1]).rfind))
        return rewrite(f"User keeps {pet}|")

    endpoint.script = manager(learn, lambda request: f"Reply {len(chats(endpoint))}.")
    screen = terminal()
    for number, pet in enumerate(("bees", "hens", "goats"), 1):
        screen.type(f"I keep {pet}\r", f"Reply {number}")
        screen.child.expect("you>")
    assert not read
    release.set()
    screen.leave()
    assert texts(memory) == ["User keeps bees", "User keeps hens", "User keeps goats"]
    assert memory.conversations()[0].messages == 6


def test_a_yes_that_came_before_the_question_approves_nothing(endpoint, terminal, memory):
    stamps = [f"User owns stamp {number}" for number in range(4)]
    memory.add(stamps)
    asked, release = threading.Event(), threading.Event()

    def forget_them(request):
        if asked.is_set():
            return "NOTHING"
        asked.set()
        release.wait(30)
        return rewrite("|", *((stamp, "Forget everything") for stamp in stamps))

    endpoint.script = manager(forget_them, lambda request: "Anything else?")
    screen = terminal()
    screen.type("Forget everything\r", "Anything else")
    assert asked.wait(30)
    screen.type("yes\r", "Anything else")
    screen.child.expect("you>")
    release.set()
    screen.child.expect("Answer yes to go ahead")
    assert texts(memory) == stamps
    screen.type("yes\r", "forgotten: User owns stamp 3")
    screen.child.expect("you>")
    screen.leave()


def test_the_bare_answer_to_a_question_for_a_secret_is_in_no_file(endpoint, terminal, home):
    endpoint.script = manager("NOTHING", "Hello. And your PIN?")
    screen = terminal()
    screen.type("Hi\r", "And your PIN")
    screen.type("7391\r", "secret was left out")
    screen.type("I'm pregnant, but keep that off the record\r", "off the record, so nothing")
    screen.child.expect("you>")
    screen.leave()
    assert (home / "input-history.jsonl").read_text() == '"Hi"\n"[secret]"\n'
    without_ids_and_times = re.sub(rb"[cm][0-9a-f]{12}|:\d\d\.\d{6}", b" ", (home / "memory.db").read_bytes())
    assert b"And your PIN" in all_bytes(home) and b"7391" not in without_ids_and_times


def test_ctrl_c_before_the_agent_is_ready_still_learns_from_the_message(endpoint, terminal, memory, monkeypatch):
    """The agent cannot be made while the import of its package waits for a file."""
    Path("sitecustomize.py").write_text(
        "import os, sys, time\n"
        "def wait(event, arguments):\n"
        "    while event == 'import' and arguments[0] == 'ltm.agents.conversing' and not os.path.exists('ready'):\n"
        "        time.sleep(0.01)\n"
        "sys.addaudithook(wait)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    endpoint.script = adds("User keeps bees")
    screen = terminal()
    screen.type("I keep bees\r", "[⠋⠙⠹]")
    screen.type("\x03", r"Cancelled[\s\S]*you>")
    Path("ready").touch()
    screen.child.expect(r"saved: User keeps bees[\s\S]*you>")
    screen.leave()
    assert not chats(endpoint) and memory.conversations()[0].messages == 1


def test_the_input_history_keeps_an_id_and_masks_what_only_looks_like_one(terminal, memory, home):
    memory.add([f"User owns stamp {number}" for number in range(40)])
    fact = next(fact for fact in memory.facts() if "[secret]" in mask_secrets(f"/forget {fact.id}"))
    screen = terminal()
    screen.type(f"/forget {fact.id}\r", r"forgotten[\s\S]*you>")
    screen.type("/forget f9e942ea\r", r"not found[\s\S]*you>")
    screen.leave()
    assert (home / "input-history.jsonl").read_text() == f'"/forget {fact.id}"\n"/forget [secret]"\n'
