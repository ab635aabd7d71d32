"""This memory in an agent of Pydantic AI."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelRequest, TextContent, TextPart, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from ltm.adapters.link import Link, Said, running_a_tool

if TYPE_CHECKING:
    from ltm.adapters.link import Source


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
        return request_context

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, args: Any, handler: Any, **_: Any) -> Any:
        with running_a_tool():
            return await handler(args)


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
