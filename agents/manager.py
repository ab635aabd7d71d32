"""The MemoryManagerAgent. It decides what a message changes, and has the proxy read and rewrite memory."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage, StructuredMessage, TextMessage
from autogen_core import CancellationToken
from autogen_core.tools import BaseTool
from pydantic import BaseModel

from ltm.agents.dependencies import Dependencies
from ltm.agents.proxy import Calls, FunctionCallingUserProxy, Results, describe
from ltm.agents.strategies import GaveUpError, Strategy
from ltm.agents.strategies.asking import Asker
from ltm.agents.strategies.review import Reviewing, review_turn
from ltm.agents.strategies.rewrite import rewrite
from ltm.agents.strategies.steps import Steps
from ltm.agents.tools import MemoryTools
from ltm.memory_store.errors import ModelError, ToolsUnsupportedError
from ltm.memory_store.records import Fact, Outcome, Turn

R = TypeVar("R")
FACTS_SHOWN = 25
_TOKENS_SHOWN = 1_200
_FACTS_FOR_STEPS = 12
# Each token costs the trained manager time, so only a short message comes with the lines before it.
_SHORT_CHARS, _FACTS_FOR_SHORT, _FACTS_FOR_LONG = 120, 4, 5


class Decision(BaseModel):
    result: Any


class MemoryManagerAgent(BaseChatAgent):
    """One is made for each piece of work, so that what goes wrong with it does not outlast it."""

    def __init__(self, deps: Dependencies) -> None:
        super().__init__("MemoryManagerAgent", "Decides how news about the user fits into long-term memory.")
        self._deps, self.client = deps, copy(deps.client)
        self._strategy: Strategy[Any] | None = None

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (StructuredMessage[Calls], StructuredMessage[Decision])

    async def decide(self, turn: Turn) -> Outcome:
        """Only a model that calls no tools is given the steps. A refusal is an outcome, and starts nothing else."""
        fall_back = Outcome()
        try:
            if self._deps.strategy == "rewrite":
                try:
                    return await self._by_rewrite(turn)
                except ToolsUnsupportedError as error:
                    fall_back = Outcome(notes=(f"This message was read in steps, which are less exact. {error}",))
            return await self._by_steps(turn) + fall_back
        except GaveUpError as error:
            raise ModelError(
                " ".join([f"The model gave no usable answer: {error}. Nothing was saved.", *fall_back.notes])
            ) from None

    async def work(self, strategy: Strategy[R], tools: Sequence[BaseTool[Any, Any]], task: str) -> R:
        """Take turns with the proxy until the strategy has a result."""
        proxy, token, self._strategy = FunctionCallingUserProxy(tools), CancellationToken(), strategy
        message: BaseChatMessage = TextMessage(source=proxy.name, content=task)
        try:
            while not isinstance(content := getattr(message, "content", ""), Decision):
                self._deps.trace(message.source, describe(content))
                listener = proxy if message.source == self.name else self
                message = (await listener.on_messages([message], token)).chat_message
        finally:
            await self.on_reset(token)
        return cast(R, content.result)

    async def on_messages(self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken) -> Response:
        assert self._strategy  # `work` has set it
        heard = getattr(messages[-1], "content", None)
        step = await (self._strategy.asend(heard.results) if isinstance(heard, Results) else anext(self._strategy))
        if isinstance(step, Calls):
            return Response(chat_message=StructuredMessage[Calls](source=self.name, content=step))
        return Response(chat_message=StructuredMessage[Decision](source=self.name, content=Decision(result=step)))

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        if self._strategy:
            await self._strategy.aclose()

    async def _by_rewrite(self, turn: Turn) -> Outcome:
        deps, review = self._deps, partial(review_turn, Reviewing(self.client, self._deps, in_prose=False), turn)
        related = self._related(turn, deps.recall.working_set, FACTS_SHOWN)
        tools = MemoryTools(deps.store, turn, related, review, deps.prompts("manager"))
        return await self.work(rewrite(self.client, deps.prompts, tools.tools, turn), tools.tools, turn.said)

    async def _by_steps(self, turn: Turn) -> Outcome:
        deps, asker = self._deps, Asker(self._deps, self.client, "steps")
        if asker.is_trained:
            is_short = len(turn.said) <= _SHORT_CHARS
            steps = Steps(asker, heard := turn if is_short else replace(turn, earlier=()))
            related = self._related(heard, deps.recall.likeliest, _FACTS_FOR_SHORT if is_short else _FACTS_FOR_LONG)
            tools = MemoryTools(deps.store, turn, related, steps.check)
        else:
            steps, review = Steps(asker, turn), partial(review_turn, Reviewing(self.client, deps, in_prose=True), turn)
            related = self._related(turn, deps.recall.working_set, _FACTS_FOR_STEPS)
            tools = MemoryTools(deps.store, turn, related, review, deps.prompts("steps"))
        return await self.work(steps.run(), tools.tools, turn.said)

    def _related(self, turn: Turn, pick: Callable[..., list[Fact]], count: int) -> Callable[[], list[str]]:
        earlier = "\n".join(line.text[-500:] for line in turn.earlier[-2:])
        budget = min(_TOKENS_SHOWN, self.client.remaining_tokens([]) // 6)
        return lambda: [fact.text for fact in pick(turn.said, earlier, count, budget, turn.at.date())]
