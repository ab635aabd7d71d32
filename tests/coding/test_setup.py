"""`ltm setup`, on the settings files of the four clients."""

import json
import os
import shlex
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest
from command import ltm, ltm_json
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import StdioServerParameters
from serving import use

THEIRS = {"type": "command", "command": "echo hi"}
FILES = {
    "claude-code": (".claude/settings.json", {"model": "opus", "hooks": {"SessionStart": [{"hooks": [THEIRS]}]}}),
    "claude-desktop": ("config/Claude/claude_desktop_config.json", {"mcpServers": {"x": {"env": {"KEY": "sk-é"}}}}),
    "cursor": (".cursor/mcp.json", {"mcpServers": {"x": {"env": {"KEY": "sk-é"}}}}),
    "codex": (".codex/config.toml", '# mine\nmodel = "o3"  # for now\n\n[mcp_servers.x.env]\nKEY = "sk-é"\n'),
}
each_client = pytest.mark.parametrize("client", FILES)
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the paths are those of Linux")


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)


def written(client, content=None):
    path, usual = Path(FILES[client][0]), FILES[client][1]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content or (usual if client == "codex" else json.dumps(usual, ensure_ascii=False)).encode())
    return path


def parsed(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text(encoding="utf-8-sig"))


@each_client
@pytest.mark.parametrize("saved_as", [lambda data: data, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_it_shows_the_change_runs_twice_and_is_undone(client, saved_as):
    path = written(client, before := saved_as(written(client).read_bytes()))
    path.chmod(0o640)
    shown = ltm("setup", client, "--dry-run").stdout
    assert "+ " in shown and "ltm" in shown and "sk-é" not in shown and path.read_bytes() == before
    assert "Done." in ltm("setup", client).stdout and path.stat().st_mode & 0o777 == 0o640
    once = path.read_bytes()
    assert "already set up" in ltm("setup", client).stdout and path.read_bytes() == once
    assert all(word.encode() in once for word in ("opus", "echo hi", "sk-é", "# for now") if word.encode() in before)
    ltm("setup", client, "--undo")
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
    assert ltm_json("setup", client, "--undo")["status"] == "unchanged"


@each_client
def test_undoing_keeps_later_changes_and_removes_a_file_that_was_not_there(client):
    ltm("setup", client)
    ltm("setup", client, "--undo")
    assert not Path(FILES[client][0]).exists()
    before = parsed(path := written(client))
    ltm("setup", client)
    ltm("setup", client, "--user", "ines")
    path.write_text(f"later = 1\n{path.read_text()}" if client == "codex" else json.dumps(parsed(path) | {"later": 1}))
    assert path.read_text().count("ines") == (2 if client == "claude-code" else 1)
    ltm("setup", client, "--undo")
    assert parsed(path) == before | {"later": 1}


def test_what_it_writes_starts_ltm_on_the_same_memory(memory, home):
    memory.for_user("ines o'neil").add("User keeps bees")
    for client in ("cursor", "claude-code"):
        ltm("setup", client, "--user", "ines o'neil")
    entry = parsed(Path(FILES["cursor"][0]))["mcpServers"]["ltm"]
    (listed,) = use(StdioServerParameters(**entry, env={"PATH": os.defpath}), ("list", {}))
    assert [fact["text"] for fact in listed["facts"]] == ["User keeps bees"]
    hooks = parsed(Path(FILES["claude-code"][0]))["hooks"]
    (command,) = {hooks[event][0]["hooks"][0]["command"] for event in ("SessionStart", "UserPromptSubmit")}
    assert shlex.split(command) == [entry["command"], "hook", "claude-code", *entry["args"][1:]]


@pytest.mark.parametrize(
    ("client", "content", "cause"),
    [
        ("cursor", b'{"mcpServers": {},}', "not valid JSON"),
        ("cursor", b'{"mcpServers": []}', "`mcpServers` is not an object"),
        ("cursor", b'{"mcpServers": {"ltm": {"url": "http://127.0.0.1:8765/mcp"}}}', "at a URL"),
        ("claude-code", b"[]", "JSON object"),
        ("codex", b"model = ", "not valid TOML"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_as_it_is(client, content, cause):
    path = written(client, content)
    assert cause in ltm("setup", client, status=1).stderr and path.read_bytes() == content


def test_codex_waits_for_ltm_unless_the_user_has_said_how_long():
    for own, wait in ((b"", 5001), (b"mcp_optional_startup_grace_ms = 200\n", 200)):
        path = written("codex", own + b"[tui]\n")
        ltm("setup", "codex")
        assert parsed(path)["mcp_optional_startup_grace_ms"] == wait
        ltm("setup", "codex", "--undo")
        assert path.read_bytes() == own + b"[tui]\n"


_TOML_KEYS = ['model = "x"', "# a note", 'sandbox_mode = "read-only"  # mind', 'tui.theme = "dark"']
_TOML_SERVERS = ["", 'mcp_servers.z.command = "z"', 'mcp_servers = { z = { command = "z" } }']
_TOML_TABLES = ['[mcp_servers.a]\ncommand = "a"', '[projects."/x"]\nn = [\n[1],\n]', "[mcp_servers.b.env]", "[[rules]]"]


@given(st.sampled_from(_TOML_SERVERS), st.permutations(_TOML_KEYS), st.permutations(_TOML_TABLES), st.integers(0, 4))
@settings(max_examples=25)
def test_any_layout_of_codexs_file_keeps_its_meaning_and_comments(servers, keys, tables, count):
    tables = [table for table in tables[:count] if "{" not in servers or "mcp_servers" not in table]
    text = "\n".join([*keys[:2], servers, *keys[2:], *tables])
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "config.toml")).write_text(text)
        for flags in ([], ["--user", "ines"]):
            ltm("setup", "codex", "--file", path, *flags)
        found = parsed(path)
        assert "ines" in found["mcp_servers"].pop("ltm")["args"] and found.pop("mcp_optional_startup_grace_ms")
        assert found == {"mcp_servers": {}} | tomllib.loads(text)
        path.write_text(path.read_text() + (later := "\n# mine\n[profiles.x]\n"))
        ltm("setup", "codex", "--file", path, "--undo")
        assert parsed(path) == tomllib.loads(text + later) and path.read_text().count("#") == 3


def test_a_hook_that_the_user_wrote_stays_theirs():
    wrapped = {"hooks": [{"type": "command", "command": ". ~/.keys && ltm hook claude-code; notify-send hi"}]}
    narrow = {"matcher": "compact", "hooks": [{"type": "command", "command": "ltm hook claude-code"}]}
    before = {"hooks": {"UserPromptSubmit": [wrapped], "SessionStart": [narrow]}}
    path = written("claude-code", json.dumps(before).encode())
    ltm("setup", "claude-code")
    hooks = parsed(path)["hooks"]
    assert hooks["UserPromptSubmit"] == [wrapped] and hooks["SessionStart"][:-1] == [narrow]
    ltm("setup", "claude-code", "--undo")
    assert parsed(path) == before


def test_a_link_stays_a_link_and_no_password_is_written(tmp_path):
    target = written("cursor").rename(tmp_path / "dotfile.json")
    (link := Path(FILES["cursor"][0])).symlink_to(target)
    assert "password" in ltm("setup", "cursor", "--store", "postgresql://me:hunter2@127.0.0.1/x", status=2).stderr
    ltm("setup", "cursor", env={"OPENAI_API_KEY": "sk-upstream-secret"})
    assert link.is_symlink() and "ltm" in parsed(target)["mcpServers"] and "upstream" not in target.read_text()


_VALUES = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner)
)


@settings(max_examples=25)
@given(st.dictionaries(st.text(), _VALUES, max_size=3), st.sampled_from([None, 4, "\t"]))
def test_all_else_in_a_file_is_kept(theirs, indent):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "mcp.json")).write_text(text := json.dumps(theirs, indent=indent))
        ltm("setup", "cursor", "--file", path)
        assert {name: value for name, value in parsed(path).items() if name != "mcpServers"} == theirs
        ltm("setup", "cursor", "--file", path, "--undo")
        assert path.read_text() == text
