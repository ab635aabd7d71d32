"""The manager's requests to the chat model."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Literal, NamedTuple

from autogen_core.models import CreateResult, LLMMessage, SystemMessage, UserMessage
from autogen_core.tools import Tool, ToolSchema

from ltm.agents.dependencies import Dependencies
from ltm.agents.strategies import notation
from ltm.memory_store.records import Usage
from ltm.models.chat.hints import Hints

_REPLY_TOKENS, _TRAINED_REPLY_TOKENS = 4096, 320


class GaveUpError(Exception):
    """The model gave no usable answer."""


class Answer(NamedTuple):
    text: str
    is_cut_off: bool


class ManagerModel:
    """In each method, `instructions` names the prompt that is the system message."""

    def __init__(self, deps: Dependencies) -> None:
        self._client = copy(deps.client)  # an overflow lowers the limit of this copy alone
        self.prompts, self.trace, self.is_trained = deps.prompts, deps.trace, deps.has_trained_manager

    @property
    def context_tokens(self) -> int:
        return self._client.remaining_tokens([])

    @property
    def usage(self) -> Usage:
        return self._client.own_usage

    async def complete(
        self,
        instructions: str,
        task: str,
        later: Sequence[LLMMessage] = (),
        *,
        tools: Sequence[Tool | ToolSchema] = (),
        choice: Literal["auto", "required"] = "auto",
        grammar: str | None = None,
        length_factor: int = 1,
    ) -> CreateResult:
        system = SystemMessage(content=self.prompts(instructions))
        messages = [system, UserMessage(content=task, source="UserProxy"), *later]
        tokens = min(_REPLY_TOKENS, self.context_tokens // 3) * length_factor
        arguments = {"temperature": 0, "max_tokens": tokens, "hints": Hints("manager", (system,), grammar)}
        return await self._client.create(messages, tools=tools, tool_choice=choice, extra_create_args=arguments)

    async def ask(self, instructions: str, question: str, grammar: str, bias: Mapping[str, float]) -> Answer:
        """A question in the notation. The trained manager reads no instructions; `bias` sets how sure it must be."""
        if self.is_trained:
            arguments: dict[str, Any] = {"temperature": 0, "hints": Hints("manager", grammar=grammar, adapted=True)}
            arguments |= {"max_tokens": _TRAINED_REPLY_TOKENS, "logit_bias": [list(each) for each in bias.items()]}
            messages = [self._system(instructions), UserMessage(content=question, source="UserProxy")]
            reply = await self._client.create(messages, extra_create_args=arguments)
        else:
            reply = await self.complete(instructions, question, grammar=grammar)
        self.trace("model", f"{question}\n=> {reply.content}")
        is_cut_off = reply.finish_reason == "length"
        return Answer(str(reply.content).rpartition("\n")[0] if is_cut_off else str(reply.content), is_cut_off)

    def tokens_to_ask(self, instructions: str) -> int:
        """How many are left for a question and its answer."""
        return self._client.remaining_tokens([self._system(instructions)])

    def _system(self, instructions: str) -> LLMMessage:
        return SystemMessage(content=notation.SYSTEM if self.is_trained else self.prompts(instructions))
