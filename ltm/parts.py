"""Wires together what works on one user's memory: the store, recall and the agents.

Each part is imported and built when it is first used, so that listing facts starts at once.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ltm.memory_store.store import Store
from ltm.settings import Settings
from ltm.shared import Shared

if TYPE_CHECKING:
    from ltm.agents.conversing import ConversingAgent
    from ltm.agents.team import MemoryTeam
    from ltm.memory_store.learning_queue import LearningQueue
    from ltm.memory_store.recall import Recall
    from ltm.models.choice import Models
    from ltm.roles.role import Role


@dataclass(eq=False)
class Parts:
    settings: Settings
    shared: Shared
    store: Store
    notify: Callable[[str], None]
    trace: Callable[[str, str], None]

    @property
    def models(self) -> Models:
        return self.shared.models

    @property
    def queue(self) -> LearningQueue:
        from ltm.memory_store.learning_queue import LearningQueue

        return LearningQueue(self.store.storage)

    @cached_property
    def recall(self) -> Recall:
        from ltm.memory_store.recall import Recall

        models = self.models
        return Recall(self.store.storage, models.spaces, models.reporter.notice, models.reporter.task)

    @cached_property
    def team(self) -> MemoryTeam:
        from ltm.agents.team import MemoryTeam

        models, prompts = self.models, self.shared.prompts
        strategy, has_adapter = self.settings.strategy, self.settings.has_adapter
        return MemoryTeam(
            models.client, self.store, self.recall, models.meaning, prompts, strategy, has_adapter, self.trace
        )

    @property
    def size(self) -> int:
        """How many texts they hold in memory."""
        return max(self.recall.size if "recall" in vars(self) else 0, self.store.storage.size)

    def role(self, role: Role | str | Mapping[str, Any]) -> Role:
        from ltm.roles.finding import find_role
        from ltm.roles.role import Role

        if isinstance(role, str):
            return find_role(self.settings, role)
        return role if isinstance(role, Role) else Role.load(role)

    def agent(
        self, session: str | None, role: Role | None, task: str | None, *, learns_at_end: bool
    ) -> ConversingAgent:
        from ltm.agents.conversing import ConversingAgent
        from ltm.agents.persona import Persona
        from ltm.agents.transcript import Transcript

        if role is None:
            persona = Persona(copy(self.models.client), self.settings.calls_tools)
        else:
            from ltm.roles.casting import persona_of

            persona = persona_of(role, task, self.settings, self.models, self.team, self.notify)
        # What is put off until the end is kept as a conversation too, to catch up from after a crash.
        has_own_history = persona.variables is not None and persona.variables.keeps_history and not learns_at_end
        keeps = self.settings.keep_conversations and persona.access == "write" and not has_own_history
        transcript = Transcript(self.store.conversations, session, keeps=keeps)
        return ConversingAgent(self.team, persona, transcript, self.notify, learns_at_end=learns_at_end)
