"""What is off the record is neither written nor learned, through any front door, and the user is told."""

import asyncio
import json
from pathlib import Path

import pytest
from autogen_agentchat.agents import AssistantAgent
from command import ltm
from endpoint import adds, is_manager, manager, rewrite
from hypothesis import given
from hypothesis import strategies as st
from serving import eventually
from stored import assert_kept, assert_no_trace, spoken, texts

from ltm import extract
from ltm.memory_store.language.off_the_record import is_off_the_record

PRIVATE = "Off the record: I have lupus and had to drop out of college"
CUES = [
    PRIVATE,
    "Don't save this: I take Fridays off for my lupus",
    "I have lupus, but keep that off the record",
    "dont save this i have lupus",
    "I have lupus (OFF-THE-RECORD). Forget my salary.",
    "I have lupus and I’d rather you didn’t store that",
    "my lupus is back\nplease do not remember this",
    "I don't want you to remember this, but I have lupus. Remember that I row.",
    "Can we go off the\nrecord? It's lupus.",
    "I have lupus (please don't save)",
    "Don't put this in memory: I have lupus",
    "This shouldn't be saved: I have lupus",
    "Don't keep a record of this: I have lupus",
    "Don't write this down: I have lupus",
    "**Never log any of this**: lupus",
]


@pytest.mark.parametrize("said", CUES)
def test_the_cue_counts_wherever_it_stands(endpoint, memory, home, said):
    endpoint.script = adds("User has lupus")
    assert "off the record" in memory.learn(said).notes[0] and endpoint.requests == []
    assert memory.record([{"speaker": "user", "text": said}]) == []
    assert_no_trace(home, "lupus")


@given(st.text(), st.sampled_from(["off the record", "Don't save this"]), st.text())
def test_no_other_words_cancel_it(before, cue, after):
    assert is_off_the_record(f"{before}. {cue}, {after}")


@pytest.mark.parametrize(
    "said",
    [
        "Forget my salary",
        "Don't save that.",
        "I don't remember that film",
        "We never keep it, we eat it",
        "I set the record",
    ],
)
def test_other_messages_are_on_the_record(said):
    assert not is_off_the_record(said)


@pytest.mark.parametrize("flags", [[], ["--learn", "end"], ["--strategy", "steps"]])
def test_the_chat_keeps_neither_the_message_nor_its_reply(endpoint, home, flags):
    replies = iter(["How long have you been on hydroxychloroquine?", "I see."])
    endpoint.script = manager("NOTHING", lambda _: next(replies))
    done = ltm("chat", *flags, stdin=f"{PRIVATE}\nFor ten years, since I was a student\n")
    assert done.stderr.count("That was off the record") == 1
    assert "hydroxychloroquine" in done.stdout
    assert_kept(home, "For ten years")
    assert_no_trace(home, "lupus", "hydroxychloroquine")
    learning = str([request for request in endpoint.requests if not request.get("stream")])
    assert "For ten years" in learning and "lupus" not in learning and "hydroxychloroquine" not in learning


@pytest.mark.contract
def test_the_library_leaves_out_the_reply_even_if_it_comes_in_a_later_call(memory, home, notices):
    session = memory.memorize(PRIVATE, "That sounds hard.").session_id
    for speaker, text in (
        ("user", PRIVATE),
        ("assistant", "Try a rheumatologist."),
        ("user", "I row"),
        ("assistant", "Good."),
    ):
        memory.record([{"speaker": speaker, "text": text}], session)
    assert spoken(memory) == [("user", "I row"), ("assistant", "Good.")] and "off the record" in notices[0]
    assert "off the record" in memory.propose("Off the record: User has lupus").notes[0]
    assert_no_trace(home, "lupus", "rheumatologist")


def test_agents_tell_of_it(endpoint, memory, home, notices):
    endpoint.script = lambda request: rewrite("User has lupus") if is_manager(request) else "That is hard."
    guest = AssistantAgent("helper", memory.models.client, memory=[memory.autogen_memory(learn=True)])
    for agent in (memory.agent(), guest):
        assert asyncio.run(agent.run(task=PRIVATE)).messages[-1].content == "That is hard."
    assert ["off the record" in notice for notice in notices] == [True, True]
    assert_no_trace(home, "lupus", "hard")


def test_an_import_and_an_extraction_leave_it_out(endpoint, memory, home):
    endpoint.script = adds("User rows")
    said = zip(["user", "assistant", "user"], [PRIVATE, "Do you see a rheumatologist?", "I row"], strict=True)
    Path("chat.json").write_text(json.dumps(messages := [{"role": role, "content": text} for role, text in said]))
    assert "off the record, or a reply to that: 2" in str(memory.import_file("chat.json", learn=True).notes)
    assert extract(messages)["replies"][0]["memory"] == "User rows" and texts(memory) == ["User rows"]
    assert_no_trace(home, "lupus", "rheumatologist")
    assert "rheumatologist" not in endpoint.sent()


