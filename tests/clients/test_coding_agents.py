"""Claude Code and Codex themselves, set up by `ltm setup`. Their models are scripted, on loopback."""

import json
import os
import subprocess
from dataclasses import replace

import pytest
from command import ltm
from endpoint import Failure, Reply, call, has_read, manager, tool_names
from serving import eventually
from stored import texts

pytestmark = pytest.mark.clients


def run(*command, **env):
    given = {name: os.environ[name] for name in ("PATH", "TMPDIR")} | {"HOME": os.getcwd()} | env  # noqa: PTH109
    done = subprocess.run(command, env=given, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def claude_says(text):
    usage = {"input_tokens": 1, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return Failure(200, "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events), "text/event-stream")


def test_claude_code_is_given_what_the_embedded_model_learned(memory, endpoint, sockets, monkeypatch):
    monkeypatch.delenv("LTM_MODEL")
    endpoint.script = lambda _: claude_says("I own a zeppelin.")
    ltm("setup", "claude-code", "--cache", memory.settings.cache)
    env = {"ANTHROPIC_BASE_URL": endpoint.url.removesuffix("/v1"), "ANTHROPIC_AUTH_TOKEN": "none"}
    env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    assert "zeppelin" in run("claude", "-p", "In this repo we always use pnpm, never npm. I live in Porto.", **env)
    eventually(lambda: memory.facts() and any(space.facts for space in memory.spaces()), 180)
    run("claude", "-p", "Which package manager do I use here?", **env)
    sent = str(endpoint.requests[-1])
    assert "pnpm" in sent.partition("About this repository:")[2] and texts(memory) == ["User lives in Porto"]


def test_codex_uses_the_mcp_tools_and_the_responses_api(memory, server, ines, sockets, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(folder := tmp_path / "codex"))
    folder.mkdir()
    (folder / "config.toml").write_text(f"""
        model = "client-model"
        model_provider = "ltm"
        web_search = "disabled"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {{ plugins = false, apps = false }}

        [model_providers.ltm]
        name = "ltm"
        base_url = "{server.url}/v1"
        env_key = "LTM_TOKEN"
    """)
    ltm("setup", "codex", "--cache", memory.settings.cache)
    ines.post("/facts", json={"facts": ["User is allergic to sesame"]})

    def script(request):
        if request["model"] != "client-model":
            return manager("NOTHING")(request)
        (remember,) = (name for name in tool_names(request) if name.endswith("remember"))
        return Reply("Noted.") if has_read(request) else replace(call(remember, facts="User keeps bees", space=None))

    server.endpoint.script = script
    assert "Noted." in run(
        "codex", "exec", "--skip-git-repo-check", "I keep bees", CODEX_HOME=str(folder), LTM_TOKEN=ines.token
    )
    assert texts(memory) == ["User keeps bees"], server.endpoint.requests[-1]["messages"][-1]
    assert "sesame" in str(server.endpoint.requests[0]) and len(ines.jobs()) == 1
