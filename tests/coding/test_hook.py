"""`ltm hook claude-code`, in processes of its own, with the events that Claude Code sends."""

import json
import shutil
import subprocess
import threading
from datetime import UTC, datetime

import pytest
from command import ltm, ltm_json, ltm_process
from endpoint import Failure, adds, is_manager, manager, rewrite
from hypothesis import given
from hypothesis import strategies as st
from serving import eventually
from stored import assert_no_trace, texts

from ltm import Memory
from ltm.coding.event import read_event
from ltm.coding.repository import space_of
from ltm.coding.resident import queue_prompt
from ltm.coding.routing import routed
from ltm.memory_store.records import with_offset

CONVENTION, ABOUT_ME = "In this repo we always use pnpm, never npm.", "By the way, I live in Porto."


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    return tmp_path / "shop"


def event(cwd, prompt=None, **more):
    name = "SessionStart" if prompt is None else "UserPromptSubmit"
    return json.dumps({"session_id": "s", "hook_event_name": name, "cwd": str(cwd), "prompt": prompt, **more})


def hook(*given, env=None, **more):
    """What is added for the model, and what is shown to the user."""
    printed = json.loads(ltm_process("hook", "claude-code", stdin=event(*given, **more), env=env).stdout or "{}")
    return printed.get("hookSpecificOutput", {}).get("additionalContext", ""), printed.get("systemMessage", "")


def its_space(memory, repo):
    return memory.with_spaces({space_of(repo, memory.user): "write"}).space(space_of(repo, memory.user))


def queued(memory, repo, prompt, **more):
    queue_prompt(memory, read_event(event(repo, prompt, **more).encode()), space_of(repo, memory.user), with_offset())
    return [[job.said for job in each.queue().jobs()] for each in (memory, its_space(memory, repo))]


def test_it_learns_in_the_background_and_recalls_by_repository(memory, endpoint, sockets, repo, tmp_path):
    memory.add("User is allergic to sesame")
    has_answered = threading.Event()
    endpoint.script = manager(
        lambda request: (
            has_answered.wait(30)
            and rewrite("User lives in Porto|" if "Porto" in str(request) else "The project uses pnpm, never npm|")
        )
    )
    try:
        assert "sesame" in hook(repo, f"{CONVENTION} {ABOUT_ME}")[0] and len(memory.facts()) == 1
    finally:
        has_answered.set()
    eventually(lambda: all(any(j.outcome for j in m.queue().jobs()) for m in (memory, its_space(memory, repo))))
    assert texts(memory)[1:] == ["User lives in Porto"]
    assert texts(its_space(memory, repo)) == ["The project uses pnpm, never npm"]
    assert {change.by for change in memory.history(limit=1)} == {"claude-code"}
    (repo / "src").mkdir()
    context, news = hook(repo / "src", "Install the dependencies with npm or pnpm")
    assert "About this repository:\n- The project uses pnpm" in context
    assert "Saved: User lives in Porto" in news and "for this repository" in news
    context, news = hook(tmp_path)
    assert "sesame" in context and "pnpm" not in context and news == ""
    memory.erase("sesame")
    assert "sesame" not in hook(repo)[0]
    assert [path.stat().st_mode & 0o777 for path in sockets.glob("ltm-*")] == [0o700]


def test_it_does_not_wait_for_a_download_and_does_not_repeat_itself(memory, endpoint, sockets, repo, tmp_path):
    memory.add("User deploys with Kamal")
    offline = {"LTM_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": endpoint.url, "LTM_INCOGNITO": "1"}
    transcript = tmp_path / "transcript.jsonl"
    context, _ = hook(repo, "Fix the Kamal config", env=offline, transcript_path=str(transcript))
    assert "User deploys with Kamal" in context and not list((tmp_path / "empty").rglob("*.onnx"))
    added = {"type": "hook_additional_context", "content": [context]}
    transcript.write_text(json.dumps({"attachment": added, "timestamp": datetime.now(UTC).isoformat()}))
    assert hook(repo, "And Kamal's proxy", env=offline, transcript_path=str(transcript)) == ("", "")
    memory.replace("Kamal", "User deploys with Dokku")
    memory.undo()
    assert "Kamal" in hook(repo, "And Kamal's proxy", env=offline, transcript_path=str(transcript))[0]


@pytest.mark.parametrize("stdin", ["", "[]", '{"hook_event_name": "UserPromptSubmit", "prompt": 7}', "[" * 100_000])
def test_a_bad_event_is_explained_and_does_not_block_the_turn(stdin):
    done = ltm("hook", "claude-code", stdin=stdin)
    assert done.stdout == "" and "event" in done.stderr


def test_bad_settings_do_not_block_the_turn(repo):
    done = ltm("hook", "claude-code", stdin=event(repo, "Hi"), env={"LTM_CONTEXT": "lots"})
    assert "Memory is off: " in json.loads(done.stdout)["systemMessage"]
    ltm("hook", "claude-code", "--no-such-flag", status=1)  # 2 would throw the prompt away


@pytest.mark.parametrize("name", ["Stop", "PostToolUse", "SessionEnd"])
def test_other_events_are_left_alone(home, repo, name):
    given = event(repo, ABOUT_ME, hook_event_name=name, last_assistant_message=ABOUT_ME, tool_response=ABOUT_ME)
    assert ltm("hook", "claude-code", stdin=given).stdout == "" and not home.exists()


