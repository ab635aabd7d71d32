"""Puts the questions of the notation to the trained manager, or with instructions and examples to any other model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from autogen_core.models import ChatCompletionClient, LLMMessage, SystemMessage, UserMessage

from ltm.agents.dependencies import Dependencies
from ltm.agents.strategies import notation
from ltm.agents.strategies.rewrite import reply_tokens
from ltm.models.chat.hints import Hints

_TRAINED_REPLY_TOKENS = 320


class Answer(NamedTuple):
    text: str
    is_cut_off: bool


class Asker:
    def __init__(self, deps: Dependencies, client: ChatCompletionClient, instructions: str) -> None:
        """`instructions` names the prompt that an untrained model needs."""
        self._deps, self._client, self.is_trained = deps, client, deps.has_adapter
        self._system = SystemMessage(content=notation.SYSTEM if self.is_trained else deps.prompts(instructions))

    @property
    def room(self) -> int:
        """Tokens for a question and its answer."""
        return self._client.remaining_tokens([self._system])

    async def ask(self, question: str, grammar: str, bias: Mapping[str, float]) -> Answer:
        """`bias` is added to the log-odds of the trained manager's tokens, and so sets how sure it must be."""
        arguments: dict[str, Any] = {"temperature": 0}
        if self.is_trained:
            arguments["hints"] = Hints("manager", grammar=grammar, adapted=True)
            arguments |= {"max_tokens": _TRAINED_REPLY_TOKENS, "logit_bias": [list(each) for each in bias.items()]}
        else:
            arguments |= {"hints": Hints("manager", (self._system,), grammar), "max_tokens": reply_tokens(self._client)}
        messages: list[LLMMessage] = [self._system, UserMessage(content=question, source="UserProxy")]
        reply = await self._client.create(messages, extra_create_args=arguments)
        self._deps.trace("model", f"{question}\n=> {reply.content}")
        if reply.finish_reason == "length":
            return Answer(str(reply.content).rpartition("\n")[0], True)
        return Answer(str(reply.content), False)
