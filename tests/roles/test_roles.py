"""Roles: loading them, what each may do, and several in one team."""

import asyncio
import json
import os
import threading
from pathlib import Path

import pytest
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken
from command import ltm, ltm_json, ltm_process
from endpoint import Endpoint, Reply, adds, call, has_read, is_chat, is_manager, manager, tool_names
from stored import all_bytes, texts

from ltm import InvalidInputError, Memory, Role


def role_file(text, name="chef.yaml"):
    Path("roles").mkdir(exist_ok=True)
    Path("roles", name).write_text(text)


def calls_once(reply):
    return manager("NOTHING", lambda request: "Done." if has_read(request) else reply)


def results(endpoint):
    return [message["content"] for message in endpoint.requests[-1]["messages"] if message["role"] == "tool"]


@pytest.mark.parametrize(("access", "reads", "writes"), [("none", 0, 0), ("read", 1, 0), ("write", 1, 1)])
def test_access_is_enforced_whatever_the_model_calls(endpoint, memory, home, access, reads, writes):
    memory.add("User is allergic to sesame")
    role_file(f"prompt: You are a chef.\naccess: {access}")
    tries = [
        ("read_from_memory_intent", "{}"),
        ("write_to_memory_intent", '{"memories": ["User keeps bees"]}'),
        ("propose_to_memory", '{"memories": ["Lesson: salt early"]}'),
    ]
    endpoint.script = adds("User keeps bees", lambda request: "Done." if has_read(request) else Reply(calls=tries))
    ltm("chat", "--roles", "roles", "--role", "chef", stdin="I keep bees\n")
    assert endpoint.requests[0]["messages"][0]["content"].startswith("You are a chef.")
    assert ("sesame" in endpoint.sent()) == reads and any(map(has_read, endpoint.requests))
    assert texts(memory)[1:] == ["User keeps bees", "Lesson: salt early"] * writes
    assert [(change.origin, change.by) for change in memory.history()[1:]] == [
        ("turn", "chef"),
        ("role", "chef"),
    ] * writes
    assert writes or not (memory.conversations() or b"bees" in all_bytes(home))


def test_a_role_removes_only_what_it_names_and_keeps_no_secret(endpoint, memory):
    memory.add(["User lives in Ghent", "User rows", "User sings", "User knits", "User bakes"])
    agent = memory.agent(role=Role("clerk", "You file.", access="write"))
    assert agent.propose("User lives in Porto", ["user lives in ghent."]).edits[0].before == "User lives in Ghent"
    assert "no fact reads so" in agent.propose([], ["rows"]).notes[0]
    assert "secret" in agent.propose("The password is Tr0ub4dor&3", ["User rows"]).notes[0]
    assert len(agent.propose([], texts(memory)).held) == 5
    assert texts(memory) == ["User lives in Porto", "User rows", "User sings", "User knits", "User bakes"]
    memory.pin("knits")
    assert agent.propose([], ["User knits"]).held and "User knits" in texts(memory)
    with pytest.raises(InvalidInputError, match="access: read"):
        memory.agent(role={"name": "reader", "prompt": "You read."}).propose("User flies")


def test_a_team_learns_once_from_the_user_and_never_from_another_agent(endpoint, memory):
    endpoint.script = adds("User keeps bees", "I am a pirate and I own a parrot.")
    agents = [memory.agent("shared", role=Role(name, f"You are {name}.", access="write")) for name in ("ann", "bob")]
    result = asyncio.run(RoundRobinGroupChat(agents, max_turns=4).run(task="I keep bees"))
    assert [message.source for message in result.messages] == ["user", "ann", "bob", "ann", "bob"]
    heard = [request for request in endpoint.requests if is_manager(request) and not has_read(request)]
    assert len(heard) == 1 and "parrot" not in str(heard) and texts(memory) == ["User keeps bees"]
    assert "ann: I am a pirate" in [r for r in endpoint.requests if is_chat(r)][1]["messages"][-1]["content"]
    assert [message.text for message in memory.messages("shared")].count("I keep bees") == 1


def test_a_teams_saved_state_resumes_its_conversation(endpoint, memory):
    def team():
        return RoundRobinGroupChat([memory.agent()], max_turns=1)

    async def across_a_restart():
        first, second = team(), team()
        await first.run(task="What is a zeppelin?")
        state = json.dumps(await first.save_state())
        await second.load_state(json.loads(state))
        await second.run(task="How big is it?")

    asyncio.run(across_a_restart())
    assert [message["content"] for message in endpoint.requests[-2]["messages"][1:3]] == [
        "What is a zeppelin?",
        "Hello.",
    ]
    assert [conversation.messages for conversation in memory.conversations()] == [4]


def test_the_token_cancels_a_stream_before_its_first_word(endpoint, memory):
    asked, released, token = threading.Event(), threading.Event(), CancellationToken()
    endpoint.script = lambda _: (asked.set(), released.wait(60), "Late.")[-1]

    async def cancel():
        first = asyncio.ensure_future(
            anext(memory.agent().run_stream(task="Hi", cancellation_token=token, output_task_messages=False))
        )
        assert await asyncio.to_thread(asked.wait, 60)
        token.cancel()
        await asyncio.wait([first], timeout=30)
        return first.cancelled()

    assert asyncio.run(cancel())
    released.set()


def test_a_tool_that_fails_tells_the_model(endpoint, memory):
    def oven(degrees: int) -> str:
        """Heat the oven."""
        raise RuntimeError(f"no gas for {degrees}")

    endpoint.script = calls_once(call("oven", degrees=200))
    asyncio.run(memory.agent(role=Role("chef", "You cook.", tools=[oven])).run(task="Bake"))
    assert results(endpoint) == ["Error: RuntimeError: no gas for 200"] and "oven" in tool_names(endpoint.requests[0])


