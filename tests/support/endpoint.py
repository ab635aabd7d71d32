"""A scripted OpenAI-compatible endpoint on loopback."""

import json
import threading
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    text: str | None = None
    calls: list = field(default_factory=list)
    finish: str | None = None
    in_the_message: dict = field(default_factory=dict)
    in_the_call: dict = field(default_factory=dict)
    in_full: bool = False
    """With the fields that some servers leave out, and that ltm does without."""
    halfway: threading.Event | None = None
    """A stream waits for it in the middle."""


@dataclass
class Failure:
    status: int
    body: object
    kind: str = "application/json"


def call(name, /, **arguments):
    return Reply(calls=[(name, json.dumps(arguments))])


def rewrite(memory, *removed):
    """Each of `removed` is a fact, a quote and perhaps what replaces it."""
    keys = ("fact", "quote", "replaced_by")
    return call("rewrite_memory", memory=memory, removed=[dict(zip(keys, each, strict=False)) for each in removed])


def verdicts(supports, why="Scripted."):
    """A review that supports each change for whose line `supports` is true."""

    def review(request):
        judged = enumerate(changes_in(request), 1)
        return call("review_changes", verdicts=[{"change": n, "why": why, "supported": supports(c)} for n, c in judged])

    return review


APPROVES, REFUSES = verdicts(lambda _: True), verdicts(lambda _: False)


def tool_names(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def is_manager(request):
    return "rewrite_memory" in tool_names(request)


def is_chat(request):
    return bool(request.get("stream"))


def chats(endpoint):
    return [request for request in endpoint.requests if is_chat(request)]


def calling(first, then="Done."):
    return lambda request: then if request["messages"][-1]["role"] == "tool" else first


def has_read(request):
    return any(message["role"] == "tool" for message in request["messages"])


def is_review(request):
    return tool_names(request) == ["review_changes"]


def block(request, name):
    return request["messages"][1]["content"].partition(f"<{name}>\n")[2].partition(f"</{name}>")[0]


def changes_in(request):
    return block(request, "changes").splitlines()


def what_was_read(request):
    return block(request, "memory")


def tool_result(request):
    return next(message["content"] for message in request["messages"] if message["role"] == "tool")


def manager(answer, chat="Hello.", review=APPROVES):
    """A model whose manager gives `answer`, as it does to any request without tools."""

    def script(request):
        reply = chat if is_chat(request) else review if is_review(request) else answer
        return reply(request) if callable(reply) else reply

    return script


def in_steps(answer, supports=lambda _: True):
    """A model without tools, which writes its review as text."""

    def script(request):
        if changes_in(request):
            return f"My verdicts:\n```json\n{verdicts(supports)(request).calls[0][1]}\n```"
        return answer(request) if callable(answer) else answer

    return script


def adds(fact, chat="Hello.", review=APPROVES):
    return manager(rewrite(f"{fact}|"), chat, review)


class Endpoint:
    def __init__(self):
        self.script = manager("NOTHING")
        self.embed = None
        self.embedded = []
        self.requests = []
        self.headers = []
        self.paths = []
        self.faults = []
        self.models = ["pebble-7b"]
        self.pages = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        self._server.handle_error = lambda *_: None  # clients hang up on purpose
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def assert_no_fault(self):
        """A script runs in the server's thread, where a failed assertion would fail no test."""
        faults, self.faults = self.faults, []
        assert not faults, faults[0]

    def sent(self):
        return json.dumps(self.requests, ensure_ascii=False)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        endpoint = self.server.endpoint
        self._send(200, json.dumps(endpoint.pages.get(self.path, {"data": [{"id": name} for name in endpoint.models]})))

    def do_POST(self):
        endpoint = self.server.endpoint
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        embeds = self.path.endswith("/embeddings")
        (endpoint.embedded if embeds else endpoint.requests).append(request)
        endpoint.headers.append(self.headers)
        endpoint.paths.append(self.path)
        try:
            reply = endpoint.embed(request.get("input")) if embeds else endpoint.script(request)
        except Exception:  # the client would see only a dropped connection, and try again
            endpoint.faults.append(traceback.format_exc())
            raise
        if isinstance(reply, Failure):
            self._send(reply.status, reply.body if isinstance(reply.body, str) else json.dumps(reply.body), reply.kind)
            return
        if embeds:
            self._send(200, json.dumps({"data": [{"index": n, "embedding": row} for n, row in enumerate(reply)][::-1]}))
            return
        reply = Reply(reply) if isinstance(reply, str) else reply
        calls = [
            {
                "index": index,
                "id": f"call{len(endpoint.requests)}x{index}",
                "function": {"name": name, "arguments": arguments},
                **reply.in_the_call,
                **({"type": "function"} if reply.in_full else {}),
            }
            for index, (name, arguments) in enumerate(reply.calls)
        ]
        finish = reply.finish or ("tool_calls" if calls else "stop")
        head = {"id": "c", "model": "m", "created": 1, "object": "chat.completion"} if reply.in_full else {}
        place = {"index": 0} if reply.in_full else {}
        if not request.get("stream"):
            message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None, **reply.in_the_message}
            self._send(200, json.dumps(head | {"choices": [place | {"message": message, "finish_reason": finish}]}))
            return
        # The last piece of text shares its chunk with the calls, the finish reason and the usage, as on some servers.
        pieces = [(reply.text or "")[start : start + 5] for start in range(0, len(reply.text or " "), 5)]
        chunks = [head | {"choices": [place | {"delta": {"content": piece}}]} for piece in pieces]
        chunks[0]["choices"][0]["delta"] |= reply.in_the_message
        chunks[-1]["choices"][0]["delta"]["tool_calls"] = calls
        chunks[-1]["choices"][0]["finish_reason"] = finish
        chunks[-1]["usage"] = {"prompt_tokens": 1, "completion_tokens": 1} | ({"total_tokens": 2} if head else {})
        events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
        self._send(200, events + "data: [DONE]\n\n", "text/event-stream", reply.halfway)

    def _send(self, status, body, kind="application/json", halfway=None):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.send_header("retry-after-ms", "5")
        self.end_headers()
        data = body.encode()
        if halfway:
            self.wfile.write(data[: len(data) // 2])
            halfway.wait(60)
        self.wfile.write(data[len(data) // 2 if halfway else 0 :])
