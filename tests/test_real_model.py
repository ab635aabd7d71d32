"""End to end on the embedded model."""

from pathlib import Path

import pytest
from conftest import ltm, texts

pytestmark = pytest.mark.real_model
REPLAYS = sorted((Path(__file__).parent.parent / "LTM_Test" / "replays").glob("*.yaml"))
FIRST_RUN_SECONDS = 3600


def test_an_allergy_is_remembered_by_a_new_process_with_no_network(memory):
    ltm("chat", stdin="I am deathly allergic to shellfish\n", timeout=FIRST_RUN_SECONDS)
    assert any("shellfish" in fact for fact in texts(memory))
    second = ltm("chat", stdin="What should I avoid at a seafood restaurant?\n", env={"HF_HUB_OFFLINE": "1"})
    assert "shellfish" in second.stdout.lower() and "ltm:" not in second.stderr


def test_the_shipped_replays_pass():
    assert "3 passed, 0 failed" in ltm("replay", *REPLAYS, timeout=FIRST_RUN_SECONDS).stdout


def test_what_was_never_told_is_not_guessed():
    questions = ["Who am I", "what do i do for a living", "Which film did you recommend?"]
    replies = ltm("chat", stdin="\n".join(questions) + "\n", timeout=FIRST_RUN_SECONDS).stdout
    assert replies.count("I don't know yet") == len(questions), replies
