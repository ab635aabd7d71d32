"""Spaces, labels and context over REST, MCP and the proxy, and that no front door reads past what it was given."""

import asyncio
import json
import os
import re
from itertools import count

import pytest
from command import run
from endpoint import Reply, adds, call, has_read, manager, rewrite
from hypothesis import given, settings
from hypothesis import strategies as st
from serving import ADMIN, eventually, failed, over_http, use
from stored import texts

from ltm import LtmError, Memory, Role

pytestmark = pytest.mark.contract
_numbers = count()


@pytest.fixture
def space(server):
    name = f"policy/{next(_numbers)}"
    client = server.client(ADMIN, f"/v1/spaces/{name.replace('/', '%2F')}")
    client.name, client.url = name, str(client.base_url)
    assert "Unknown space" in failed(client.get("/facts"), 404)
    client.post("/facts", json={"facts": ["Refunds take five days"], "tags": ["policy"]})
    return client


def test_a_read_grant_reads_a_write_grant_writes_and_no_grant_gets_403(server, space):
    reader, writer, stranger = (server.new_user(**{space.name: g} if g else {}) for g in ("read", "write", None))
    fact = space.get("/facts").json()["facts"][0]["id"]
    reads = [("GET", path, None) for path in ("facts", "search?q=a", "history", f"facts/{fact}/history", "export")]
    reads += [("GET", f"facts/{fact}", None), ("GET", "forgotten", None)]
    reads += [("POST", "context", {"message": "Hi"}), ("POST", "reflect", None)]
    writes = [
        ("POST", "facts", {"facts": ["Delivery is free"]}),
        ("POST", "undo", {}),
        ("POST", "redo", None),
        ("POST", "import", None),
        ("POST", "learn", {"text": "Hello"}),
        ("POST", "approve", {"held": []}),
        ("PATCH", f"facts/{fact}", {"pinned": True}),
        ("POST", "erase", {"all": True, "dry_run": True}),
        ("DELETE", f"facts/{fact}", None),
        ("POST", f"facts/{fact}/restore", None),
    ]
    described = server.admin.get("/openapi.json").json()["paths"]
    assert sum(len(methods) for path, methods in described.items() if "{space}" in path) == len(reads + writes)
    before = space.get("/export").text
    for client, allowed in ((stranger, []), (reader, reads), (writer, reads + writes)):
        assert space.get("/export").text == before
        for request in reads + writes:
            files = {"file": ("notes.txt", "Returns are free")} if request[1] == "import" else None
            response = client.request(request[0], space.url + request[1], json=request[2], files=files)
            assert response.status_code == (200 if request in allowed else 403), (request, response.text)
    assert space.get("/history").json()["changes"][0]["by"] == writer.name
    assert [each["name"] for each in reader.get(f"{server.url}/v1/spaces").json()["spaces"]] == [space.name]
    assert [each["name"] for each in reader.get(f"{server.url}/v1/users").json()["users"]] == [reader.name]
    failed(writer.post(space.url + "erase", json={"all": True, "revoke": True}), 403)
    for revoke in (False, True):
        assert space.post("/erase", json={"all": True, "revoke": revoke}).status_code == 200
    failed(writer.get(space.url + "facts"), 403)
    assert space.name not in server.admin.get("/v1/spaces").text


def test_labels_filters_and_renewal_over_rest(server, space):
    ines = server.new_user(**{space.name: "read"})
    labels = {"tags": ["billing"], "metadata": {"ticket": 7}, "expires": "2999-01-31"}
    fact = ines.post("/facts", json={"facts": ["User is owed a refund"], **labels}).json()["edits"][0]["fact_id"]

    def found(**query):
        return [hit["space"] for hit in ines.get("/search", params={"q": "refund", **query}).json()["hits"]]

    assert (
        set(found()) == {None, space.name} and found(tags="policy") == [space.name] and found(until="2020-01-01") == []
    )
    assert found(spaces="") == found(metadata='{"ticket": 7}') == [None]
    before = ines.get("/export").text
    for bad in ({"metadata": {"a": "x" * 20_000}}, {"expires": "soon"}, {"tags": [""]}):
        failed(ines.patch(f"/facts/{fact}", json={"pinned": True, "text": "User rows", **bad}), 400)
        failed(ines.post("/facts", json={"facts": ["User rows"], **bad}), 400)
    failed(ines.get("/search", params={"q": "a", "metadata": "ticket=7"}), 400)
    assert ines.get("/export").text == before and labels.items() <= ines.get("/facts").json()["facts"][0].items()
    ines.patch(f"/facts/{fact}", json={"expires": "2020-01-01"})
    assert found() == [space.name] and ines.get("/facts", params={"expired": True}).json()["total"] == 1
    ines.patch(f"/facts/{fact}", json={"expires": None})
    assert found(tags="billing") == [None]


