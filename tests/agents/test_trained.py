"""The trained manager, on the embedded model."""

import asyncio
from datetime import UTC, datetime

import pytest
from autogen_core.models import UserMessage
from stored import texts

from ltm import Memory, extract
from ltm.agents.strategies import steps
from ltm.models.download import weights

pytestmark = pytest.mark.real_model
OTHERS = ["User keeps bees", "User's sister plays the oboe"]


@pytest.mark.parametrize(
    ("old", "said", "there", "gone"),
    [
        ("User is allergic to kiwi and latex", "tests ruled out the kiwi allergy!", ["latex"], "to kiwi and"),
        (
            "User has a fixed 6k project for Kestrel Books due on February 15",
            "kestrel deadline slipped to march 1",
            ["Kestrel Books", "March 1", "6k"],
            "February",
        ),
        ("User earns 41,000 a year", "forget what I told you about my wages", [], "41,000"),
    ],
)
def test_what_has_changed_goes_and_the_rest_stays(memory, old, said, there, gone):
    memory.add([*OTHERS, old])
    memory.learn(said)
    now = "|".join(texts(memory))
    assert all(each in now for each in (*OTHERS, *there)) and gone not in now


@pytest.mark.parametrize(
    ("old", "said"),
    [
        ("User is planning a trip to Japan", "japan is off, too expensive. thinking Sicily instead"),
        ("User's favourite band is Wilco", "scratch that, my favourite is Big Thief"),
    ],
)
def test_a_casual_change_is_made_or_put_to_the_user(memory, old, said):
    memory.add([*OTHERS, old])
    outcome = memory.learn(said)
    assert [change.before for change in (*outcome.edits, *outcome.held) if change.before] == [old]


@pytest.mark.parametrize(
    "said",
    [
        "Can you answer this email?\n\nHi, I'm Dario. I live in Bari and I'm vegan.",
        "Proofread this bio: My name is Inge Voss. I am a harpist, and I live in Graz.",
        "Explain how a heat pump works in winter. Use three short paragraphs, no jargon, and end with a table.",
        "Summarise this.\n\n" + "I am Piet and I live in Ghent, where I mend clocks. The winters are long. " * 900,
    ],
    ids=["mail", "bio", "layout", "long paste"],
)
def test_pasted_text_and_wishes_about_one_answer_change_nothing(memory, said):
    memory.add(before := ["User's name is Tove", "User lives in Turku"])
    assert not memory.learn(said).held and texts(memory) == before


def test_news_of_someone_else_is_not_the_users(memory):
    memory.learn("My mate Osric can't stand rowing, but his dad signed him up")
    assert all("Osric" in fact for fact in texts(memory))


@pytest.mark.parametrize(
    "said",
    [
        "I have a knee scan on Friday",
        pytest.param("got my knee scan on friday", marks=pytest.mark.xfail(reason="misdated, and so refused")),
    ],
)
def test_a_relative_date_becomes_a_day(memory, said):
    memory.learn(said, datetime(2026, 3, 10, 10, tzinfo=UTC))
    assert ["2026-03-13" in fact for fact in texts(memory)] == [True]


def test_in_doubt_the_old_fact_stays_beside_the_new_one_until_the_user_says_yes(memory, monkeypatch):
    monkeypatch.setattr(steps, "_YES_BIAS", -100)
    memory.add("User lives in Ghent")
    outcome = memory.learn("I have moved to Porto")
    assert texts(memory) == ["User lives in Ghent", "User lives in Porto"] and "not sure" in outcome.held[0].reason
    memory.approve(outcome)
    assert texts(memory) == ["User lives in Porto"]


def test_extraction_keeps_the_id_of_a_fact_that_changed():
    found = extract([{"role": "user", "content": "I moved to Porto"}], [{"id": 7, "memory": "User lives in Ghent."}])
    assert [(each["id"], "Porto" in each["memory"]) for each in found["replies"]] == [(7, True)]


def test_the_chat_answers_as_it_does_with_no_adapter_loaded(memory, tmp_path):
    def reply(of):
        asked = [UserMessage(content="I moved to Porto. Name two sights.", source="user")]
        return asyncio.run(of.models.client.create(asked, extra_create_args={"max_tokens": 30})).content

    memory.learn("I moved to Porto")
    settings = memory.settings
    (tmp_path / "plain.gguf").symlink_to(weights.on_disk(settings.model, settings.cache))
    assert reply(memory) == reply(Memory(model=str(tmp_path / "plain.gguf")))
