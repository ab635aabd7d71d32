"""Roles with spaces, and their handoffs in a Swarm."""

import asyncio
from pathlib import Path

import pytest
from autogen_agentchat.conditions import HandoffTermination, MaxMessageTermination
from autogen_agentchat.messages import HandoffMessage
from autogen_agentchat.teams import Swarm
from command import ltm
from endpoint import adds, call, has_read, is_chat, is_manager, manager, tool_names
from stored import texts

from ltm import InvalidInputError, Memory, NotFoundError, Role

DESK = Role("desk", "You greet the customers of a shop.", access="write", handoffs={"billing": "Refunds.", "user": ""})
BILLING = Role(
    "billing", "You do refunds.", access="write", spaces=["refunds"], handoffs={"desk": "Money back.", "user": ""}
)


def swarm(memory):
    agents = [memory.agent(role=role) for role in (DESK, BILLING)]
    return Swarm(agents, termination_condition=HandoffTermination("user") | MaxMessageTermination(6))


def path_of(result):
    return [(message.source, message.target) for message in result.messages[1:]]


def test_a_model_hands_off_by_a_tool_and_each_role_reads_its_own_spaces(endpoint):
    memory = Memory(spaces=["shop", "refunds"])
    memory.add("The shop opens at nine", space="shop")
    memory.add("Refunds take five days", space="refunds")
    to_billing = call("transfer_to_billing")
    endpoint.script = adds("User keeps bees", lambda r: to_billing if "transfer_to_billing" in tool_names(r) else "Ok.")

    async def talk(team):
        first = await team.run(task="I keep bees, and want a refund")
        return first, await team.run(task=HandoffMessage(source="user", target="billing", content="How long?"))

    first, second = asyncio.run(talk(swarm(memory)))
    assert path_of(first) == [("desk", "billing"), ("billing", "user")] and path_of(second) == [("billing", "user")]
    desk, billing, _ = (str(request) for request in endpoint.requests if is_chat(request))
    assert "nine" in desk and "five days" in desk and "five days" in billing and "nine" not in billing
    assert "want a refund" in billing and "Transferred" not in billing
    assert texts(memory) == ["User keeps bees"] and sum(map(is_manager, endpoint.requests)) == 2


@pytest.mark.parametrize(
    ("message", "path"),
    [
        ("Can I get my money back?", [("desk", "billing"), ("billing", "user")]),
        ("When does the shop open?", [("desk", "user")]),
        ("thanks!", [("desk", "user")]),
    ],
)
def test_without_tools_the_embedding_model_picks_and_a_message_is_not_passed_back(endpoint, message, path):
    endpoint.script = manager("none")
    assert path_of(asyncio.run(swarm(Memory(strategy="steps", notify=print)).run(task=message))) == path


def test_outside_a_team_a_role_answers_itself(endpoint):
    Path("roles").mkdir()
    Path("roles/desk.yaml").write_text("prompt: You greet.\nhandoffs: [billing]\nspaces: [shop]")
    Path("roles/billing.yaml").write_text("prompt: You do refunds.")
    ltm("add", "--space", "shop", "The shop opens at nine")
    done = ltm("chat", "--roles", "roles", "--role", "desk", stdin="A refund, please\n")
    assert "spaces  shop (1 fact)" in done.stderr and "Hello." in done.stdout and "transfer_to" not in endpoint.sent()
    asyncio.run(Memory(roles="roles").agent(role="desk").run(task="A refund, please"))
    assert "Pass the conversation on to billing. You do refunds." in endpoint.sent()


@pytest.mark.parametrize(
    ("of_memory", "of_role", "writes"),
    [(None, ["lessons:write"], True), (["lessons"], None, False), (["lessons"], ["lessons"], False),
     (["lessons:read"], ["lessons:write"], False), (None, ["other:write"], False)],
)  # fmt: skip
def test_a_role_writes_only_to_a_space_that_it_names_for_writing(endpoint, of_memory, of_role, writes):
    lesson = call("propose_to_space", space="lessons", memories=["Ask for the order number first"])
    endpoint.script = manager("NOTHING", lambda request: "Done." if has_read(request) else lesson)
    memory = Memory(spaces=of_memory, notify=print)
    agent = memory.agent(role=Role("clerk", "You help.", spaces=of_role))
    asyncio.run(agent.run(task="Hi"))
    if writes:
        agent.propose("Be brief", space="lessons")
    else:
        with pytest.raises(InvalidInputError, match="lessons:write"):
            agent.propose("Be brief", space="lessons")
    changes = Memory(spaces=["lessons"]).space("lessons").history()
    assert [change.by for change in changes] == ["clerk", "clerk"] * writes and texts(memory) == []


@pytest.mark.parametrize(
    "bad",
    [{"handoffs": ["clerk"]}, {"handoffs": ["a b"]}, {"handoffs": {"a": 7}}, {"handoffs": 7}, {"spaces": [7]},
     {"spaces": ["a"], "access": "none"}],
)  # fmt: skip
def test_a_mistake_in_them_names_the_key(bad):
    with pytest.raises(InvalidInputError, match=f"In the role clerk, {next(iter(bad))}: "):
        Role("clerk", "You help.", **bad)


def test_a_role_cannot_bring_a_space_to_a_memory_that_was_given_its_own():
    role = Role("clerk", "You help.", spaces=["secret"])
    for memory in (Memory(spaces=["shop"]), Memory().for_user("ines", spaces=[]), Memory(spaces=["a"]).space("a")):
        with pytest.raises(NotFoundError, match='needs the space "secret"'):
            memory.agent(role=role)


def test_a_replay_uses_roles_and_spaces_and_can_be_played_back(endpoint, home):
    Path("roles").mkdir()
    Path("roles/clerk.yaml").write_text("prompt: You are a clerk.\naccess: write")
    Path("shop.yaml").write_text(
        "role: clerk\nspaces: {policy: [Refunds take five days]}\nsteps:\n"
        "- {user: ines, say: I keep bees, reply_has: [clerk, five], memory_has: bees, space_lacks: bees}\n"
        "- {user: jerry, role: '', spaces: [], say: Hi, reply_lacks: [clerk, five, bees], space_has: five}\n"
    )
    endpoint.script = adds("User keeps bees", lambda request: request["messages"][0]["content"])
    flags = ["shop.yaml", "--roles", "roles", "--embeddings", "off"]
    assert "clerk> You are a clerk" in ltm("replay", "--record", *flags, env={"LTM_SPACES": "mine"}).stdout
    endpoint.requests.clear()
    ltm("replay", "--playback", *flags)
    assert not endpoint.requests and not home.exists()
    Path("shop.yaml").write_text("steps: [{spaces: [polcy], say: Hi}]")
    assert "step 1 names the space 'polcy'" in ltm("replay", *flags, status=2).stderr
