"""The tokens that a chat turn sends, as memory grows.

    python benchmarks/prompt_size.py [FACTS ...]

The chat runs against a stub on loopback that answers "OK", once as for a model that calls tools and once as for a small
one. Each turn is a new conversation. Tokens are the embedded model's, and include what the manager is sent.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import ClassVar

import datasets
import systems

from ltm import Memory
from ltm.models.embeddings.runtime import open_tokenizer
from ltm.settings import EMBEDDED_MODEL

TURNS = 40


class Stub(BaseHTTPRequestHandler):
    sent: ClassVar[list[str]] = []

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.sent.extend(str(message.get("content") or "") for message in request["messages"])
        self.sent.append(json.dumps(request.get("tools", "")))
        message = {"content": "OK" if request.get("stream") else "NOTHING"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

    def log_message(self, *_: object) -> None:
        pass


def serve_stub() -> str:
    server = HTTPServer(("127.0.0.1", 0), Stub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", type=int, nargs="*", default=[1_000, 100_000], metavar="FACTS")
    sizes = sorted(parser.parse_args().sizes)
    url = serve_stub()
    rows: dict[str, list[str]] = {"rewrite": [], "steps": [], "all facts, as AutoGen's `ListMemory` sends them": []}
    with tempfile.TemporaryDirectory() as folder:
        files = Memory(folder, store="").models._hub.fetch(EMBEDDED_MODEL, ["tokenizer.json"], "a tokenizer")
        tokenize = open_tokenizer(files["tokenizer.json"])
        for size in sizes:
            facts = ["User's name is Rain", "User is allergic to sesame", *datasets.made_up_facts(size - 2)]
            Memory(folder, store="").add(facts)
            *strategies, everything = rows
            for strategy in strategies:
                memory = Memory(
                    folder, store="", base_url=url, model="stub", strategy=strategy, keep_conversations=False
                )
                counts = []
                for question in datasets.made_up_questions(TURNS):
                    Stub.sent.clear()
                    asyncio.run(memory.agent().run(task=question))
                    counts.append(sum(len(tokenize(text)) for text in Stub.sent))
                rows[strategy].append(f"{statistics.mean(counts):,.0f}")
            rows[everything].append(f"{sum(len(tokenize(fact)) for fact in facts):,}")
    systems.print_table(
        ["mean tokens a turn", *(f"{size:,} facts" for size in sizes)], [[k, *v] for k, v in rows.items()]
    )


if __name__ == "__main__":
    main()
