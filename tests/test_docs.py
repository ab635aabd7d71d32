"""The examples in the docs run, and the docs name every setting."""

import re
from pathlib import Path

import pytest
from endpoint import adds

from ltm.cli.script import load_script
from ltm.settings import VARIABLES

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "['User keeps bees', 'User lives in Porto']\n"),
        ("docs/library.md", ""),
        ("docs/conversations.md", ""),
    ],
)
def test_the_python_example_runs(endpoint, capsys, page, printed):
    endpoint.script = adds("User lives in Porto")
    (code,) = blocks(page, "python")
    exec(code, {})
    assert capsys.readouterr().out == printed


def test_the_replay_example_loads():
    Path("example.yaml").write_text(*blocks("docs/replays.md", "yaml"))
    assert len(load_script(Path("example.yaml")).steps) == 5


def test_every_setting_is_documented():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert [variable for variable in VARIABLES.values() if f"`{variable}`" not in page] == []
