"""What a chat is shown of earlier conversations: a recap when it is asked for, and never an old value as current."""

from datetime import datetime, timedelta

import pytest
from command import ltm
from endpoint import call, has_read, is_chat, manager

both_kinds_of_model = pytest.mark.parametrize("strategy", ["rewrite", "steps"])


def keep(memory, days_ago, *texts, session=None):
    at = datetime.now() - timedelta(days_ago)
    lines = [{"speaker": ("user", "assistant")[n % 2], "text": text, "at": at} for n, text in enumerate(texts)]
    memory.record(lines, session=session)


def last_message(endpoint):
    return [request for request in endpoint.requests if is_chat(request)][-1]["messages"][-1]["content"]


@pytest.fixture
def past(endpoint, memory):
    keep(memory, 1, "Help me plan a trip to Sicily", "Start in Palermo.", "And find a ferry to Lipari", "From Milazzo.")
    keep(memory, 9, "My gutter leaks at the joint", "Reseal it.")  # kept later, but said earlier


@both_kinds_of_model
@pytest.mark.parametrize(
    "asked",
    [
        "what did we talk about last time?",
        "where did we leave off?",
        "morning! remind me what we were going over",
        "Worüber haben wir zuletzt gesprochen?",
    ],
)
def test_a_question_about_last_time_gets_the_last_conversation_in_order(endpoint, past, strategy, asked):
    shown = ltm("chat", "--strategy", strategy, stdin=f"Hi\n{asked}\n/why\n").stdout
    sent = last_message(endpoint)
    assert sent.index("Sicily") < sent.index("Lipari") < sent.index("Milazzo") and "gutter" not in sent
    assert "Lipari" in shown


def test_a_recap_needs_no_embedding_model(endpoint, past):
    ltm("chat", "--embeddings", "off", stdin="where did we leave off?\n")
    assert "Lipari" in last_message(endpoint)


def test_a_recap_is_of_the_day_that_is_named(endpoint, past):
    ltm("chat", stdin=f"What did we talk about on {datetime.now() - timedelta(9):%Y-%m-%d}?\n")
    assert "gutter" in last_message(endpoint).partition("Last conversation")[2]


def test_neither_this_chat_nor_one_that_only_asked_for_a_recap_is_the_last_conversation(endpoint, past):
    ltm("chat", stdin="hello\nwhat did we talk about last time?\nthanks\n")
    ltm("chat", stdin="How do I repot a fern?\nwhere did we leave off last time?\n")
    assert "Lipari" in last_message(endpoint) and "fern" not in last_message(endpoint)


def test_a_resumed_chat_left_off_in_itself(endpoint, past):
    ltm("chat", stdin="How do I repot a fern?\n")
    ltm("chat", "--resume", stdin="where did we leave off?\n")
    assert "fern" in last_message(endpoint) and "Lipari" not in last_message(endpoint)


def test_a_recap_of_a_long_conversation_has_its_start_and_its_end(endpoint, memory):
    middle = [text for n in range(60) for text in (f"Now translate paragraph {n}: {'lorem ipsum ' * 200}", "Done.")]
    keep(memory, 1, "Let us work on the grant for the orchard", "Gladly.", *middle, "Last, fix the budget table", "Ok.")
    ltm("chat", "--strategy", "steps", "--context", "2048", stdin="where were we?\n")
    assert "orchard" in last_message(endpoint) and "budget table" in last_message(endpoint)


def test_a_recap_leaves_out_what_was_forgotten_or_replaced(endpoint, memory):
    memory.add(["User has diabetes", "User lives in Paris"])
    keep(memory, 1, "I have diabetes", "Noted.", "I live in Paris", "Nice.", "Suggest a name for a canoe", "Otter.")
    memory.forget("diabetes")
    memory.replace("Paris", "User lives in Berlin")
    ltm("chat", stdin="what did we talk about last time?\n")
    assert "canoe" in endpoint.sent() and "diabetes" not in endpoint.sent() and "Paris" not in endpoint.sent()


def test_a_model_and_another_program_can_get_a_recap(endpoint, memory, past):
    endpoint.script = manager(
        "NOTHING", lambda r: "Hm." if has_read(r) else call("read_from_memory_intent", hint="last conversation")
    )
    ltm("chat", "--incognito", stdin="Mitä viimeksi?\n")
    assert "Lipari" in last_message(endpoint)
    assert "Lipari" in memory.context("where did we leave off?").text


@both_kinds_of_model
@pytest.mark.parametrize("was_a_fact", [True, False])
@pytest.mark.parametrize("said", ["I charge Brightwave 85 an hour", "they only pay me eighty-five quid per hour"])
def test_an_old_value_is_left_out_or_marked_beside_the_new_one(endpoint, memory, strategy, was_a_fact, said):
    old, new = "User charges Brightwave 85 an hour", "User charges Brightwave 95 an hour"
    memory.add([f"User owns stamp number {number}" for number in range(300)])
    keep(memory, 30, said)
    memory.add(old if was_a_fact else new)
    if was_a_fact:
        memory.replace(old, new)
    ltm("chat", "--strategy", strategy, stdin="i did 12 hours, how much do i bill?\n")
    lines = last_message(endpoint).splitlines()
    assert any(new in line for line in lines)
    assert all("outdated" in line for line in lines if said in line)


def test_a_message_is_not_marked_for_a_later_fact_on_another_subject(endpoint, memory):
    keep(memory, 30, "I left the bike at Tartu station")
    memory.add("User plays the oboe")
    ltm("chat", stdin="Where did I leave my bike?\n")
    assert "Tartu" in last_message(endpoint) and "outdated" not in last_message(endpoint)
