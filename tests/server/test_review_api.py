"""The routes with which a person reviews memory: safe edits, forgotten facts, redo, answers, reflection and import."""

import json
import socket
from urllib.parse import urlsplit

import pytest
from endpoint import adds, call, is_chat, is_manager, manager, rewrite
from exports import chatgpt_chat, zipped
from hypothesis import given
from hypothesis import strategies as st
from serving import ADMIN, eventually, failed

from ltm.server.markdown import tree_of


def add(user, text, **labels):
    return user.post("/facts", json={"facts": [text], **labels}).json()["edits"][0]["fact_id"]


@pytest.mark.contract
def test_an_edit_of_what_has_changed_since_is_a_conflict_that_shows_both(ines):
    path = f"/facts/{add(ines, 'User lives in Ghent', tags=['home'])}"
    ines.patch(path, json={"text": "User lives in Porto", "expires": "2999-01-01"})
    message = failed(
        ines.patch(path, json={"text": "User lives in Bruges", "was": {"text": "User lives in Ghent"}}), 409
    )
    assert "Porto" in message and "Bruges" in message
    assert "`expires`" in failed(ines.patch(path, json={"expires": "2998-01-01", "was": {"expires": None}}), 409)
    assert ines.patch(path, json={"tags": [], "was": {"text": "User lives in Porto", "tags": ["home"]}}).is_success
    assert ines.get(path).json().items() >= {"text": "User lives in Porto", "tags": [], "expires": "2999-01-01"}.items()


@pytest.mark.contract
@pytest.mark.parametrize("route", ["edit", "approve"])
def test_a_pin_passes_to_the_fact_that_a_pinned_one_becomes(ines, route):
    pinned, _ = add(ines, "User rows"), add(ines, "User keeps bees")
    ines.patch(f"/facts/{pinned}", json={"pinned": True})
    if route == "edit":
        ines.patch(f"/facts/{pinned}", json={"text": "user keeps bees."})
    else:
        ines.post("/approve", json={"held": [{"before": "User rows", "after": "User keeps bees"}]})
    assert (
        [fact["text"] for fact in ines.get("/facts?pinned=true").json()["facts"]] == ines.texts() == ["User keeps bees"]
    )


@pytest.mark.contract
def test_a_forgotten_fact_is_restored_once_to_its_place_with_its_labels(ines):
    ids = [add(ines, text, tags=["hobby"]) for text in ("User rows", "User sings", "User skis")]
    for fact_id in ids[::-1]:
        ines.delete(f"/facts/{fact_id}")
    add(ines, "user skis")
    assert [fact["text"] for fact in ines.get("/forgotten").json()["facts"]] == ["User rows", "User sings"]
    assert ines.get("/forgotten?q=SING").json()["total"] == 1
    statuses = [ines.post(f"/facts/{each}/restore").json()["status"] for each in (ids[0], ids[0], ids[2])]
    assert statuses == ["saved", "already known", "already known"] and ines.texts() == ["User rows", "user skis"]
    assert ines.get("/facts").json()["tags"] == ["hobby"]
    assert "No forgotten fact" in failed(ines.post("/facts/f0/restore"), 404)


@pytest.mark.contract
def test_redo_walks_back_through_the_undos_until_something_else_changes(ines):
    def counts(*steps):
        return [len(ines.texts()) if ines.post(f"/{step}").is_success else None for step in steps]

    add(ines, "User rows"), add(ines, "User sings")
    assert counts("redo", "undo", "undo", "redo", "redo", "redo") == [None, 1, 0, 1, 2, None]
    assert counts("undo", "redo", "undo", "undo", "redo") == [1, 2, 1, 0, 1]
    add(ines, "User skis")
    assert failed(ines.post("/redo"), 404) == "There is nothing to redo."


@pytest.mark.contract
def test_what_the_proxy_held_is_answered_once(server, ines):
    add(ines, "User is allergic to nuts")
    server.endpoint.script = manager(rewrite("", ("User is allergic to nuts", "all clear")))
    ines.openai.chat.completions.create(model="m", messages=[{"role": "user", "content": "I got the all clear"}])
    job = eventually(lambda: next((job for job in ines.jobs() if job["result"]), None))
    result = ines.post(f"/queue/{job['id']}/answer", json={"yes": True}).json()["result"]
    assert (result["held"], result["edits"][0]["before"], ines.texts()) == ([], "User is allergic to nuts", [])
    assert "No change waits" in failed(ines.post(f"/queue/{job['id']}/answer", json={"yes": False}), 404)


def test_a_temporary_chat_of_open_webui_is_not_learned_from(ines):
    for chat_id in ("temporary:abc", "local:abc", "7f3a"):
        asked = {"model": "m", "messages": [{"role": "user", "content": f"I have lupus, says {chat_id}"}]}
        answer = ines.openai.chat.completions.with_raw_response.create(
            **asked, extra_headers={"X-OpenWebUI-Chat-Id": chat_id}
        )
        assert ("x-ltm-job" in answer.headers) == (chat_id == "7f3a")


