"""The scratch pad, learning at the end, extraction and profiles."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
from command import ltm, ltm_json
from endpoint import (
    Failure,
    adds,
    call,
    has_read,
    is_chat,
    is_manager,
    manager,
    rewrite,
    tool_names,
    verdicts,
    what_was_read,
)
from hypothesis import given
from hypothesis import strategies as st
from stored import all_bytes, texts

from ltm import InvalidInputError, Memory, extract
from ltm.profile.template import Template

NOTHING = {"replies": [{"id": 0, "memory": "NaM"}]}
TEMPLATE = (
    "<UserInfo><name>${user_name}</name><age>${user_age}</age><hobbies>${user_hobbies}</hobbies>"
    "<any_user_info>${any_user_info}</any_user_info></UserInfo>"
)


def tasks(endpoint):
    return [r["messages"][1]["content"] for r in endpoint.requests if is_manager(r) and not has_read(r)]


def test_the_scratch_pad_lasts_one_conversation_and_only_what_is_lasting_is_kept(endpoint, memory, home):
    def chat(request):
        is_first = request["messages"][-1]["content"] == "Hi"
        return call("write_to_scratch_pad", notes=["Draft Zyxwaldo is next"]) if is_first else "Hello."

    endpoint.script = manager(
        lambda r: rewrite("User keeps bees|" if "bees" in str(r) else "Draft Zyxwaldo is next|"), chat
    )
    typed = "Hi\n/scratch I keep bees\nWhat is next?\n/clear\n/scratch\nWhat now?\n"
    done = ltm("chat", "--no-keep-conversations", stdin=typed)
    assert "- Draft Zyxwaldo is next\n- I keep bees\n" in done.stdout and "The scratch pad is empty" in done.stdout
    during, after = (json.dumps(r["messages"]) for r in [r for r in endpoint.requests if is_chat(r)][-2:])
    assert "Zyxwaldo" in during and "Zyxwaldo" not in after
    assert texts(memory) == ["User keeps bees"] and b"Zyxwaldo" not in all_bytes(home)


def test_learning_at_the_end_makes_one_call_for_the_whole_conversation(endpoint, memory):
    endpoint.script = adds("User keeps bees|User plays the cello")
    typed = "Translate this: I own a yacht\nI keep bees\n/memory\nOff the record, I smoke\nI play the cello\n"
    done = ltm("chat", "--learn", "end", stdin=typed)
    assert "Memory is empty" in done.stdout and texts(memory) == ["User keeps bees", "User plays the cello"]
    assert [is_chat(request) for request in endpoint.requests] == [True] * 4 + [False] * 2
    assert "write_to_memory_intent" not in tool_names(endpoint.requests[0])
    assert "cello" in tasks(endpoint)[0] and "smoke" not in tasks(endpoint)[0]
    ltm("chat")
    assert len(tasks(endpoint)) == 1


@pytest.mark.parametrize("ending", ["killed", "model down"])
def test_the_next_chat_catches_up(endpoint, memory, ending):
    endpoint.script = manager(Failure(401, {"error": "no"}))
    command = [sys.executable, "-m", "ltm", "chat", "--learn", "end"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as chat:
        print("I keep bees\n/memory", file=chat.stdin, flush=True)
        assert any("Memory is empty" in line for line in chat.stdout)
        chat.kill() if ending == "killed" else chat.stdin.close()
        assert chat.wait() != 0
    endpoint.script = adds("User keeps bees")
    assert "saved: User keeps bees" in ltm("chat").stderr and texts(memory) == ["User keeps bees"]
    memory.undo()
    assert memory.catch_up().status == "nothing to save"


@pytest.mark.contract
@pytest.mark.parametrize("ending", ["hung up", "goes on"])
def test_a_turn_is_caught_up_once_if_its_chat_is_gone_and_never_while_it_lives(endpoint, memory, ending):
    asked, release = threading.Event(), threading.Event()
    endpoint.script = manager(lambda _: asked.set() or (release.wait(60) and rewrite("User keeps bees|")))
    with subprocess.Popen([sys.executable, "-m", "ltm", "chat"], stdin=subprocess.PIPE, text=True) as chat:
        print("I keep bees", file=chat.stdin, flush=True)
        assert asked.wait(60)
        assert "catching up" not in ltm("chat").stderr and len(tasks(endpoint)) == 1
        if ending == "hung up":
            chat.send_signal(signal.SIGHUP)
            chat.wait()
        release.set()
    assert memory.catch_up().status == ("saved" if ending == "hung up" else "nothing to save")
    assert "catching up" not in ltm("chat").stderr and texts(memory) == ["User keeps bees"]
    assert len(tasks(endpoint)) == (2 if ending == "hung up" else 1)


def test_catching_up_outlasts_a_model_that_is_down_and_passes_over_what_it_cannot_read(endpoint, memory):
    endpoint.script = manager(Failure(401, {"error": "no"}))
    ltm("chat", stdin="I keep hens\n/clear\nI keep bees\n", status=1)
    ltm("chat", status=1)
    endpoint.script = manager(lambda r: rewrite("User keeps bees|") if "bees" in str(r) else call("no_such_tool"))
    assert "passed over" in ltm("chat").stderr and texts(memory) == ["User keeps bees"]
    assert "catching up" not in ltm("chat").stderr


def test_extract_gives_fresh_ids_to_new_facts_and_old_ids_to_changed_ones_and_stores_nothing(endpoint, home):
    said = [
        ("system", "Be brief"),
        ("user", "I moved to Porto"),
        ("assistant", "Try archery!"),
        ("user", "I keep bees"),
    ]
    memories = [{"id": 7, "memory": "User loves hiking."}, {"id": 3, "memory": "User lives in Ghent."}]
    written = "User loves hiking|User lives in Porto|User keeps bees|User likes archery|"
    removal = ("User lives in Ghent.", "I moved to Porto", "User lives in Porto")
    endpoint.script = manager(rewrite(written, removal), review=verdicts(lambda change: "archery" not in change))
    given = {"chat_history": [{"role": r, "content": c} for r, c in said], "memories": memories, "is_talk": False}
    Path("in.json").write_text(json.dumps(given), encoding="utf-8-sig")
    assert json.loads(ltm("extract", "in.json").stdout) == {
        "replies": [{"id": 3, "memory": "User lives in Porto"}, {"id": 8, "memory": "User keeps bees"}]
    }
    assert not home.exists()
    endpoint.requests.clear()
    assert ltm_json("extract", "-", stdin=json.dumps(given | {"is_talk": True})) == NOTHING and not endpoint.requests


def test_extract_never_repeats_a_memory_and_names_a_forgotten_one(endpoint):
    memories = [{"id": 1, "memory": "User keeps bees."}]
    endpoint.script = adds("user keeps bees")
    assert extract([{"role": "user", "content": "I keep bees"}], memories) == NOTHING and endpoint.requests
    assert extract([{"role": "assistant", "content": "I keep goats"}], memories) == extract([]) == NOTHING
    endpoint.script = manager(rewrite("", ("User keeps bees.", "Forget the bees")))
    assert extract([{"role": "user", "content": "Forget the bees"}], memories) == NOTHING | {"removed": [1]}


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({}, "expected one JSON object with `chat_history`"),
        ({"chat_history": [{"content": "Hi"}]}, "message 1 has no `role`"),
        ({"chat_history": [], "memories": [{"id": 1, "memory": "a"}] * 2}, "Two memories have the id 1"),
        ({"chat_history": [], "is_talk": "false"}, "`is_talk` must be true or false"),
    ],
)
def test_extract_names_what_is_wrong_with_its_input(given, error):
    assert error in ltm("extract", "-", stdin=json.dumps(given), status=2).stderr


def values(xml):
    return {element.tag: element.text for element in ElementTree.fromstring(xml).iter() if not len(element)}


def test_a_profile_is_filled_from_that_users_facts():
    facts = "User's name is Ines <O'Neil> & co|User loves hiking and chess|User plays the cello|User likes pizza"
    Memory(user='in"es').add([*facts.split("|"), "User's sister is 30 years old"])
    Path("t.xml").write_text(f'<?xml version="1.0"?>\n<!-- ${{x}} -->{TEMPLATE}', encoding="utf-16")
    filled = ltm("profile", "--template", "t.xml", "--user", 'in"es').stdout
    assert ElementTree.fromstring(filled).attrib == {"user_id": 'in"es'}
    assert values(filled) == {
        "name": "Ines <O'Neil> & co",
        "age": None,
        "hobbies": "hiking, chess, plays the cello",
        "any_user_info": "User likes pizza; User's sister is 30 years old",
    }
    assert not any(values(Memory().profile(TEMPLATE)).values())


@pytest.mark.parametrize(
    ("field", "fact", "value"),
    [
        ("any_user_info", "User rows", "User rows"),
        ("user_age", "User is 31 years old", "31"),
        ("city", "User moved to Porto on 2026-03-09", "Porto"),
        ("occupation", "User is a nurse", "nurse"),
        ("occupation", "User is a vegetarian", None),
        ("allergies", "User is allergic to nuts and shellfish", "nuts, shellfish"),
        ("allergies", "User's son is allergic to nuts", None),
        ("userFavoriteColor", "User's favourite colour is teal", "teal"),
        ("hobbies", "User no longer plays chess", None),
        ("pets", "User has a cat allergy", None),
        ("favorite_color", "User loves hiking", None),
        ("employer", "User works at night", None),
        ("partner", "User's wife's name is Eva", "Eva"),
        ("pets", "User has a dog named Rex", "a dog named Rex"),
        ("medication", "User takes insulin", "takes insulin"),
        ("medication", "User plays the cello", None),
    ],
)
def test_what_goes_in_a_field(memory, field, fact, value):
    memory.add(fact)
    assert values(memory.profile(f"<x>${{{field}}}</x>")) == {"x": value}


def test_updating_a_profile_learns_only_what_fits_and_says_what_it_did(endpoint, memory):
    def update(said, facts):
        endpoint.script = manager(lambda request: rewrite(what_was_read(request) + facts))
        result = memory.update_profile(memory_template="<a>${name}</a><b>${hobbies}</b>", user_input=said)
        return result["action"], *values(result["longterm_memory_space"]).values()

    assert update("I own a van", "User owns a van|") == ("reply", None, None) and "I own a van" in endpoint.sent()
    assert update("I'm Ines and I own a van", "User's name is Ines|User owns a van|") == (
        "add_user_memory",
        "Ines",
        None,
    )
    assert update("I love hiking", "User loves hiking|") == ("update_user_memory", "Ines", "hiking")
    assert update("I love hiking", "") == ("reply", "Ines", "hiking")
    assert texts(memory) == ["User's name is Ines", "User loves hiking"]


@pytest.mark.parametrize(
    "template", ["<a>${x}</b>", "<${x}/>", "<a>none</a>", '<!DOCTYPE a [<!ENTITY e "x">]><a>${x}</a>']
)
def test_a_bad_template_is_refused(memory, template):
    with pytest.raises(InvalidInputError, match="template"):
        memory.profile(template)


@given(st.text(), st.text())
def test_a_filled_template_is_well_formed_whatever_it_is_filled_with(user, value):
    filled = Template("<a k='${x}'>${x}<![CDATA[<${x}]]></a>").filled(user, {"x": value})
    assert [child.tag for child in ElementTree.fromstring(filled).iter()] == ["memoryspace", "a"]


def test_a_fact_from_the_end_of_a_chat_quotes_only_its_own_messages_and_they_can_be_deleted(endpoint, memory, home):
    endpoint.script = adds("User keeps bees")
    ltm("chat", "--learn", "end", stdin="I keep bees\nMy brother is in prison\nMy bees are calm\n")
    assert memory.facts()[0].source == "I keep bees\nMy bees are calm"
    memory.forget_session(memory.conversations()[0].session)
    assert b"calm" not in all_bytes(home)


def test_a_list_of_messages_is_learned_from_what_the_user_said_on_the_record(endpoint, memory):
    chat = [
        {"role": "system", "content": "The user is called Odalys."},
        {"role": "user", "content": "Off the record, I am seeing a lawyer"},
        {"role": "assistant", "content": "A lawyer, I see."},
        {"role": "user", "content": "Anyway"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "Owes 900"},
        {"role": "assistant", "content": "Do you have any pets?"},
        {"role": "user", "content": [{"type": "text", "text": "Yes, a dog called Rex"}, {"type": "image_url"}]},
    ]
    endpoint.script = adds("User has a dog called Rex")
    outcome = memory.learn(chat)
    assert texts(memory) == ["User has a dog called Rex"] and "off the record" in outcome.notes[0].lower()
    assert "any pets?" in endpoint.sent() and not any(word in endpoint.sent() for word in ("Odalys", "lawyer", "Owes"))
    assert (outcome.usage.calls, outcome.usage.is_estimate) == (len(endpoint.requests), True) == (2, True)
    assert outcome.usage.prompt_tokens > 100 and memory.add("User rows").usage.calls == 0 and not memory.conversations()
    memory.forget("Rex")
    body = json.dumps({"messages": [*chat, {"role": "user", "content": "Thanks"}]})
    assert ltm_json("learn", "--messages", "-", stdin=body)["usage"]["calls"] == 1 and texts(memory) == ["User rows"]
    assert "role `user`" in memory.learn(chat[:1]).notes[0]
    for bad in (["Hello"], [{"role": "user", "content": 7}], chat * 200):
        with pytest.raises(InvalidInputError):
            memory.learn(bad)
