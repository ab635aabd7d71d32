"""This memory in an agent of Microsoft Agent Framework."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from agent_framework import AgentSession, ContextProvider, Message, SessionContext

from ltm.adapters.link import Link, Said

if TYPE_CHECKING:
    from ltm.adapters.link import Source


class MemoryProvider(ContextProvider):
    """For `Agent(context_providers=[...])`. A function in place of `memory` gets the `AgentSession`.

    What is recalled follows the instructions, which no history provider keeps.
    """

    def __init__(self, memory: Source, *, learn: bool = True) -> None:
        super().__init__("ltm")
        self._link = Link(memory, "agent-framework", learns=learn)

    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        # Of what other providers have added, only replies count: they put documents in the user's role.
        earlier = [said for said in _conversation(context.get_messages()) if said.role != "user"]
        conversation = earlier + _conversation(context.input_messages)
        if block := await self._link.arecall(session, conversation):
            context.extend_instructions(self.source_id, block)
        self._link.learn(session, conversation)


def _conversation(messages: Sequence[Message]) -> list[Said]:
    return [Said(each.role, each.text, each.author_name) for each in messages]
