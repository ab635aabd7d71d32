"""The MCP tools, with the SDK's own client, over stdio and over HTTP."""

import asyncio
import os
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from serving import ADMIN

pytestmark = pytest.mark.contract


def over_http(server, token, query=""):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60)
    return streamable_http_client(f"{server.url}/mcp{query}", http_client=http)


def use(transport, *calls, **options):
    async def run():
        async with Client(transport, **options) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == {"remember", "search", "list", "forget"}
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
            return [result.content[0].text if result.is_error else result.structured_content for result in results]

    return asyncio.run(run())


@pytest.mark.parametrize("way", ["stdio", "auto", "legacy"])
def test_remember_search_list_and_forget(server, ines, way):
    stdio = StdioServerParameters(
        command=sys.executable, args=["-m", "ltm", "mcp", "--user", ines.name], env=os.environ | server.env
    )
    saved, known, secret, found, replaced, forgotten, missing, listed = use(
        stdio if way == "stdio" else over_http(server, ines.token),
        ("remember", {"facts": ["User is allergic to sesame", "User lives in Ghent"]}),
        ("remember", {"facts": ["User lives in Ghent"]}),
        ("remember", {"facts": ["User's password is hunter2x9!"]}),
        ("search", {"query": "Which snacks are unsafe for me?"}),
        ("remember", {"facts": ["User lives in Porto"], "replaces": ["User lives in Ghent"]}),
        ("forget", {"fact": "sesame"}),
        ("forget", {"fact": "kayak"}),
        ("list", {}),
        **({} if way == "stdio" else {"mode": way}),
    )
    assert [each["status"] for each in (saved, known, secret)] == ["saved", "already known", "nothing to save"]
    assert "secret" in secret["notes"][0] and found["hits"][0]["text"] == "User is allergic to sesame"
    assert replaced["edits"][0]["before"] == "User lives in Ghent" and forgotten["status"] == "saved"
    assert "not found" in missing and [fact["text"] for fact in listed["facts"]] == ["User lives in Porto"]
    assert {change.by for change in server.memory(ines.name).history()} == {"mcp"} and not server.endpoint.requests


def test_a_model_cannot_empty_the_memory(server, ines):
    stamps = [f"User owns stamp {number}" for number in range(5)]
    ines.post("/facts", json={"facts": ["User is allergic to sesame", *stamps]})
    in_passing = ("remember", {"facts": ["User rows"], "replaces": ["User is allergic to sesame"]})
    bare = ("remember", {"facts": [], "replaces": stamps[:1]})
    calls = (in_passing, bare, *(("forget", {"fact": each}) for each in stamps))
    first, second, *_, last = use(over_http(server, ines.token), *calls)
    assert first["held"] and "use `forget`" in second and "Not removed" in last
    assert ines.texts() == ["User is allergic to sesame", *stamps[3:], "User rows"]


def test_a_misspelt_argument_is_refused_and_nothing_is_saved(server, ines):
    ines.post("/facts", json={"facts": ["User lives in Ghent"]})
    misspelt = ("remember", {"facts": ["User lives in Porto"], "replace": ["User lives in Ghent"]})
    (refusal,) = use(over_http(server, ines.token), misspelt)
    assert "takes facts, replaces, but not 'replace'" in refusal and ines.texts() == ["User lives in Ghent"]


def test_only_the_administrator_may_name_a_user(server, ines):
    ines.post("/facts", json={"facts": ["User takes insulin"]})
    other, asks = server.new_user(), ("list", {})
    own, by_argument = use(over_http(server, other.token), asks, ("list", {"user": ines.name}))
    assert own["facts"] == [] and "not 'user'" in by_argument
    assert "another user" in use(over_http(server, other.token, f"?user={ines.name}"), asks)[0]
    assert use(over_http(server, ADMIN, f"?user={ines.name}"), asks)[0]["total"] == 1
