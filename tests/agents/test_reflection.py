"""Reflection: what it tidies, what it asks, and what its guard refuses."""

import json
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pexpect
import pytest
from command import ltm, ltm_json
from endpoint import APPROVES, REFUSES, Failure, call, changes_in, in_steps, manager, what_was_read
from stored import texts

from ltm import Memory, NotFoundError, Reflection

MESSY = {
    "2024-01-01": ["User lives in Ghent", "User keeps bees and works as a nurse", "User has a dog"],
    "2024-02-01": ["User has a dentist appointment on 2024-03-05", "User will fly to Lima on 2999-01-01"],
    "2025-01-01": ["User lives in Porto", "User has a dog named Rex", "User is allergic to nuts and shellfish"],
    "2025-02-01": [
        "User is allergic to penicillin",
        "User's sister works as a nurse",
        "User flew to Oslo on 2025-01-20",
    ],
}


def fill(memory, dated):
    Path("facts.json").write_text(json.dumps([{"text": t, "learned_at": day} for day in dated for t in dated[day]]))
    memory.import_file("facts.json")


@pytest.mark.real_model
def test_it_shows_the_diff_first_and_is_one_change_that_can_be_undone(memory):
    fill(memory, MESSY)
    memory.pin("User has a dog")
    memory.record([{"speaker": "user", "text": "I have a dog"}, {"speaker": "user", "text": "I keep bees"}])
    before = memory.facts()
    shown = ltm("reflect", stdin="n\n").stdout
    assert "outdated\n  - User lives in Ghent\n    User lives in Porto" in shown and memory.facts() == before
    assert ltm_json("reflect", "--yes")["status"] == "saved"
    gone = {fact.text for fact in before} - set(texts(memory))
    assert gone == {*MESSY["2024-01-01"], MESSY["2024-02-01"][0]}
    assert {(f.text, f.learned_at.year) for f in memory.facts() if f not in before} == {
        ("User keeps bees", 2024),
        ("User works as a nurse", 2024),
    }
    assert memory.standing()[0].text == "User has a dog named Rex"
    assert not memory.reflect().revisions and "(past plan)" in ltm("history", "-n", "1").stdout
    for _ in range(2):
        assert [[hit.outdated for hit in memory.search_messages(word, 1)] for word in ("dog", "bees")] == [[False]] * 2
        memory.undo() if memory.facts() != before else None
    assert memory.facts() == before


@pytest.mark.real_model
def test_it_asks_where_dates_cannot_tell(memory):
    memory.add(["User lives in Ghent", "User lives in Porto"])
    assert "both stay" in ltm("reflect", "--yes").stdout and len(memory.facts()) == 2
    child = pexpect.spawn(sys.executable, ["-m", "ltm", "reflect"], encoding="utf-8", timeout=60)
    child.expect(r"2\. User lives in Porto[\s\S]*Which holds")
    child.sendline("2")
    child.expect("Make these changes")
    child.sendline("y")
    child.expect(pexpect.EOF)
    assert texts(memory) == ["User lives in Porto"]


def test_a_revision_is_skipped_if_what_it_rests_on_has_gone(endpoint, memory):
    endpoint.script = tidies(("User has a dog", "User has a dog named Rex"))
    memory.add(["User has a dog", "User has a dog named Rex"])
    plan = memory.reflect()
    memory.forget("Rex")
    assert "changed meanwhile" in memory.approve(plan).notes[0] and texts(memory) == ["User has a dog"]


def test_a_topic_of_three_conversations_is_proposed_once(memory):
    asked = ["How do I feed a sourdough starter?", "Why is the sourdough so dense?", "Best flour for sourdough?"]
    for number, question in enumerate(asked):
        memory.memorize(question, "Try chess. Chess is fun.")
        memory.memorize(f"Please help with question {number}. Is Oslo cold?", "Yes", f"s{number % 2}")
    assert [edit.after for edit in memory.approve(memory.reflect()).edits] == ["User is interested in sourdough"]
    memory.forget("sourdough")
    assert not memory.reflect().revisions


READ = ["User plays the cello", "User plays the piano", "User is allergic to nuts"]
BOTH = "User plays the cello and the piano"


