"""The adapters, each in an agent of the real framework."""

import asyncio
import threading
from collections import OrderedDict
from dataclasses import replace

import pytest
from endpoint import Failure, Reply, adds, call, has_read, is_manager, manager
from frameworks import FRAMEWORKS, MODEL, AgentFramework, LangChain, LangGraph, OpenAiAgents, PydanticAi
from serving import Server, eventually
from stored import assert_no_trace, texts

from ltm import InvalidInputError, Memory

pytestmark = pytest.mark.frameworks
each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


def script(endpoint, learning):
    """The agent's model looks up the weather once, and then answers."""

    def answer(request):
        if request["model"] != MODEL:
            return learning(request)
        return (
            Reply("Lovely.", in_full=True)
            if has_read(request)
            else replace(call("weather", city="Ghent"), in_full=True)
        )

    endpoint.script = answer


def prompts(endpoint):
    return [str(request["messages"]) for request in endpoint.requests if request["model"] == MODEL]


def heard(endpoint):
    return [request["messages"][1]["content"] for request in filter(is_manager, endpoint.requests)]


@each_framework
@pytest.mark.parametrize("streams", [False, True])
def test_it_recalls_outside_the_history_and_learns_after_the_reply(memory, endpoint, notices, framework, streams):
    memory.add("User is allergic to sesame")
    has_replied = threading.Event()
    script(endpoint, lambda request: has_replied.wait(60) and adds("User keeps bees")(request))
    agent = framework(memory, endpoint.url, "key", streams=streams)
    try:
        assert agent.say("I keep bees") == "Lovely." and len(memory.facts()) == 1
    finally:
        has_replied.set()
    eventually(lambda: memory.queue().jobs()[0].outcome)
    assert agent.say("Which animals do I keep?") == "Lovely."
    memory.finish_learning()
    assert [(each.count("sesame"), each.count("Be brief.")) for each in prompts(endpoint)] == [(1, 1)] * 3
    assert "User keeps bees" in prompts(endpoint)[-1] and "I keep bees" in prompts(endpoint)[-1]
    assert "I keep bees" in agent.saved() and "sesame" not in agent.saved() and "User keeps" not in agent.saved()
    assert not any("store" in request for request in endpoint.requests)  # some servers refuse it in a chat completion
    assert len(memory.queue().jobs()) == 2 and "thunderstorm" not in str(heard(endpoint)) and notices == []


@each_framework
def test_a_failure_of_memory_does_not_end_the_run(memory, endpoint, notices, capsys, framework):
    script(endpoint, lambda _: Failure(401, "No such key"))
    assert framework(memory, endpoint.url, "key").say("I keep bees") == "Lovely."
    memory.finish_learning()
    assert "No such key" in notices[0] and memory.queue().jobs()[0].said == "I keep bees"
    memory.path.unlink(missing_ok=True)
    memory.path.mkdir()
    assert framework(memory, endpoint.url, "key").say("I row") == "Lovely."
    assert any(notice.startswith("Nothing was recalled") for notice in notices)
    assert framework({}.__getitem__, endpoint.url, "key").say("I row", "tom") == "Lovely."
    assert "without memory" in capsys.readouterr().err


@each_framework
def test_each_run_has_its_own_users_memory(memory, endpoint, home, framework):
    memory.for_user("ines").add("User takes insulin")
    script(endpoint, adds("User keeps bees"))
    framework(memory.for_user, endpoint.url, "key").say("I keep bees", "tom")
    framework(memory.for_user, endpoint.url, "key").say("Off the record, I smuggle marzipan", "ines")
    framework(memory.for_user, endpoint.url, "key", learn=False).say("I own a zeppelin", "ines")
    memory.finish_learning()
    assert ["insulin" in each for each in prompts(endpoint)] == [False] * 2 + [True] * 4
    assert texts(memory.for_user("tom")) == ["User keeps bees"] and len(heard(endpoint)) == 1
    assert_no_trace(home, "marzipan", "zeppelin")
    with pytest.raises(InvalidInputError, match="Expected a Memory"):
        framework("my-memory", endpoint.url, "key")


@each_framework
def test_a_message_is_learned_once_also_after_a_run_has_failed(memory, endpoint, framework):
    agent = framework(memory, endpoint.url, "key")
    endpoint.script = lambda request: (
        Failure(400, {"error": {"message": "No"}}) if request["model"] == MODEL else "NOTHING"
    )
    with pytest.raises(Exception, match="No"):
        agent.say("I keep bees")
    memory.finish_learning()
    script(endpoint, manager("NOTHING"))
    agent.say("I row")
    memory.finish_learning()
    assert len(memory.queue().jobs()) == 2


def test_what_is_said_again_after_it_was_forgotten_is_learned_again(memory, endpoint):
    script(endpoint, adds("User keeps bees"))
    for _ in range(2):
        OpenAiAgents(memory, endpoint.url, "key").say("I keep bees")
        memory.finish_learning()
        assert memory.forget("bees").edits


