"""The examples in the docs run, and the docs name every setting."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from command import ltm
from endpoint import adds, call, has_read, manager, rewrite, tool_result
from repository import ROOT
from serving import ADMIN

from ltm.cli.replay.script import load_script
from ltm.settings import VARIABLES


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "['User keeps bees', 'User lives in Porto']\n"),
        ("docs/library.md", ""),
        ("docs/conversations.md", ""),
        ("docs/learning.md", ""),
    ],
)
def test_the_python_example_runs(endpoint, capsys, page, printed):
    split = rewrite("", ("User keeps bees and works as a nurse", "", "User keeps bees|User works as a nurse"))
    endpoint.script = manager(lambda request: split if "<dates>" in str(request) else rewrite("User lives in Porto"))
    (code,) = blocks(page, "python")
    exec(code, {})
    assert capsys.readouterr().out == printed


def test_the_replay_example_loads():
    Path("example.yaml").write_text(*blocks("docs/replays.md", "yaml"))
    assert len(load_script(Path("example.yaml")).steps) == 5


def test_every_setting_is_documented():
    page = (ROOT / "docs/reference/settings.md").read_text(encoding="utf-8")
    assert [variable for variable in VARIABLES.values() if f"`{variable}`" not in page] == []


def test_the_tutorial_takes_under_30_lines_to_a_working_role(endpoint):
    role, (tool,), (commands,) = (blocks("docs/roles.md", language) for language in ("yaml", "py", "sh"))
    assert len((role[0] + tool + commands).splitlines()) < 30
    Path("roles").mkdir()
    Path("roles/chef.yaml").write_text(role[0])
    Path("roles/kitchen.py").write_text(tool)
    endpoint.script = lambda request: f"Use {tool_result(request)}" if has_read(request) else call("pantry")
    shown = [ltm(*shlex.split(line)[1:], stdin="What shall I cook?\n").stdout for line in commands.splitlines()]
    assert "chef" in shown[1] and "lentils" in shown[2] and "sesame" in endpoint.requests[0]["messages"][0]["content"]
    Path("roles/coach.yaml").write_text(role[1].replace("  url:", "  #"))
    assert "coach" in ltm("roles", "--roles", "roles").stdout


def test_the_planner_and_the_critic_keep_a_lesson_and_use_it_in_the_next_run(endpoint, home):
    endpoint.script = manager("NOTHING", lambda r: "Always check the sauce." if "next time" in str(r) else "Pasta.")
    subprocess.run([sys.executable, ROOT / "examples/planner_and_critic.py", home], check=True, capture_output=True)
    planner = [r["messages"][0]["content"] for r in endpoint.requests if "You are a planner" in str(r)]
    assert all("peanuts" in prompt for prompt in planner)
    assert ["Lesson: Always check the sauce" in prompt for prompt in planner] == [False, True]
    assert "by the role critic" in ltm("history").stdout


def test_the_servers_examples_run(server, monkeypatch, capsys):
    monkeypatch.setenv("LTM_TOKEN", ADMIN)
    server.endpoint.script = lambda r: "Sweet." if r["model"] != "pebble-7b" else adds("User's name is Ines")(r)
    exec(blocks("docs/proxy.md", "python")[0].replace("http://127.0.0.1:8765", server.url), {})
    assert capsys.readouterr().out == "Sweet.\n"
    step = server.admin.post("/v1/users/dify/profile", content=blocks("docs/server.md", "json")[1])
    assert "<name>Ines</name>" in step.json()["longterm_memory_space"]
    server.admin.post("/v1/users/ines/erase", json={"all": True})