def tidies(*removed, memory="", review=APPROVES):
    """Each of `removed` is a fact, what replaces it, and perhaps a reason."""
    items = [dict(zip(("fact", "replaced_by", "reason"), each, strict=False)) for each in removed]
    return manager(call("rewrite_memory", memory=memory, removed=items), review=review)


@pytest.mark.parametrize("successor", [BOTH, ""])
def test_a_merge_is_one_change_for_the_review_and_lands_if_it_is_supported(endpoint, memory, successor):
    memory.add(READ)
    endpoint.script = tidies((READ[0], successor), (READ[1], successor), memory=BOTH)
    memory.approve(memory.reflect())
    assert texts(memory) == [BOTH, READ[2]]
    assert changes_in(endpoint.requests[-1]) == [f'1. duplicate: REPLACE "{READ[0]}", "{READ[1]}" WITH "{BOTH}"']


@pytest.mark.parametrize("review", [REFUSES, "Fine by me.", Failure(500, {})])
def test_a_merge_that_the_review_does_not_support_is_told_and_not_made(endpoint, memory, review):
    memory.add(["User has a dog", "User has a dog named Rex"])
    endpoint.script = tidies(("User has a dog", "User has a dog named Rex"), review=review)
    assert 'Not changed: "User has a dog"' in ltm("reflect", "--yes").stdout
    assert len(texts(memory)) == 2


def test_facts_in_any_language_are_merged_and_outdated(endpoint, memory):
    old, new = ["Der Nutzer wohnt in Kiel", "用户养了一只猫"], ["Der Nutzer lebt in Ulm", "用户有一只叫豆豆的猫"]
    fill(memory, {"2024-01-01": old, "2025-01-01": new})
    endpoint.script = tidies((old[0], new[0], "outdated"), (old[1], new[1], "duplicate"))
    assert [edit.reason for edit in memory.approve(memory.reflect()).edits] == ["outdated", "duplicate"]
    assert texts(memory) == new


@pytest.mark.parametrize(
    ("removal", "cause"),
    [
        (("User has 2 dogs", "User has dogs"), '"2" would be lost'),
        (("User has 2 dogs", "User has 2 dogs from Battersea"), '"Battersea" is in none'),
        (("User lives in Porto", "User lives in Ghent", "outdated"), "No later fact"),
        (("User has 2 dogs", "", "past plan"), "no date that has passed"),
        (("User will fly to Lima on 2999-01-01", "", "past plan"), "no date that has passed"),
        (("User is allergic to nuts", "User is allergic to penicillin", "outdated"), "an allergy"),
        (("User is allergic to nuts", "User is not allergic to nuts", "duplicate"), "an allergy"),
    ],
)
def test_the_checks_of_code_hold_whatever_the_review_says(endpoint, memory, removal, cause):
    fill(memory, {"2024-01-01": ["User lives in Ghent", "User has 2 dogs", "User is allergic to nuts"]})
    memory.add(["User lives in Porto", "User is allergic to penicillin", "User will fly to Lima on 2999-01-01"])
    endpoint.script = tidies(removal)
    plan = memory.reflect()
    assert not plan.revisions and cause in plan.notes[0]


def test_facts_cannot_stand_in_for_each_other_and_a_new_one_needs_a_source(endpoint, memory):
    memory.add(READ)
    endpoint.script = tidies((READ[0], READ[1]), (READ[1], READ[0]), memory="User owns a boat")
    plan = memory.reflect()
    assert not plan.revisions and len(plan.notes) == 3


def test_a_model_asks_where_dates_cannot_tell(endpoint, memory):
    memory.add(homes := ["User lives in Ghent", "User lives in Porto"])
    endpoint.script = tidies((*homes, "outdated"))
    assert memory.reflect() == Reflection(questions=(tuple(homes),))


def test_a_model_without_tools_reflects_in_steps_and_says_so(endpoint, memory):
    memory.add(["User has a dog", "User has a dog named Rex"])
    refusal = Failure(400, {"error": "pebble does not support tools"})
    endpoint.script = lambda request: refusal if "tools" in request else in_steps("More.")(request)
    plan = memory.reflect()
    assert len(plan.revisions) == 1 and "in steps" in plan.notes[0]