@pytest.mark.contract
def test_a_reflection_changes_nothing_until_it_is_approved(server, ines):
    add(ines, "User has a dog"), add(ines, "User has a dog named Rex")
    removed = [{"fact": "User has a dog", "reason": "duplicate", "replaced_by": "User has a dog named Rex"}]
    server.endpoint.script = manager(call("rewrite_memory", memory="", removed=removed))
    revisions = ines.post("/reflect").json()["revisions"]
    assert len(ines.texts()) == 2 and "either" in failed(ines.post("/approve", json={}), 400)
    ines.post("/approve", json={"revisions": revisions})
    assert ines.texts() == ["User has a dog named Rex"]


@pytest.mark.contract
def test_uploads_are_previewed_and_imported_and_a_bad_one_names_itself(server, ines):
    export = zipped({"conversations.json": [chatgpt_chat("Oars", "I row")], "picture.png": "x"})
    large = json.dumps([{"text": "User keeps bees", "padding": "x" * 5_000_000}])
    files = [("file", ("export.zip", export)), ("file", ("C:\\Users\\ines\\facts.json", large))]
    preview = ines.post("/import?dry_run=true", files=files).json()
    assert (preview["conversations"], len(preview["edits"]), ines.texts()) == (1, 1, [])
    server.endpoint.script = adds("User rows")
    assert ines.post("/import?learn=true", files=files).json()["messages"] == 1
    assert ines.texts() == ["User keeps bees", "User rows"]
    message = failed(ines.post("/import", files={"file": ("../../cv.pdf", b"%PDF-1.4")}), 400)
    assert message.startswith("Cannot import cv.pdf: it is in the format PDF")
    assert "multipart" in failed(ines.post("/import", json={"path": "notes.txt"}), 400)
    assert "200" in failed(ines.post("/import", files=[("file", ("a.txt", b"x"))] * 201), 400)
    reader = server.new_user(team="read")
    failed(reader.post(f"{server.url}/v1/spaces/team/import", files=files), 403)


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(server):
    head = f"POST /v1/users/a/import HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN}\r\nContent-Length: 5000000000"
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=20) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.contract
def test_the_pages_chat_fits_a_long_conversation_to_the_model_and_keeps_one_reply(server, ines):
    def turn(**more):
        body = {"session": "s", "message": "User: hi\nAI: hello\n\nI row", "earlier": [], "incognito": False} | more
        return [json.loads(line) for line in ines.post("/chat", json=body).text.splitlines()]

    line = {"text": "word " * 2_000, "at": "2027-01-01T10:00:00Z", "kept": False}
    earlier = [line | {"id": f"m{n}", "speaker": ("user", "assistant")[n % 2]} for n in range(41)]
    before, first = ines.get("/revision").json(), turn(earlier=earlier)
    sent = next(filter(is_chat, server.endpoint.requests))["messages"]
    assert [each["role"] for each in sent] == ["user", "assistant", "user"] and first[-1] == {"done": True}
    server.endpoint.script = manager("NOTHING", "Again.")
    turn(again=first[0]["heard"]["id"])
    kept = ines.get("/chat?session=s").json()["messages"]
    assert [each["text"][-6:] for each in kept] == ["Again.", "\nI row"] and ines.get("/revision").json() != before


@pytest.mark.contract
def test_a_message_on_the_page_is_read_with_its_own_conversation(server, ines):
    server.endpoint.script = adds("User keeps bees")
    ines.post("/learn", json={"text": "I keep bees, you know"})
    ines.post("/messages", json={"session": "s", "messages": [{"speaker": "user", "text": "A name for a kitten?"}]})
    ines.post("/chat", json={"session": "s", "message": "She is mine", "earlier": [], "incognito": False})
    eventually(lambda: ines.jobs()[0]["state"] == "done")
    read = json.dumps(next(filter(is_manager, reversed(server.endpoint.requests))))
    assert "A name for a kitten?" in read and "I keep bees, you know" not in read


PIECES = [
    "<script>",
    "![a](",
    "[a](",
    "http://x",
    ")",
    "```",
    "`",
    "\n",
    "\n\n",
    "> ",
    "- ",
    "1. ",
    "|",
    "|-|",
    "**",
    "a",
    " ",
]


@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
    | st.sampled_from([">" * 5_000, f"![{'*' * 3_000}a{'*' * 3_000}](b)"])
)
def test_any_reply_becomes_a_tree_of_elements_that_load_nothing(text):
    allowed = set("p em strong s code pre a ul ol li blockquote hr table thead tbody tr th td h1 h2".split())
    nodes = json.loads(json.dumps(tree_of(text)))
    for node in nodes:
        if not isinstance(node, str):
            assert node["tag"] in allowed and node.keys() <= {"tag", "children", "href", "start", "style", "language"}
            nodes += node["children"]
