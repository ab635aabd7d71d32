"""The tools with which a role keeps what it has found out itself, in the user's memory or in a space."""

from collections.abc import Callable, Sequence
from typing import Any

from ltm.agents.chat.persona import Persona
from ltm.agents.dependencies import Dependencies
from ltm.agents.tools import Memories, Replaces
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.store import Store

Write = Callable[[Sequence[str], Sequence[str], Store], str]


def proposal_tools(deps: Dependencies, persona: Persona, write: Write) -> list[Callable[..., Any]]:
    def propose_to_memory(memories: Memories, replaces: Replaces = []) -> str:  # noqa: B006 (for the schema)
        """Keep a lesson or a result of your own work for later runs."""
        return write(memories, replaces, deps.store)

    def propose_to_space(space: str, memories: Memories, replaces: Replaces = []) -> str:  # noqa: B006
        return write(memories, replaces, writable_space(persona, space))

    propose_to_space.__doc__ = deps.prompts("propose_to_space", spaces=", ".join(persona.writable_spaces))
    tools: list[Callable[..., Any]] = [propose_to_memory] if persona.access == "write" and persona.role else []
    return [*tools, propose_to_space] if persona.writable_spaces else tools


def writable_space(persona: Persona, space: str) -> Store:
    if space not in persona.writable_spaces:
        raise InvalidInputError(
            f'Only a role with "{space}:write" among its `spaces` may write there, and not if its memory was given '
            "that space for reading only."
        )
    return persona.writable_spaces[space]
