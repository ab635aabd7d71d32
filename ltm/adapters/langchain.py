"""This memory in a LangChain agent, or in a LangGraph graph."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.runtime import Runtime

from ltm.adapters.link import Link, Said

if TYPE_CHECKING:
    from ltm.adapters.link import Source

_ROLES = {"human": "user", "ai": "assistant"}


class MemoryMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """For `create_agent(middleware=[...])`. A function in place of `memory` gets the run's `context`.

    What is recalled opens the newest message, as the model gets it. The state, and so a checkpoint, never holds it.
    """

    def __init__(self, memory: Source, *, learn: bool = True) -> None:
        self._link = Link(memory, "langchain", learns=learn)

    def before_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        self._link.learn(runtime.context, _conversation(state["messages"]))

    async def abefore_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        block = self._link.recall(request.runtime.context, _conversation(request.messages))
        return handler(request.override(messages=_with_block(request.messages, block)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        block = await self._link.arecall(request.runtime.context, _conversation(request.messages))
        return await handler(request.override(messages=_with_block(request.messages, block)))


def memory_step(memory: Source, *, learn: bool = True) -> Runnable[LanguageModelInput, list[BaseMessage]]:
    """For `memory_step(memory) | model`, in a graph's node or a chain. A function gets the run's `config`."""
    link = Link(memory, "langchain", learns=learn)

    def with_memory(given: LanguageModelInput, config: RunnableConfig) -> list[BaseMessage]:
        listed = [given] if isinstance(given, str) else given
        messages = listed.to_messages() if isinstance(listed, PromptValue) else convert_to_messages(listed)
        conversation = _conversation(messages)
        block = link.recall(config, conversation)
        link.learn(config, conversation)
        return _with_block(messages, block)

    return RunnableLambda(with_memory)


def _conversation(messages: Sequence[BaseMessage]) -> list[Said]:
    return [Said(_ROLES.get(each.type, each.type), str(each.text), each.name) for each in messages]


def _with_block(messages: Sequence[BaseMessage], block: str) -> list[Any]:
    newest = next((each for each in reversed(messages) if isinstance(each, HumanMessage)), None)
    if not block or newest is None:
        return list(messages)
    said = newest.content
    content = f"{block}\n\n{said}" if isinstance(said, str) else [{"type": "text", "text": block}, *said]
    return [each.model_copy(update={"content": content}) if each is newest else each for each in messages]