@pytest.mark.parametrize(
    ("fact", "answer", "after"),
    [
        ("User rows and keeps bees", "+ User rows\n+ User keeps bees", ["User rows", "User keeps bees"]),
        ("User rows and keeps rare bees", "+ User rows\n+ User keeps bees", None),
        ("User sees the vet on 2024-12-20", "plan", []),
        ("User sees the vet on 3 May, and is nervous", "plan", None),
    ],
)
def test_in_steps_no_word_is_lost_in_a_split_and_a_plan_goes_only_after_its_day(endpoint, fact, answer, after):
    memory, endpoint.script = Memory(strategy="steps"), in_steps(answer)
    fill(memory, {"2024-12-01": [fact]})
    memory.approve(memory.reflect(at=datetime(2025, 1, 1)))
    assert fact in endpoint.sent()
    assert texts(memory) == ([fact] if after is None else after)


def test_a_large_memory_is_read_in_parts_that_keep_rivals_together(endpoint, memory):
    fill(memory, {"2024-01-01": ["User works at Acme", *(f"Shelf {n} holds box {n * 7}" for n in range(70))]})
    memory.add("User works at Globex")
    memory.reflect()
    parts = list(map(what_was_read, endpoint.requests))
    assert sum(part.count("|") for part in parts) == 72 and max(part.count("|") for part in parts) <= 25
    assert any("Acme" in part and "Globex" in part for part in parts)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("User is allergic to nuts", "User is allergic to penicillin"),
        ("User is allergic to nuts", "User is not allergic to penicillin"),
        ("User has a dog named Rex", "User has a dog named Fido"),
        ("User has diabetes", "User has a mother with diabetes"),
        ("User likes C", "User likes C++"),
        ("User works at Acme", "User works at night"),
        ("User works as a nurse", "User works as a yoga teacher on weekends"),
        pytest.param("User's son is 5", "User's son is 9", marks=pytest.mark.xfail(reason="taken for one son")),
        ("User ran a marathon in 2019", "User ran a marathon in 2022"),
        ("User's birthday is on 2020-03-05", "User likes cake"),
    ],
)
@pytest.mark.real_model
def test_steps_settle_nothing_that_is_no_contradiction(memory, old, new):
    fill(memory, {"2024-01-01": [old], "2025-01-01": [new]})
    assert not memory.reflect().revisions


@pytest.mark.real_model
def test_a_date_in_the_past_does_not_make_a_fact_a_plan(memory):
    memory.add(
        [
            "User is taking warfarin prescribed in March 2024",
            "User must avoid lifting because of a back injury in June 2023",
            "User plans to sell the car she bought in March 2021",
            "User is writing a novel set in 1920",
            "User is paying off a loan taken in 2021",
            "User has a marathon record of 3:10 set on 5 May 2024",
            "User is flying to Rome on 2024-05-05",
        ]
    )
    assert [revision.before for revision in memory.reflect().revisions] == [("User is flying to Rome on 2024-05-05",)]


@pytest.mark.real_model
def test_moving_back_is_not_taken_for_a_duplicate(memory):
    homes = ["User lives in Porto", "User lives in Ghent", "User lives in Porto and keeps bees"]
    fill(memory, {f"202{year}-01-01": [home] for year, home in enumerate(homes)})
    for _ in range(2):
        memory.approve(memory.reflect())
    assert sorted(texts(memory)) == ["User keeps bees", "User lives in Porto"]


@pytest.mark.parametrize("erased", [0, 1])
def test_undo_after_erasing_one_half_of_a_split_keeps_the_other(endpoint, memory, erased):
    endpoint.script = tidies(("User keeps bees and works as a nurse", "User keeps bees|User works as a nurse|"))
    memory.add("User keeps bees and works as a nurse")
    memory.approve(memory.reflect())
    halves = texts(memory)
    assert halves == ["User keeps bees", "User works as a nurse"]
    memory.erase(halves.pop(erased))
    with suppress(NotFoundError):
        memory.undo()
    assert texts(memory) == halves


def test_two_spellings_from_a_hand_edit_are_merged(memory):
    memory.add("User likes tea")
    memory.path.write_text("User likes tea|user likes tea.|")
    assert len(memory.approve(memory.reflect()).edits) == len(texts(memory)) == 1
