"""One agent of each framework, with a memory, a tool, and the framework's own way of keeping a conversation.

Each has `say(text, user)` and `saved()`. The frameworks are imported late, since that takes seconds.
"""

import asyncio
import json

MODEL = "client-model"


def weather(city: str) -> str:
    """The weather in a city."""
    return "I am a thunderstorm"


class OpenAiAgents:
    def __init__(self, memory, url, key, *, responses=False, streams=False, **options):
        import agents
        import openai

        from ltm.adapters.openai_agents import with_memory

        def model():
            kind = agents.OpenAIResponsesModel if responses else agents.OpenAIChatCompletionsModel
            return kind(MODEL, openai.AsyncOpenAI(base_url=url, api_key=key))

        agents.set_tracing_disabled(True)
        self.agent = agents.Agent("cook", instructions="Be brief.", tools=[agents.function_tool(weather)])
        assert with_memory(self.agent, memory, **options) is self.agent
        self._runner, self._session = agents.Runner, agents.SQLiteSession("s")
        self._model, self._streams = model, streams

    def say(self, text, user=None):
        async def run():
            self.agent.model = self._model()
            if not self._streams:
                return await self._runner.run(self.agent, text, session=self._session, context=user)
            result = self._runner.run_streamed(self.agent, text, session=self._session, context=user)
            assert [event async for event in result.stream_events()]
            return result

        return asyncio.run(run()).final_output

    def saved(self):
        return json.dumps(asyncio.run(self._session.get_items()))


class LangChain:
    def __init__(self, memory, url, key, *, streams=False, **options):
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver

        self._saver, self._streams = InMemorySaver(), streams
        model = ChatOpenAI(model=MODEL, base_url=url, api_key=key, use_responses_api=False)
        self._graph = self._built(model, memory, options)

    def _built(self, model, memory, options):
        from langchain.agents import create_agent

        from ltm.adapters.langchain import MemoryMiddleware

        middleware = [MemoryMiddleware(memory, **options)]
        return create_agent(
            model, [weather], system_prompt="Be brief.", middleware=middleware, checkpointer=self._saver
        )

    def say(self, text, user=None):
        given = ({"messages": [text]}, {"configurable": {"thread_id": "s", "user": user}})

        async def streamed():
            return [state async for state in self._graph.astream(*given, context=user, stream_mode="values")][-1]

        state = asyncio.run(streamed()) if self._streams else self._graph.invoke(*given, context=user)
        return state["messages"][-1].text

    def saved(self):
        return str(list(self._saver.list(None)))


class LangGraph(LangChain):
    def _built(self, model, memory, options):
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition

        from ltm.adapters.langchain import memory_step

        source = (lambda config: memory(config["configurable"]["user"])) if callable(memory) else memory
        chain = memory_step(source, **options) | model.bind_tools([weather])
        graph = StateGraph(MessagesState)
        graph.add_node("chat", lambda state: {"messages": chain.invoke([("system", "Be brief."), *state["messages"]])})
        graph.add_node("tools", ToolNode([weather])).add_conditional_edges("chat", tools_condition)
        return graph.add_edge(START, "chat").add_edge("tools", "chat").compile(self._saver)


class AgentFramework:
    def __init__(self, memory, url, key, *, responses=False, streams=False, **options):
        from agent_framework import Agent, AgentSession, InMemoryHistoryProvider
        from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient

        from ltm.adapters.agent_framework import MemoryProvider

        source = (lambda session: memory(session.state["user"])) if callable(memory) else memory
        history = [] if responses else [InMemoryHistoryProvider(store_context_messages=True)]
        providers = [*history, MemoryProvider(source, **options)]
        client = OpenAIChatClient if responses else OpenAIChatCompletionClient
        self._session, self._streams = AgentSession(), streams
        self._agent = lambda: Agent(
            client(MODEL, base_url=url, api_key=key), "Be brief.", tools=[weather], context_providers=providers
        )

    def say(self, text, user=None):
        async def run():
            self._session.state["user"] = user
            running = self._agent().run(text, session=self._session, stream=self._streams)
            return (await (running.get_final_response() if self._streams else running)).text

        return asyncio.run(run())

    def saved(self):
        return json.dumps(self._session.to_dict())


class PydanticAi:
    def __init__(self, memory, url, key, *, responses=False, streams=False, **options):
        from pydantic_ai import Agent
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        from ltm.adapters.pydantic_ai import MemoryCapability

        kind = OpenAIResponsesModel if responses else OpenAIChatModel
        self._model = lambda: kind(MODEL, provider=OpenAIProvider(base_url=url, api_key=key))
        self._agent = Agent(
            instructions="Be brief.", tools=[weather], capabilities=[MemoryCapability(memory, **options)]
        )
        self._history, self._streams = [], streams

    def say(self, text, user=None):
        async def run():
            given = {"model": self._model(), "message_history": self._history, "deps": user}
            if not self._streams:
                result = await self._agent.run(text, **given)
                return result.output, result.all_messages()
            async with self._agent.run_stream(text, **given) as result:
                return await result.get_output(), result.all_messages()

        output, self._history = asyncio.run(run())
        return output

    def saved(self):
        return str(self._history)


FRAMEWORKS = (OpenAiAgents, LangChain, LangGraph, AgentFramework, PydanticAi)
