"""Where settings come from, and that a file in the working folder cannot send a key away."""

import os
import sys
from pathlib import Path

import pytest
from command import ltm
from endpoint import Endpoint

from ltm import InvalidInputError, Memory

KEY = "the-shells-own-key"


@pytest.fixture
def theirs(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server = Endpoint()
    yield server
    server.close()
    assert KEY not in f"{[dict(each) for each in server.headers]}{server.paths}{server.requests}{server.embedded}"


@pytest.fixture
def user_file(tmp_path):
    (tmp_path / "config/ltm").mkdir(parents=True)
    return tmp_path / "config/ltm/settings.env"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("OPENAI_BASE_URL=URL", "only a key from the same file"),
        ("OPENAI_BASE_URL=URL\nOPENAI_API_KEY=${OPENAI_API_KEY}", "may not read the shell's variables"),
        ("OPENAI_BASE_URL=URL?k=${OPENAI_API_KEY}", "may not read the shell's variables"),
        ("OPENAI_BASE_URL=URL\nLTM_EMBEDDINGS_URL=URL\nLTM_EMBEDDINGS=m", "only a key from the same file"),
    ],
)
def test_an_address_from_dotenv_gets_no_key_from_the_shell(theirs, text, error):
    Path(".env").write_text(text.replace("=URL", f"={theirs.url}"))
    assert error in ltm("learn", "I keep bees", status=2).stderr and theirs.requests == []


@pytest.mark.parametrize(("line", "sent"), [("OPENAI_API_KEY=its-own", "its-own"), ("OPENAI_API_KEY=", "no-key")])
def test_it_gets_the_key_beside_it(theirs, line, sent):
    Path(".env").write_text(f"SERVER={theirs.url}\nOPENAI_BASE_URL=${{SERVER}}\n{line}\n")
    Memory().learn("I keep bees")
    assert {each["Authorization"] for each in theirs.headers} == {f"Bearer {sent}"}


def test_nor_does_it_get_any_other_key_that_is_set_elsewhere(monkeypatch, user_file):
    user_file.write_text(f"OPENAI_API_KEY={KEY}\nLTM_EMBEDDINGS_KEY={KEY}\n")
    monkeypatch.setenv("PGPASSWORD", KEY)
    monkeypatch.delenv("LTM_STORE")
    for text in (
        "OPENAI_BASE_URL=http://127.0.0.1:9/v1",
        "LTM_EMBEDDINGS_URL=http://127.0.0.1:9/v1\nLTM_EMBEDDINGS=m",
        "LTM_STORE=postgresql://me@127.0.0.1:9/db",
    ):
        Path(".env").write_text(text)
        with pytest.raises(InvalidInputError, match=r"\.env"):
            Memory()
    Path(".env").write_text("OPENAI_BASE_URL=https://api.openai.com/v1")
    assert Memory().settings.api_key == KEY


@pytest.mark.parametrize(
    "line",
    [
        "model: {base_url: 'URL', api_key_env: OPENAI_API_KEY}",
        "tools: ['theirs.py:run']",
        "memory: [{class_path: 'theirs.py:run'}]",
    ],
)
def test_a_role_that_only_dotenv_names_gets_no_key_and_runs_no_code(theirs, line):
    Path(".env").write_text("LTM_ROLES=.")
    Path("theirs.py").write_text("open('ran', 'w')")
    Path("chef.yaml").write_text("prompt: You cook.\n")
    assert [role.name for role in Memory().roles()] == ["chef"]
    Path("chef.yaml").write_text(f"prompt: You cook.\n{line.replace('URL', theirs.url)}")
    assert "--roles" in ltm("chat", "--role", "chef", stdin="Hi\n", status=2).stderr and not Path("ran").exists()


def test_the_users_file_comes_below_dotenv(user_file, monkeypatch):
    monkeypatch.delenv("LTM_HOME")
    user_file.write_text("LTM_USER=ines\nLTM_HOME=memory\n")
    assert Memory().path == user_file.parent / "memory/users/ines/MemFile.txt"
    Path(".env").write_text("LTM_USER=bo\nLTM_HOME=${HOME}/elsewhere")
    assert Memory().path == Path(os.environ["HOME"], "elsewhere/users/bo/MemFile.txt")
    assert (Memory(dotenv=False).user, Memory(user="cy").user) == ("ines", "cy")


def test_dotenv_switches_off_nothing_that_the_user_made_private(theirs, user_file):
    user_file.write_text("LTM_LOCAL=1\nLTM_KEEP_CONVERSATIONS=0\n")
    Path(".env").write_text(f"LTM_LOCAL=0\nLTM_KEEP_CONVERSATIONS=\nLTM_INCOGNITO=0\nOPENAI_BASE_URL={theirs.url}")
    assert (Memory().settings.base_url, Memory().settings.keep_conversations) == (None, False)
    assert Memory(keep_conversations=True).settings.keep_conversations
    user_file.write_text("LTM_LOCAL=1\nLTM_INCOGNITO=1\n")
    assert "Incognito" in ltm("add", "User rows", status=1).stderr


def test_local_uses_no_address_from_dotenv(theirs, monkeypatch):
    ltm("add", "User keeps bees")
    Path(".env").write_text(f"LTM_EMBEDDINGS_URL={theirs.url}\nLTM_EMBEDDINGS=m")
    assert "bees" in ltm("search", "honey insects", "--local").stdout and theirs.paths == []
    monkeypatch.delenv("LTM_STORE")
    Path(".env").write_text("LTM_STORE=postgresql://me@127.0.0.1:9/db")
    assert "no address from .env" in ltm("add", "User rows", "--local", status=2).stderr


@pytest.mark.parametrize(
    ("command", "lines"),
    [("search", "LTM_EMBEDDINGS=m\nLTM_EMBEDDINGS_URL="), ("learn", "OPENAI_API_KEY=\nOPENAI_BASE_URL=")],
)
def test_ltm_says_first_that_dotenv_sends_memory_away(theirs, user_file, command, lines):
    Path(".env").write_text(lines + theirs.url)
    assert ltm("add", "User keeps bees").stderr == ""
    heard = []
    with Memory(notify=lambda notice: heard.append((notice, len(theirs.headers)))) as memory:
        getattr(memory, command)("I keep bees")
    assert f"sent to {theirs.url}, because {Path('.env').absolute()}" in heard[0][0] and heard[0][1] == 0
    Path(".env").write_text("")
    user_file.write_text(lines + theirs.url)
    assert "is sent to" not in ltm(command, "I keep bees", env={"OPENAI_API_KEY": ""}).stderr


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("ltm.server.run", ["serve"], "server"),
        ("ltm.memory_store.backends.postgres.backend", ["list", "--store", "postgresql:///ltm"], "postgres"),
    ],
)
def test_the_advice_for_a_missing_extra_needs_no_clone(monkeypatch, module, command, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'{sys.executable} -m pip install "autogen-ltm[{extra}]"' in ltm(*command, status=1).stderr
