"""`ltm doctor`: what it finds, that it shows no key, and that it changes nothing."""

from pathlib import Path

import pytest
from command import ltm, ltm_json
from endpoint import Failure, call
from stored import all_bytes


def healthy(request):
    return call("report_number", number=7) if "tools" in request else "Hello"


def doctor(*flags, status=0, **options):
    return {check["name"]: check for check in ltm_json("doctor", *flags, status=status, **options)["checks"]}


@pytest.mark.contract
@pytest.mark.parametrize("facts", [[], ["User keeps bees"]])
def test_it_changes_nothing_and_sends_nothing_from_memory(endpoint, memory, home, facts):
    endpoint.script = healthy
    if facts:
        memory.add(facts)
    before = all_bytes(home)
    found = doctor()
    assert [found[name]["status"] for name in ("memory", "answers", "streams", "calls tools")] == ["ok"] * 4
    assert not facts or "facts: 1" in found["memory"]["detail"]
    assert all_bytes(home) == before and "bees" not in endpoint.sent()


def test_each_setting_is_shown_with_its_source_and_no_key_is(endpoint, tmp_path):
    endpoint.script = lambda _: Failure(401, {"error": {"message": "Bad key sk-very-secret"}})
    Path(".env").write_text("LTM_TIMEOUT=7\n")
    (tmp_path / "config" / "ltm").mkdir(parents=True)
    (tmp_path / "config" / "ltm" / "settings.env").write_text("OPENAI_API_KEY=sk-very-secret\n")
    flags = ["--base-url", endpoint.url.replace("//", "//me:hunter2@") + "?key=hunter2"]
    flags += ["--store", "postgresql://me:hunter2@/db?host=/nowhere&password=hunter2"]
    found = doctor(*flags, status=1)
    origins = [found[name]["origin"] for name in ("OPENAI_BASE_URL", "LTM_MODEL", "LTM_CONTEXT")]
    assert origins == ["the command line", "the environment", "the default"]
    assert (found["LTM_TIMEOUT"]["detail"], Path(found["LTM_TIMEOUT"]["origin"]).name) == ("7", ".env")
    assert found["OPENAI_API_KEY"]["origin"].endswith("settings.env") and found["memory"]["status"] == "failed"
    assert "Check OPENAI_API_KEY" in found["answers"]["detail"]
    shown = ltm("doctor", *flags, status=1)
    assert "2 checks failed" in shown.stdout
    assert not any(key in shown.stdout + shown.stderr + str(found) for key in ("very-secret", "hunter2"))


@pytest.mark.parametrize(
    "pages",
    [
        {"/v1/models": {"data": [{"id": "other", "max_model_len": 9}, {"id": "pebble-7b", "max_model_len": 4096}]}},
        {"/v1/models": {"data": [{"id": "a.gguf", "meta": {"n_ctx": 4096, "n_ctx_train": 65536}}]}},
        {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
        {"/api/ps": {"models": [{"name": "pebble-7b:latest", "context_length": 4096}]}},
    ],
)
def test_a_context_that_is_too_large_for_the_server_is_a_failure(endpoint, pages):
    endpoint.script, endpoint.pages = healthy, pages
    assert "Set --context 4096" in doctor(status=1)["context"]["detail"]


def test_a_model_without_tools_or_streams_is_named_with_the_remedy(endpoint):
    endpoint.script = lambda request: Failure(400, "stream is not supported") if request.get("stream") else "Seven"
    found = doctor(status=1)
    assert found["streams"]["status"] == "warning" and "--strategy steps" in found["calls tools"]["detail"]
    assert doctor("--strategy", "steps")["calls tools"]["status"] == "ok"


def test_it_downloads_nothing_and_names_an_interrupted_download(tmp_path):
    folder = tmp_path / "cache" / "owner--tiny"
    folder.mkdir(parents=True)
    (folder / "tiny.gguf.abc.part").write_bytes(b"x" * 3_000_000)
    found = doctor("--model", "owner/tiny", "--cache", folder.parent, env={"HF_HOME": str(tmp_path / "none")})
    assert "3 MB" in found["owner/tiny"]["detail"] and found["answers"]["status"] == "warning"
    assert [path.name for path in folder.parent.iterdir()] == [folder.name]


def test_a_bad_setting_and_a_damaged_store_are_findings(endpoint, home):
    endpoint.script = healthy
    assert "LTM_CONTEXT" in doctor("--context", "lots", status=1)["settings"]["detail"]
    home.mkdir()
    (home / "MemFile.txt").write_text("<<<<<<< ours\nUser rows\n")
    assert "merge conflict" in doctor(status=1)["memory"]["detail"]