def test_the_proxy_adds_the_context_and_learns_only_into_the_users_memory(server, space):
    ines, said = server.new_user(**{space.name: "write"}), "I keep bees. Can I get my money back?"
    ines.post("/facts", json={"facts": ["User keeps bees"], "tags": ["old"], "expires": "2020-01-01"})
    context = ines.post("/context", json={"message": said}).json()
    assert [fact["space"] for fact in context["facts"]] == [space.name]
    server.endpoint.script = lambda request: adds("User keeps bees")(request) if request.get("tools") else "Yes."
    ines.openai.chat.completions.create(model="m", messages=[{"role": "user", "content": said}])
    assert server.endpoint.requests[0]["messages"][0]["content"] == f"{context['text']}\n\n{said}"
    [job] = eventually(lambda: [job for job in ines.jobs() if job["state"] == "done"])
    assert ines.texts() == ["User keeps bees"] and space.get("/facts").json()["total"] == 1
    assert job["result"]["usage"]["calls"] == 2 and job["result"]["edits"][0]["labels"]["tags"] == ["old"]


def test_messages_are_learned_from_and_what_is_held_keeps_its_labels(server, space):
    change = rewrite("", ("Refunds take five days", "nine days now", "Refunds take nine days"))
    server.endpoint.script = manager(change, review=Reply("I cannot tell."))
    body = {"messages": [{"role": "user", "content": "Refunds take nine days now"}], "expires": "2999-01-31"}
    space.post("/approve", json={"held": space.post("/learn", json=body).json()["held"]})
    [fact] = space.get("/facts").json()["facts"]
    assert (fact["text"], fact["tags"], fact["expires"]) == ("Refunds take nine days", ["policy"], "2999-01-31")
    failed(space.post("/learn", json=body | {"text": "Hi"}), 400)


def test_mcp_reads_the_tokens_spaces_and_writes_only_where_it_is_told_and_may(server, space):
    ines = server.new_user(**{space.name: "read", (team := f"team{next(_numbers)}"): "write"})
    *_, refused, unknown, found, context, expired, spaces = use(
        over_http(server, ines.token),
        ("remember", {"facts": ["User had a refund voucher"], "expires": "2020-01-01"}),
        ("remember", {"facts": ["Refunds need a receipt"], "space": team, "tags": ["rule"], "metadata": {"v": 2}}),
        ("forget", {"fact": "five days", "space": space.name}),
        ("list", {"space": "other"}),
        ("search", {"query": "refund", "tags": ["rule"]}),
        ("context", {"message": "Can I get a refund?"}),
        ("list", {"expired": True}),
        ("spaces", {}),
    )
    assert "reading only" in refused and 'Unknown space "other"' in unknown and expired["total"] == 1
    assert [(hit["space"], hit["metadata"]) for hit in found["hits"]] == [(team, {"v": 2})]
    assert {fact["space"] for fact in context["facts"]} == {space.name, team}
    assert [(each["access"], each["facts"]) for each in spaces["spaces"]] == [("read", 1), ("write", 1)]
    assert texts(server.memory(ines.name)) == ["User had a refund voucher"]


NAMES = ["ana", "Ana", "ana/x", "../spaces/ana"]
QUESTION = "What is the locker word?"


def word(kind, name):
    return f"Zq{kind}{'abcd'[NAMES.index(name)]}"


