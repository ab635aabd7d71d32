"""This memory in a LangChain agent, or in a LangGraph graph."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langgraph.channels import UntrackedValue
from langgraph.runtime import Runtime

from ltm.adapters.link import Link, Said, running_a_tool

if TYPE_CHECKING:
    from ltm.adapters.link import Source

_ROLES = {"human": "user", "ai": "assistant"}
_SETTLE_STORING = ("store", "previous_response_id", "conversation", "background")
_OWN_WORDS = "ltm_said"  # so that a second memory does not take the first one's facts for the user's words


class _State(AgentState[Any]):
    ltm_input: NotRequired[Annotated[set[str | None], UntrackedValue, PrivateStateAttr]]
    """The ids of the messages that this run began with. No checkpoint has it, so a resumed run learns nothing."""


class MemoryMiddleware(AgentMiddleware[_State, Any]):
    """For `create_agent(middleware=[...])`. A function in place of `memory` gets the run's `context`.

    What is recalled opens the newest message, as the model gets it. The state, and so a checkpoint, never holds it.
    """

    state_schema = _State

    def __init__(self, memory: Source, *, learn: bool = True, speaker: str | None = None) -> None:
        self._link = Link(memory, "langchain", learns=learn, speaker=speaker)

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return {"ltm_input": {each.id for each in state["messages"]}}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        block = self._link.recall(request.runtime.context, _conversation(request.messages))
        self._learn(request)
        return handler(_not_stored(request.override(messages=_with_block(request.messages, block))))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        block = await self._link.arecall(request.runtime.context, _conversation(request.messages))
        self._learn(request)
        return await handler(_not_stored(request.override(messages=_with_block(request.messages, block))))

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        with running_a_tool():
            return handler(request)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        with running_a_tool():
            return await handler(request)

    def _learn(self, request: ModelRequest[Any]) -> None:
        """Only now, when other middleware has redacted the input, or refused it."""
        given: Any = request.state.get("ltm_input", ())
        if not _is_in_a_tool():
            messages = [each for each in request.state["messages"] if each.id in given]
            self._link.learn(request.runtime.context, _conversation(messages))


def memory_step(
    memory: Source, *, learn: bool = True, speaker: str | None = None
) -> Runnable[LanguageModelInput, list[BaseMessage]]:
    """For `memory_step(memory) | model`, in a graph's node or a chain. A function gets the run's `config`."""
    link = Link(memory, "langchain", learns=learn, speaker=speaker)

    def with_memory(given: LanguageModelInput, config: RunnableConfig) -> list[BaseMessage]:
        listed = [given] if isinstance(given, str) else given
        messages = listed.to_messages() if isinstance(listed, PromptValue) else convert_to_messages(listed)
        conversation = _conversation(messages)
        block = link.recall(config, conversation)
        if not _is_in_a_tool():
            link.learn(config, conversation)
        return _with_block(messages, block)

    return RunnableLambda(with_memory)


def _not_stored(request: ModelRequest[Any]) -> ModelRequest[Any]:
    """OpenAI's Responses API keeps each request, where erasure cannot reach. Other APIs may refuse `store`.

    Also with no facts, since a request that is stored would name earlier replies by ids that OpenAI has not kept.
    """
    model: Any = request.model
    # No public name tells which API a model picks. A wrapper would pass this one on, so its class is asked.
    if not hasattr(type(model), "_use_responses_api") or not hasattr(model, "use_previous_response_id"):
        return request
    tools = [tool if isinstance(tool, dict) else {"type": "function"} for tool in request.tools]
    sent = model._default_params | {"tools": tools} | request.model_settings
    is_settled = model.use_previous_response_id or any(sent.get(name) is not None for name in _SETTLE_STORING)
    if is_settled or not model._use_responses_api(sent):
        return request
    # Not in the request's settings, which would also go to another provider's model that is swapped in.
    return request.override(model=model.model_copy(update={"store": False}))


def _is_in_a_tool() -> bool:
    """Also in that of an agent without memory, unless this run has a thread of its own."""
    steps = ensure_config()["configurable"].get("checkpoint_ns", "").split("|")
    return any(step.startswith("tools:") for step in steps)


def _conversation(messages: Sequence[BaseMessage]) -> list[Said]:
    return [
        Said(
            each.additional_kwargs.get("lc_source") or _ROLES.get(each.type, each.type),  # such as a summary
            each.response_metadata.get(_OWN_WORDS, str(each.text)),
            each.name,
            each.id,
        )
        for each in messages
    ]


def _with_block(messages: Sequence[BaseMessage], block: str) -> list[Any]:
    newest = next((each for each in reversed(messages) if isinstance(each, HumanMessage)), None)
    if not block or newest is None:
        return list(messages)
    said = newest.content
    changes = {
        "content": f"{block}\n\n{said}" if isinstance(said, str) else [{"type": "text", "text": block}, *said],
        "response_metadata": {_OWN_WORDS: str(newest.text)} | newest.response_metadata,
    }
    return [each.model_copy(update=changes) if each is newest else each for each in messages]
