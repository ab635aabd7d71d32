"""The MemoryManagerAgent. It never talks to the user: it asks the proxy to read and to rewrite memory."""

from collections.abc import AsyncGenerator, Sequence

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage, StopMessage, StructuredMessage
from autogen_core import CancellationToken, FunctionCall
from autogen_core.models import FunctionExecutionResult

from ltm.agents.proxy import Calls, Results

Strategy = AsyncGenerator[list[FunctionCall], list[FunctionExecutionResult]]
"""Yields tool calls, is sent their results, and returns when the turn is dealt with."""


class GaveUpError(Exception):
    """The model gave no usable answer to this strategy."""


class MemoryManagerAgent(BaseChatAgent):
    def __init__(self, strategy: Strategy) -> None:
        super().__init__("MemoryManagerAgent", "Decides how news about the user fits into long-term memory.")
        self._strategy = strategy

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (StructuredMessage[Calls], StopMessage)

    async def on_messages(self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken) -> Response:
        content = getattr(messages[-1], "content", None)
        try:
            calls = await (
                self._strategy.asend(content.results) if isinstance(content, Results) else anext(self._strategy)
            )
        except StopAsyncIteration:
            return Response(chat_message=StopMessage(source=self.name, content="Done."))
        return Response(chat_message=StructuredMessage[Calls](source=self.name, content=Calls(calls=calls)))

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        await self._strategy.aclose()
