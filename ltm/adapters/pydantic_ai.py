"""This memory in an agent of Pydantic AI."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelRequest, TextContent, TextPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from ltm.adapters.link import Link, Said, running_a_tool

if TYPE_CHECKING:
    from ltm.adapters.link import Source

_SETTLE_STORING = ("openai_store", "openai_previous_response_id", "openai_conversation_id", "openai_background")


class MemoryCapability(AbstractCapability[Any]):
    """For `Agent(capabilities=[...])`. A function in place of `memory` gets the run's `deps`.

    What is recalled opens the newest message, in the request alone. Instructions would be kept in the history.
    """

    def __init__(self, memory: Source, *, learn: bool = True) -> None:
        self._link = Link(memory, "pydantic-ai", learns=learn)

    @classmethod
    def get_serialization_name(cls) -> None:
        """An open memory cannot be written in an agent's spec."""

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages = request_context.messages
        conversation = list(_conversation(ctx.messages, ctx))  # the request may hold another memory's facts by now
        block = await self._link.arecall(ctx.deps, conversation)
        if ctx.run_step == 1:
            self._link.learn(ctx.deps, conversation)
        if block and (newest := next(reversed(_prompts(messages, ctx)), None)):
            said = newest.content
            part = replace(newest, content=f"{block}\n\n{said}" if isinstance(said, str) else [block, *said])
            request_context.messages = [
                replace(each, parts=[part if old is newest else old for old in each.parts])
                if isinstance(each, ModelRequest)
                else each
                for each in messages
            ]
        settings: Any = request_context.model_settings or {}
        if _stores_unasked(request_context.model, settings):  # also with no facts, as a reply may repeat earlier ones
            request_context.model_settings = settings | {"openai_store": False}
        return request_context

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, args: Any, handler: Any, **_: Any) -> Any:
        with running_a_tool():
            return await handler(args)


def _stores_unasked(model: Model, given: Mapping[str, Any]) -> bool:
    """OpenAI's Responses API keeps each request, where erasure cannot reach. Other APIs may refuse `store`."""
    if isinstance(model, FallbackModel):
        return all(_stores_unasked(each, given) for each in model.models)
    if isinstance(model, WrapperModel):
        return _stores_unasked(model.wrapped, given)
    settings = {**(model.settings or {}), **given}
    chains = settings.get("openai_transport") == "websocket"
    is_settled = chains or any(settings.get(name) not in (None, False) for name in _SETTLE_STORING)
    # By name, since importing the class needs an extra of Pydantic AI.
    return not is_settled and any(kind.__name__ == "OpenAIResponsesModel" for kind in type(model).__mro__)


def _prompts(messages: Sequence[ModelMessage], run: RunContext[Any]) -> list[UserPromptPart]:
    """A tool that returns a file or more text has it sent in the user's role, beside its result."""
    return [
        part
        for message in messages
        for part in message.parts
        if isinstance(part, UserPromptPart)
        and (part.content == run.prompt or not any(other.part_kind == "tool-return" for other in message.parts))
    ]


def _conversation(messages: Sequence[ModelMessage], run: RunContext[Any]) -> Iterator[Said]:
    for message in messages:
        if not isinstance(message, ModelRequest):
            yield Said("assistant", "\n".join(part.content for part in message.parts if isinstance(part, TextPart)))
        for part in _prompts([message], run):
            pieces = [part.content] if isinstance(part.content, str) else part.content
            texts = (piece.content if isinstance(piece, TextContent) else piece for piece in pieces)
            yield Said("user", "\n".join(text for text in texts if isinstance(text, str)))
