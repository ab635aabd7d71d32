"""This memory in an agent of the OpenAI Agents SDK."""

from __future__ import annotations

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from agents import Agent, RunContextWrapper
from agents.tool_context import ToolContext

from ltm.adapters.link import Link, Said
from ltm.memory_store.records import USER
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
        # Within another run, as in its tool, an agent is spoken to by a model.
        is_inner = isinstance(run, ToolContext) or len(_unpublished("agents.usage", "_span_usage_scopes") or ()) > 1
        if not is_resumed and not is_inner:
            self._learn_once_admitted(run, agent, conversation)
        return "\n\n".join(filter(None, [own, block]))

    def _learn_once_admitted(self, run: RunContextWrapper[Any], agent: Agent[Any], conversation: list[Said]) -> None:
        """By default, input guardrails run beside the model, which must not wait for them."""
        is_new_turn = not run.usage.requests
        gate = _unpublished("agents.run_internal.guardrails", "_input_guardrail_tool_gate")
        checks: asyncio.Task[Any] | None = getattr(gate, "task", None)
        # A session keeps a message that was refused, and brings it along with the next.
        while (checks or agent.input_guardrails) and [said.role for said in conversation[-2:]] == [USER, USER]:
            del conversation[-2]

        def learn(_: object = None) -> None:
            if not (checks and (checks.cancelled() or checks.exception() or getattr(gate, "rejection", None))):
                self._link.learn(run.context, conversation, is_new_turn=is_new_turn)

        if checks and not checks.done():
            checks.add_done_callback(learn)
        else:
            learn()


def _unpublished(module: str, variable: str) -> Any:
    """No public name tells of a run's guardrails, or of the runs around it. None if the SDK has moved the variable."""
    try:
        return getattr(import_module(module), variable).get()
    except (ImportError, AttributeError):
        return None