def test_a_resumed_run_does_not_bring_back_an_erased_fact(memory, endpoint, monkeypatch):
    from agents import Runner, RunState

    cook = OpenAiAgents(memory, endpoint.url, "key")
    cook.agent.tools[0].needs_approval = True
    script(endpoint, adds("User keeps bees"))

    async def run():
        cook.agent.model = cook._model()
        saved = (await Runner.run(cook.agent, "I keep bees")).to_state().to_string()
        memory.finish_learning()
        memory.erase("bees")
        monkeypatch.setattr("ltm.adapters.link._heard", OrderedDict())  # as in another process
        state = await RunState.from_string(cook.agent, saved)
        state.approve(state.get_interruptions()[0])
        return (await Runner.run(cook.agent, state)).final_output

    assert asyncio.run(run()) == "Lovely."
    memory.finish_learning()
    assert memory.facts() == []


def test_what_langchain_redacts_is_not_learned_nor_is_another_memorys_fact(memory, endpoint, home):
    from langchain.agents import create_agent
    from langchain.agents.middleware import PIIMiddleware
    from langchain_openai import ChatOpenAI

    from ltm.adapters.langchain import MemoryMiddleware, memory_step

    model = ChatOpenAI(model=MODEL, base_url=endpoint.url, api_key="key", use_responses_api=False)
    endpoint.script = lambda _: "NOTHING"
    agent = create_agent(model, middleware=[MemoryMiddleware(memory), PIIMiddleware("email")])
    agent.invoke({"messages": [("user", "My address is ines@example.org")]})
    memory.for_user("tom").add("User takes insulin")
    (memory_step(memory.for_user("tom"), learn=False) | memory_step(memory) | model).invoke("I row")
    memory.finish_learning()
    assert len(heard(endpoint)) == 2 and "insulin" in prompts(endpoint)[-1]
    assert "example.org" not in endpoint.sent() and "insulin" not in str(heard(endpoint))


@pytest.mark.parametrize("framework", [LangChain, LangGraph, AgentFramework, PydanticAi])
def test_what_a_tool_asks_of_another_agent_is_not_learned(memory, endpoint, monkeypatch, framework):
    from ltm.adapters.langchain import memory_step

    inner, step = framework(memory, endpoint.url, "key"), memory_step(memory)

    def weather(city: str) -> str:
        """Asks the other agent."""
        return inner.say("I own a zeppelin") if framework is not LangGraph else str(step.invoke("I own a zeppelin"))

    monkeypatch.setattr("frameworks.weather", weather)
    script(endpoint, manager("NOTHING"))
    outer = endpoint.script
    endpoint.script = lambda request: Reply("NOTHING", in_full=True) if "zeppelin" in str(request) else outer(request)
    framework(memory, endpoint.url, "key").say("I keep bees")
    memory.finish_learning()
    assert "zeppelin" in str(prompts(endpoint)) and len(memory.queue().jobs()) == 1


@pytest.mark.parametrize("framework", [LangChain, LangGraph, AgentFramework])
@pytest.mark.parametrize(
    ("name", "speaker", "is_learned"),
    [("human", None, True), ("Ines", None, False), ("Ines", "Ines", True), ("critic", "Ines", False)],
)
def test_a_message_with_a_name_is_learned_or_there_is_one_notice(
    memory, endpoint, notices, framework, name, speaker, is_learned
):
    from agent_framework import Message

    script(endpoint, manager("NOTHING"))
    agent = framework(memory, endpoint.url, "key", speaker=speaker)
    for text in ("I keep bees", "I row"):
        named = {"role": "user", "content": text, "name": name}
        agent.say(Message("user", [text], author_name=name) if framework is AgentFramework else named)
    memory.finish_learning()
    assert len(memory.queue().jobs()) == 2 * is_learned
    assert [name in notice and "speaker=" in notice for notice in notices] == ([] if is_learned else [True])