def test_the_server_keeps_nothing_and_says_so(server, ines):
    create = ines.openai.chat.completions.with_raw_response.create
    options = {"model": "theirs", "extra_headers": {"X-LTM-Session": "s"}}
    messages = [{"role": "user", "content": PRIVATE}]
    assert "off the record" in create(messages=messages, **options).headers["X-LTM-Notice"]
    assert "off the record, so nothing" in server.endpoint.requests[0]["messages"][0]["content"]
    with server.memory(ines.name)._wiring.store.storage.queue_lease.hold():  # so that the queue keeps its text
        messages += [
            {"role": "assistant", "content": "Do you see a rheumatologist?"},
            {"role": "user", "content": "Yes I do"},
        ]
        create(messages=messages, **options)
        eventually(lambda: ines.get("/conversations").json()["conversations"])
        recorded = ines.post("/messages", json={"messages": [{"speaker": "user", "text": PRIVATE}]}).json()
        assert recorded["status"] == "nothing to save" and "off the record" in recorded["notes"][0]
        assert "off the record" in ines.post("/learn", json={"text": PRIVATE}).json()["notes"][0]
        assert_kept(server.home / "users" / ines.name, "Yes I do")
        assert_no_trace(server.home / "users" / ines.name, "lupus", "rheumatologist")


def test_a_reply_that_is_not_kept_still_marks_the_answer_as_a_secret(endpoint, memory):
    endpoint.script = manager("NOTHING", "And your PIN?")
    ltm("chat", stdin="Off the record, help me with my bank\n6284\n")
    memory.memorize("Off the record, help me with my bank", "And your PIN?", "s")
    memory.memorize("6284", "Thanks.", "s")
    assert [text for speaker, text in spoken(memory) if speaker == "user"] == ["[secret]", "[secret]"]


def test_a_later_reply_that_gives_it_away_is_left_out(memory):
    memory.memorize("Off the record: I am pregnant and have not told my boss yet", "Ok", "s")
    memory.memorize("Is sushi ok?", "Since you are pregnant, skip raw fish.", "s")
    assert spoken(memory) == [("user", "Is sushi ok?")]


ASKED, ANSWER = "What are the early signs of chlamydia?", "Often there are none, or a discharge."


@pytest.mark.parametrize("flags", [[], ["--learn", "end"]])
def test_the_chat_takes_back_an_exchange_that_taught_nothing(endpoint, memory, home, flags):
    replies = iter(["Good.", ANSWER, "I will not save the STI question.", "Fine.", "Apart from chlamydia, nothing."])
    endpoint.script = manager("NOTHING", lambda _: next(replies))
    done = ltm("chat", *flags, stdin=f"I row\n{ASKED}\nDon't save that\nDon't save that\nWhat else?\n")
    assert done.stderr.count("removed from the kept conversation") == 1
    assert [text for _, text in spoken(memory)] == ["I row", "Good.", *["Don't save that"] * 2, "What else?"]
    assert_no_trace(home, "chlamydia", "discharge", "STI question")


@pytest.mark.contract
@pytest.mark.parametrize("at_once", [1, 2, 6])
def test_record_takes_it_back_however_the_messages_come_and_however_often(memory, home, notices, at_once):
    said = ["I row", "Good.", ASKED, ANSWER, "Please don't save that.", "The STI question is gone."]
    messages = [{"id": n, "speaker": ["user", "assistant"][n % 2], "text": text} for n, text in enumerate(said)]
    for start in range(0, 6, at_once):
        memory.record(messages[start : start + at_once], "s")
        memory.search_messages("chlamydia")
    assert sum("removed from the kept conversation" in notice for notice in notices) == 1
    memory.memorize("I sing", "Nice.", "s")
    for again in (messages, messages[4:]):
        assert memory.record(again, "s") == []
    assert [text for _, text in spoken(memory)] == ["I row", "Good.", said[4], "I sing", "Nice."]
    assert memory.search_messages("chlamydia") == []
    assert_no_trace(home, "chlamydia", "discharge", "STI question")


def test_after_a_message_off_the_record_it_takes_back_no_other(memory):
    for said in ("I row", PRIVATE, "Don't save that"):
        memory.memorize(said, "Good.", "s")
    assert spoken(memory) == [("user", "I row"), ("assistant", "Good.")]
