"""Runs the examples of each page of the manual, top to bottom. CONTRIBUTING.md says how to write one."""

import io
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import pytest
from command import run
from repository import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(?P<varies><!-- output varies -->\n+)?```(?P<info>[^\n]*)\n(?P<body>.*?)^```$", re.M | re.S)
SIMPLE_COMMAND = re.compile(r"""(?:echo (?P<stdin>"[^"]*") \| )?ltm (?P<arguments>(?:"[^"$]*"|'[^']*'|[^|<>&$*"'])*)""")
DIFFERS_EACH_RUN = re.compile(
    r"\b(?:f[0-9a-f]{7}|[cmjt][0-9a-f]{12}|[0-9a-f]{16}|ltm_[\w-]{43})\b"  # ids and tokens
    r"|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.+Z-]*)?|-?\b\d+\.\d+\b"  # times and scores
)
DEFAULT_SERVER, EXAMPLE_DATABASE = "http://127.0.0.1:8765", "postgresql://localhost/ltm"


def pages_with_examples():
    for path in filter(Path.exists, PAGES):
        text = path.read_text(encoding="utf-8")
        if any(block["info"] in ("console", "python") for block in BLOCK.finditer(text)):
            needs = " ".join(re.findall(r"<!-- needs: (.*?) -->", text)).split()
            marks = [getattr(pytest.mark, need) for need in needs]
            yield pytest.param(text, id=path.relative_to(ROOT).as_posix(), marks=marks)


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_the_examples_run_and_print_what_the_page_shows(page, request, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("examples").symlink_to(ROOT / "examples")
    if request.node.get_closest_marker("postgres"):
        page = page.replace(EXAMPLE_DATABASE, request.getfixturevalue("cluster").new_database())
    with ExitStack() as servers:
        reader = Reader(monkeypatch, servers)
        for block in BLOCK.finditer(page):
            reader.follow(block["info"], block["body"], compares=not block["varies"])


class Reader:
    """Does what someone does who follows a page."""

    def __init__(self, monkeypatch, servers):
        self._monkeypatch, self._servers = monkeypatch, servers
        self._names, self._printed, self._url = {"__name__": "__main__"}, "", DEFAULT_SERVER

    def follow(self, info, body, *, compares):
        if name := info.partition(" file=")[2]:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(body, encoding="utf-8")
        elif info == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(body.replace(DEFAULT_SERVER, self._url), self._names)
            self._printed = printed.getvalue()
        elif info == "text output" and compares:
            assert_shows(self._printed, body)
        elif info == "console":
            for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", body, re.M):
                printed = self._run(command.replace(DEFAULT_SERVER, self._url))
                if compares:
                    assert_shows(printed.replace(self._url, DEFAULT_SERVER), shown)

    def _run(self, command):
        if command.startswith("ltm serve"):
            return self._serve(shlex.split(command))
        if variable := re.match(r"export (\w+)=", command):
            self._monkeypatch.setenv(
                variable[1], shell(f"{command} 2>/dev/null; printenv {variable[1]}").split("\n")[-2]
            )
            return ""
        if not (simple := SIMPLE_COMMAND.fullmatch(command)):
            return shell(command)
        done = run(shlex.split(simple["arguments"]), "".join(shlex.split(simple["stdin"] or "")), merged=True)
        assert done.returncode == 0, f"{command}\n{done.stdout}"
        return done.stdout

    def _serve(self, command):
        server = subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, encoding="utf-8")
        self._servers.enter_context(server)
        self._servers.callback(server.kill)
        greeting = server.stdout.readline() + server.stdout.readline()
        self._url = re.search(r"http://[^/]+", greeting)[0]
        return greeting


def shell(command):
    done = subprocess.run(
        ["bash", "-c", command], input="", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def assert_shows(printed, shown):
    """The lines that the page shows are printed, in that order. `...` stands for any text."""
    printed, shown = (re.sub(" +", " ", DIFFERS_EACH_RUN.sub("#", text)) for text in (printed, shown))
    pieces = (re.escape(piece.strip()) for piece in re.split(r"\n|\.\.\.", shown))
    assert re.search("(?>.*?" + ")(?>.*?".join(pieces) + ")", printed, re.S), f"printed:\n{printed}\nshown:\n{shown}"
