"""End to end on the embedded model."""

import re
from datetime import datetime, timedelta

import pytest
from command import ltm, ltm_process
from repository import REPLAYS
from stored import texts

pytestmark = pytest.mark.real_model


def test_an_allergy_is_remembered_by_a_new_process_with_no_network(memory):
    ltm("chat", stdin="I am deathly allergic to shellfish\n")
    assert any("shellfish" in fact for fact in texts(memory))
    second = ltm_process("chat", stdin="What should I avoid at a seafood restaurant?\n", env={"HF_HUB_OFFLINE": "1"})
    assert "shellfish" in second.stdout.lower() and "ltm:" not in second.stderr


def test_the_shipped_replays_pass():
    assert "3 passed, 0 failed" in ltm("replay", *REPLAYS).stdout


def test_what_was_never_told_is_not_guessed():
    questions = ["Who am I", "what do i do for a living", "Which film did you recommend?"]
    replies = ltm("chat", stdin="\n".join(questions) + "\n").stdout
    assert len(re.findall("haven't told|don't have", replies)) == len(questions), replies


def test_it_bills_at_the_new_rate_recaps_warns_and_still_knows_the_world(memory):
    said = ["I charge 85 an hour", "Help me plan a trip to Sicily"]
    for days, text in zip((30, 1), said, strict=True):
        memory.record([{"speaker": "user", "text": text, "at": datetime.now() - timedelta(days)}])
    memory.add(["User charges Brightwave 95 an hour", "User is allergic to peanuts"])
    expected = {
        "i did 12 hours, how much do i bill?": "95",
        "whats my rate with brightwave?": "95",
        "where did we leave off?": "sicily",
        "give me a recipe for chicken satay": "allerg",
        "What is the capital of Canada?": "ottawa",
    }
    for asked, word in expected.items():
        reply = ltm("chat", "--incognito", stdin=f"{asked}\n").stdout.lower()
        assert word in reply and "85" not in reply and "the user" not in reply, reply
