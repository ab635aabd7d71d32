"""The PostgreSQL store: two servers under faults, one user's search as the database grows, and recall.

    python benchmarks/postgres.py [--users 5000] [--locomo FILE] [--prefeval FILE]

It starts a database of its own, with PostgreSQL's default settings; initdb and pgvector must be on the PATH.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import datasets
import systems
from cluster import Cluster, run_sql
from served import Client, Served

from ltm import Memory
from ltm.memory_store.backends.dump import COLUMNS

Figures = list[tuple[str, object]]
FACTS, CLIENTS, SHARED_USERS, SECONDS = 200, 16, 8, 60
_numbers = itertools.count(10_000)


class Model(BaseHTTPRequestHandler):
    """A manager that words a fact differently each time, so that a message which is learned twice shows."""

    verbs = itertools.cycle(["has", "has the", "has a"])

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message: dict[str, object] = {"content": "OK"}
        said = re.findall(r"I have ticket (\d+)", str(request["messages"]))
        if "tools" in request and said:
            time.sleep(0.15)
            name = request["tools"][-1]["function"]["name"]
            answers = {
                "rewrite_memory": {"memory": f"User {next(self.verbs)} ticket {said[-1]}"},
                "review_changes": {"verdicts": [{"change": 1, "supported": True}]},
            }
            call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(answers[name])}}
            message = {"content": None, "tool_calls": [call]}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def log_message(self, format: str, *args: object) -> None:
        pass


async def write(servers: list[Served], acknowledged: list[tuple[str, int, bool]], statuses: Counter[int]) -> None:
    """Adds, and now and then a chat message for the queue. A failed add is sent again, to either server."""
    end, chance, clients = time.monotonic() + SECONDS, random.Random(next(_numbers)), [Client(s.port) for s in servers]
    while time.monotonic() < end:
        user, number, is_chat = f"user{chance.randrange(SHARED_USERS)}", next(_numbers), chance.random() < 0.03
        chat = {"user": user, "messages": [{"role": "user", "content": f"I have ticket {number}"}]}
        add = {"facts": [f"User has ticket {number}"]}
        path, body = ("/v1/chat/completions", chat) if is_chat else (f"/v1/users/{user}/facts", add)
        while True:
            status, _ = await chance.choice(clients).call("POST", path, body)
            statuses[status] += 1
            await asyncio.sleep(0.1)
            if status == 200 or is_chat:
                break
        acknowledged += [(user, number, is_chat)] if status == 200 else []


async def found_on_the_other(servers: list[Served], tries: int) -> int:
    clients, found = [Client(server.port) for server in servers], 0
    for turn in range(tries):
        fact = f"User has locker {next(_numbers)}"
        await clients[turn % 2].call("POST", "/v1/users/reader/facts", {"facts": [fact]})
        _, body = await clients[1 - turn % 2].call("GET", f"/v1/users/reader/search?q=locker+{fact.split()[-1]}")
        found += fact in [hit["text"] for hit in body["hits"]]
    return found


async def under_faults(cluster: Cluster) -> Figures:
    url, model = cluster.new_database(), ThreadingHTTPServer(("127.0.0.1", 0), Model)
    model.handle_error = lambda *_: None  # type: ignore[method-assign]  # the killed server hangs up
    threading.Thread(target=model.serve_forever, daemon=True).start()
    flags = ["--store", url, "--base-url", f"http://127.0.0.1:{model.server_port}/v1", "--model", "stub"]
    servers = [Served(*flags), Served(*flags)]
    acknowledged: list[tuple[str, int, bool]] = []
    statuses: Counter[int] = Counter()
    try:
        found = await found_on_the_other(servers, 200)
        writing = asyncio.gather(*(write(servers, acknowledged, statuses) for _ in range(CLIENTS)))
        for fault in (cluster.crash, servers[0].process.kill, cluster.crash):
            await asyncio.sleep(SECONDS / 5)
            await asyncio.to_thread(fault)
            if fault == cluster.crash:
                await asyncio.sleep(2)
                await asyncio.to_thread(cluster.start)
        await writing
        end = time.monotonic() + 300
        while run_sql(url, "SELECT 1 FROM ltm.all_jobs WHERE state = 'waiting'") and time.monotonic() < end:
            await asyncio.sleep(1)
    finally:
        for server in servers:
            server.process.kill()
    with Memory(store=url) as root:
        memories = [root.for_user(f"user{number}") for number in range(SHARED_USERS)]
        kept = {(memory.user, int(fact.text.split()[-1])) for memory in memories for fact in memory.facts()}
        edits = (edit.after for memory in memories for change in memory.history() for edit in change.edits)
        written = Counter(text.split()[-1] for text in edits if text)
    chats = sum(is_chat for *_, is_chat in acknowledged)
    return [
        ("writes found by the next search on the other server", f"{found} of 200"),
        ("acknowledged under faults: adds; chat messages", f"{len(acknowledged) - chats:,}; {chats}"),
        ("lost; doubled", f"{sum(a[:2] not in kept for a in acknowledged)}; {sum(n > 1 for n in written.values())}"),
        ("answers by status (0: no server)", dict(statuses)),
    ]


def filled(cluster: Cluster, users: int) -> str:
    """Every user is a copy of one, with the rows of all users mixed as they are after years of use."""
    url = cluster.new_database()
    with Memory(store=url, user="user0") as first:
        for fact in datasets.made_up_facts(FACTS):
            first.add(fact)
        first.search("anything")
    state = "revision, message_revision, last_change"
    numbered = f"ltm.users, generate_series(1, {users - 1}) n"
    run_sql(url, f"INSERT INTO ltm.users (name, {state}) SELECT 'user' || n, {state} FROM {numbered}")
    copied = {name: COLUMNS[name] for name in ("changes", "edits")}
    copied |= {"models": ("id, name, fingerprint", "id"), "vectors": ("model, key, passage, vector", "key")}
    for table, (columns, order) in copied.items():
        rows = f"SELECT copy, {columns} FROM ltm.all_{table}, (SELECT id FROM ltm.users WHERE id > 1) users (copy)"
        run_sql(url, f"INSERT INTO ltm.all_{table} (owner, {columns}) OVERRIDING SYSTEM VALUE {rows} ORDER BY {order}")
    run_sql(url, "VACUUM ANALYZE")
    run_sql(url, "CHECKPOINT")
    return url


def as_it_grows(cluster: Cluster, users: int) -> Figures:
    """The two databases take turns, so that the machine's mood is the same for both."""
    urls = {count: filled(cluster, count) for count in (50, users)}
    roots = {count: Memory(store=url) for count, url in urls.items()}
    times: dict[str, dict[int, list[float]]] = {}

    def timed(name: str, count: int, call: Callable[[], object]) -> None:
        started = time.perf_counter()
        call()
        times.setdefault(name, {}).setdefault(count, []).append(1000 * (time.perf_counter() - started))

    for question, (count, root) in itertools.product(datasets.made_up_questions(300), roots.items()):
        memory = root.for_user(f"user{random.randrange(count)}")
        timed("a user's first search on a server", count, partial(memory.search, "What food do I like?"))
        timed("a later search", count, partial(memory.search, question))
        timed("an add", count, partial(memory.add, f"User has ticket {next(_numbers)}"))
        memory.forget(memory.facts()[-1].id)
    [(size,)] = run_sql(urls[users], "SELECT pg_database_size(current_database())")
    sizes = " and ".join(f"{count * FACTS:,}" for count in urls)
    medians = {name: [f"{statistics.median(each):.1f}" for each in taken.values()] for name, taken in times.items()}
    timings: Figures = [(f"{name}, median ms at {sizes} facts", "; ".join(both)) for name, both in medians.items()]
    return [*timings, ("size of the larger database, MB", size // 10**6)]


def recall(cluster: Cluster, flags: list[str]) -> Figures:
    command = [sys.executable, str(Path(__file__).with_name("recall.py")), "--system", "ltm", *flags]
    in_folder, in_database = (
        json.loads(subprocess.check_output(command, env=os.environ | {"BENCHMARK_STORE": store}))
        for store in ("", cluster.new_database())
    )
    return [(f"{name}: in a folder; in PostgreSQL", f"{in_folder[name]}; {in_database[name]}") for name in in_folder]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=5_000)
    for name in ("--locomo", "--prefeval"):
        parser.add_argument(name, metavar="FILE")
    options = parser.parse_args()
    data = [f"--{name}={path}" for name in ("locomo", "prefeval") if (path := getattr(options, name))]
    with Cluster() as cluster:
        figures = asyncio.run(under_faults(cluster)) + as_it_grows(cluster, options.users)
        systems.print_table(["measure", "result"], figures + (recall(cluster, data) if data else []))


if __name__ == "__main__":
    main()
