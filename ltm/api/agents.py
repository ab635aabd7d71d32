"""ltm's own agents, and this memory in other agents."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from ltm.api.base import in_a_thread
from ltm.api.search import SearchApi
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.messages.conversations import checked_name

if TYPE_CHECKING:
    from ltm.adapters.autogen import AutoGenMemory
    from ltm.agents.chat.persona import Access
    from ltm.agents.conversing import ConversingAgent
    from ltm.roles.role import Role


class AgentApi(SearchApi):
    def roles(self) -> list[Role]:
        """Those of the roles folder and of installed packages."""
        from ltm.roles.discovery import all_roles

        return all_roles(self._wiring.settings)

    def agent(
        self,
        session: str | None = None,
        *,
        role: Role | str | Mapping[str, Any] | None = None,
        task: str | None = None,
        learn: Literal["turn", "end"] = "turn",
    ) -> ConversingAgent:
        """An AutoGen agent that holds one conversation with this memory; with `session`, it goes on with that one.

        `role` is a `Role`, its name or its settings, and `task` the id for memory that it keeps by task. With
        `learn="end"`, the manager hears nothing until the agent's `end` is awaited.
        """
        if learn not in ("turn", "end"):
            raise InvalidInputError(f"`learn` is turn or end, not {learn!r}.")
        if role is not None:
            from ltm.roles.discovery import resolve_role

            role = resolve_role(self._wiring.settings, role)
        session = None if session is None else checked_name(session, "The session")
        task = None if task is None else checked_name(task, "The task")
        return self._wiring.agent(session, role, task, at_end=learn == "end")

    def autogen_memory(self, *, learn: bool = False, name: str = "agent") -> AutoGenMemory:
        """For `AssistantAgent(memory=[...])`. History shows its changes under `name`."""
        from ltm.adapters.autogen import AutoGenMemory

        return AutoGenMemory(self._wiring, self.context, checked_name(name, "The name"), learns=learn)

    def attach(self, agent: Any) -> None:
        """Have an existing `AssistantAgent`, or a classic `ConversableAgent`, recall from this memory."""
        from ltm.adapters.autogen import attached

        attached(agent, self._wiring, self.context)

    def learn_from(self, agent: Any, *, speaker: str | None = None) -> None:
        """As `attach`, and also learn from what the user says to that agent. `speaker` is the user's name there."""
        from ltm.adapters.autogen import attached

        memory = attached(agent, self._wiring, self.context)
        memory.learns = True
        if speaker is not None:
            memory.speaker = speaker

    def tools(self, access: Access = "write", *, name: str = "agent") -> list[Callable[..., Any]]:
        """The intents that this access allows, as functions for any agent. History shows its changes under `name`."""
        from ltm.adapters.tools import memory_tools

        if access not in ("none", "read", "write"):
            raise InvalidInputError(f"`access` is none, read or write, not {access!r}.")
        return memory_tools(self._wiring.deps, checked_name(name, "The name"), access)

    aroles, aagent = in_a_thread(roles), in_a_thread(agent)
