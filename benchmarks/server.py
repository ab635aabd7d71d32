"""The server under load, on loopback: errors, lost and leaked facts, memory, throughput, and the proxy's delay.

    python benchmarks/server.py [--users 1000] [--seconds 60]

Each user has 200 facts and a token of their own. 32 clients mix nine searches to one add; every added fact names its
owner, and a third of the searches look for such facts. Each user's index is loaded before the clock starts, for the
library too. The clients run on the same machine. It ends with a SIGTERM in the middle of a stream of adds. Linux only.
"""

import argparse
import asyncio
import itertools
import json
import random
import re
import shutil
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import datasets
import systems
from served import Client, Served

from ltm import Memory

FACTS, CLIENTS = 200, 32
QUESTIONS = [*datasets.made_up_questions(2_000), *["Which locker do I have at the gym?"] * 1_000]
_numbers = itertools.count()


class Model(BaseHTTPRequestHandler):
    """Notes when a request arrives. Learning from one sentence takes it 20 s."""

    arrived = 0.0
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        Model.arrived = time.perf_counter()
        time.sleep(20 if "I row" in str(request) and "tools" in request else 0)
        body = b'{"choices": [{"message": {"content": "OK"}, "finish_reason": "stop"}]}'
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def log_message(self, format: str, *args: object) -> None:
        pass


def own_fact(user: str) -> str:
    return f"User has locker {next(_numbers)} at the gym, as member {user}"


def set_up(root: Memory, users: list[str]) -> dict[str, str]:
    """All but one fact of each user are copies, which saves embedding them again."""
    template = root.for_user("template")
    template.add(datasets.made_up_facts(FACTS - 1))
    template.search("anything")
    for user in users:
        shutil.copytree(template.path.parent, root.for_user(user).path.parent)
        root.for_user(user).add(own_fact(user))
    return {user: root.api_tokens().create(user, None)[1] for user in users}


def library_rates(root: Memory, users: list[str], seconds: float) -> tuple[float, float]:
    """Searches a second, in the same mix and with no adds, each from the better of one thread and two."""
    memories = [root.for_user(user) for user in users]
    for memory in memories:
        memory.search(QUESTIONS[0])

    def search(share_of_adds: float) -> int:
        chance, end, done = random.Random(next(_numbers)), time.monotonic() + seconds, 0
        while time.monotonic() < end:
            memory = chance.choice(memories)
            if chance.random() < share_of_adds:
                memory.add(own_fact(memory.user))
            else:
                memory.search(chance.choice(QUESTIONS))
                done += 1
        return done

    with ThreadPoolExecutor(2) as pool:
        mixed, pure = (max(sum(pool.map(search, [adds] * threads)) for threads in (1, 2)) for adds in (0.1, 0))
    return mixed / seconds, pure / seconds


class Load:
    def __init__(self, port: int, tokens: dict[str, str]) -> None:
        self.port, self.tokens, self.users = port, tokens, list(tokens)
        self.counts: Counter[str] = Counter()
        self.acknowledged: list[tuple[str, str]] = []

    async def search(self, client: Client, user: str, question: str) -> float:
        started = time.perf_counter()
        status, body = await client.call("GET", f"/v1/users/{user}/search?q={quote(question)}", None, self.tokens[user])
        owners = re.findall(r"as member (\w+)", " ".join(hit["text"] for hit in body["hits"])) if status == 200 else []
        self.counts.update(errors=status != 200, owned=len(owners), leaked=sum(owner != user for owner in owners))
        return 1000 * (time.perf_counter() - started)

    async def add(self, client: Client, user: str) -> None:
        fact = own_fact(user)
        status, _ = await client.call("POST", f"/v1/users/{user}/facts", {"facts": [fact]}, self.tokens[user])
        self.acknowledged += [(user, fact)] if status == 200 else []
        self.counts.update(errors=status != 200)

    async def run(self, seconds: float, share_of_adds: float) -> list[float]:
        """The time of each search, in ms."""
        end, times = time.monotonic() + seconds, []

        async def one_client(chance: random.Random) -> None:
            client = Client(self.port)
            while time.monotonic() < end:
                if chance.random() < share_of_adds:
                    await self.add(client, chance.choice(self.users))
                else:
                    times.append(await self.search(client, chance.choice(self.users), chance.choice(QUESTIONS)))

        await asyncio.gather(*(one_client(random.Random(next(_numbers))) for _ in range(CLIENTS)))
        return times

    async def one_by_one(self, users: list[str]) -> float:
        client = Client(self.port)
        return statistics.median([await self.search(client, user, QUESTIONS[n]) for n, user in enumerate(users)])


