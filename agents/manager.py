"""The MemoryManagerAgent. It decides what a message changes, and has the proxy read and rewrite memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage, StructuredMessage
from autogen_core import CancellationToken
from pydantic import BaseModel, InstanceOf

from ltm.agents.dependencies import Dependencies
from ltm.agents.proxy import FunctionCallingUserProxy, content_of
from ltm.agents.strategies.model import GaveUpError, ManagerModel
from ltm.agents.strategies.review import review_turn
from ltm.agents.strategies.rewrite import FACTS_SHOWN, rewrite
from ltm.agents.strategies.steps import Steps
from ltm.agents.tools import MemoryTools, Reviewer
from ltm.memory_store.errors import ToolsUnsupportedError, UnusableAnswerError
from ltm.memory_store.records import Fact, Outcome, Turn

_TOKENS_SHOWN = 1_200
_FACTS_FOR_STEPS = 12
# Each token costs the trained manager time, so only a short message comes with the lines before it.
_SHORT_CHARS, _FACTS_FOR_SHORT, _FACTS_FOR_LONG = 120, 4, 5


class Request(BaseModel):
    turn: InstanceOf[Turn]


class Decision(BaseModel):
    outcome: InstanceOf[Outcome]


class MemoryManagerAgent(BaseChatAgent):
    """One is made for each message, so that what goes wrong with it does not outlast it."""

    def __init__(self, deps: Dependencies) -> None:
        super().__init__("MemoryManagerAgent", "Decides how news about the user fits into long-term memory.")
        self._deps, self._model = deps, ManagerModel(deps)

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (StructuredMessage[Decision],)

    async def on_messages(self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken) -> Response:
        outcome = await self._decide(content_of(messages[-1], Request).turn)
        decision = Decision(outcome=replace(outcome, usage=self._model.usage))
        return Response(chat_message=StructuredMessage[Decision](source=self.name, content=decision))

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        """It keeps no state."""

    async def _decide(self, turn: Turn) -> Outcome:
        """Only a model that calls no tools is given the steps. A refusal is an outcome, and starts nothing else."""
        self._deps.trace("UserProxy", turn.said)
        notes = []
        try:
            if self._deps.strategy == "rewrite":
                try:
                    return await self._by_rewrite(turn)
                except ToolsUnsupportedError as error:
                    notes.append(f"This message was read in steps, which are less exact. {error}")
            by_steps = self._by_trained_steps if self._model.is_trained else self._by_steps
            return await by_steps(turn) + Outcome(notes=tuple(notes))
        except GaveUpError as error:
            failure = f"The model gave no usable answer: {error}. Nothing was saved."
            raise UnusableAnswerError(" ".join([failure, *notes])) from None

    async def _by_rewrite(self, turn: Turn) -> Outcome:
        related = self._related(turn, self._deps.recall.working_set, FACTS_SHOWN)
        review = partial(review_turn, self._model, turn, as_text=False)
        return await rewrite(self._model, self._proxy(turn, related, review, self._deps.prompts("manager")), turn)

    async def _by_steps(self, turn: Turn) -> Outcome:
        related = self._related(turn, self._deps.recall.working_set, _FACTS_FOR_STEPS)
        review = partial(review_turn, self._model, turn, as_text=True)
        return await Steps(self._model, turn).run(self._proxy(turn, related, review, self._deps.prompts("steps")))

    async def _by_trained_steps(self, turn: Turn) -> Outcome:
        is_short = len(turn.said) <= _SHORT_CHARS
        shown = turn if is_short else replace(turn, earlier=())
        related = self._related(shown, self._deps.recall.likeliest, _FACTS_FOR_SHORT if is_short else _FACTS_FOR_LONG)
        steps = Steps(self._model, shown)
        return await steps.run(self._proxy(turn, related, steps.review, ""))

    def _related(self, turn: Turn, pick: Callable[..., list[Fact]], count: int) -> Callable[[], list[str]]:
        earlier = "\n".join(line.text[-500:] for line in turn.earlier[-2:])
        budget = min(_TOKENS_SHOWN, self._model.context_tokens // 6)
        return lambda: [fact.text for fact in pick(turn.said, earlier, count, budget, turn.at.date())]

    def _proxy(
        self, turn: Turn, related: Callable[[], list[str]], review: Reviewer, prompt: str
    ) -> FunctionCallingUserProxy:
        tools = MemoryTools(self._deps.store, turn, related, review, prompt)
        return FunctionCallingUserProxy(tools.tools, self._deps.trace)
