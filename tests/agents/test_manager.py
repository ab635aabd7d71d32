"""The manager with a model that calls tools: what it is shown, which replies it takes, and what a turn costs."""

import json
import subprocess
import sys

import pytest
from command import ltm
from endpoint import (
    APPROVES,
    Reply,
    adds,
    call,
    has_read,
    is_manager,
    manager,
    rewrite,
    what_was_read,
)
from stored import texts

from ltm import ModelError

OLD = ["Keeps bees", "Lives in Ghent", "Has a twin"]
ALL = "Keeps bees|Lives in Ghent|Has a twin|"
SAID = "I row on Sundays"


@pytest.fixture
def old(endpoint, memory):
    memory.add(OLD)
    return memory


@pytest.mark.parametrize(
    "reply",
    [
        Reply(calls=[("rewrite_memory", json.dumps({"memory": ALL + "Rows on Sun"}))], finish="length"),
        Reply(calls=[("rewrite_memory", '{"memory": "Keeps bees|Rows on')]),
        call("rewrite_memory", memory=ALL + "Rows on Sundays", user="ines"),
        Reply("I'm sorry, I can't help with that."),
        Reply("Saved!"),
        Reply('{"type":"object","properties":{"facts":{"type":"array"}}}'),
        call("read_from_memory"),
    ],
)
def test_an_unusable_reply_is_a_failure_that_changes_nothing(endpoint, old, reply):
    before = old.path.read_bytes()
    endpoint.script = manager(reply)
    with pytest.raises(ModelError, match="Nothing was saved"):
        old.learn(SAID)
    assert old.path.read_bytes() == before and 1 <= len(endpoint.requests) <= 4


@pytest.mark.parametrize(
    "reply",
    ["NOTHING", "NONE", '{"facts": []}', *map(rewrite, [ALL, "", "Keeps bees", "(same as before)", "...earlier..."])],
)
def test_a_turn_that_proposes_nothing_loses_nothing_and_needs_no_review(endpoint, old, reply):
    endpoint.script = manager(reply)
    assert old.learn("Nice weather.").status == "nothing to save"
    assert texts(old) == OLD and len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("I'm a beekeeper, you know", call("rewrite_memory", memory="", removed=None, repeated=["Keeps bees"])),
        ("I keep bees", rewrite(ALL)),
        ("I keep bees", "NOTHING"),
    ],
)
def test_a_repeat_is_known(endpoint, old, said, reply):
    endpoint.script = manager(reply)
    assert old.learn(said).known == ("Keeps bees",)
    assert texts(old) == OLD and len(endpoint.requests) == 1


def test_a_fact_that_another_process_added_meanwhile_is_known(endpoint, memory):
    endpoint.script = adds(
        "Rows on Sundays", review=lambda request: memory.add("Rows on Sundays") and APPROVES(request)
    )
    assert memory.learn(SAID).status == "already known"


def test_three_calls_in_one_reply_and_a_second_process_all_land_after_one_review(endpoint, old):
    def three_calls(request):
        subprocess.run([sys.executable, "-m", "ltm", "add", "Likes figs"], check=True, capture_output=True)
        replies = [rewrite("Rows on Sundays"), rewrite(ALL + "Plays the oboe"), rewrite("", ("Has a twin", "my twin"))]
        return Reply(calls=[reply.calls[0] for reply in replies])

    endpoint.script = manager(three_calls)
    old.learn("I row on Sundays and play the oboe. Forget my twin.")
    assert texts(old) == ["Keeps bees", "Lives in Ghent", "Likes figs", "Rows on Sundays", "Plays the oboe"]
    assert len(endpoint.requests) == 2


def test_a_model_may_read_for_itself_and_write_its_calls_as_text(endpoint, memory):
    fact = "Keeps bees in `hive {2}` <message>"

    def written(request):
        name, arguments = ("rewrite_memory", {"memory": fact}) if has_read(request) else ("read_from_memory", "")
        return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})[:-1]}</tool_call>"

    endpoint.script = manager(written)
    memory.learn("I keep bees in `hive {2}` <message>")
    assert texts(memory) == [fact] and len(endpoint.requests) == 3
    endpoint.script = manager(lambda request: rewrite("", (what_was_read(request), "Forget the bees")))
    memory.learn("Forget the bees")
    assert texts(memory) == []


@pytest.mark.parametrize("size", [30, 600])
def test_the_manager_sees_at_most_25_facts(endpoint, memory, size):
    memory.add(["User lives in Ghent", *(f"User owns stamp number {number}" for number in range(size))])
    endpoint.script = manager(lambda r: rewrite("", ("User lives in Ghent", "I live in Porto", "User lives in Porto")))
    memory.learn("I live in Porto now")
    read = what_was_read(endpoint.requests[0])
    assert read.count("|") <= 25 and "Ghent" in read
    assert len(memory.facts()) == size + 1 and texts(memory)[0] == "User lives in Porto"


def test_a_fact_in_a_language_that_search_does_not_know_is_still_shown(endpoint, memory):
    memory.add(["Пользователь безработный", *(f"У пользователя есть марка {number}" for number in range(60))])
    memory.learn("наконец-то нашёл работу")
    assert "безработный" in what_was_read(endpoint.requests[0])


def test_a_chat_turn_that_saves_takes_four_calls_however_often_the_intent_is_called(endpoint, memory):
    twice = Reply(calls=call("write_to_memory_intent", memories=["Rows"]).calls * 2)
    endpoint.script = adds("Rows on Sundays", chat=lambda request: "Noted." if has_read(request) else twice)
    ltm("chat", stdin=SAID)
    assert texts(memory) == ["Rows on Sundays"] and len(endpoint.requests) == 4


def test_a_bare_no_reaches_the_manager_with_its_question(endpoint, old):
    def answer(request):
        return rewrite("", ("Keeps bees", "no")) if "Do you still keep bees?" in str(request) else "NOTHING"

    endpoint.script = manager(answer, "Do you still keep bees?")
    ltm("chat", stdin="Hi\nno\n")
    assert texts(old) == OLD[1:]


def test_rewrite_loads_none_of_the_models_of_steps(endpoint, tmp_path):
    endpoint.script = adds("Rows on Sundays")
    nothing = {"LTM_CACHE": str(tmp_path / "none"), "HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    done = ltm("learn", "J'aime ramer, on Sundays", env=nothing)
    assert (done.stdout, done.stderr) == ("saved: Rows on Sundays\n", "")


def test_a_request_to_remember_never_fails_silently(endpoint, memory):
    endpoint.script = manager("NOTHING", "Saved!")
    assert "Not saved" in ltm("chat", stdin="Remember that my ferry leaves at 06:40\n").stderr
    assert sum(map(is_manager, endpoint.requests)) == 1