async def proxy_delay(load: Load, memory: Memory) -> tuple[float, float]:
    """From the client's first byte to the endpoint's having the request, beside one search in the library."""
    client, delays, searches = Client(load.port), [], []
    for question in QUESTIONS[:200]:
        body = {"messages": [{"role": "user", "content": question}]}
        started = time.perf_counter()
        await client.call("POST", "/v1/chat/completions", body, load.tokens[memory.user])
        delays.append(Model.arrived - started)
        await asyncio.sleep(0.05)  # for the queue
        started = time.perf_counter()
        memory.search(question)
        searches.append(time.perf_counter() - started)
    return 1000 * statistics.median(delays), 1000 * statistics.median(searches)


async def measure(home: Path, count: int, seconds: float) -> list[tuple[str, object]]:
    root, users = Memory(home, store=""), [f"user{number}" for number in range(count)]
    tokens = set_up(root, users)
    mixed, pure = library_rates(root, users, seconds / 4)
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    server = Served(
        "--home", str(home), "--store=", "--base-url", f"http://127.0.0.1:{model.server_port}/v1", "--model", "stub"
    )
    try:
        load = Load(server.port, tokens)
        cold, warm = await load.one_by_one(users), await load.one_by_one(users[:200])
        times = await load.run(seconds, 0.1)
        adds, peak = len(load.acknowledged), server.peak_megabytes()
        only_searches = len(await load.run(seconds / 4, 0)) / (seconds / 4)
        delay, search = await proxy_delay(load, root.for_user(users[-1]))
        learning = [Client(server.port).call("POST", f"/v1/users/{u}/learn", {"text": "I row"}) for u in users[:50]]
        waiting = asyncio.gather(*learning)
        await asyncio.sleep(5)
        beside_slow_calls = await load.one_by_one(users[:200])
        await waiting
        counts = load.counts.copy()
        asyncio.get_running_loop().call_later(1, server.process.terminate)
        await load.run(2, 1)
        status = server.process.wait()
    finally:
        server.process.kill()
    kept = {user: {fact.text for fact in root.for_user(user).facts()} for user in users}
    lost = sum(fact not in kept[user] for user, fact in load.acknowledged)
    median, slowest = statistics.quantiles(times, n=100)[49::49]
    return [
        ("searches and adds in the mix", f"{len(times):,} and {adds:,}"),
        ("errors", counts["errors"]),
        ("leaked, of hits that name an owner", f"{counts['leaked']} of {counts['owned']:,}"),
        ("lost, of acknowledged adds", f"{lost} of {len(load.acknowledged):,}"),
        ("exit status after SIGTERM", status),
        ("peak memory, MB", peak),
        ("searches a second: in the mix; with no adds", f"{len(times) / seconds:.0f}; {only_searches:.0f}"),
        ("searches a second in the library: in the mix; with no adds", f"{mixed:.0f}; {pure:.0f}"),
        ("a search in the mix, ms: median; 99th percentile", f"{median:.0f}; {slowest:.0f}"),
        ("a search alone, ms: a user's first; later", f"{cold:.1f}; {warm:.1f}"),
        ("a search beside 50 slow model calls, ms", f"{beside_slow_calls:.1f}"),
        ("the proxy until it has forwarded, ms; a search in the library", f"{delay:.1f}; {search:.1f}"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=1_000)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        systems.print_table(["measure", "result"], asyncio.run(measure(Path(folder), options.users, options.seconds)))


if __name__ == "__main__":
    main()
