"""The REST API, through a real server."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from endpoint import Failure, adds, manager, rewrite
from serving import ADMIN, Server, eventually, failed
from stored import all_bytes

pytestmark = pytest.mark.contract
TEMPLATE = "<name>${user_name}</name><hobbies>${user_hobbies}</hobbies>"


def add(user, *facts):
    return [edit["fact_id"] for edit in user.post("/facts", json={"facts": facts}).json()["edits"]]


def test_a_fact_is_added_found_reworded_pinned_forgotten_and_brought_back(server, ines):
    bees, _ = add(ines, "User keeps bees", "User lives in Ghent")
    assert ines.post("/facts", json={"facts": ["user keeps  bees."]}).json()["status"] == "already known"
    assert ines.post("/facts", json={"facts": []}).json()["status"] == "nothing to save"
    (hit,) = ines.get("/search", params={"q": "beekeeping", "k": 1}).json()["hits"]
    assert (hit["id"], hit["text"]) == (bees, "User keeps bees") and hit["score"] > 0
    assert ines.patch(f"/facts/{bees}", json={"text": "User keeps wasps", "pinned": True}).json()["status"] == "saved"
    assert [f["id"] for f in ines.get("/facts").json()["facts"] if f["pinned"]] == [bees]
    assert "id" in failed(ines.delete("/facts/wasps"), 404)
    ines.delete(f"/facts/{bees}")
    assert ines.texts() == ["User lives in Ghent"] and ines.get("/search?q=wasps").json() == {"hits": []}
    assert "Undo that one first" in failed(ines.post("/undo", json={"change": 2}), 409)
    ines.post("/undo")
    assert [fact.text for fact in server.memory(ines.name).facts()] == ["User keeps wasps", "User lives in Ghent"]
    story = ines.get(f"/facts/{bees}/history").json()["changes"]
    assert [change["origin"] for change in story] == ["undo", "command", "command", "command"]
    assert ines.get("/export?format=pipe").text == "User keeps wasps|\nUser lives in Ghent|\n"


def test_saved_nothing_to_save_and_failed_are_distinct(server, ines):
    assert ines.post("/learn", json={"text": "ok, thanks"}).json()["status"] == "nothing to save"
    server.endpoint.script = adds("User keeps bees")
    assert ines.post("/learn", json={"text": "I keep bees", "at": "2026-03-10T10:00Z"}).json()["status"] == "saved"
    assert ines.get("/facts").json()["facts"][0]["learned_at"].startswith("2026-03-10")
    server.endpoint.script = lambda _: Failure(500, "down")
    assert "HTTP 500" in failed(ines.post("/learn", json={"text": "I row"}), 502)


def test_many_removals_wait_for_a_yes(server, ines):
    stamps, said = [f"User owns stamp {name}" for name in "ABCDE"], "Forget all my stamps"
    add(ines, *stamps)
    server.endpoint.script = manager(rewrite("", *((stamp, said) for stamp in stamps)))
    held = ines.post("/learn", json={"text": said}).json()["held"]
    assert len(held) == 5 and ines.texts() == stamps
    assert ines.post("/approve", json={"held": held}).json()["status"] == "saved" and ines.texts() == []


@pytest.mark.parametrize("deletes", [False, True])
def test_pages_skip_nothing_even_while_facts_are_deleted(ines, deletes):
    ids, seen, cursor = add(ines, *(f"Fact {number}" for number in range(11))), [], ""
    while cursor is not None:
        page = ines.get("/facts", params={"limit": 4, "cursor": cursor}).json()
        seen, cursor = seen + [fact["id"] for fact in page["facts"]], page["next"]
        for fact in page["facts"] if deletes else ():
            ines.delete(f"/facts/{fact['id']}")
    assert seen == ids


def test_the_history_of_one_fact_is_paged_too(ines):
    fact = ines.post("/facts", json={"facts": ["User has 1 hive"]}).json()["edits"][0]["fact_id"]
    for hives in (2, 3):
        ines.patch(f"/facts/{fact}", json={"text": f"User has {hives} hives"})
    first = ines.get(f"/facts/{fact}/history?limit=2").json()
    second = ines.get(f"/facts/{fact}/history?limit=2&cursor={first['next']}").json()
    assert [change["id"] for change in first["changes"] + second["changes"]] == [3, 2, 1] and second["next"] is None


def test_history_is_paged_newest_first(ines):
    for number in range(3):
        add(ines, f"Fact {number}")
    first = ines.get("/history?limit=2").json()
    second = ines.get(f"/history?limit=2&cursor={first['next']}").json()
    assert [c["id"] for c in first["changes"] + second["changes"]] == [3, 2, 1] and second["next"] is None


def test_messages_are_kept_searched_and_deleted(ines):
    body = {"session": "a/b", "messages": [{"id": "m1", "speaker": "Ines", "text": "We got a beehive!"}]}
    assert [ines.post("/messages", json=body).json()["status"] for _ in range(2)] == ["saved", "already known"]
    assert ines.get("/messages/search?q=beehive").json()["hits"][0]["id"] == "m1"
    assert ines.get("/conversations").json()["conversations"][0]["session"] == "a/b"
    assert len(ines.get("/messages?session=a/b").json()["messages"]) == 1
    for query in ("session=a/b", "session=a/b&message_id=m1", "session=a/b&id="):
        failed(ines.delete(f"/messages?{query}"), 400)
    assert "`dry_run`" in failed(ines.post("/erase?dry_run=true", json={"all": True}), 400)
    assert ines.delete("/conversations?session=a/b").json() == {"status": "deleted"}
    failed(ines.get("/messages?session=a/b"), 404)


def test_erasure_leaves_no_trace_on_disk_or_in_the_running_server(server, ines):
    code, _ = add(ines, "Shed code is 7316-QX", "User likes figs")
    assert ines.get("/search?q=shed code").json()["hits"]
    failed(ines.post("/erase", json={}), 400)
    assert ines.post("/erase", json={"fact": code, "dry_run": True}).json()["status"] == "dry run"
    assert len(ines.texts()) == 2 and b"7316-QX" in all_bytes(server.home)
    assert ines.post("/erase", json={"fact": code}).json()["facts"] == ["Shed code is 7316-QX"]
    assert b"7316-QX" not in all_bytes(server.home) and ines.get("/search?q=shed code").json()["hits"] == []
    ines.post("/erase", json={"all": True})
    assert ines.texts() == []


def test_the_profile_step_and_extraction(server, ines):
    server.endpoint.script = adds("User's name is Ines")
    step = ines.post("/profile", json={"memory_template": TEMPLATE, "user_input": "My name is Ines"}).json()
    assert step["action"] == "add_user_memory" and "<name>Ines</name>" in step["longterm_memory_space"]
    assert ines.post("/profile", json={"memory_template": TEMPLATE}).json() == step | {"action": "reply"}
    server.endpoint.script = adds("User keeps bees")
    history = [{"role": "user", "content": "I keep bees"}]
    body = {"chat_history": history, "memories": [{"id": 4, "memory": "User skis"}]}
    assert ines.post(f"{server.url}/v1/extract", json=body).json() == {
        "replies": [{"id": 5, "memory": "User keeps bees"}]
    }
    assert ines.texts() == ["User's name is Ines"] and "Ines" not in str(server.endpoint.requests[-1])


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "named"),
    [
        ("POST", "/facts", b"{", 400, "JSON"),
        ("POST", "/facts", b"\xff\xfe\xfd", 400, "body"),
        pytest.param("POST", "/facts", b"[" * 200_000, 400, "body", id="deep"),
        ("POST", "/facts", b'{"facts": "bees"}', 400, "`facts`"),
        ("POST", "/facts", b'{"facts": ["ok", " "]}', 400, "empty"),
        ("POST", "/facts", b'{"facts": ["\\ud800"]}', 400, "nicode"),
        ("POST", "/facts", b'{"facts": ["ok"], "user": "other"}', 400, "`user`"),
        ("POST", "/learn", b'{"text": "I row", "at": "0001-01-01T00:00:00"}', 400, "years"),
        pytest.param("POST", "/facts", b" " * 4_000_001, 413, "4 MB", id="large"),
        ("GET", "/search", None, 400, "`q`"),
        ("GET", "/search?q=a&k=0", None, 400, "`k`"),
        ("GET", "/export?format=/etc/passwd", None, 400, "`format`"),
        ("GET", "/nothing", None, 404, "Not Found"),
        ("PUT", "/facts", None, 405, "Method"),
    ],
)
def test_every_error_has_one_shape_and_names_its_cause(ines, method, path, body, status, named):
    assert named in failed(ines.request(method, path, content=body), status)
    assert ines.texts() == []


def test_a_body_of_unstated_length_has_the_same_limit(ines):
    failed(ines.post("/facts", content=(b" " * 100_000 for _ in range(41))), 413)


def test_slow_model_calls_hold_up_no_search(server, ines):
    add(ines, "User keeps bees")
    answer = threading.Event()
    server.endpoint.script = lambda request: answer.wait(60) and manager("NOTHING")(request)
    with ThreadPoolExecutor(70) as pool:
        try:
            for number in range(70):
                pool.submit(server.admin.post, f"/v1/users/slow{number % 20}/learn", json={"text": "I row"})
            eventually(lambda: len(server.endpoint.requests) >= 64)
            assert ines.get("/search?q=bees").json()["hits"]
            assert server.admin.get("/v1/users/slow1/search?q=bees").status_code == 200
        finally:
            answer.set()


def test_sigterm_lets_a_request_finish(tmp_path):
    with Server(tmp_path) as server, ThreadPoolExecutor(1) as pool:
        answer = threading.Event()
        server.endpoint.script = lambda request: answer.wait(60) and adds("User rows")(request)
        learning = pool.submit(server.admin.post, "/v1/users/ines/learn", json={"text": "I row"})
        eventually(lambda: server.endpoint.requests)
        server.process.terminate()
        threading.Timer(0.5, answer.set).start()
        assert learning.result().json()["status"] == "saved" and server.exit_status() == 0


def test_schemathesis_finds_no_server_error(server, tmp_path):
    server.endpoint.embed = lambda _: [[0.5]]
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--max-examples", "12", "--seed", "1", "--phases", "examples,fuzzing"]
    options += ["--exclude-path-regex", "^/v1/spaces/[^/]+/(?!facts$)"]  # the same handlers as a user's
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    done = subprocess.run([*command, "-H", f"Authorization: Bearer {ADMIN}"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout[-6000:] + done.stderr