@pytest.mark.parametrize(
    "prompt",
    [
        "Fix the failing login test",
        f"<memory>\n- {ABOUT_ME}\n</memory>\nFix the test",
        f"<system-reminder>{ABOUT_ME}</system-reminder>",
        f"<bash-stdout></bash-stdout> {ABOUT_ME} </bash-stdout>",
        f"<task-notification>done</task-notification> {ABOUT_ME}",
        f"Why does this fail?\n```\n{ABOUT_ME}\n```",
        f"Why does this fail?\n~~~\n{ABOUT_ME}\n~~~",
        f"Off the record: {ABOUT_ME}",
    ],
)
def test_only_the_users_own_lasting_words_are_queued(memory, repo, prompt):
    assert queued(memory, repo, prompt) == [[], []]


def test_what_a_model_wrote_as_a_prompt_is_not_queued(memory, repo, tmp_path):
    transcript = tmp_path / "transcript.jsonl"
    sources = {"p1": "system", "p2": "typed"}
    transcript.write_text(
        "\n".join(json.dumps({"type": "user", "promptId": k, "promptSource": sources[k]}) for k in sources)
    )
    assert queued(memory, repo, ABOUT_ME, agent_id="a1") == [[], []]
    assert queued(memory, repo, ABOUT_ME, transcript_path=str(transcript), prompt_id="p1") == [[], []]
    assert queued(memory, repo, ABOUT_ME, transcript_path=str(transcript), prompt_id="p2") == [[ABOUT_ME], []]


def test_a_secret_does_not_reach_the_queue(memory, home, repo):
    assert any(queued(memory, repo, f"{ABOUT_ME} My password is hunter2x9!"))
    queued(memory, repo, "I live in Porto.\nThe staging DB password is:\nsunflower42")
    assert_no_trace(home, "hunter2x9", "sunflower42")
    (repo / "README.md").touch()
    assert "See README.md" in queued(memory, repo, f"See @README.md, please. {CONVENTION}")[1][-1]


def test_a_request_to_forget_reaches_each_memory_that_may_have_the_fact(memory, repo):
    request, encoder = "Forget what I said about make check.", memory.models.encoder
    assert queued(memory, repo, request) == [[request], [request]]
    assert routed("Don't save that", encoder, routed(CONVENTION, encoder)) == ("", "Don't save that")


@pytest.mark.contract
def test_erasing_a_user_erases_their_repositories_and_no_one_elses(memory, home, repo):
    tom = memory.for_user("tom")
    its_space(memory, repo).add("The project deploys with Kamal")
    its_space(tom, repo).add("The project uses pnpm")
    assert "Kamal" in ltm("erase", "--all", "--dry-run").stdout
    memory.erase_all()
    assert_no_trace(home, "Kamal")
    assert texts(its_space(tom, repo)) == ["The project uses pnpm"]
    ltm("users", "erase", "tom", "--yes")
    assert memory.spaces() == []


_PIECES = st.lists(st.sampled_from(["<memory>", "</memory>", "<ide_selection>", "</ide_selection>", "\n", "x", "<"]))


@given(_PIECES, st.sampled_from(["memory", "system-reminder", "bash-stdout"]))
def test_nothing_in_a_block_can_get_out_of_it(pieces, tag):
    inner = "INJECTED".join(["", *pieces, ""])
    assert read_event(event("/", f"Mine <{tag}>{inner}</{tag}> too").encode()).prompt.split() == ["Mine", "too"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_worktrees_share_a_space_and_namesakes_and_users_do_not(tmp_path):
    main, namesake, worktree = tmp_path / "a" / "shop", tmp_path / "b" / "shop", tmp_path / "fix"
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for arguments in (
        ["init", main],
        ["init", namesake],
        ["-C", main, "commit", "--allow-empty", "-m", "Start"],
        ["-C", main, "worktree", "add", worktree],
    ):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    assert space_of(worktree, "ines") == space_of(main, "ines")
    assert len({space_of(main, "ines"), space_of(namesake, "ines"), space_of(main, "tom")}) == 3


def test_the_queue_command_shows_retries_and_discards(memory, endpoint, monkeypatch):
    monkeypatch.setattr("ltm.memory_store.messages.queue.PAUSES_SECONDS", ())
    endpoint.script = lambda _: Failure(401, "No such key")
    for said in ("I keep bees", "I row"):
        memory.learn_later(said, by="test")
    memory.finish_learning()
    assert ltm("queue", "retry", status=1).stdout.count("No such key") == 2
    ltm("queue", "discard", ltm_json("queue")[1]["id"])
    endpoint.script = adds("User keeps bees")
    endpoint.requests.clear()
    assert "saved: User keeps bees" in ltm("queue", "retry").stdout
    assert "I row" not in str(list(filter(is_manager, endpoint.requests)))


@pytest.mark.real_model
def test_it_learns_with_the_embedded_model(sockets, repo):
    hook(repo, f"{CONVENTION} {ABOUT_ME}")
    with Memory() as memory:
        eventually(lambda: memory.facts() and its_space(memory, repo).facts(), 180)
        assert "Porto" in texts(memory)[0] and "pnpm" in texts(its_space(memory, repo))[0]
    assert "pnpm" in hook(repo, "Which package manager do I use here?")[0]
