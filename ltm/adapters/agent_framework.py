"""This memory in an agent of Microsoft Agent Framework."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from agent_framework import (
    AgentSession,
    ContextProvider,
    FunctionInvocationContext,
    FunctionMiddleware,
    Message,
    SessionContext,
)

from ltm.adapters.link import Link, Said, running_a_tool

if TYPE_CHECKING:
    from ltm.adapters.link import Source


class MemoryProvider(ContextProvider):
    """For `Agent(context_providers=[...])`. A function in place of `memory` gets the `AgentSession`.

    What is recalled follows the instructions, which no history provider keeps.
    """

    def __init__(self, memory: Source, *, learn: bool = True, speaker: str | None = None) -> None:
        super().__init__("ltm")
        self._link = Link(memory, "agent-framework", learns=learn, speaker=speaker)
        self._asked: WeakKeyDictionary[AgentSession, list[Said]] = WeakKeyDictionary()

    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        # Of what other providers have added, only replies count: they put documents in the user's role.
        earlier = [said for said in _conversation(context.get_messages()) if said.role != "user"]
        given = _conversation(context.input_messages)
        if any(said.text for said in given):  # the approval of a tool has none, and goes on with what was asked before
            self._asked[session] = given
        if block := await self._link.arecall(session, earlier + self._asked.get(session, [])):
            context.extend_instructions(self.source_id, block)
        context.extend_middleware(self.source_id, _AroundTools())
        self._link.learn(session, earlier + given)


class _AroundTools(FunctionMiddleware):
    async def process(self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]) -> None:
        with running_a_tool():
            await call_next()


def _conversation(messages: Sequence[Message]) -> list[Said]:
    return [Said(each.role, each.text, each.author_name) for each in messages]
