"""End to end on the embedded model."""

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
    assert replies.count("I don't know yet") == len(questions), replies
