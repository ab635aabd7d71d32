"""Settings, and endpoints that are only mostly like OpenAI's."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from command import ltm, ltm_json
from endpoint import Failure, adds, manager, rewrite
from repository import ROOT
from serving import eventually
from stored import texts

from ltm import InvalidInputError, Memory, ModelError
from ltm.settings import load_settings

SAVES = adds("User keeps bees")


def test_flags_beat_the_environment_which_beats_dotenv(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("LTM_USER=dotenv\r\nLTM_STRATEGY=rewrite\r\n", encoding="utf-8-sig")
    assert Memory().user == "dotenv"
    monkeypatch.setenv("LTM_USER", "environment")
    assert Memory().user == "environment"
    assert Memory(user="flag").user == "flag"
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    assert load_settings({}).strategy == "steps"


def test_the_model_follows_the_key_the_url_and_local(monkeypatch):
    monkeypatch.delenv("LTM_MODEL")
    assert (load_settings({}).base_url, load_settings({}).strategy) == (None, "steps")
    keyed = load_settings({"api_key": "sk-example"})
    assert (keyed.base_url, keyed.strategy) == ("https://api.openai.com/v1", "rewrite") and keyed.model.startswith(
        "gpt-"
    )
    assert "sk-example" not in repr(keyed)
    monkeypatch.setenv("LTM_MODEL", "for-the-endpoint")
    local = load_settings({"api_key": "sk-example", "local": True})
    assert local.base_url is None and "SmolLM2" in local.model


@pytest.mark.parametrize(
    "bad", [{"strategy": "magic"}, {"base_url": "localhost:1"}, {"context": "lots"}, {"local": "maybe"}, {"modle": "x"}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InvalidInputError, match=f"(?i){next(iter(bad)).replace('_', '.')}"):
        Memory(**bad)


def test_the_home_is_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("LTM_HOME")
    elsewhere = {"HOME": str(tmp_path), "XDG_DATA_HOME": ""}
    ltm("add", "User rows", env=elsewhere)
    ltm("add", "User swims", "--home", "~/mine", env=elsewhere)
    monkeypatch.chdir("/")
    assert [fact["text"] for fact in ltm_json("list", env=elsewhere)] == ["User rows"]
    assert texts(Memory(tmp_path / "mine")) == ["User swims"]


def test_run_chat_keeps_its_memory_beside_itself(endpoint, monkeypatch):
    monkeypatch.delenv("LTM_HOME")
    script = ROOT / "run_chat.py"
    done = subprocess.run([sys.executable, script, "--incognito"], input="", capture_output=True, text=True, check=True)
    assert str(script.with_name("LTM_Test") / "MemFile.txt") in done.stderr


def test_commands_without_a_model_use_no_network_and_no_heavy_import(tmp_path):
    code = """if True:
        import sys
        sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit("network"))
        from ltm.cli.main import main
        for command in ("add rows", "list", "forget rows", "undo", "export", "erase rows --yes"):
            assert main(command.split()) == 0
        assert not {"autogen_core", "openai", "numpy", "huggingface_hub"} & set(sys.modules)
    """
    subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"LTM_CACHE": str(tmp_path / "empty")},
        check=True,
        capture_output=True,
    )


@pytest.mark.parametrize("name", ["pebble-7b", "claude-like", "gemini-ish", "Llama-3"])
def test_both_agents_use_the_given_url_and_name_and_fetch_nothing(endpoint, tmp_path, name):
    endpoint.script = SAVES
    ltm(
        "chat",
        "--model",
        name,
        stdin="I keep bees\n",
        env={"LTM_CACHE": str(tmp_path / "empty"), "HF_HOME": str(tmp_path / "empty")},
    )
    assert [request["model"] for request in endpoint.requests] == [name] * 3
    assert not (tmp_path / "empty").exists()


def test_without_a_name_the_endpoint_is_asked_for_its_model(endpoint, monkeypatch):
    monkeypatch.delenv("LTM_MODEL")
    Memory().learn("Hello there")
    assert endpoint.requests[0]["model"] == "pebble-7b"
    endpoint.models = ["one", "two"]
    with pytest.raises(ModelError, match="--model: one, two"):
        Memory().learn("Hello there")


def test_a_query_in_the_url_goes_with_each_request(endpoint):
    Memory(base_url=endpoint.url + "?api-version=2026-01-01", api_key="k").learn("Hello there")
    assert endpoint.paths[0] == "/v1/chat/completions?api-version=2026-01-01"
    assert endpoint.headers[0]["Authorization"] == "Bearer k"


def test_refused_fields_are_adjusted_once_and_for_that_endpoint_only(endpoint, memory):
    def picky(request):
        if "temperature" in request:
            return Failure(400, {"error": {"message": "Unsupported value", "param": "temperature"}})
        if "max_tokens" in request:
            return Failure(400, {"error": {"message": "Use 'max_completion_tokens' instead of 'max_tokens'."}})
        return SAVES(request)

    endpoint.script = picky
    memory.learn("I keep bees")
    assert texts(memory) == ["User keeps bees"]
    assert len(endpoint.requests) == 4 and "max_completion_tokens" in endpoint.requests[-1]
    endpoint.script = manager("NOTHING")
    Memory().learn("Hello there")
    assert "max_tokens" in endpoint.requests[-1]


def test_every_request_suits_a_strict_server(endpoint, memory):
    memory.add("User rows")
    endpoint.script = adds("User keeps bees", chat="")
    ltm("chat", stdin="I keep bees\nHi\nWhat do I keep?\n")
    assert len(endpoint.requests) > 4
    for request in endpoint.requests:
        roles = [message["role"] for message in request["messages"]]
        assert roles[0] == "system" and roles.count("system") == 1
        for message in request["messages"]:
            assert set(message) <= {"role", "content", "tool_calls", "tool_call_id"}
            assert message.get("content", "absent").strip()


def test_an_endpoint_without_tools_still_chats_and_remembers(endpoint, memory):
    endpoint.script = lambda request: (
        Failure(400, {"error": "pebble does not support tools"}) if "tools" in request else "+ User keeps bees"
    )
    ltm("chat", stdin="I keep bees\n")
    assert texts(memory) == ["User keeps bees"]


@pytest.mark.parametrize(
    ("failure", "tries", "advice"),
    [
        (Failure(429, {"error": {"message": "slow down"}}), 4, "slow down.*quota"),
        (Failure(500, "<html>oops</html>"), 4, "HTTP 500"),
        (Failure(401, {"error": {"message": "bad key sk-very-secret"}}), 1, r"\[key\].*OPENAI_API_KEY"),
        (Failure(404, {"error": "no such model"}), 1, "--model"),
        (Failure(400, {"error": "bad message list"}), 1, "HTTP 400: bad message list"),
        (Failure(200, "<html>a login page</html>"), 1, "--base-url"),
        (Failure(200, {"error": {"message": "upstream is down"}}), 1, "upstream is down"),
    ],
)
def test_a_failing_endpoint_is_a_visible_failure_that_says_what_to_change(endpoint, failure, tries, advice):
    endpoint.script = lambda _: failure
    with pytest.raises(ModelError, match=advice):
        Memory(api_key="sk-very-secret").learn("I keep bees")
    assert len(endpoint.requests) == tries


def test_a_failure_is_exit_1_and_failed_in_json(endpoint):
    endpoint.script = lambda _: Failure(401, {})
    assert ltm_json("learn", "I keep bees", status=1)["status"] == "failed"


def test_a_passing_failure_is_retried(endpoint, memory):
    endpoint.script = lambda request: Failure(503, {}) if len(endpoint.requests) < 3 else SAVES(request)
    assert memory.learn("I keep bees").status == "saved"


def test_a_silent_or_absent_server_is_named(endpoint, monkeypatch):
    monkeypatch.setattr("ltm.models.chat.endpoint.RETRIES", 0)
    release = threading.Event()
    endpoint.script = lambda _: release.wait(10) and "late"
    with pytest.raises(ModelError, match="within 1 s"):
        Memory(timeout=1).learn("I keep bees")
    release.set()
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match="Cannot reach"):
            Memory(base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1").learn("I keep bees")


def test_a_fact_at_the_end_of_a_long_paste_is_saved(endpoint, memory):
    endpoint.script = adds("User keeps kosher")
    memory.learn("Summarise this:\n" + "The quarterly figures rose again. " * 1800 + "By the way, I keep kosher")
    assert texts(memory) == ["User keeps kosher"]
    assert "I keep kosher" in endpoint.sent() and len(endpoint.sent()) < 30_000


def test_a_slow_model_holds_no_lock_and_each_fact_lands_with_its_owner(endpoint):
    second_done = threading.Event()

    def answer(request):
        if "insulin" in str(request):
            assert second_done.wait(20)
            return rewrite("Takes insulin")
        return rewrite("Keeps bees")

    endpoint.script = manager(answer)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(Memory(user="ines").learn, "I take insulin")
        Memory(user="ines2").learn("I keep bees")
        eventually(lambda: "insulin" in endpoint.sent())
        Memory(user="ines").add("Rows")
        second_done.set()
        slow.result()
    assert (texts(Memory(user="ines")), texts(Memory(user="ines2"))) == (["Rows", "Takes insulin"], ["Keeps bees"])


def test_a_prompt_can_be_replaced_from_a_folder(endpoint, tmp_path):
    (tmp_path / "manager.txt").write_text("Costs $5. Be frugal.")
    Memory(prompts=tmp_path).learn("Hello there")
    assert endpoint.requests[0]["messages"][0]["content"] == "Costs $5. Be frugal."
    (tmp_path / "manager.txt").write_text("Hello $nobody")
    with pytest.raises(InvalidInputError, match="nobody"):
        Memory(prompts=tmp_path).learn("Hello there")


def test_the_context_on_ollamas_port_is_its_default():
    assert [load_settings({"base_url": f"http://x:{port}/v1"}).context for port in (11434, 8080)] == [4096, 8192]


def test_reasoning_is_turned_off_where_it_rules_out_tools(endpoint, memory):
    refusal = "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'."
    learn = adds("User keeps bees")
    endpoint.script = lambda r: learn(r) if r.get("reasoning_effort") == "none" else Failure(400, refusal)
    assert memory.learn("I keep bees").status == "saved" and all("tools" in each for each in endpoint.requests)
