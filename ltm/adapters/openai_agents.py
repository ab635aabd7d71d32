"""This memory in an agent of the OpenAI Agents SDK."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from agents import Agent, RunContextWrapper
from agents.tool_context import ToolContext

from ltm.adapters.link import Link, Said
from ltm.models.chat.replies import text_of

if TYPE_CHECKING:
    from ltm.adapters.link import Source

A = TypeVar("A", bound=Agent[Any])


def with_memory(agent: A, memory: Source, *, learn: bool = True) -> A:
    """Give the agent this memory, and return it. A function in place of `memory` gets the run's `context`.

    What is recalled follows the instructions, which neither a session nor a stored response carries on.
    """
    own = agent.instructions.own if isinstance(agent.instructions, _Instructions) else agent.instructions
    agent.instructions = _Instructions(own, Link(memory, "openai-agents", learns=learn))
    return agent


class _Instructions:
    def __init__(self, own: Any, link: Link) -> None:
        self.own, self._link = own, link

    async def __call__(self, run: RunContextWrapper[Any], agent: Agent[Any]) -> str:
        own = await agent.clone(instructions=self.own).get_system_prompt(run)
        items: list[Any] = run.turn_input
        conversation = [Said(item.get("role", "tool"), text_of(item.get("content"))) for item in items]
        block = await self._link.arecall(run.context, conversation)
        # A run with approvals has been resumed, perhaps in another process. No public name tells of them.
        is_resumed = run.usage.requests and getattr(run, "_approvals", None)
        if not is_resumed and not isinstance(run, ToolContext):  # as a tool, it is spoken to by a model
            self._link.learn(run.context, conversation, is_new_turn=not run.usage.requests)
        return "\n\n".join(filter(None, [own, block]))
