"""`ltm serve` in a process of its own, in front of a scripted endpoint."""

import asyncio
import os
import re
import time
from itertools import count

import forked
import httpx2
import openai
from endpoint import Endpoint
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from ltm import Memory

ADMIN = "the-administrators-test-token"
_PASSED_ON = ("LTM_CACHE", "LTM_STORE")
_numbers = count()


class Server:
    def __init__(self, folder, *flags, endpoint=None, token=ADMIN, **variables):
        folder.mkdir(exist_ok=True)
        self.home, self.endpoint = folder / "home", endpoint or Endpoint()
        self.log = folder / f"log-{next(_numbers)}.txt"
        env = {k: v for k, v in os.environ.items() if not k.startswith(("LTM_", "OPENAI_")) or k in _PASSED_ON}
        env |= {"LTM_HOME": str(self.home), "OPENAI_BASE_URL": self.endpoint.url, "LTM_MODEL": "pebble-7b"}
        self.env = env | ({"LTM_TOKEN": token} if token else {}) | variables
        output = self.log.with_suffix(".out")
        for path in (output, self.log):
            path.touch()
        self.process = forked.start(["serve", "--port", "0", *flags], self.env, folder, (os.devnull, output, self.log))
        eventually(lambda: "\n" in output.read_text() or not self.process.is_alive())
        assert self.process.is_alive(), self.log.read_text()
        self.greeting = output.read_text().splitlines(True)[0]
        assert "http://" in self.greeting
        self.url = re.search(r"http://[^/]+", self.greeting)[0]
        self.admin = self.client(ADMIN)
        self.health = self.admin.get("/health").status_code

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()
        assert " at\n" not in self.log.read_text(), self.log.read_text()

    def exit_status(self):
        self.process.join(30)
        return self.process.exitcode

    def client(self, token, path=""):
        return httpx2.Client(base_url=self.url + path, headers={"Authorization": f"Bearer {token}"}, timeout=120)

    def new_user(self, **grants):
        """A client, with that user's own token, for the routes under /v1/users/{user}."""
        name = f"user{next(_numbers)}"
        with self.memory(name) as memory:
            _, token = memory.api_tokens().create(name, None, grants)
        client = self.client(token, f"/v1/users/{name}")
        client.name, client.token = name, token
        client.texts = lambda: [fact["text"] for fact in client.get("/facts").json()["facts"]]
        client.jobs = lambda: client.get("/queue").json()["jobs"]
        client.openai = openai.OpenAI(base_url=f"{self.url}/v1", api_key=token, max_retries=0)
        return client

    def memory(self, user):
        return Memory(self.home, user, store=self.env["LTM_STORE"])


def eventually(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def failed(response, status):
    """The message of an error, which must have the one shape."""
    assert response.status_code == status, response.text
    body = response.json()
    assert body["status"] == "failed" and set(body["error"]) == {"type", "message"}
    return body["error"]["message"]


def over_http(server, token, query=""):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60)
    return streamable_http_client(f"{server.url}/mcp{query}", http_client=http)


def use(transport, *calls, **options):
    """Call MCP tools, each given as its name and its arguments. An error comes back as its text."""

    async def run():
        async with Client(transport, **options) as client:
            assert {name for name, _ in calls} <= {tool.name for tool in (await client.list_tools()).tools}
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
            return [result.content[0].text if result.is_error else result.structured_content for result in results]

    return asyncio.run(run())