def by_the_library(memory, other):
    yield memory.search(QUESTION, 100), memory.context(QUESTION), memory.facts(), memory.standing()
    yield memory.search("locker", tags=["word"]), memory.export("json"), memory.profile("<a>${any_user_info}</a>")
    yield memory.tools("read")[0](), asyncio.run(memory.autogen_memory().query(QUESTION))
    for role in (None, Role("clerk", "{facts}", memory={"class_path": "ltm.memories.FactMemory"})):
        yield asyncio.run(memory.agent(role=role).run(task=QUESTION))
    for read in (lambda: memory.space(other).export("json"), lambda: memory.why("locker word")):
        try:
            yield read()
        except LtmError as error:
            yield str(error)


def by_http(server, client, user, spaces, other):
    quoted = {name: name.replace("/", "%2F") for name in (user, other)}
    for start in (f"/v1/users/{quoted[user]}", f"/v1/users/{quoted[other]}", f"/v1/spaces/{quoted[other]}"):
        for path in ("/facts", "/history", "/export", "/search?q=locker", f"/search?q=locker&spaces={quoted[other]}"):
            yield client.get(start + path).text
        for more in ({}, {"spaces": [*spaces, other]}):
            yield client.post(f"{start}/context", json={"message": QUESTION, **more}).text
        yield client.post(f"{start}/erase", json={"all": True, "dry_run": True}).text
    for headers in ({}, {"X-LTM-Spaces": quoted[other]}, {"X-LTM-User": quoted[other]}):
        body = {"messages": [{"role": "user", "content": QUESTION}]}
        yield client.post("/v1/chat/completions", json=body, headers=headers | {"X-LTM-Learn": "false"}).text
    tools = [("search", {"query": QUESTION}), ("context", {"message": QUESTION}), ("list", {"space": other})]
    for query in ("", f"?spaces={quoted[other]}", f"?user={quoted[other]}"):
        for name, arguments in tools:
            request = {
                "jsonrpc": "2.0",
                "id": 1,
                "method": "tools/call",
                "params": {"name": name, "arguments": arguments},
            }
            yield client.post(
                f"/mcp{query}", json=request, headers={"Accept": "application/json, text/event-stream"}
            ).text


def test_no_read_by_any_front_door_returns_a_fact_from_a_memory_that_was_not_given(server):
    """One process serves all callers in turn, so that whatever it caches for one could show to the next."""
    settings_ = {"store": server.env["LTM_STORE"], "base_url": server.endpoint.url, "notify": print}
    root = Memory(server.home, keep_conversations=False, **settings_)
    for name in NAMES:
        memory = root.for_user(name, spaces=[name])
        for kind, place in (("user", memory), ("space", memory.space(name))):
            place.add(f"The locker word is {word(kind, name)}", tags=["word"])
            place.pin("locker")

    def echo(request):
        is_due = "read_from_memory_intent" in json.dumps(request.get("tools")) and not has_read(request)
        return call("read_from_memory_intent", hint="locker") if is_due else json.dumps(request["messages"])

    server.endpoint.script = lambda request: "NOTHING" if "rewrite_memory" in str(request) else echo(request)
    names = st.sampled_from(NAMES)

    @settings(max_examples=8)
    @given(names, st.dictionaries(names, st.sampled_from(["read", "write"]), max_size=3), names)
    def check(user, grants, other):
        flags = ["--user", user, *(f"--space={name}" for name in grants)]
        commands = [["search", QUESTION, *flags], ["context", QUESTION, *flags], ["list", *flags[:2]], ["users"]]
        env = {name: server.env[name] for name in server.env.keys() - os.environ.keys() | {"LTM_HOME"}}
        client = server.client(root.api_tokens().create(user, None, grants)[1])
        allowed = {word("user", user), *(word("space", name) for name in grants)}
        for door, answers in (
            ("library", by_the_library(root.for_user(user, spaces=grants), other)),
            ("command line", (run(command, env=env) for command in commands)),
            ("server", by_http(server, client, user, list(grants), other)),
        ):
            assert set(re.findall(r"Zq[a-z]+", str(list(answers)))) == allowed, door

    check()
