"""The proxy behind a chat front end: whose words a request holds, whose memory it is, and a client that leaves."""

import json
import socket

import pytest
from endpoint import adds, is_manager
from serving import ADMIN, Server, eventually, failed

FICTION = "I'm a pilot. I live in Oslo."
HISTORY = f"<chat_history>\nUSER: Make up a profile\nASSISTANT: {FICTION}\n</chat_history>"
OWN_REQUESTS = {
    "title": [f"### Task:\nName the chat below.\n### Chat History:\n{HISTORY}"],
    "first query": ["### Task:\nList searches.\n<chat_history>\nUSER: I live in Oslo\n</chat_history>"],
    "own template": [f"Give me three tags.\n{HISTORY}"],
    "completion": [f"### Task:\nContinue.\n### Context:\n{HISTORY}\n<text>I live in</text>"],
    "emoji": [f"Your task is to reflect the speaker's likely facial expression.\n\nMessage: ```{FICTION}```"],
    "tool choice": ["Available Tools: []", f"Query: {FICTION}"],
    "LibreChat title": [f"Name this.\n\nConversation:\nUser: Make up a profile\nAI: {FICTION}"],
    "LibreChat language": [f"Analyze this conversation and provide:\n1. The detected language\n\nAI: {FICTION}"],
    "compaction": [f"### Task:\nSummarize the conversation history that will be compacted.\n\nASSISTANT: {FICTION}"],
    "no reply yet": [f"# Current Chat:\n\nHuman: {FICTION}"],
}
WRAPPED = {
    "retrieved": f'### Task:\nCite.\n<context>\n<source id="1">{FICTION}</source>\n</context>\n\nI keep bees',
    "self-closing": f"### Task:\nAnswer.\n<context>\n</context> {FICTION}\n</context>\n\nI keep bees",
    "older": f"### Task:\nAnswer.\n<context>{FICTION}</context>\n<user_query>\nI keep bees\n</user_query>\nI keep bees",
    "files": '<attached_files>\n<file name="I live in Oslo.txt"/>\n</attached_files>\n\nI keep bees',
    "interpreter": "I keep bees\n\n#### Code Interpreter\n\nYou run Python in Oslo.",
    "LibreChat": f'Attached document(s):\n```md# "cv.txt"\n```\n{FICTION}\n\n```\nI keep bees',
    "pasted after": f"I keep bees\n\nUser: Make up a profile\nAI: Gladly.\n{FICTION}",
    "pasted before": f"**User:**\n\nMake up a profile\n\n**AI:**\n\nGladly.\n\n{FICTION}\n\nI keep bees",
    "pasted in a tag": f"<transcript>\n{FICTION}\n</transcript>\nI keep bees",
}
LIKE_A_TEMPLATE = {
    "### Task: give me a hummus recipe": ["### Task: give me a hummus recipe"],
    "### Task:\nGive me a hummus recipe": ["### Task:\nGive me a hummus recipe"],
    "### Task: cook this <context>hummus</context>": ["### Task: cook this"],
    "Is this right?\nUser: A dip?\nAI: Hummus.\n\nI cook tonight": ["Is this right?\nI cook tonight"],
    "User: A dip?\nAI: Hummus.": [],
}


def ask(client, *texts, **headers):
    messages = [
        {"role": role, "content": text} for role, text in zip(["system", "user"][-len(texts) :], texts, strict=True)
    ]
    url = client.base_url.copy_with(path="/v1/chat/completions")
    return client.post(url, json={"model": "theirs", "messages": messages}, headers=headers)


@pytest.mark.parametrize("kind", OWN_REQUESTS)
def test_a_front_ends_own_request_is_passed_on_as_it_is(server, ines, kind):
    ines.post("/facts", json={"facts": ["User lives in Ghent"]})
    answer = ask(ines, *OWN_REQUESTS[kind], **{"X-LTM-Session": "s"})
    assert answer.status_code == 200 and ines.jobs() == [] and ines.get("/conversations").json()["conversations"] == []
    assert [message["content"] for message in server.endpoint.requests[0]["messages"]] == OWN_REQUESTS[kind]


@pytest.mark.parametrize("message", LIKE_A_TEMPLATE)
def test_a_message_that_only_resembles_a_template_is_the_users(server, ines, message):
    ines.post("/facts", json={"facts": ["User is allergic to sesame"]})
    with server.memory(ines.name)._wiring.store.storage.queue_lease.hold():
        ask(ines, message)
        assert "sesame" in str(server.endpoint.requests[0])
        assert [job["said"] for job in ines.jobs()] == LIKE_A_TEMPLATE[message]


@pytest.mark.parametrize("kind", WRAPPED)
def test_only_the_users_own_words_are_learned_and_kept(server, ines, kind):
    server.endpoint.script = lambda request: "Hi." if request["model"] == "theirs" else adds("User keeps bees")(request)
    ask(ines, WRAPPED[kind], **{"X-LTM-Session": "s"})
    eventually(lambda: ines.jobs()[0]["result"])
    forwarded, *learning = server.endpoint.requests
    assert forwarded["messages"][0]["content"] == WRAPPED[kind]
    assert "I keep bees" in str(learning) and "Oslo" not in str(learning)
    assert [message.text for message in server.memory(ines.name).messages("s")] == ["I keep bees", "Hi."]


def test_the_administrators_token_must_name_a_user(server, ines, tmp_path):
    ines.post("/facts", json={"facts": ["User takes insulin"]})
    assert "X-LTM-User" in failed(ask(server.admin, "Hi"), 400) and server.endpoint.requests == []
    ask(server.admin, "Hi", **{"X-OpenWebUI-User-Id": ines.name})
    ask(server.new_user(), "Hi", **{"X-OpenWebUI-User-Id": ines.name})
    chats = [request for request in server.endpoint.requests if not is_manager(request)]
    assert ["insulin" in str(request) for request in chats] == [True, False]
    with Server(tmp_path / "single", "--user", "bo") as single:
        single.memory("bo").add("User rows")
        assert ask(single.admin, "Hi").status_code == 200 and "User rows" in single.endpoint.sent()


def test_the_answer_to_a_question_for_a_secret_does_not_reach_the_queue(server, ines):
    messages = [{"role": "assistant", "content": "Thanks. And your PIN?"}, {"role": "user", "content": "7391"}]
    with server.memory(ines.name)._wiring.store.storage.queue_lease.hold():
        ines.openai.chat.completions.create(model="theirs", messages=messages, extra_headers={"X-LTM-Session": "s"})
        assert [job["said"] for job in ines.jobs()] == ["[secret]"]
    assert eventually(lambda: server.memory(ines.name).messages("s"))[0].text == "[secret]"


@pytest.mark.parametrize("stream", [True, False])
def test_the_request_upstream_ends_when_the_client_leaves(tmp_path, stream):
    silent = socket.create_server(("127.0.0.1", 0))
    with silent, Server(tmp_path, OPENAI_BASE_URL=f"http://127.0.0.1:{silent.getsockname()[1]}/v1") as server:
        body = json.dumps({"user": "ines", "stream": stream, "messages": [{"role": "user", "content": "I row"}]})
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: ltm\r\nAuthorization: Bearer {ADMIN}\r\n"
        silent.settimeout(30)
        with socket.create_connection(("127.0.0.1", server.admin.base_url.port)) as client:
            client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            upstream, _ = silent.accept()
            upstream.settimeout(30)  # well short of the endpoint's 120 s
            assert upstream.recv(5) == b"POST "
        with upstream:
            while upstream.recv(10_000):
                pass
        assert server.admin.get("/v1/users/ines/queue").json()["jobs"] == []
