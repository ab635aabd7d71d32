"""The `steps` strategy with a scripted model: what code does around the notation. test_trained.py has the real one."""

import json
from datetime import UTC, datetime

import pytest
from endpoint import Reply, changes_in, in_steps
from hypothesis import given
from hypothesis import strategies as st
from stored import texts

from ltm import Memory, ModelError
from ltm.agents.strategies import notation
from ltm.memory_store.records import Line

TUESDAY = datetime(2026, 3, 10, 10, tzinfo=UTC)
HOME, BEES = "User lives in Ghent", "User keeps bees"


@pytest.fixture
def memory(endpoint):
    with Memory(strategy="steps") as opened:
        opened.add([HOME, BEES])
        yield opened


@pytest.mark.parametrize(
    ("answer", "after", "known"),
    [
        ("none", [HOME, BEES], ()),
        ("+ User has a kayak", [HOME, BEES, "User has a kayak"], ()),
        ("1> User lives in Porto", ["User lives in Porto", BEES], ()),
        ("2-", [HOME], ()),
        ("2=", [HOME, BEES], (BEES,)),
        (f"2> {BEES}", [HOME, BEES], (BEES,)),
        ("Here you are:\r\n```\r\n2 -\r\n+User has a kayak\r\n7-\r\n0-\r\n```", [HOME, "User has a kayak"], ()),
        ("+ User has a kayak|User is rich", [HOME, BEES, "User has a kayak|User is rich"], ()),
    ],
)
def test_each_line_of_the_answer_becomes_a_change(endpoint, memory, answer, after, known):
    endpoint.script = in_steps(answer)
    outcome = memory.learn("moved to porto with a kayak, so much for the bees")
    assert (texts(memory), outcome.known) == (after, known)
    assert {"tools" in request for request in endpoint.requests} == {False}


def test_a_model_that_was_not_trained_is_reviewed(endpoint, memory):
    endpoint.script = in_steps("1> User lives in Porto\n+ User has a kayak", lambda change: "kayak" in change)
    outcome = memory.learn("if I moved to Porto, could I bring my kayak?")
    assert texts(memory) == [HOME, BEES, "User has a kayak"] and "The review found" in outcome.notes[0]
    assert len(endpoint.requests) == len(changes_in(endpoint.requests[-1])) == 2


def test_without_a_usable_review_the_old_fact_waits(endpoint, memory):
    endpoint.script = lambda _: "1> User lives in Porto"
    assert [change.before for change in memory.learn("I moved to Porto").held] == [HOME]
    assert texts(memory) == [HOME, BEES]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("1> User lives in Lisbon", '"Lisbon"'), ("2> User keeps 7 hives", "7 is not"), ("+ User is diabetic", "copied")],
)
def test_the_checks_of_code_hold(endpoint, memory, answer, cause):
    endpoint.script = in_steps(answer)
    assert cause in memory.learn("I moved to Porto").notes[0] and texts(memory) == [HOME, BEES]


@pytest.mark.parametrize(
    ("said", "written", "stored"),
    [
        ("scan on friday", "User has a scan {next Friday}", "User has a scan on 2026-03-13"),
        ("scan on friday", "User has a scan on {next Friday}", "User has a scan on 2026-03-13"),
        ("scan is two weeks today", "User's scan is {2 weeks from now}", "User's scan is on 2026-03-24"),
        ("sober since sunday", "User is sober since {last Sunday}", "User is sober since 2026-03-08"),
        ("I retire next month", "User retires {next month}", "User retires in April 2026"),
        ("I retire next summer", "User retires {next summer}", "User retires next summer"),
        ("ich habe morgen eine Prüfung", "Nutzer hat {tomorrow} eine Prüfung", "Nutzer hat 2026-03-11 eine Prüfung"),
        ("I write slots as {name}", "User writes slots as {name}", "User writes slots as {name}"),
    ],
)
def test_code_works_out_the_dates_in_braces(endpoint, memory, said, written, stored):
    endpoint.script = in_steps(f"+ {written}")
    memory.learn(said, TUESDAY)
    assert texts(memory)[2:] == [stored]


def test_a_line_that_was_cut_off_is_not_saved(endpoint, memory):
    endpoint.script = in_steps(Reply("+ User has a kayak\n+ User is allergic to pe", finish="length"))
    assert "more facts" in memory.learn("I have a kayak and am allergic to peanuts").notes[0]
    assert texts(memory)[2:] == ["User has a kayak"]


def test_an_answer_in_prose_is_an_error_and_no_fact(endpoint, memory):
    endpoint.script = in_steps("What a lovely kayak!")
    with pytest.raises(ModelError, match="Nothing was saved"):
        memory.learn("I have a kayak")


def test_a_long_paste_is_one_bounded_call_with_both_of_its_ends(endpoint, memory):
    endpoint.script = in_steps("none")
    outcome = memory.learn(f"Sum this up. {'The tide came in again. ' * 4000} By the way, I row.")
    (sent,) = map(json.dumps, endpoint.requests)
    assert len(sent) < 20_000 and "Sum this up" in sent and "I row" in sent and "was long" in outcome.notes[0]


@given(st.text(), st.text(), st.lists(st.text(), max_size=4))
def test_no_text_adds_a_line_to_the_question(said, earlier, facts):
    question = notation.what_changes(notation.message(said, [Line("user", earlier)]), facts)
    assert len(question.splitlines()) == 3 + len(facts)


@given(st.text("0123>-=+ \nab٣"), st.lists(st.sampled_from([HOME, BEES]), max_size=2))
def test_an_answer_touches_only_facts_that_were_shown(answer, facts):
    for each in notation.operations(answer, facts):
        assert each.old in facts or (each.sign, each.old) == ("+", None)
        assert bool(each.new) == (each.sign in "+>")
