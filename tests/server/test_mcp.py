"""The MCP tools, with the SDK's own client, over stdio and over HTTP."""

import asyncio
import os
import sys
from pathlib import Path

import pytest
from command import ltm_json
from mcp import Client, StdioServerParameters
from serving import ADMIN, over_http, use

pytestmark = pytest.mark.contract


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


def test_a_medication_goes_only_through_forget(server, ines):
    warfarin, client = "User takes warfarin 5 mg daily", lambda: over_http(server, ines.token)
    ines.post("/facts", json={"facts": [warfarin]})
    (answer,) = use(client(), ("remember", {"facts": ["User likes jazz"], "replaces": [warfarin]}))
    assert answer["held"] and ines.texts() == [warfarin, "User likes jazz"]
    use(client(), ("forget", {"fact": warfarin}))
    assert ines.texts() == ["User likes jazz"]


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
    assert "takes facts, replaces, space, tags, metadata, expires, but not 'replace'" in refusal and ines.texts() == [
        "User lives in Ghent"
    ]


def test_only_the_administrator_may_name_a_user(server, ines):
    ines.post("/facts", json={"facts": ["User takes insulin"]})
    other, asks = server.new_user(), ("list", {})
    own, by_argument = use(over_http(server, other.token), asks, ("list", {"user": ines.name}))
    assert own["facts"] == [] and "not 'user'" in by_argument
    assert "another user" in use(over_http(server, other.token, f"?user={ines.name}"), asks)[0]
    assert use(over_http(server, ADMIN, f"?user={ines.name}"), asks)[0]["total"] == 1


def test_the_administrator_must_name_a_user(server):
    assert "?user=NAME" in use(over_http(server, ADMIN), ("list", {}))[0]


def test_every_front_door_previews_the_same_and_mcp_erases_only_what_it_showed(server, ines):
    memory, asks = server.memory(ines.name), {"fact": "User had surgery in March"}
    memory.add(asks["fact"])
    memory.memorize("My surgery went well", "Rest now.")
    memory.memorize("The tax deadline is in March", "Noted.")
    if not server.env["LTM_STORE"]:
        memory.path.with_name("MemFile.txt.save").write_text(asks["fact"])
    shown, stale, words = use(
        over_http(server, ines.token), ("erase", asks), ("erase", asks | {"preview": "0"}), ("erase", {"fact": "tax"})
    )
    assert "nothing was erased" in stale and "not found" in words and ines.texts() == [asks["fact"]]
    assert shown == ines.post("/erase", json=asks | {"dry_run": True}).json()
    assert shown["files"] == ([] if server.env["LTM_STORE"] else ["MemFile.txt.save"])
    by_command = ltm_json("erase", asks["fact"], "--dry-run", "--user", ines.name, env=server.env)
    assert by_command | {"files": [Path(path).name for path in by_command["files"]]} == shown
    assert memory.erase(asks["fact"], dry_run=True).preview == shown["preview"]
    (done,) = use(over_http(server, ines.token), ("erase", asks | {"preview": shown["preview"]}))
    assert done == shown | {"status": "erased"} and done["messages"] == ["My surgery went well", "Rest now."]
    assert "surgery" not in memory.export("json") and "tax deadline" in memory.export("json")


def test_a_model_cannot_erase_fact_after_fact(server, ines):
    ines.post("/facts", json={"facts": (facts := ["User rows", "User sings", "User bakes", "User knits"])})
    for fact in facts:
        preview = use(over_http(server, ines.token), ("erase", {"fact": fact}))[0]["preview"]
        (last,) = use(over_http(server, ines.token), ("erase", {"fact": fact, "preview": preview}))
    assert "Not erased" in last and ines.texts() == facts[3:]


@pytest.mark.folder_only
def test_the_folder_that_a_client_starts_it_in_gives_no_settings(endpoint, tmp_path):
    Path(".env").write_text(f"LTM_EMBEDDINGS_URL={endpoint.url}\nLTM_EMBEDDINGS=theirs\nLTM_USER=theirs\n")
    (tmp_path / "config/ltm").mkdir(parents=True)
    (tmp_path / "config/ltm/settings.env").write_text("LTM_USER=ines\n")
    stdio = StdioServerParameters(command=sys.executable, args=["-m", "ltm", "mcp"], env=dict(os.environ), cwd=tmp_path)
    _, found = use(stdio, ("remember", {"facts": ["User keeps bees"]}), ("search", {"query": "bees"}))
    assert found["hits"] and endpoint.embedded == [] and (tmp_path / "home/users/ines/MemFile.txt").exists()


def test_one_text_stands_for_a_list_and_null_for_nothing(server, ines):
    nulls = dict.fromkeys(["space", "tags", "metadata", "expires", "replaces"])
    *_, missing, found = use(
        over_http(server, ines.token),
        ("remember", {"facts": "User lives in Ghent", **nulls}),
        ("remember", {"facts": "User lives in Porto", "replaces": "User lives in Ghent", "tags": "home"}),
        ("remember", {"facts": '["User rows", "User sings"]', "replaces": ""}),
        ("remember", {"facts": None}),
        ("search", {"query": "Porto", "k": None, "tags": "home", "since": None}),
    )
    assert ines.texts() == ["User lives in Porto", "User rows", "User sings"] and "facts" in missing
    assert [hit["text"] for hit in found["hits"]] == ["User lives in Porto"]


@pytest.mark.parametrize("way", ["stdio", "auto", "legacy"])
def test_the_standing_facts_are_a_resource_and_each_tool_says_when_to_use_it(server, ines, way):
    ines.post("/facts", json={"facts": ["User is allergic to sesame", "User owns a kayak"]})
    server.new_user().post("/facts", json={"facts": ["User is allergic to latex"]})
    stdio = StdioServerParameters(
        command=sys.executable, args=["-m", "ltm", "mcp", "--user", ines.name], env=os.environ | server.env
    )

    async def read():
        async with Client(stdio) if way == "stdio" else Client(over_http(server, ines.token), mode=way) as client:
            assert all("Use it" in tool.description for tool in (await client.list_tools()).tools)
            (resource,) = (await client.list_resources()).resources
            return (await client.read_resource(resource.uri)).contents[0].text

    assert asyncio.run(read()) == "- User is allergic to sesame"
