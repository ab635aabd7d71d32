"""Where settings come from, and that a file in the working folder cannot send a key away."""

import os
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
        ("OPENAI_BASE_URL=URL\nLTM_EMBEDDINGS_URL=URL\nLTM_EMBEDDINGS=m\nLTM_LOCAL=1", "only a key from the same file"),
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