def test_what_one_agent_asks_of_another_is_not_learned(memory, endpoint):
    outer, inner = (OpenAiAgents(memory, endpoint.url, "key") for _ in range(2))
    inner.agent.model, inner.agent.tools = inner._model(), []
    outer.agent.tools = [inner.agent.as_tool("ask", "Ask the cook")]

    def answer(request):
        asks = request["model"] == MODEL and "tools" in request and not has_read(request)
        return replace(call("ask", input="I own a zeppelin"), in_full=True) if asks else "NOTHING"

    endpoint.script = answer
    outer.say("I keep bees")
    memory.finish_learning()
    assert len(prompts(endpoint)) == 3 and len(heard(endpoint)) == 1 and "zeppelin" not in heard(endpoint)[0]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_what_a_function_tool_asks_of_an_agent_is_not_learned(memory, endpoint, streams, is_async):
    from agents import Runner, function_tool

    outer, inner = (OpenAiAgents(memory, endpoint.url, "key", streams=streams) for _ in range(2))
    inner.agent.model, inner.agent.tools = inner._model(), []

    async def in_the_loop(city: str) -> str:
        return (await Runner.run(inner.agent, "I own a zeppelin")).final_output

    def in_a_thread(city: str) -> str:
        return inner.say("I own a zeppelin")

    outer.agent.tools = [function_tool(in_the_loop if is_async else in_a_thread, name_override="weather")]
    script(endpoint, manager("NOTHING"))
    usual = endpoint.script
    endpoint.script = lambda request: "NOTHING" if "zeppelin" in str(request) else usual(request)
    outer.say("I keep bees")
    memory.finish_learning()
    assert "zeppelin" in str(prompts(endpoint)) and len(memory.queue().jobs()) == 1


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("in_parallel", [True, False])
def test_what_a_guardrail_refuses_is_not_learned_then_or_from_the_session(memory, endpoint, streams, in_parallel):
    from agents import GuardrailFunctionOutput, InputGuardrailTripwireTriggered, input_guardrail

    @input_guardrail(run_in_parallel=in_parallel)
    async def no_airships(context, agent, given):
        if in_parallel:  # its verdict comes after the model was asked
            await asyncio.to_thread(eventually, lambda: given[-1]["content"] in str(prompts(endpoint)))
        return GuardrailFunctionOutput(None, tripwire_triggered="zeppelin" in given[-1]["content"])

    cook = OpenAiAgents(memory, endpoint.url, "key", streams=streams)
    cook.agent.input_guardrails = [no_airships]
    script(endpoint, manager("NOTHING"))
    with pytest.raises(InputGuardrailTripwireTriggered):
        cook.say("I own a zeppelin")
    assert cook.say("I keep bees") == "Lovely."
    memory.finish_learning()
    assert len(heard(endpoint)) == 1 and "I keep bees" in heard(endpoint)[0] and "zeppelin" not in heard(endpoint)[0]


@pytest.mark.parametrize("framework", [OpenAiAgents, AgentFramework, PydanticAi])
@pytest.mark.parametrize("streams", [False, True])
def test_a_framework_can_use_the_proxys_responses_api(memory, server, ines, framework, streams):
    memory.add("User is allergic to sesame")
    ines.post("/facts", json={"facts": ["User takes insulin"]})
    script(server.endpoint, manager("NOTHING"))
    agent = framework(memory, f"{server.url}/v1", ines.token, responses=True, streams=streams, learn=False)
    assert [agent.say("I keep bees"), agent.say("I row")] == ["Lovely."] * 2
    sent = prompts(server.endpoint)
    assert [(each.count("insulin"), each.count("sesame")) for each in sent] == [(1, 1)] * 3
    assert "I keep bees" in sent[-1] and "thunderstorm" in sent[-1] and len(ines.jobs()) == 2


@pytest.mark.parametrize("framework", [LangChain, PydanticAi])
@pytest.mark.parametrize(("chosen", "is_stored"), [(None, False), ("store", True), ("chain", True)])
def test_a_response_is_stored_only_if_the_program_asks(memory, server, ines, framework, chosen, is_stored):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from pydantic_ai import Agent
    from pydantic_ai.models.fallback import FallbackModel
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from ltm.adapters.langchain import MemoryMiddleware
    from ltm.adapters.pydantic_ai import MemoryCapability

    memory.add("User is allergic to sesame")
    server.endpoint.script = lambda _: "NOTHING"
    provider = {"base_url": f"{server.url}/v1", "api_key": ines.token}  # it stores as OpenAI does
    if framework is LangChain:
        options = {"store": {"store": True}, "chain": {"use_previous_response_id": True}}.get(chosen, {})
        model = ChatOpenAI(model=MODEL, use_responses_api=True, **provider, **options)
        agent = create_agent(model, middleware=[MemoryMiddleware(memory, learn=False)])
        response = agent.invoke({"messages": ["A dip?"]})["messages"][-1].response_metadata["id"]
    else:
        options = {"store": {"openai_store": True}, "chain": {"openai_previous_response_id": "auto"}}.get(chosen)
        model = FallbackModel(OpenAIResponsesModel(MODEL, provider=OpenAIProvider(**provider), settings=options))
        agent = Agent(model, capabilities=[MemoryCapability(memory, learn=False)])
        response = asyncio.run(agent.run("A dip?")).response.provider_response_id
    assert "sesame" in prompts(server.endpoint)[0]
    assert ines.get(f"{server.url}/v1/responses/{response}").status_code == (200 if is_stored else 404)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    """The agents' own model. With --incognito and no facts, this server adds nothing of its own."""
    with Server(tmp_path_factory.mktemp("embedded"), "--local", "--incognito", "--user", "nobody") as server:
        yield f"{server.url}/v1", server.env["LTM_TOKEN"]


@each_framework
@pytest.mark.real_model
def test_it_remembers_with_the_embedded_model(embedded, framework):
    with Memory() as memory:
        framework(memory, *embedded).say("My dog is called Biscuit.")
    with Memory() as memory:
        assert "Biscuit" in texts(memory)[0]
        assert "Biscuit" in framework(memory, *embedded, learn=False).say("What is my dog called?")
