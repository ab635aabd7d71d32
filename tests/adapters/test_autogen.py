"""This memory in an AssistantAgent and in a classic ConversableAgent."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.memory import MemoryContent, MemoryMimeType
from autogen_core.model_context import BufferedChatCompletionContext
from autogen_core.tools import FunctionTool
from endpoint import Failure, Reply, adds, call, has_read, is_manager, is_review
from guest_client import NotingClient
from stored import texts

from ltm import InvalidInputError, Memory
from ltm.adapters.autogen import AutoGenMemory


def is_ours(request):
    return is_manager(request) or is_review(request)


def script(endpoint, own="Hello."):
    """The guest's requests are not streamed, so they are told from the manager's by their tools."""
    learns = adds("User keeps bees")
    endpoint.script = lambda r: learns(r) if is_ours(r) else own(r) if callable(own) else own


def guests(endpoint):
    return [request["messages"] for request in endpoint.requests if not is_ours(request)]


def assistant(memory, /, **options):
    return AssistantAgent("helper", memory.models.client, system_message="Be kind.", **options)


def test_one_line_recalls_without_piling_up_and_one_more_learns(endpoint, memory):
    script(endpoint)
    memory.add("User is allergic to sesame")
    agent = assistant(memory, model_context=BufferedChatCompletionContext(3))
    memory.attach(agent)
    asyncio.run(agent.run(task="I keep bees"))
    assert texts(memory) == ["User is allergic to sesame"]
    memory.learn_from(agent)
    asyncio.run(agent.run(task=TextMessage(source="other_agent", content="I own a parrot")))
    asyncio.run(agent.run(task="Yes, I keep bees"))
    assert texts(memory)[1:] == ["User keeps bees"] and memory.history()[-1].by == "helper"
    assert sum(map(is_manager, endpoint.requests)) == 1
    last = guests(endpoint)[-1]
    assert [message["role"] for message in last] == ["system", "user", "assistant", "user"]
    assert json.dumps(last).count("sesame") == 1 and last[-1]["content"].endswith("\n\nYes, I keep bees")
    assert len(asyncio.run(agent.save_state())["llm_context"]["messages"]) == 6


def test_a_failure_to_learn_is_told_and_the_reply_goes_on(endpoint, memory, notices):
    endpoint.script = lambda request: Failure(401, {"error": "no"}) if is_manager(request) else "Hello."
    result = asyncio.run(assistant(memory, memory=[memory.autogen_memory(learn=True)]).run(task="I keep bees"))
    assert result.messages[-1].content == "Hello." and notices[-1].startswith("Not saved")


def test_autogens_interface_and_the_sync_methods_inside_a_running_loop(endpoint, memory):
    async def notebook_cell():
        interface = memory.autogen_memory()
        await interface.add(MemoryContent(content="User owns a kayak", mime_type=MemoryMimeType.TEXT))
        memory.learn("I keep bees")
        assert not memory.reflect().revisions
        assert [found.content for found in (await interface.query("honey", k=1)).results] == ["User keeps bees"]
        await interface.clear()

    script(endpoint, "NOTHING")
    endpoint.script = lambda r, usual=endpoint.script: "NOTHING" if "You tidy" in str(r) else usual(r)
    asyncio.run(notebook_cell())
    assert texts(memory) == []
    memory.undo()
    assert texts(memory) == ["User owns a kayak", "User keeps bees"]


def test_the_intents_as_tools_lose_nothing_when_called_at_once(endpoint, memory):
    memory.add("User lives in Ghent")
    facts = ["User lives in Porto", "User rows", "User sings"]
    writes = Reply(calls=[("write_to_memory_intent", json.dumps({"memories": [fact]})) for fact in facts])
    script(endpoint, lambda request: "Done." if has_read(request) else writes)
    asyncio.run(assistant(memory, tools=memory.tools(name="clerk"), max_tool_iterations=2).run(task="Hi"))
    assert set(texts(memory)) == {"User lives in Ghent", *facts} and memory.history()[-1].by == "clerk"
    assert "User lives in Ghent" in guests(endpoint)[-1][3]["content"]
    (read,) = memory.tools("read")
    assert "User rows" in read("rowing") and memory.tools("none") == []


def test_a_classic_agent_recalls_learns_and_uses_the_tools(endpoint, memory):
    from autogen import ConversableAgent, LLMConfig, register_function

    script(endpoint, lambda request: "Done." if has_read(request) else call("read_from_memory_intent", hint="kayak"))
    memory.add(["User is allergic to sesame", "User owns a kayak"])
    config = LLMConfig({"model": "pebble-7b", "base_url": endpoint.url, "api_key": "none", "price": [0, 0]})
    agent = ConversableAgent("helper", llm_config=config, human_input_mode="NEVER")
    user = ConversableAgent("user", human_input_mode="NEVER")
    for tool in memory.tools():
        register_function(tool, caller=agent, executor=user, description=tool.__doc__)
    memory.attach(agent)
    memory.learn_from(agent)
    user.initiate_chat(agent, message="I keep bees", max_turns=2, silent=True)
    assert texts(memory)[2:] == ["User keeps bees"] and sum(map(is_manager, endpoint.requests)) == 1
    last = guests(endpoint)[-1]
    assert json.dumps(last).count("sesame") == 1 and "User owns a kayak" in last[-1]["content"]
    assert "I keep bees" in str(agent.chat_messages[user]) and "sesame" not in str(agent.chat_messages[user])
    for tool in (*memory.tools(), memory.agent().read_from_memory_intent):  # still fit for the current API
        assert FunctionTool(tool, "").schema["parameters"]["properties"]


def test_something_that_is_no_agent_is_refused(memory):
    with pytest.raises(InvalidInputError, match="not str"):
        memory.attach("helper")


def test_many_small_removals_add_up_to_needing_a_yes(memory):
    memory.add([f"User owns stamp {number}" for number in range(6)])
    write, _ = memory.tools()
    answers = [write([], [fact.text]) for fact in memory.facts()]
    assert len(texts(memory)) == 3 and "waiting for the user's yes" in answers[-1]


@pytest.mark.parametrize("how", ["constructor", "attach"])
def test_two_memories_are_both_recalled_and_no_saved_state_holds_a_fact(endpoint, memory, how):
    script(endpoint)
    team = memory.for_user("team")
    memory.add("User is allergic to sesame")
    team.add("Lunch is at noon")
    agent = assistant(memory, memory=[each.autogen_memory() for each in (memory, team) if how == "constructor"])
    for each in (memory, team, memory) if how == "attach" else ():
        each.attach(agent)
    group = RoundRobinGroupChat([agent], max_turns=1)

    async def two_turns():
        for _ in range(2):
            await group.run(task="Plan lunch")
        return json.dumps([await agent.save_state(), await group.save_state()], default=str)

    states, sent = asyncio.run(two_turns()), json.dumps(guests(endpoint)[-1])
    assert (sent.count("sesame"), sent.count("noon")) == (1, 1)
    assert "Plan lunch" in states and "sesame" not in states and "noon" not in states


def test_one_memory_does_not_learn_what_another_recalled_to_a_classic_agent(endpoint, memory):
    from autogen import ConversableAgent, LLMConfig

    script(endpoint)
    team = memory.for_user("team")
    memory.add("User is allergic to sesame")
    team.add("Lunch is at noon")
    config = LLMConfig({"model": "pebble-7b", "base_url": endpoint.url, "api_key": "none", "price": [0, 0]})
    agent = ConversableAgent("helper", llm_config=config, human_input_mode="NEVER")
    memory.attach(agent)
    team.learn_from(agent)
    agent.generate_reply([{"role": "user", "content": "I keep bees"}])
    assert all(word in str(guests(endpoint)[-1]) for word in ("sesame", "noon"))
    assert team.facts()[-1].source == "I keep bees"


def test_removals_side_by_side_keep_to_the_limit(memory):
    memory.add([f"User owns stamp {number}" for number in range(8)])
    write, _ = memory.tools()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: write([], [text]), texts(memory)))
    assert len(texts(memory)) == 5


def test_an_agent_with_it_is_dumped_and_loaded_and_the_dump_holds_no_fact_or_key(endpoint, tmp_path, monkeypatch):
    script(endpoint)
    monkeypatch.delenv("OPENAI_BASE_URL")
    url = endpoint.url.replace("//", "//ines:hunter2@") + "?key=sk-in-the-query"
    with Memory(tmp_path / "own", "ines", base_url=url, api_key="sk-the-first-key") as memory:
        memory.add("User is allergic to sesame")
        client = NotingClient()
        agent = AssistantAgent("helper", client, memory=[memory.autogen_memory(learn=True, name="cook")])
        asyncio.run(agent._memory[0].query("sesame"))
        dump = agent.dump_component().model_dump_json()
        assert not any(word in dump for word in ("sesame", "sk-", "hunter2"))
        monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-address")
        loaded = AssistantAgent.load_component(json.loads(dump))
        asyncio.run(loaded.run(task="I keep bees"))
        assert "sesame" in loaded._model_client.heard[-1].content
        assert texts(memory)[1:] == ["User keeps bees"] and memory.history()[-1].by == "cook"
        assert "another-address" not in str(endpoint.headers[-1])
        asyncio.run(loaded._memory[0].close())


@pytest.mark.contract
def test_a_loaded_memory_gets_the_key_that_is_set_for_its_address_and_keeps_its_space(endpoint, monkeypatch):
    script(endpoint)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-this-address")
    with Memory(spaces=["team"]) as memory:
        loaded = AutoGenMemory.load_component(memory.space("team").autogen_memory(learn=True).dump_component())
        asyncio.run(loaded.learn([("user", "I keep bees")]))
        asyncio.run(loaded.close())
        assert texts(memory.space("team")) == ["User keeps bees"] and not texts(memory)
    assert endpoint.headers[-1]["Authorization"] == "Bearer sk-for-this-address"


def test_a_memory_on_the_embedded_model_stays_on_it_wherever_it_is_loaded(memory, monkeypatch):
    dump = memory.autogen_memory().dump_component()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-new-place")
    assert AutoGenMemory.load_component(dump).dump_component() == dump and dump.config["settings"]["local"]


def test_a_memory_that_cannot_be_read_does_not_end_the_run(memory, notices):
    memory.path.mkdir(parents=True)
    agent = AssistantAgent("cook", NotingClient(), memory=[memory.autogen_memory()])
    assert asyncio.run(agent.run(task="Hi")).messages[-1].source == "cook" and "Nothing was recalled" in notices[0]