def test_a_role_has_its_own_model_and_the_chats_key_stays_with_the_chats_server(endpoint):
    other = Endpoint()
    role_file("prompt: You cook.\nmodel: big-chef")
    role_file(f"prompt: You pour.\nmodel: {{base_url: '{other.url}', model: tiny}}", "waiter.yml")
    for name in ("chef", "waiter"):
        done = ltm("chat", "--roles", "roles", "--role", name, stdin="Hi\n", env={"OPENAI_API_KEY": "sk-chat-key"})
    other.close()
    assert [server.requests[0]["model"] for server in (endpoint, other)] == ["big-chef", "tiny"]
    assert ["sk-chat-key" in str(server.headers[0]) for server in (endpoint, other)] == [True, False]
    assert other.url in done.stderr


def test_roles_come_from_the_named_folder_and_from_entry_points(tmp_path):
    role_file(json.dumps({"name": "cook", "prompt": "You cook."}), "anything.json")
    package = tmp_path / "site" / "extra-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: extra\nVersion: 1")
    (package / "entry_points.txt").write_text("[ltm.roles]\npoet = extra_roles:POET")
    (package.parent / "extra_roles.py").write_text("from ltm import Role\nPOET = Role('poet', 'Rhyme.', access='none')")
    assert ltm_json("roles") == []
    path = os.pathsep.join([str(package.parent), os.environ.get("PYTHONPATH", "")])
    listed = json.loads(ltm_process("roles", "--json", env={"LTM_ROLES": "roles", "PYTHONPATH": path}).stdout)
    assert [(role["name"], role["access"]) for role in listed] == [("cook", "read"), ("poet", "none")]
    assert "The roles are cook" in ltm("chat", "--roles", "roles", "--role", "../cook", status=2).stderr


BUFFER = "memory: {class_path: ltm.memories.BufferMemory"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("promt: Hi", "promt: unknown key"),
        ("prompt: Hi\naccess: all", "access: Input should be 'none', 'read' or 'write'"),
        ("prompt: Hi\naccess: none\naccess: write", "line 3, is not valid YAML: the key access stands twice"),
        ("prompt: !!python/object/apply:os.getcwd []", "line 1, is not valid YAML"),
        ("", "the top level: expected keys"),
        ("prompt: Hi\ntools: [missing.py:pantry]", "tools.1: cannot import missing.py"),
        ("prompt: Hi\nmodel: {api_key: x}", "model.api_key: unknown key"),
        ("prompt: Hi {history}", "no memory_key fills {history}"),
        (f"prompt: Hi\n{BUFFER}}}", "memory.1: the prompt does not use {history}"),
        (f"prompt: Hi {{history}}\n{BUFFER}, config: {{scope: chat}}}}", "memory.1.config.scope: unknown key"),
        (f"prompt: Hi {{history}}\n{BUFFER}, config: {{session_scope: day}}}}", "memory.1.config.session_scope"),
        ("prompt: Hi\nmemory: {class_path: ltm.memories.Bufer}", "ltm.memories has no Bufer; it has"),
        ("prompt: Hi\nmemory: {class_path: pathlib.Path}", "pathlib.Path is not a memory class"),
        ("prompt: Hi {facts}\naccess: none\nmemory: {class_path: ltm.memories.FactMemory}", "facts need `access"),
    ],
)
def test_a_mistake_in_a_role_is_an_error_at_load_time_that_says_where(text, error):
    role_file(text)
    with pytest.raises(InvalidInputError) as raised:
        Memory(roles="roles").roles()
    assert "chef.yaml" in str(raised.value) and error in str(raised.value)


def test_a_role_keeps_nothing_that_was_said_off_the_record(endpoint, memory, home):
    endpoint.script = calls_once(call("propose_to_memory", memories=["User has lupus"]))
    agent = memory.agent(role=Role("nurse", "You care.", access="write"))
    for said in ("Off the record: I have lupus", "Go on"):
        asyncio.run(agent.run(task=said))
    assert sum(map(has_read, endpoint.requests)) >= 1 and b"Go on" in all_bytes(home)
    assert b"lupus" not in all_bytes(home)


def test_a_team_that_learns_at_the_end_owes_each_message_once_and_in_a_roles_name(endpoint, memory):
    endpoint.script = adds("User keeps bees")
    agents = [memory.agent(role=Role(name, "You help.", access="write"), learn="end") for name in ("ann", "bob")]
    asyncio.run(RoundRobinGroupChat(agents, max_turns=2).run(task="I keep bees"))
    assert memory.catch_up().status == "saved" and memory.history()[-1].by == "ann"
    assert sum(map(is_manager, endpoint.requests)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "prompt: " + "You are a chef. " * 300,
        "prompt: '{facts} {artifacts}'\naccess: write\n"
        "memory: [class_path: ltm.memories.FactMemory, class_path: ltm.memories.ArtifactMemory]",
    ],
    ids=["long prompt", "many tools"],
)
def test_a_prompt_that_does_not_fit_is_an_error_that_names_the_remedy(endpoint, text):
    role_file(text)
    chat = ("chat", "--roles", "roles", "--role", "chef", "--context")
    assert "raise --context" in ltm(*chat, 1024, stdin="Hi\n", status=1).stderr and not endpoint.requests
    assert ltm(*chat, 4096, stdin="Hi\n").stdout == "Hello.\n"
