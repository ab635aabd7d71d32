"""Replays: verdicts, scratch memory, and recording."""

import json
from pathlib import Path

import pytest
from command import ltm, ltm_json
from endpoint import Failure, in_steps, is_review, manager, rewrite
from repository import REPLAYS
from stored import texts

SCRIPT = """\
memory: [User dislikes cilantro]
steps:
  - say: I'm Rain
    memory_has: [rain]
  - restart: true
  - say: what's my name?
    reply_has: [rain]
  - user: jerry
  - say: what's my name?
    reply_lacks: [rain]
    memory_lacks: [cilantro]
"""


@pytest.fixture
def script(endpoint):
    endpoint.script = manager(
        lambda request: (
            rewrite("User's name is Rain") if "<message>\nI'm Rain" in request["messages"][1]["content"] else "NOTHING"
        ),
        lambda request: "You are Rain." if "Rain" in request["messages"][0]["content"] else "I do not know.",
    )
    Path("rain.yaml").write_text(SCRIPT)
    return Path("rain.yaml")


def test_a_replay_prints_its_transcript_and_verdict_and_leaves_memory_alone(script, home):
    shown = ltm("replay", script).stdout
    for expected in (
        "default> I'm Rain",
        "saved: User's name is Rain",
        "assistant> You are Rain.",
        "jerry>",
        "1 passed, 0 failed",
    ):
        assert expected in shown
    assert not home.exists()


def test_a_replay_uses_a_real_folder_when_told_to(script, home, memory):
    ltm("replay", script, "--home", home)
    assert texts(memory) == ["User dislikes cilantro", "User's name is Rain"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("reply_has", "reply_lacks"), ("memory_has: [rain]", "memory_has: snow"), ("memory_lacks", "memory_has")],
)
def test_a_failed_expectation_is_exit_1(script, old, new):
    script.write_text(SCRIPT.replace(old, new))
    (result,) = ltm_json("replay", script, status=1)
    assert not result["passed"] and len(result["failures"]) == 1


@pytest.mark.parametrize("strategy", ["rewrite", "steps"])
def test_a_recording_plays_back_with_no_model_of_any_kind(script, endpoint, tmp_path, strategy):
    if strategy == "steps":
        rewriting = endpoint.script
        stepping = in_steps(lambda request: "+ User's name is Rain" if "Message: I'm Rain" in str(request) else "none")
        endpoint.script = lambda request: (rewriting if request.get("stream") else stepping)(request)
    recorded = ltm("replay", script, "--record", "--strategy", strategy).stdout
    assert "saved: User's name is Rain" in recorded
    endpoint.requests.clear()
    nothing = {
        "LTM_CACHE": str(tmp_path / "none"),
        "HF_HOME": str(tmp_path / "none"),
        "HF_HUB_OFFLINE": "1",
        "OPENAI_BASE_URL": "",
    }
    played = ltm("replay", script, "--playback", env=nothing)
    assert (played.stdout, played.stderr, endpoint.requests) == (recorded, "", [])
    script.write_text(SCRIPT.replace("I'm Rain", "I'm Snow"))
    assert "--record" in ltm("replay", script, "--playback", env=nothing, status=1).stderr


@pytest.mark.parametrize("change", ["manager", "review", "conversing", "an older ltm", "one more reply"])
def test_a_recording_that_no_longer_fits_says_to_record_again(script, tmp_path, change):
    ltm("replay", script, "--record")
    recording, prompts = script.with_suffix(".recording.json"), tmp_path / "prompts"
    data = json.loads(recording.read_text())
    prompts.mkdir()
    if change == "an older ltm":
        data["replies"] = [{k: v for k, v in reply.items() if k != "asked"} for reply in data["replies"]]
    elif change == "one more reply":
        data["replies"].append(data["replies"][-1])
    else:
        (prompts / f"{change}.txt").write_text("Be brief.")
    recording.write_text(json.dumps(data))
    played = ltm("replay", script, "--playback", "--prompts", prompts, status=1)
    assert "Record it again" in played.stderr and "PASS" not in played.stdout


def test_a_failed_review_is_played_back_as_it_was_recorded(script, endpoint):
    usual = endpoint.script
    endpoint.script = lambda request: Failure(401, {}) if is_review(request) else usual(request)
    recorded = ltm("replay", script, "--record", status=1).stdout
    assert "The review failed" in recorded and ltm("replay", script, "--playback", status=1).stdout == recorded


def test_the_shipped_recordings_play_back():
    scripts = REPLAYS
    assert "3 passed, 0 failed" in ltm("replay", "--playback", *scripts).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("steps:\n  - say: hi\n  - say: hi\n    reply_hass: [x]", "step 2, reply_hass: unknown key"),
        ("steps:\n  - reply_has: [x]", "needs `say`"),
        ("steps:\n  - memory_has: ['(']", "not a regular expression"),
        ("steps:\n  - say: [", "not valid YAML"),
        ("", "expected keys"),
    ],
)
def test_a_bad_script_says_where(content, cause):
    Path("bad.yaml").write_text(content)
    assert cause in ltm("replay", "bad.yaml", status=2).stderr
